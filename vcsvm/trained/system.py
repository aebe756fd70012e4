"""A trained system, as `vcsvm export` writes it."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError, as_input_errors, first_few
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.metrics import Costs
from vcsvm.evaluation.score_shift import ScoreShift
from vcsvm.io.files import StrPath
from vcsvm.io.output import read_versioned
from vcsvm.trained.parts import part_of
from vcsvm.trained.recordings import Recording, is_pair, recording_of
from vcsvm.trained.speakers import Speaker, Speakers

FORMAT = 1
INDEX = "system.json"
Represented = list[Any]  # A recording, as each part has it.


class System:
    """A `recording` is a path, or samples with their `rate`, or the pair of both. For embeddings it may be a vector."""

    def __init__(self, path: Path, index: Mapping[str, Any]) -> None:
        self.path, self.identity, self.reads = path, index["identity"], index["reads"]
        self.costs, self._least_frames = Costs(*index["costs"]), index["least_frames"]
        self.takes_audio: bool = index["takes_audio"]
        self._parts = [part_of(path, spec) for spec in index["parts"]]
        self._shifts = [ScoreShift(**spec["shift"]) for spec in index["parts"]]
        self._calibration = Calibration(np.array([spec["weight"] for spec in index["parts"]]), index["offset"])

    @classmethod
    @as_input_errors()
    def load(cls, path: StrPath) -> "System":
        folder = Path(path).absolute()
        if not (index := read_versioned(folder / INDEX, FORMAT)):
            raise UserError(f"{path} is no trained system; `vcsvm export EXP SYSTEM` makes one")
        files = {folder / name: size for name, size in index["files"].items()}
        if lost := [file for file, size in files.items() if not file.is_file() or file.stat().st_size != size]:
            raise UserError(f"{first_few(lost)}: is missing or has been cut; copy the system again")
        return cls(folder, index)

    @property
    def threshold(self) -> float:
        """The LLR from which accepting costs less than rejecting."""
        return self.costs.threshold

    def represent(self, recording: Recording) -> Represented | None:
        """None if it has too little speech for the recipe."""
        found = [part.represent(recording) for part in self._parts]
        return None if any(own is None for own in found) else found

    def _usable(self, recording: Recording) -> Represented:
        found, frames = self.represent(recording), self._parts[0].source.speech_frames(recording)
        if found is None and self.reads == "vectors":
            raise UserError(f"{recording.name}: is all zeros, which stands for silence")
        if found is None or frames < self._least_frames:
            lack = f"has only {frames} frames of speech" if frames else "is silent or too short"
            raise UserError(f"{recording.name}: {lack}; this system needs {self._least_frames} frames of speech")
        return found

    def models(self, enrolments: Sequence[Sequence[Represented]]) -> Speaker:
        parts = [part.enrol([[r[n] for r in own] for own in enrolments]) for n, part in enumerate(self._parts)]
        return Speaker(self.identity, np.array([len(own) for own in enrolments]), parts)

    def llrs(self, models: Speaker, tests: Sequence[Represented]) -> Array:
        """(models, tests)."""
        if models.system != self.identity:
            raise UserError("that speaker was enrolled by another system; score with that, or enrol again")
        shifted = [
            shift(part.score(own, [test[n] for test in tests]), models.sizes[:, None])
            for n, (part, own, shift) in enumerate(zip(self._parts, models.parts, self._shifts, strict=True))
        ]
        return self._calibration(np.reshape(shifted, (len(shifted), -1))).reshape(len(models.sizes), len(tests))

    @as_input_errors()
    def embed(self, recording: Any, rate: float | None = None, channel: int | None = None) -> Array:
        """Its vector, before any preparation. For a fusion, those of its different systems, end to end."""
        self._usable(opened := recording_of(recording, rate, channel))
        vectors = (part.source.vector(opened) for part in self._parts)
        return np.concatenate([*{vector.tobytes(): vector for vector in vectors if vector is not None}.values()])

    @as_input_errors()
    def enrol(self, recordings: Any, rate: float | None = None, channel: int | None = None) -> Speaker:
        """One speaker, from a recording or a list of them."""
        is_one = isinstance(recordings, str | os.PathLike | Mapping) or is_pair(recordings)
        is_one |= isinstance(recordings, np.ndarray) and not (self.reads == "vectors" and recordings.ndim == 2)
        if not (items := [recordings] if is_one else list(recordings)):
            raise UserError("expected at least one recording")
        items = [items] if isinstance(items[0], Real) else items  # A list of numbers is one.
        found = [self._usable(recording_of(item, rate, channel)) for item in items]
        # A copy is no further evidence, and would be calibrated as if it were.
        return self.models([[*{own[0].tobytes(): own for own in found}.values()]])

    @as_input_errors()
    def score(self, speaker: Speaker, recording: Any, rate: float | None = None, channel: int | None = None) -> float:
        """The natural log-likelihood ratio that the recording is that speaker's."""
        if not isinstance(speaker, Speaker):
            raise UserError(f"expected a speaker from enrol(), got {type(speaker).__name__}")
        return float(self.llrs(speaker, [self._usable(recording_of(recording, rate, channel))])[0, 0])

    @as_input_errors()
    def identify(
        self, speakers: Mapping[str, Speaker], recording: Any, rate: float | None = None, channel: int | None = None
    ) -> list[tuple[str, float]]:
        """The names that are accepted with their LLRs, the best first. Empty for none of them.

        Each has the prior of the costs, or less where their priors would add up to more than a half.
        """
        if not isinstance(speakers, Mapping):
            raise UserError(f"expected a store or a dict of speakers, got {type(speakers).__name__}")
        names, models = (
            speakers.all() if isinstance(speakers, Speakers) else Speaker.stacked(speakers.items(), len(speakers))
        )
        llrs = self.llrs(models, [self._usable(recording_of(recording, rate, channel))])[:, 0]
        threshold = self.costs._replace(p_target=min(self.costs.p_target, 0.5 / len(names))).threshold
        accepted = [(names[n], float(llrs[n])) for n in np.flatnonzero(llrs >= threshold)]
        return sorted(accepted, key=lambda found: (-found[1], found[0]))
