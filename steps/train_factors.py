#!/usr/bin/env python3
"""Train an extractor of short vectors on Baum-Welch statistics. OUT holds it together with its UBM.

If FEATS is what extract_vectors.py made with this UBM, its statistics are used, and not computed again.
"""

import argparse
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401

from vcsvm.conf.options import as_text, from_text, stamped
from vcsvm.conf.schema import Map
from vcsvm.dirs.frames import StoredStatistics
from vcsvm.dirs.models import ModelDir, conf_files
from vcsvm.dirs.statistics import StatisticsOf, inherited_map
from vcsvm.errors import UserError
from vcsvm.io.files import write_lines
from vcsvm.io.npy import save_bundle
from vcsvm.io.output import Output
from vcsvm.progress import say
from vcsvm.step import Step
from vcsvm.systems import all_systems, file_of

EXTRACTORS = {name: system.extractor for name, system in all_systems().items() if system.extractor}
SECTIONS = {name: system.options for name, system in all_systems().items() if system.extractor and system.options}


def train(folder: Path, _: str, system: str, options: Any, statistics: Any, groups: list[list[str]]) -> int:
    stats = StoredStatistics(**statistics)
    extractor = EXTRACTORS[system]
    section = from_text(SECTIONS[system], options) if system in SECTIONS else None
    model = extractor.train(stats.read, groups, stats.gmm.means.shape, section)
    if "objective" in model:
        write_lines(folder / "objective.txt", (f"{value:.6f}" for value in model.pop("objective")))
    save_bundle(folder / "model.npz", **model)
    return extractor.load(model)(*stats.read(groups[0][:1])).shape[1]


class TrainFactors(Step):
    inputs: ClassVar = {"ubm": "what train_ubm.py wrote", "feats": "a data dir with feats.scp and vad.scp"}
    keys: ClassVar = dict.fromkeys([*SECTIONS.values(), Map], ())

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--system", choices=EXTRACTORS, default="factors", help="default: %(default)s")

    @cached_property
    def statistics(self) -> StatisticsOf:
        ubm = ModelDir(Path(self.arguments.ubm), "train_ubm")
        feats = self.data_dir(self.arguments.feats)
        return StatisticsOf(ubm, feats, inherited_map(self.get(Map), self.given, feats, ubm))

    def further_code(self) -> list[Path]:
        return [file_of(self.arguments.system)]

    def plan(self) -> Output:
        system, stats = self.arguments.system, self.statistics
        sections = [SECTIONS[system]] if system in SECTIONS else []
        self.refuse_keys_outside(Map, *sections)
        inputs = {"statistics": stats.identity}
        if EXTRACTORS[system].by_speaker:
            inputs["utt2spk"] = stats.feats.speakers
        settings = stats.model.settings | {"map": as_text(stats.options)} | self.texts(*sections)
        about = self.about(settings, system=system, ubm=stats.model.ubm)
        options = stamped(self.get(sections[0])) if sections else {"--system": system}
        return Output(self.out, 1, options, inputs, about, conf_files(settings) | stats.model.files("*.dubm"))

    def make(self, folder: Path) -> None:
        system = self.arguments.system
        feats = self.statistics.feats
        stats = self.statistics.stored(self.launcher, folder)
        by_speaker = EXTRACTORS[system].by_speaker
        groups = defaultdict(list)
        for utterance in stats.vectors:
            groups[feats.person(utterance) if by_speaker else utterance].append(utterance)
        if len(groups) < 2 or None in groups:
            raise UserError(f"{feats.path}: the system {system} needs utt2spk, and at least two speakers with speech")
        work = {"options": self.output.about["settings"].get(system), "statistics": stats.part(stats.vectors)}
        size = self.launcher.run_one(f"{system} EM", train, folder, system=system, groups=[*groups.values()], **work)
        say(f"{system}: {size} dimensions, from {len(groups)} {'speakers' if by_speaker else 'utterances'}")


if __name__ == "__main__":
    TrainFactors.main()
