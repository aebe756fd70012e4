"""A trained system, as `vcsvm export` writes it."""

import os
import warnings
from collections.abc import Mapping, Sequence
from itertools import repeat
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.edits import changed_files
from vcsvm.errors import UserError, as_input_errors, first_few
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.conditions import Profiles, trial_conditions
from vcsvm.evaluation.metrics import Costs
from vcsvm.evaluation.scene_calibration import SceneCalibration
from vcsvm.evaluation.score_shift import ScoreShift
from vcsvm.io import npy
from vcsvm.io.files import DamagedFile, StrPath
from vcsvm.io.output import read_versioned
from vcsvm.trained.code import present_edits
from vcsvm.trained.integrity import CURE, check_whole
from vcsvm.trained.parts import VectorPart, part_of
from vcsvm.trained.recordings import Recording, is_pair, recording_of
from vcsvm.trained.refusals import check_length, check_speech
from vcsvm.trained.sources import Embeddings, Supervectors, first_front_end, source_of
from vcsvm.trained.speaker import Speaker
from vcsvm.trained.speakers import Speakers
from vcsvm.trained.vector_range import VectorRange

FORMAT = 3
INDEX = "system.json"
VECTOR_RANGE = "vector_range.npz"
_EXPORT_AGAIN = {
    "audio": "is from an earlier vcsvm, and takes a shared room or noise for the voice; run its experiment with "
    "--set speech.detect=true --set augment.copies=1, and export again",
    "speech": "is from an earlier vcsvm; export it again",
    "vectors": "is from an earlier vcsvm, and hardly knows what its embeddings look like; export it again",
}
_EDITED = "its LLRs may have moved. Go back to that code, or run the experiment again and export it"
_MISMATCH = -1.0  # The LLR below which two recordings of one enrolment do not match.
_COMPARED = 16  # Recordings of one enrolment that are checked against each other.


class Represented(NamedTuple):
    """A recording as the system has it."""

    parts: list[Any]
    profile: Profiles | None  # If the system was calibrated in scenes.


def _profiles(recordings: Sequence[Represented]) -> Profiles:
    profiles = [recording.profile for recording in recordings if recording.profile]
    return Profiles(*map(np.concatenate, zip(*profiles, strict=True)))


class System:
    """A `recording` is a path, or samples with their `rate`, or the pair of both. For embeddings it may be a vector."""

    def __init__(self, path: Path, index: Mapping[str, Any]) -> None:
        self.path, self.identity, self.reads = path, index["identity"], index["reads"]
        self.costs, self._least_frames = Costs(*index["costs"]), index["least_frames"]
        self.takes_audio: bool = index["takes_audio"]
        self._parts = [part_of(path, spec) for spec in index["parts"]]
        self._shifts = [ScoreShift(**spec["shift"]) for spec in index["parts"]]
        self._calibration = Calibration(np.array([spec["weight"] for spec in index["parts"]]), index["offset"])
        self._front_end = first_front_end(self._parts[0].source)
        # Format 1 has none of what follows.
        self._scenes = SceneCalibration.from_lists(index["scenes"]) if index.get("scenes") else None
        self._profile_source = first_front_end(source_of(path, index["profile_source"])) if self._scenes else None
        self._range = VectorRange(**npy.load_bundle(path / VECTOR_RANGE)) if VECTOR_RANGE in index["files"] else None
        mfcc = self._front_end.mfcc if isinstance(self._front_end, Supervectors) else None
        first_is_wide = index.get("needs_upper_band", bool(mfcc and not mfcc.allow_upsample))
        # A recording is checked by the first front end with a UBM and by the network. Each may need an upper band.
        self._checks: dict[type, tuple[Supervectors | Embeddings, bool]] = {}
        for part, is_wide in zip(self._parts, index.get("wide_parts", repeat(first_is_wide)), strict=False):
            if front_end := first_front_end(part.source):
                self._checks.setdefault(type(front_end), (front_end, is_wide))

    @classmethod
    @as_input_errors()
    def load(cls, path: StrPath) -> System:
        folder = Path(path).absolute()
        try:
            index = read_versioned(folder / INDEX, FORMAT)
        except DamagedFile as error:
            raise UserError(f"{folder / INDEX} is damaged; {CURE}") from error
        if not index:
            raise UserError(f"{path} is no trained system; `vcsvm export EXP SYSTEM` makes one")
        check_whole(folder / INDEX, index)
        if index["vcsvm_format"] == 1:
            kind = "audio" if index["takes_audio"] else index["reads"]
            warnings.warn(f"{path}: {_EXPORT_AGAIN[kind]}", stacklevel=3)
        if edited := changed_files(index.get("code", {}), present_edits(index["parts"])):
            warnings.warn(f"{path}: was made with other code in {first_few(edited)}; {_EDITED}", stacklevel=3)
        return cls(folder, index)

    @property
    def threshold(self) -> float:
        """The LLR from which accepting costs less than rejecting."""
        return self.costs.threshold

    def represent(self, recording: Recording) -> Represented | None:
        """None if it has too little speech for the recipe. Raises Refusal if the system cannot score it."""
        if self._scenes and not recording.samples:
            raise UserError(f"{recording.name}: is no audio; this system needs samples with their rate, or a file")
        parts = [part.represent(recording) for part in self._parts]
        if any(part is None for part in parts):
            return None
        if not self._front_end:
            self._check_vector(recording, parts[0])
        for front_end, needs_upper_band in self._checks.values():
            check_speech(recording, front_end, needs_upper_band)
        source = self._profile_source
        if not source:
            return Represented(parts, None)
        if not source.speech_frames(recording):
            return None
        return Represented(parts, source.profile(recording))

    def _check_vector(self, recording: Recording, vector: Array) -> None:
        if self._range:
            self._range.check(recording, vector)
        elif isinstance(part := self._parts[0], VectorPart):
            check_length(recording, vector, part.mean)

    def _usable(self, recording: Recording) -> Represented:
        represented = self.represent(recording)
        frames = self._parts[0].source.speech_frames(recording)
        if represented is None and self.reads == "vectors":
            raise UserError(f"{recording.name}: is all zeros, which stands for silence")
        if represented is None or frames < self._least_frames:
            lack = f"has only {frames} frames of speech" if frames else "is silent or too short"
            if not frames and self._front_end and self._front_end.detects:
                lack = "is silent or too short, or holds no speech but only tones, noise or music"
            raise UserError(f"{recording.name}: {lack}; this system needs {self._least_frames} frames of speech")
        return represented

    def models(self, enrolments: Sequence[Sequence[Represented]]) -> Speaker:
        parts = []
        for n, part in enumerate(self._parts):
            parts.append(part.enrol([[recording.parts[n] for recording in enrolment] for enrolment in enrolments]))
        sizes = np.array([len(enrolment) for enrolment in enrolments])
        profiles = None
        if self._scenes:
            rows = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
            profiles = _profiles([recording for enrolment in enrolments for recording in enrolment]).averaged(rows)
        return Speaker(self.identity, sizes, parts, profiles)

    def llrs(self, models: Speaker, tests: Sequence[Represented], model: Array, test: Array) -> Array:
        """The LLR of each trial. `model` and `test` are (trials,) indices into `models` and `tests`."""
        if models.system != self.identity:
            raise UserError("that speaker was enrolled by another system; score with that, or enrol again")
        shifted = []
        for n, (part, enrolled, shift) in enumerate(zip(self._parts, models.parts, self._shifts, strict=True)):
            scores = part.score(enrolled, [recording.parts[n] for recording in tests])
            shifted.append(shift(scores[model, test], models.sizes[model]))
        llrs = self._calibration(np.stack(shifted))
        if not self._scenes:
            return llrs
        assert models.profiles
        conditions = trial_conditions(models.profiles, _profiles(tests), model, test)
        return self._scenes(llrs, conditions, np.ones(len(llrs), bool))

    def _llrs_of_all(self, models: Speaker, tests: Sequence[Represented]) -> Array:
        """The (models, tests) LLRs."""
        shape = len(models.sizes), len(tests)
        return self.llrs(models, tests, *np.indices(shape).reshape(2, -1)).reshape(shape)

    def _warn_of_strangers(self, names: list[str], recordings: list[Represented]) -> None:
        """Name the recordings of one enrolment that are unlike most of the others."""
        models = self.models([[recording] for recording in recordings[:_COMPARED]])
        llrs = self._llrs_of_all(models, recordings)
        strangers = []
        for number, name in enumerate(names):
            if np.median([llr for other, llr in enumerate(llrs[:, number]) if other != number]) < _MISMATCH:
                strangers.append(name)
        if strangers:
            warnings.warn(
                f"{first_few(strangers)}: these do not match the other recordings of the enrolment. If they are of "
                "another person, enrol again without them",
                stacklevel=4,
            )

    @as_input_errors()
    def embed(self, recording: Any, rate: float | None = None, channel: int | None = None) -> Array:
        """Its vector, before any preparation. For a fusion, those of its different systems, end to end."""
        opened = recording_of(recording, rate, channel)
        self._usable(opened)  # It raises the error for a recording that cannot be used.
        vectors = (part.source.vector(opened) for part in self._parts)
        distinct = {vector.tobytes(): vector for vector in vectors if vector is not None}
        return np.concatenate(list(distinct.values()))

    @as_input_errors()
    def enrol(self, recordings: Any, rate: float | None = None, channel: int | None = None) -> Speaker:
        """One speaker, from a recording or a list of them."""
        is_one = isinstance(recordings, str | os.PathLike | Mapping) or is_pair(recordings)
        is_one |= isinstance(recordings, np.ndarray) and not (self.reads == "vectors" and recordings.ndim == 2)
        items = [recordings] if is_one else list(recordings)
        if not items:
            raise UserError("expected at least one recording")
        if isinstance(items[0], Real):  # A list of numbers is one recording.
            items = [items]
        # Both are keyed by the contents. A copy is no further evidence, and would be calibrated as if it were.
        names, distinct = {}, {}
        for number, item in enumerate(items, 1):
            represented = self._usable(recording_of(item, rate, channel))
            contents = represented.parts[0].tobytes()
            distinct[contents] = represented
            names[contents] = str(item) if isinstance(item, str | os.PathLike) else f"recording {number}"
        enrolment = list(distinct.values())
        if len(enrolment) > 1:
            self._warn_of_strangers(list(names.values()), enrolment)
        return self.models([enrolment])

    @as_input_errors()
    def score(self, speaker: Speaker, recording: Any, rate: float | None = None, channel: int | None = None) -> float:
        """The natural log-likelihood ratio that the recording is that speaker's."""
        if not isinstance(speaker, Speaker):
            raise UserError(f"expected a speaker from enrol(), got {type(speaker).__name__}")
        return float(self._llrs_of_all(speaker, [self._usable(recording_of(recording, rate, channel))])[0, 0])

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
        llrs = self._llrs_of_all(models, [self._usable(recording_of(recording, rate, channel))])[:, 0]
        threshold = self.costs._replace(p_target=min(self.costs.p_target, 0.5 / len(names))).threshold
        accepted = [(names[n], float(llrs[n])) for n in np.flatnonzero(llrs >= threshold)]
        return sorted(accepted, key=lambda match: (-match[1], match[0]))
