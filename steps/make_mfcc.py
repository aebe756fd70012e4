#!/usr/bin/env python3
"""Compute MFCCs by Kaldi's algorithm. OUT becomes a data dir with feats.scp.

With --speech, the audio is first brought to one level, and OUT also gets the detector's decisions as vad.scp.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
from _importing import SpeechStep, audio_shards

from vcsvm.arrays import seeded
from vcsvm.conf.options import as_text, stamped
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.data.decoded import kept_samples
from vcsvm.data.detection import levelled_cepstra
from vcsvm.data.samples import mfcc_extractor, utterance_samples
from vcsvm.dirs.data import write_scp
from vcsvm.io.ark import ArkReader, writing_ark
from vcsvm.io.files import digest
from vcsvm.io.output import Output, identity
from vcsvm.jobs.tasks import Task
from vcsvm.step import path


def compute_mfcc(
    folder: Path, name: str, root: str, options: Any, cuts: Any, speech: Any = None, kept: str = ""
) -> dict[str, Any]:
    """`speech` is empty, or has each utterance's entry of speech.scp and its gain. `kept` is an ark for the samples."""
    mfcc = Mfcc(**options)
    extractor = mfcc_extractor(mfcc)
    cuts = {utterance: Cut(*cut) for utterance, cut in cuts.items()}
    audio = kept_samples(Path(kept), cuts, root, mfcc) if kept else utterance_samples(cuts, root, mfcc)
    with writing_ark(folder / f"feats.{name}.ark") as feats:
        if not speech:
            for utterance, pieces in audio:
                feats.write(utterance, extractor.of_pieces(pieces, seeded("dither", utterance)))
            return {"feats": feats.entries}

        with writing_ark(folder / f"vad.{name}.ark") as vad, ArkReader(root) as reader:
            for utterance, pieces in audio:
                entry, gain = speech[utterance]
                frames = reader.read(utterance, entry)
                cepstra, voiced = levelled_cepstra(extractor, pieces, seeded("dither", utterance), frames, gain)
                feats.write(utterance, cepstra)
                vad.write(utterance, voiced)
    return {"feats": feats.entries, "vad": vad.entries}


class MakeMfcc(SpeechStep):
    keys: ClassVar = {Mfcc: ()}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "keep the decoded audio in DIR, for further calls with other settings; delete it afterwards"
        parser.add_argument("--decoded", type=path, default="", metavar="DIR", help=about)
        super().add_arguments(parser)

    def plan(self) -> Output:
        inputs, settings = {"audio": self.data.audio_identity}, self.texts(Mfcc)
        if self.speech:
            inputs["speech"] = identity(self.speech.stamp)
            settings |= self.speech.settings
        return Output(self.out, 1, stamped(self.get(Mfcc)), inputs, self.about(settings), self.data.labels())

    def make(self, folder: Path) -> None:
        reading = as_text(self.get(Mfcc), "sample_frequency", "channel", "allow_downsample", "allow_upsample")
        tasks = []
        for name, cuts in audio_shards(self.data.audio.entries).items():
            work: dict[str, Any] = {"cuts": cuts, "speech": self.detections(cuts)}
            if self.arguments.decoded:
                key = digest([self.data.audio_identity, reading, self.code, name])
                work["kept"] = f"{self.arguments.decoded}/{key}.ark"
            tasks.append(Task(folder, name, work))
        shared = {"root": self.data.root, "options": dataclasses.asdict(self.get(Mfcc))}
        parts = self.launcher.run(f"MFCC {self.out.name}", compute_mfcc, tasks, shared)
        write_scp(folder / "feats.scp", self.out, (part["feats"] for part in parts))
        if self.speech:
            write_scp(folder / "vad.scp", self.out, (part["vad"] for part in parts))


if __name__ == "__main__":
    MakeMfcc.main()
