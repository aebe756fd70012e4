#!/usr/bin/env python3
"""Make a checked copy of your own features. OUT becomes a data dir with feats.scp, and with your vad.scp if any."""

from pathlib import Path

import _environment  # noqa: F401
from _importing import ImportingStep

from vcsvm.io.ark import read_all, writing_ark
from vcsvm.io.output import Output


def copy_feats(folder: Path, name: str, root: str, entries: dict[str, str]) -> dict[str, str]:
    with writing_ark(folder / f"feats.{name}.ark") as ark:
        for utterance, features in read_all(entries, root):
            ark.write(utterance, features if features.size else features.reshape(0, 0))
    return ark.entries


class CopyFeats(ImportingStep):
    def plan(self) -> Output:
        inputs = {"features": self.data.table_of("feats").fingerprint}
        about, scps = self.data.refer_to_arks(vad=self.data.vad.fingerprint) if self.data.vad else ({}, {})
        return Output(self.out, 1, {}, inputs, self.about(self.data.settings, **about), self.data.labels() | scps)

    def make(self, folder: Path) -> None:
        self.copy("features", copy_feats, self.data.table_of("feats").entries, folder / "feats.scp", 32)


if __name__ == "__main__":
    CopyFeats.main()
