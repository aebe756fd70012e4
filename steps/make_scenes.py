#!/usr/bin/env python3
"""Record dev again in simulated scenes, for a calibration that knows about noise, rooms and short recordings.

In each scene, three people give an enrolment and two tests, cut from their utterances. OUT becomes a data dir with one
WAV file for each scene, and with `trials`: within a scene, between scenes, and against undistorted recordings.
utt2chan has each recording's kind of scene, and utt2session the scene.
"""

import argparse
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
import numpy as np
from _distorting import AUDIO_KEYS, DistortingStep
from _trial_arguments import add_trial_arguments

from vcsvm.arrays import seeded
from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Augment, Mfcc
from vcsvm.data.material import material_of, openings
from vcsvm.data.scene_trials import ScenePlan, speaker_name
from vcsvm.data.writing import write_data_dir, write_trials
from vcsvm.dirs.data import InputDir, table_text
from vcsvm.dirs.scores import labels_digest, trials_between
from vcsvm.distortion.scenes import draw_scene, excerpt
from vcsvm.errors import UserError
from vcsvm.io.audio import write_wav
from vcsvm.io.output import Output
from vcsvm.jobs.tasks import Task, shards
from vcsvm.step import path

_ENROLMENT_SECONDS, _TEST_SECONDS = (5, 45), (2, 20)  # The shortest and the longest, if the utterance has so much.
_READ_SECONDS = 60


def file_of(scene: int) -> str:
    return f"wav/scene{scene:04d}.wav"


def record_scenes(folder: Path, _: str, material: Any, scenes: list[Any]) -> dict[str, str]:
    """Each scene is its number, its kind, and its takes with their cuts and roots. Returns their lines of segments."""

    sounds = material_of(**material)
    mfcc = Mfcc(**material["mfcc"])
    segments = {}
    for number, kind, takes in scenes:
        rng = seeded("scene", number)
        scene = draw_scene(kind, sounds, rng)
        recordings = []
        end = 0
        for name, is_enrolment, utterance, cut, root in takes:
            ((_, samples),) = openings({utterance: cut}, root, mfcc, _READ_SECONDS)
            seconds = _ENROLMENT_SECONDS if is_enrolment else _TEST_SECONDS
            recordings.append(scene.record(excerpt(samples, sounds.rate, *seconds, rng), rng))
            start, end = end, end + len(recordings[-1])
            segments[name] = f"scene{number:04d} {start / sounds.rate} {end / sounds.rate}"
        write_wav(folder / file_of(number), np.concatenate(recordings), sounds.rate)
    return segments


class MakeScenes(DistortingStep):
    inputs: ClassVar = {"data": "dev, with its audio", "trials": "its trial list"}
    keys: ClassVar = {Augment: ("scenes", "noises", "rooms"), Mfcc: AUDIO_KEYS}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        add_trial_arguments(parser)
        add = parser.add_argument
        add("--enroll-root", type=path, default="", metavar="DIR", help="--root for the enrolment's directory")
        add("--enroll-scp", type=path, action="append", default=[], metavar="FILE", help="--scp for it")

    @cached_property
    def enrolment(self) -> InputDir | None:
        given = self.arguments
        if not given.enroll:
            return None
        return InputDir(Path(given.enroll), given.enroll_root or given.root, [*map(Path, given.enroll_scp)])

    def plan(self) -> Output:
        count = self.get(Augment).scenes
        if not count:
            raise UserError("--scenes is 0, so there is nothing to make")
        options = stamped(self.get(Augment), "scenes") | stamped(self.get(Mfcc), *AUDIO_KEYS)
        inputs = {"audio": self.data.audio_identity, "trials": labels_digest(vars(self.arguments))}
        if self.enrolment:
            inputs["enrolment audio"] = self.enrolment.audio_identity
        files = {f"scene{number:04d}": self.out / file_of(number) for number in range(count)}
        options["--columns"] = self.arguments.columns
        about = self.about(self.texts(Augment))
        return Output(self.out, 1, options, inputs | self.sound_inputs(), about, {"wav.scp": table_text(files)})

    def make(self, folder: Path) -> None:

        dev = trials_between(self.data.name, self.data, self.enrolment, vars(self.arguments))
        dev.require_labels("calibration")
        dev.check_ids("speech")
        plan = ScenePlan(dev, self.get(Augment).scenes)
        scenes: dict[int, Any] = {}
        for take in plan.takes:
            data = dev.enrol_data if take.is_enrolment else dev.data
            _, _, takes = scenes.setdefault(take.scene, (take.scene, take.kind, []))
            takes.append((take.name, take.is_enrolment, take.utterance, data.speech.entries[take.utterance], data.root))

        (folder / "wav").mkdir(exist_ok=True)
        tasks = [Task(folder, str(n), {"scenes": part}) for n, part in enumerate(shards([*scenes.values()], 16), 1)]
        parts = self.launcher.run("scenes", record_scenes, tasks, {"material": self.material(self.data.audio.entries)})
        tables = {
            "segments": {name: line for part in parts for name, line in part.items()},
            "utt2spk": {take.name: speaker_name(take.person) for take in plan.takes},
            "utt2chan": {take.name: take.kind for take in plan.takes},
            "utt2session": {take.name: f"scene{take.scene:04d}" for take in plan.takes},
        }
        write_data_dir(folder, tables)
        write_trials(folder / "trials", plan.trials())


if __name__ == "__main__":
    MakeScenes.main()
