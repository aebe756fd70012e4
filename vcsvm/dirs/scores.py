"""A score dir: POINT/scores for each point, and set.json, which says what was scored."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.data.trial_set import TrialSet
from vcsvm.data.varied import with_varied_enrolment
from vcsvm.dirs.data import InputDir, moved
from vcsvm.dirs.records import INDEX
from vcsvm.edits import of_files
from vcsvm.errors import UserError
from vcsvm.io.files import digest
from vcsvm.io.output import checksum, identity, read_stamp, read_versioned
from vcsvm.io.text import read_lines

SCORES, CONSTANT = "scores", "constant"
_NO_FACTS = ("place", "arguments", "request", "sources", "origin", "script", "code")  # Of set.json.
_LABEL_TABLES = ("utt2spk", "spk2utt", "spk2gender", "model2spk", "utt2uniq", "model2utt")


@lru_cache(maxsize=64)
def _opened(folder: Path, root: str) -> InputDir:
    return InputDir(folder, root)


def sides_of(arguments: Mapping[str, Any]) -> list[str]:
    """The directory of the tests of a scoring step's list, and that of its enrolment if it is given."""
    return [arguments[name] for name in ("vectors", "feats", "data", "enroll") if arguments.get(name)]


def _model2utt(arguments: Mapping[str, Any]) -> Path | None:
    if arguments["model2utt"]:
        return Path(arguments["model2utt"])
    default = Path(sides_of(arguments)[0]) / "model2utt"
    return default if default.exists() else None


def labels_digest(arguments: Mapping[str, Any]) -> str:
    """A digest of all the files that say what the trials of a scoring step are."""
    folders = sides_of(arguments)
    files = [Path(arguments["trials"]), _model2utt(arguments), *(Path(f, t) for f in folders for t in _LABEL_TABLES)]
    return digest([checksum(path.read_bytes()) if path and path.is_file() else None for path in files])


def trial_set_of(name: str, arguments: Mapping[str, Any]) -> TrialSet:
    """What a step with these arguments scores."""
    listed = listed_trials(name, arguments)
    return with_varied_enrolment(listed) if arguments.get("vary_enrolment") else listed


def listed_trials(name: str, arguments: Mapping[str, Any]) -> TrialSet:
    data, *enroll = (_opened(Path(folder), arguments["root"]) for folder in dict.fromkeys(sides_of(arguments)))
    return trials_between(name, data, next(iter(enroll), None), arguments)


def trials_between(name: str, data: InputDir, enroll: InputDir | None, arguments: Mapping[str, Any]) -> TrialSet:
    """The list that a step's arguments name, with the directories of its two sides."""
    conditions = [word for word in arguments["conditions"].split(",") if word]
    columns = [word for word in arguments["columns"].split(",") if word]
    trials, model2utt = Path(arguments["trials"]), _model2utt(arguments)
    return TrialSet(name, data, trials, enroll, model2utt, conditions, arguments["note"], columns, arguments["as_is"])


def pairs_digest(trial_set: TrialSet) -> dict[str, str]:
    """Digests of the models and the trials, without the labels, on which scores do not depend."""
    trials = trial_set.trials
    pairs = digest([trials.models, trials.tests, trials.model.tobytes().hex(), trials.test.tobytes().hex()])
    return {"models": digest(trial_set.enrolments), "trials": pairs}


class ScoreDir:
    def __init__(self, path: Path) -> None:
        self.path, self.name, self.index = path, path.name, read_versioned(path / INDEX)
        if not self.index:
            raise UserError(f"{path} is no finished output of steps/score_trials.py or steps/score_gmm.py")
        self.system: str = self.index["system"]
        self.settings: dict[str, dict[str, str]] = self.index["settings"]
        self.points = {Point.from_json(values): about for values, about in self.index["points"]}
        self._fingerprints: dict[Point, str] = {}
        self.arguments = {
            name: moved(value, self.index, path) if isinstance(value, str) else value
            for name, value in self.index["arguments"].items()
        }

    @property
    def identity(self) -> str:
        facts = {name: value for name, value in self.index.items() if name not in _NO_FACTS}
        trial_options = [self.arguments[name] for name in ("conditions", "columns", "note", "as_is")]
        return digest([self.name, facts, trial_options, labels_digest(self.arguments)])

    @cached_property
    def trials_identity(self) -> str:
        """A digest of its trials, with their labels, their conditions and the sizes of their models."""
        options = [self.arguments[name] for name in ("conditions", "columns", "as_is")]
        silent = [Path(folder, "silent") for folder in sides_of(self.arguments)]
        lists = [checksum(file.read_bytes()) for file in silent if file.exists()]
        return digest([self.index["pairs"], options, labels_digest(self.arguments), lists])

    @cached_property
    def trial_set(self) -> TrialSet:
        trial_set = trial_set_of(self.name, self.arguments)
        if pairs_digest(trial_set) != self.index["pairs"]:
            raise UserError(f"{self.path} is out of date: its trials or models have changed; score them again")
        return trial_set

    def _made_with(self, point: Point) -> dict[str, Any]:
        stamp = read_stamp(self.path / point.name)
        return {"model": self.index["model"], **stamp.get("options", {}), "code": of_files(stamp.get("code", {}))}

    def check_made_like(self, other: ScoreDir, point: Point) -> None:
        """A calibration holds only for scores of the same model and settings."""
        ours, theirs = self._made_with(point), other._made_with(point)
        differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        if point in self.points and differing:
            raise UserError(
                f"{self.path} and {other.path} differ in the {differing[0]} of {point.name}; score both alike. "
                "With run.sh, go back to --stage 7"
            )

    def constant_models(self, point: Point) -> int | None:
        """How many give every test the same score; None where that was not recorded."""
        file = self.path / point.name / CONSTANT
        return sum(1 for _ in read_lines(file)) if file.exists() else None

    def _stored(self, point: Point) -> bytes:
        folder = self.path / point.name
        if point not in self.points or identity(read_stamp(folder)) != self.points[point]["identity"]:
            raise UserError(f"{folder} is out of date: it has not been scored. With run.sh, go back to --stage 8")
        return (folder / f"{SCORES}.npy").read_bytes()

    def fingerprint(self, point: Point) -> str:
        if point not in self._fingerprints:
            self._fingerprints[point] = checksum(self._stored(point))
        return self._fingerprints[point]

    def scores(self, point: Point) -> Array:
        """A point's scores, in the order of the trials."""
        return np.load(io.BytesIO(self._stored(point)), allow_pickle=False)


def enrolments_differ(dirs: Iterable[ScoreDir]) -> bool:
    return len({size for scores in dirs for size in scores.index["sizes"]}) > 1


def enrolment_size_dirs(places: Iterable[Path], dirs: Iterable[ScoreDir]) -> list[ScoreDir]:
    """The outputs of --vary-enrolment that are there, if the calibration of `dirs` needs them."""
    return [ScoreDir(place) for place in places if place.exists()] if enrolments_differ(dirs) else []
