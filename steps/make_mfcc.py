#!/usr/bin/env python3
"""Compute MFCCs by Kaldi's algorithm. OUT becomes a data dir with feats.scp."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
from _importing import ImportingStep

from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut, Input, by_recording
from vcsvm.dirs.data import write_scp
from vcsvm.errors import UserError
from vcsvm.io.output import Output
from vcsvm.jobs.tasks import Task, shards


def compute_mfcc(folder: Path, name: str, root: str, options: dict[str, Any], cuts: dict[str, Any]) -> dict[str, str]:
    from vcsvm.arrays import seeded
    from vcsvm.data.samples import mfcc_extractor, utterance_samples
    from vcsvm.io.ark import writing_ark

    mfcc = Mfcc(**options)
    extractor = mfcc_extractor(mfcc)
    with writing_ark(folder / f"feats.{name}.ark") as ark:
        for utterance, pieces in utterance_samples({u: Cut(*cut) for u, cut in cuts.items()}, root, mfcc):
            ark.write(utterance, extractor.of_pieces(pieces, seeded("dither", utterance)))
    return ark.entries


class MakeMfcc(ImportingStep):
    keys: ClassVar = {Mfcc: ()}

    @property
    def audio(self) -> Input:
        if found := self.data.input("audio"):
            return found
        raise UserError(f"{self.data.path}: has no wav.scp")

    def plan(self) -> Output:
        options, inputs = stamped(self.get(Mfcc)), {"audio": self.audio.fingerprint}
        return Output(self.out, 1, options, inputs, self.about(self.texts(Mfcc)), self.data.labels())

    def make(self, folder: Path) -> None:
        cuts = self.audio.entries
        # All segments of a recording go to the task of its first, so that it is decoded once.
        recordings, parts = {own[0]: own for own in by_recording(cuts)}, []
        for share in shards([utterance for own in recordings.values() for utterance in own], 32):
            parts.append({utterance: cuts[utterance] for first in share for utterance in recordings.get(first, ())})
        tasks = [Task(folder, f"{n}.{len(part)}", {"cuts": part}) for n, part in enumerate(parts, 1) if part]
        shared = {"root": self.data.root, "options": dataclasses.asdict(self.get(Mfcc))}
        write_scp(
            folder / "feats.scp", self.out, self.launcher.run(f"MFCC {self.out.name}", compute_mfcc, tasks, shared)
        )


if __name__ == "__main__":
    MakeMfcc.main()
