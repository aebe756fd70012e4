"""What the steps that start from the user's own data dir have in common."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from vcsvm.data.datadir import Cut, by_recording
from vcsvm.dirs.data import InputDir, write_scp
from vcsvm.errors import UserError
from vcsvm.io.text import read_lines, words_in
from vcsvm.jobs.tasks import Task, shards
from vcsvm.step import Step, path


def audio_shards(cuts: Mapping[str, Cut], smallest: int = 32) -> dict[str, dict[str, Cut]]:
    """Named shares of the work. A recording's segments all go to the share of its first, so it is decoded once."""
    recordings = {utterances[0]: utterances for utterances in by_recording(cuts)}  # By their first utterance.
    ordered = [utterance for utterances in recordings.values() for utterance in utterances]
    parts = {}
    for number, share in enumerate(shards(ordered, smallest), 1):
        part = {utterance: cuts[utterance] for first in share for utterance in recordings.get(first, ())}
        if part:
            parts[f"{number}.{len(part)}"] = part
    return parts


class ImportingStep(Step):
    inputs: ClassVar = {"data": "a Kaldi data dir"}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "an scp or ark to read in place of the directory's own; may be repeated"
        parser.add_argument("--scp", type=path, action="append", default=[], metavar="FILE", help=about)
        about = "a trial list whose models are kept from --scp, though utt2spk does not list them"
        parser.add_argument("--models-of", type=path, action="append", default=[], metavar="FILE", help=about)

    @cached_property
    def data(self) -> InputDir:
        data = self.data_dir(self.arguments.data, self.arguments.scp)
        for trials in self.arguments.models_of:
            for _, line in read_lines(Path(trials)):
                data.wanted_models.update(words_in(line))
        return data

    def copy(
        self, what: str, job: Callable[..., dict[str, str]], entries: Mapping[str, str], scp: Path, share: int
    ) -> None:
        """Have jobs copy at least `share` entries each, and list the copies in the unfinished output's `scp`."""
        parts = enumerate(shards(list(entries), share), 1)
        tasks = [Task(scp.parent, str(n), {"entries": {u: entries[u] for u in part}}) for n, part in parts]
        copies = self.launcher.run(f"copy {what} {self.out.name}", job, tasks, {"root": self.data.root})
        write_scp(scp, self.out, copies)


class SpeechStep(ImportingStep):
    """A step on audio, which may be told where the speech is."""

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "what detect_speech.py wrote for DATA"
        parser.add_argument("--speech", type=path, default="", metavar="DIR", help=about)
        super().add_arguments(parser)

    @cached_property
    def speech(self) -> InputDir | None:
        if not self.arguments.speech:
            return None
        speech = self.data_dir(self.arguments.speech)
        if speech.about.get("step") != "detect_speech" or speech.stamp["inputs"]["audio"] != self.data.audio_identity:
            raise UserError(f"{speech.path} is not what steps/detect_speech.py makes of {self.data.path}; run that")
        return speech

    @cached_property
    def _detections(self) -> dict[str, tuple[str, float]]:
        assert self.speech
        gains = self.speech.table("utt2gain")
        return {u: (entry, float(gains[u])) for u, entry in self.speech.stored("speech.scp").items()}

    def detections(self, utterances: Iterable[str]) -> dict[str, Any]:
        """For a job: each utterance's entry of speech.scp, and its gain. Empty without --speech."""
        return {u: self._detections[u] for u in utterances} if self.speech else {}
