#!/usr/bin/env python3
"""Find the speech in audio, and tell it from tones, noise, music and silence. make_mfcc.py --speech takes OUT.

OUT holds speech.scp, with a decision for every 20 ms; utt2gain, which brings the speech of all utterances to one
level; and quality.scp, with the measures of length, noise and reverberation that the calibration reads.
"""

from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
from _importing import ImportingStep, audio_shards

from vcsvm.conf.schema import Mfcc, Speech
from vcsvm.data.datadir import Cut
from vcsvm.data.detection import detect, detector_input
from vcsvm.data.samples import utterance_samples
from vcsvm.dirs.data import write_scp
from vcsvm.io.ark import writing_ark
from vcsvm.io.output import Output
from vcsvm.io.text import write_table
from vcsvm.jobs.tasks import Task


def detect_speech(folder: Path, name: str, root: str, channel: int, options: Any, cuts: Any) -> dict[str, Any]:
    gains = {}
    audio = utterance_samples({u: Cut(*cut) for u, cut in cuts.items()}, root, detector_input(channel))
    with writing_ark(folder / f"speech.{name}.ark") as speech, writing_ark(folder / f"quality.{name}.ark") as quality:
        for utterance, pieces in audio:
            detection = detect(pieces, Speech(**options))
            speech.write(utterance, detection.frames)
            quality.write(utterance, detection.quality)
            gains[utterance] = detection.gain
    return {"speech": speech.entries, "quality": quality.entries, "gains": gains}


class DetectSpeech(ImportingStep):
    keys: ClassVar = {Speech: ("dynamic_range",), Mfcc: ("channel",)}

    def plan(self) -> Output:
        settings = self.texts(Speech, Mfcc)
        about = self.about({"speech": {"--detect": "true"} | settings["speech"]})
        return Output(self.out, 1, settings["speech"] | settings["mfcc"], {"audio": self.data.audio_identity}, about)

    def make(self, folder: Path) -> None:
        tasks = [Task(folder, name, {"cuts": cuts}) for name, cuts in audio_shards(self.data.audio.entries).items()]
        shared = {"root": self.data.root, "channel": self.get(Mfcc).channel, "options": vars(self.get(Speech))}
        parts = self.launcher.run(f"speech {self.out.name}", detect_speech, tasks, shared)
        for name in ("speech", "quality"):
            write_scp(folder / f"{name}.scp", self.out, (part[name] for part in parts))
        write_table(folder / "utt2gain", {u: gain for part in parts for u, gain in part["gains"].items()})


if __name__ == "__main__":
    DetectSpeech.main()
