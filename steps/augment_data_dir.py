#!/usr/bin/env python3
"""Add distorted copies to a data dir of audio: noise, hum, clatter, babble, music, rooms, filters, codecs, clipping.

OUT names the originals where they are, and holds the copies as WAV files at --sample-frequency. The copies of UTT are
UTT-aug1, UTT-aug2 and so on. utt2uniq ties them to it, and utt2chan has each one's kind of distortion, or `clean`.
All distortions are simulated, and seeded by the id. --noises and --rooms add real ones.
"""

import argparse
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
from _distorting import AUDIO_KEYS, DistortingStep
from _importing import audio_shards

from vcsvm.arrays import seeded
from vcsvm.conf.options import positive, stamped
from vcsvm.conf.schema import Augment, Mfcc
from vcsvm.data.datadir import parse_segment, parse_side
from vcsvm.data.material import material_of, openings
from vcsvm.data.writing import spk2utt_of
from vcsvm.dirs.data import table_text
from vcsvm.distortion.kinds import CLEAN, KINDS
from vcsvm.distortion.scenes import draw_scene
from vcsvm.errors import UserError, first_few
from vcsvm.io.audio import write_wav
from vcsvm.io.files import digest
from vcsvm.io.output import Output
from vcsvm.io.text import read_table
from vcsvm.jobs.tasks import Task
from vcsvm.progress import say


def kind_of(copy: str) -> str:
    return KINDS[int(digest(copy), 16) % len(KINDS)]


def distort(folder: Path, _: str, material: Any, seconds: float, cuts: Any, files: dict[str, dict[str, str]]) -> None:
    """`files` has, for each utterance, the ids of its copies with their files."""

    sounds = material_of(**material)
    for utterance, samples in openings(cuts, material["root"], Mfcc(**material["mfcc"]), seconds):
        for copy, file in files[utterance].items():
            rng = seeded("augment", copy)
            write_wav(folder / file, draw_scene(kind_of(copy), sounds, rng).record(samples, rng), sounds.rate)


class AugmentDataDir(DistortingStep):
    keys: ClassVar = {Augment: ("copies", "noises", "rooms", "copy_length"), Mfcc: AUDIO_KEYS}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "make no more copies than this in all, spread evenly over the utterances"
        parser.add_argument("--max-copies", type=positive, metavar="N", help=about)
        super().add_arguments(parser)

    @cached_property
    def copies(self) -> dict[str, str]:
        """The original of each copy."""
        originals = self.data.audio.entries
        shuffled = sorted(originals, key=digest) if self.arguments.max_copies else originals
        pairs = [(f"{u}-aug{n}", u) for n in range(1, self.get(Augment).copies + 1) for u in shuffled]
        copies = dict(sorted(pairs[: self.arguments.max_copies]))
        if taken := sorted(copies.keys() & {*originals, *self._recordings}):
            raise UserError(f"{self.data.path}: has been augmented already, as it holds {first_few(taken)}")
        return copies

    @cached_property
    def files(self) -> dict[str, str]:
        """The file of each copy within OUT. An id may hold any letter, so it cannot serve as a file name."""
        return {copy: f"wav/{number:07d}.wav" for number, copy in enumerate(self.copies)}

    @cached_property
    def _recordings(self) -> dict[str, str]:
        return read_table(self.data.audio.scp)

    def _audio_tables(self) -> dict[str, dict[str, str]]:
        data, utterances = self.data, self.data.audio.entries
        segments = {u: line for u, line in data.table("segments", parse_segment).items() if u in utterances}
        used = {line.split()[0] for line in segments.values()} or utterances.keys()
        sides = {name: line for name, line in data.table("reco2file_and_channel", parse_side).items() if name in used}
        audio = {name: data.absolute(self._recordings[name]) for name in used}
        tables = {"wav.scp": audio | {copy: f"{self.out}/{file}" for copy, file in self.files.items()}}
        if segments:
            tables["segments"] = segments | {copy: f"{copy} 0 -1" for copy in self.copies}
        if sides:
            tables["reco2file_and_channel"] = sides | {copy: f"{copy} A" for copy in self.copies}
        return tables

    def _label_tables(self) -> dict[str, dict[str, str]]:
        """A copy has its original's speaker and session. Channels of your own go before the kind of distortion."""
        data = self.data
        originals = {u: u for u in data.audio.entries} | self.copies
        tables = {
            "utt2uniq": {u: data.utt2uniq.get(original, original) for u, original in originals.items()},
            "utt2chan": {},
        }
        for name, known in (("utt2spk", data.utt2spk), ("utt2session", data.table("utt2session", str))):
            tables[name] = {u: known[original] for u, original in originals.items() if original in known}
        for utterance, original in originals.items():
            kind = CLEAN if utterance == original else kind_of(utterance)
            tables["utt2chan"][utterance] = f"{data.utt2chan[original]}+{kind}" if original in data.utt2chan else kind
        return tables | {"spk2utt": spk2utt_of(tables["utt2spk"])}

    def plan(self) -> Output:
        options = stamped(self.get(Augment), "copies", "copy_length") | stamped(self.get(Mfcc), *AUDIO_KEYS)
        options["copies in all"] = str(len(self.copies))
        inputs = {"audio": self.data.audio_identity, **self.sound_inputs()}
        tables = self._audio_tables() | self._label_tables()
        carried = self.data.labels() | {name: table_text(table) for name, table in tables.items() if table}
        return Output(self.out, 1, options, inputs, self.about(self.texts(Augment)), carried)

    def make(self, folder: Path) -> None:
        cuts, options = self.data.audio.entries, self.get(Augment)
        if len(self.copies) < options.copies * len(cuts):
            say(f"{self.data.name}: {len(self.copies)} copies of its {len(cuts)} utterances, to keep the set small")
        files: dict[str, dict[str, str]] = {}
        for copy, utterance in self.copies.items():
            files.setdefault(utterance, {})[copy] = self.files[copy]
        tasks = [
            Task(folder, name, {"cuts": part, "files": {utterance: files[utterance] for utterance in part}})
            for name, part in audio_shards({utterance: cuts[utterance] for utterance in files}).items()
        ]
        (folder / "wav").mkdir(exist_ok=True)
        shared = {"material": self.material(cuts), "seconds": options.copy_length}
        self.launcher.run(f"distorted copies {self.out.name}", distort, tasks, shared)


if __name__ == "__main__":
    AugmentDataDir.main()
