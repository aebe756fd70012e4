"""The audio behind a dir of vectors, and the speech that was found in it. Both are found by following the stamps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.options import from_text
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.data.detection import detector_input
from vcsvm.dirs.data import InputDir
from vcsvm.errors import UserError
from vcsvm.features import speech
from vcsvm.io.ark import read_all
from vcsvm.io.audio import audio_file
from vcsvm.io.pipes import is_pipe

# The argument that leads one step back towards the user's own data dir.
_EARLIER = {"join_vectors": "vectors", "extract_vectors": "feats", "compute_vad": "feats"}


@dataclass
class Heard:
    audio: InputDir
    reading: Mfcc  # The settings with which to read it.
    decisions: dict[str, str]  # Each utterance's scp entry of speech decisions. Empty if all audio was used.
    frame_seconds: float  # From one decision to the next.
    # What the step that read the audio recorded of it. Empty if the user brought features or vectors. The audio is then
    # only linked to, since its commands may be stale, and nobody has asked for them to be run.
    identity: str

    def cut(self, utterance: str) -> Cut | None:
        return self.audio.audio.entries.get(utterance)

    def file(self, utterance: str) -> str:
        """The path of its audio file. Empty if it comes from a command or an ark, or is gone."""
        cut = self.cut(utterance)
        if not cut or is_pipe(cut.audio):
            return ""
        try:
            path, offset = audio_file(cut.audio, self.audio.root)
        except UserError:
            return ""
        return path if offset is None else ""

    def speech(self, utterance: str) -> list[tuple[float, float]] | None:
        """The start and the end of each stretch of speech, in seconds. None if all audio was used."""
        if utterance not in self.decisions:
            return None
        ((_, frames),) = read_all({utterance: self.decisions[utterance]}, self.audio.root)
        edges: Array = np.flatnonzero(np.diff(frames.ravel() != 0, prepend=False, append=False))
        return [(start, end) for start, end in (self.frame_seconds * edges).reshape(-1, 2).tolist()]


def heard_behind(vectors: InputDir) -> Heard | None:
    """None if they do not come from a data dir with audio, or if a directory on the way is gone."""
    try:
        folder, decisions = vectors, {}
        frame_seconds = from_text(Mfcc, vectors.settings.get("mfcc", {})).frame_shift / 1000
        while step := _EARLIER.get(folder.about.get("step", "")):
            if folder.about["step"] == "compute_vad" and "mfcc" in folder.settings:
                decisions = folder.stored("vad.scp")
            folder = folder.made_from(step)
        given = folder.about.get("arguments", {})
        if given.get("speech"):
            decisions, frame_seconds = folder.made_from("speech").stored("speech.scp"), speech.HOP / speech.RATE
        audio = folder
        if "data" in given:
            audio = InputDir(folder.made_from("data").path, given["root"], [*map(Path, given["scp"])])
        if not audio.input("audio"):
            return None
    except UserError, OSError:
        return None
    channel = int(folder.stamp.get("options", {}).get("--channel", -1))
    identity = folder.stamp.get("inputs", {}).get("audio", "")
    return Heard(audio, detector_input(channel), decisions, frame_seconds, identity)
