#!/usr/bin/env python3
"""Make a checked copy of your own embeddings. OUT becomes a data dir with vector.scp."""

from pathlib import Path

import _environment  # noqa: F401
from _importing import ImportingStep

from vcsvm.io.ark import as_vector, read_all, writing_ark
from vcsvm.io.output import Output


def copy_vectors(folder: Path, name: str, root: str, entries: dict[str, str]) -> dict[str, str]:
    with writing_ark(folder / f"vector.{name}.ark") as ark:
        for utterance, values in read_all(entries, root):
            ark.write(utterance, as_vector(utterance, values))
    return ark.entries


class CopyVectors(ImportingStep):
    def plan(self) -> Output:
        data = self.data
        about = self.about(data.settings, system="vectors", space=data.about.get("space"))
        silent = {"silent": "".join(f"{u}\n" for u in sorted(data.silent)).encode()} if data.silent else {}
        return Output(self.out, 1, {}, {"vectors": data.vectors.fingerprint}, about, data.labels() | silent)

    def make(self, folder: Path) -> None:
        self.copy("vectors", copy_vectors, self.data.vectors.entries, folder / "vector.scp", 512)


if __name__ == "__main__":
    CopyVectors.main()
