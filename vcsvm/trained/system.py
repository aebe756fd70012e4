"""A trained system, as `vcsvm export` writes it."""

import os
import warnings
from collections.abc import Mapping, Sequence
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
from vcsvm.trained.sources import Supervectors, first_supervectors
from vcsvm.trained.speaker import Speaker
from vcsvm.trained.speakers import Speakers
from vcsvm.trained.vector_range import VectorRange

FORMAT = 2
INDEX = "system.json"
VECTOR_RANGE = "vector_range.npz"
_EXPORT_AGAIN = {
    "audio": "is from an earlier vcsvm, and takes a shared room or noise for the voice; run its experiment with "
    "--set speech.detect=true --set augment.copies=1, and export again",
    "speech": "is from an earlier vcsvm; export it again",
    "vectors": "is from an earlier vcsvm, and hardly knows what its embeddings look like; export it again",
}
_EDITED = "its LLRs may have moved. Undo the edit, or run the experiment again and export it"
_MISMATCH = -1.0  # The LLR below which two recordings of one enrolment do not match.
_COMPARED = 16  # Recordings of one enrolment that are checked against each other.


class Represented(NamedTuple):
    """A recording as the system has it."""

    parts: list[Any]
    profile: Profiles | None  # If the system was calibrated in scenes.


def _profiles(recordings: Sequence[Represented]) -> Profiles:
    return Profiles(*map(np.concatenate, zip(*(own.profile for own in recordings if own.profile), strict=True)))


class System:
    """A `recording` is a path, or samples with their `rate`, or the pair of both. For embeddings it may be a vector."""

    def __init__(self, path: Path, index: Mapping[str, Any]) -> None:
        self.path, self.identity, self.reads = path, index["identity"], index["reads"]
        self.costs, self._least_frames = Costs(*index["costs"]), index["least_frames"]
        self.takes_audio: bool = index["takes_audio"]
        self._parts = [part_of(path, spec) for spec in index["parts"]]
        self._shifts = [ScoreShift(**spec["shift"]) for spec in index["parts"]]
        self._calibration = Calibration(np.array([spec["weight"] for spec in index["parts"]]), index["offset"])
        self._supervectors = first_supervectors(self._parts[0].source)
        # Format 1 has none of these four.
        self._scenes = SceneCalibration.from_lists(index["scenes"]) if index.get("scenes") else None
        self._profile_source = Supervectors(path, index["profile_source"]) if self._scenes else None
        self._range = VectorRange(**npy.load_bundle(path / VECTOR_RANGE)) if VECTOR_RANGE in index["files"] else None
        mfcc = self._supervectors and self._supervectors.mfcc
        self._needs_upper_band: bool = index.get("needs_upper_band", bool(mfcc and not mfcc.allow_upsample))

    @classmethod
    @as_input_errors()
    def load(cls, path: StrPath) -> "System":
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
        """None if it has too little speech for the recipe. Raises Refusal if it cannot be judged."""
        if self._scenes and not recording.samples:
            raise UserError(f"{recording.name}: is no audio; this system needs samples with their rate, or a file")
        parts = [part.represent(recording) for part in self._parts]
        if any(own is None for own in parts):
            return None
        if not (source := self._supervectors):
            self._check_vector(recording, parts[0])
        elif source.speech_frames(recording):
            check_speech(recording, source, self._needs_upper_band)
        if not (source := self._profile_source):
            return Represented(parts, None)
        if not source.speech_frames(recording):
            return None
        quality, (supervector, counts) = source.detection(recording).quality, source.of(recording)
        return Represented(parts, Profiles.of(quality[None], supervector[None], counts[None], source.centre.weights))

    def _check_vector(self, recording: Recording, vector: Array) -> None:
        if self._range:
            self._range.check(recording, vector)
        elif isinstance(part := self._parts[0], VectorPart):
            check_length(recording, vector, part.mean)

    def _usable(self, recording: Recording) -> Represented:
        found, frames = self.represent(recording), self._parts[0].source.speech_frames(recording)
        if found is None and self.reads == "vectors":
            raise UserError(f"{recording.name}: is all zeros, which stands for silence")
        if found is None or frames < self._least_frames:
            lack = f"has only {frames} frames of speech" if frames else "is silent or too short"
            if not frames and self._supervectors and self._supervectors.detects:
                lack = "is silent or too short, or holds no speech but only tones, noise or music"
            raise UserError(f"{recording.name}: {lack}; this system needs {self._least_frames} frames of speech")
        return found

    def models(self, enrolments: Sequence[Sequence[Represented]]) -> Speaker:
        parts = [part.enrol([[r.parts[n] for r in own] for own in enrolments]) for n, part in enumerate(self._parts)]
        sizes, profiles = np.array([len(own) for own in enrolments]), None
        if self._scenes:
            rows = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
            profiles = _profiles([recording for own in enrolments for recording in own]).averaged(rows)
        return Speaker(self.identity, sizes, parts, profiles)

    def llrs(self, models: Speaker, tests: Sequence[Represented], model: Array, test: Array) -> Array:
        """Of the trials that join these numbers of the models and the tests."""
        if models.system != self.identity:
            raise UserError("that speaker was enrolled by another system; score with that, or enrol again")
        shifted = []
        for n, (part, own, shift) in enumerate(zip(self._parts, models.parts, self._shifts, strict=True)):
            scores = part.score(own, [recording.parts[n] for recording in tests])
            shifted.append(shift(scores[model, test], models.sizes[model]))
        llrs = self._calibration(np.stack(shifted))
        if not self._scenes:
            return llrs
        assert models.profiles
        conditions = trial_conditions(models.profiles, _profiles(tests), model, test)
        return self._scenes(llrs, conditions, np.ones(len(llrs), bool))

    def _llrs_of_all(self, models: Speaker, tests: Sequence[Represented]) -> Array:
        """(models, tests)."""
        shape = len(models.sizes), len(tests)
        return self.llrs(models, tests, *np.indices(shape).reshape(2, -1)).reshape(shape)

    def _warn_of_strangers(self, names: list[str], recordings: list[Represented]) -> None:
        """Name the recordings of one enrolment that are unlike most of the others."""
        some = recordings[:_COMPARED]
        llrs, odd = self._llrs_of_all(self.models([[recording] for recording in some]), recordings), []
        for number, name in enumerate(names):
            if np.median([llr for other, llr in enumerate(llrs[:, number]) if other != number]) < _MISMATCH:
                odd.append(name)
        if odd:
            warnings.warn(
                f"{first_few(odd)}: these do not match the other recordings of the enrolment. If they are of another "
                "person, enrol again without them",
                stacklevel=4,
            )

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
        names, found = (
            {},
            {},
        )  # By their contents. A copy is no further evidence, and would be calibrated as if it were.
        for number, item in enumerate(items, 1):
            own = self._usable(recording_of(item, rate, channel))
            found[contents := own.parts[0].tobytes()] = own
            names[contents] = str(item) if isinstance(item, str | os.PathLike) else f"recording {number}"
        if len(found) > 1:
            self._warn_of_strangers([*names.values()], [*found.values()])
        return self.models([[*found.values()]])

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
        return sorted(accepted, key=lambda found: (-found[1], found[0]))
