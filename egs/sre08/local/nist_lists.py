"""The lists and keys of NIST SRE 2004-2008. Every line is checked, and the recipes print the counts that they find."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vcsvm.errors import UserError
from vcsvm.io.text import read_lines

_UNKNOWN = re.compile(r"x+|-+|unk(nown)?|")
_CHANNELS = {"": "a", "x": "a", "1": "a", "2": "b"}
_SUMMED = ("x1", "x2", "sa", "sb", "sx")  # A speaker in a recording of both sides.
_ALL_MODELS = "m0000"


class Side(NamedTuple):
    """One side of a conversation."""

    name: str
    letter: str

    @property
    def utterance(self) -> str:
        return f"{self.name}_{self.letter}"


class Model(NamedTuple):
    sides: tuple[Side, ...]
    speaker: str | None
    gender: str
    english: bool = False


@dataclass
class Evaluation:
    """Models, and trials as (model, test, is target, a Y or N for each condition)."""

    models: dict[str, Model]
    conditions: Sequence[str]
    trials: list[tuple[str, Side, bool, tuple[str, ...]]] = field(default_factory=list)
    speakers: dict[Side, str] = field(default_factory=dict)  # Of the tests, where the key says.
    left_out: Counter[str] = field(default_factory=Counter)  # Trials, by the reason.


class Row:
    """A line of a list. Columns count from 1, and any fault names the place."""

    def __init__(self, place: str, fields: list[str]) -> None:
        self.place, self.fields = place, fields

    def __getitem__(self, column: int) -> str:
        if column > len(self.fields):
            raise UserError(f"{self.place}: has {len(self.fields)} fields, but at least {column} are expected")
        return self.fields[column - 1]

    def choice(self, column: int, *allowed: str) -> str:
        if self[column].lower() not in allowed:
            raise UserError(f"{self.place}: field {column} is '{self[column]}', not one of {', '.join(allowed)}")
        return self[column].lower()

    def gender(self, column: int) -> str:
        return self.choice(column, "m", "f", "male", "female")[0]

    def known(self, column: int) -> str | None:
        """A field that may hold a filler, or be absent."""
        value = self.fields[column - 1] if column <= len(self.fields) else ""
        return None if _UNKNOWN.fullmatch(value.lower()) else value

    def english(self, column: int) -> bool:
        return self[column].lower() in ("e", "eng", "english", "use")

    def handheld(self, column: int) -> bool:
        return bool(re.fullmatch(r"hand(set|[-_]?held)?", (self.known(column) or "").lower()))

    def side(self, name: str, letter: str = "") -> Side:
        """From NAME and a letter, or from NAME.sph:A, which a language may follow. With none, the first channel."""
        name, *suffixes = name.split(":")
        if suffixes and suffixes[0]:
            letter = suffixes[0]
        letter = _CHANNELS.get(letter.lower(), letter.lower())
        if letter not in ("a", "b", *_SUMMED):
            raise UserError(f"{self.place}: the side of {name} is '{letter}', not A or B")
        return Side(name.rpartition("/")[2].lower().removesuffix(".sph"), letter)

    def sides(self, column: int) -> tuple[Side, ...]:
        return tuple(self.side(word) for word in self[column].split(",") if word)


def rows(path: Path, separator: str | None = None, header: bool = False) -> Iterator[Row]:
    lines = ((number, line) for number, line in read_lines(path) if not line.startswith("#"))
    if header:
        next(lines, None)
    return (Row(f"{path}:{number}", [word.strip() for word in line.split(separator)]) for number, line in lines)


def read_speaker_list(path: Path, corpora: Sequence[str]) -> dict[Side, tuple[str, str]]:
    """OpenSLR 15: the speaker and gender of each side in `corpora`."""
    sides = ((row.side(row[4], row[5]), row) for row in rows(path) if row[3].lower() in corpora)
    return {side: (row[1], row.gender(2)) for side, row in sides if side.letter not in _SUMMED}


class Errata:
    """A line is a model; or a segment and five models, where x is a filler and m0000 stands for every model."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._names: set[str] = set()
        self._pairs: set[tuple[str, str]] = set()
        for path in paths:
            for row in rows(path):
                name = row.side(row[1]).name
                others = " ".join(row.fields[1:]).lower().partition("#")[0].split()
                are_models = all(re.fullmatch(r"x|[a-z]?[0-9]+", word) for word in others)
                if others and are_models and _ALL_MODELS not in others:
                    self._pairs.update((model, name) for model in others)
                else:
                    self._names.add(name)

    def void(self, model: str, test: Side) -> bool:
        return model in self._names or test.name in self._names or (model, test.name) in self._pairs


def _flags(*values: bool) -> tuple[str, ...]:
    return tuple("Y" if value else "N" for value in values)


def _index(path: Path, evaluation: Evaluation, errata: Errata) -> Iterator[tuple[str, Side]]:
    """The trials that the errata leave."""
    for row in rows(path):
        model, side = row[1].lower(), row.side(row[3], row[4])
        if errata.void(model, side):
            evaluation.left_out["void"] += 1
        elif model not in evaluation.models:
            raise UserError(f"{row.place}: the model {row[1]} is in no enrolment list or model key")
        else:
            yield model, side


def _has_handheld_test(row: Row, side: Side, handheld: set[str] | None) -> bool:
    """The user's list of `handheld` segments, if there is one, replaces the word in SRE05's key."""
    if handheld is None:
        return row.handheld(15)
    return side.name in handheld or side.utterance in handheld


def _sre05_models(lists: Sequence[Path], model_speakers: dict[str, str]) -> dict[str, Model]:
    models = {}
    for path in lists:
        gender = path.parent.name.lower()[0]
        for row in rows(path):
            model = row[1].lower()
            models[model] = Model(row.sides(2), model_speakers.get(model), gender)
    return models


def read_sre05(lists: Sequence[Path], index: Path, key: Path, errata: Errata, handheld: set[str] | None) -> Evaluation:
    """The key lists target pairs, so an index trial is labelled by comparing speakers."""
    evaluation = Evaluation({}, ["english", "english_handheld"])
    model_speakers: dict[str, str] = {}
    foreign, other_microphone = set[str](), set[str]()  # Of models.
    english, held = set[Side](), set[Side]()  # Of tests.
    for row in rows(key):
        model, side = row[1].lower(), row.side(row[2], row[5])
        if row[6] and (speaker := row.known(6)):
            model_speakers[model] = evaluation.speakers[side] = speaker
        if row.english(3):
            english.add(side)
        if _has_handheld_test(row, side, handheld):
            held.add(side)
        if row.known(11) and not row.english(11):
            foreign.add(model)
        if handheld is None and row.known(19) and not row.handheld(19):
            other_microphone.add(model)
    evaluation.models = _sre05_models(lists, model_speakers)
    for model, side in _index(index, evaluation, errata):
        if model not in model_speakers or side not in evaluation.speakers:
            evaluation.left_out["with a side whose speaker the key does not know"] += 1
            continue
        in_english = side in english and model not in foreign
        flags = _flags(in_english, in_english and side in held and model not in other_microphone)
        evaluation.trials.append((model, side, evaluation.speakers[side] == model_speakers[model], flags))
    return evaluation


def has_trials(test_key: Path) -> bool:
    """Whether an SRE06 test key has a line for each trial. The short form has nine fields, once for each side."""
    return any(len(row.fields) > 9 for row in islice(rows(test_key), 1))


def _labelled_by_speakers(index: Path, evaluation: Evaluation, errata: Errata) -> list[tuple[str, Side, bool]]:
    labelled = []
    for model, side in _index(index, evaluation, errata):
        if speaker := evaluation.models[model].speaker:
            labelled.append((model, side, evaluation.speakers.get(side) == speaker))
        else:
            evaluation.left_out["with a model whose speaker the key does not know"] += 1
    return labelled


def read_sre06(model_key: Path, test_key: Path, enrolment: str, errata: Errata, index: Path | None) -> Evaluation:
    """The trials of the `enrolment` condition against 1conv4w. English means both the model and the test.

    With an `index`, the test key is the short one, and trials are labelled by comparing speakers.
    """
    chosen = (row for row in rows(model_key) if row[2].lower() == enrolment)
    models = {row[1].lower(): Model(row.sides(6), row.known(3), row.gender(4), row.english(5)) for row in chosen}
    evaluation = Evaluation(models, ["english"])
    english = set()
    labelled = []
    for row in rows(test_key):
        if row[2].lower() != "1conv4w":
            continue
        side = row.side(row[1], row[7])
        if row.english(8):
            english.add(side)
        if speaker := row.known(5):
            evaluation.speakers[side] = speaker
        if not index and (model := row[10].lower()) in models:
            label = row.choice(16, "target", "nontarget", "bad")
            if label == "bad" or errata.void(model, side):
                evaluation.left_out["void"] += 1
            else:
                labelled.append((model, side, label == "target"))
    if index:
        labelled = _labelled_by_speakers(index, evaluation, errata)
    for model, side, target in labelled:
        evaluation.trials.append((model, side, target, _flags(models[model].english and side in english)))
    return evaluation


def read_sre08(model_key: Path, trial_key: Path, errata: Errata) -> Evaluation:
    """short2-short3, with NIST's eight conditions."""
    models = {
        row[1].lower(): Model(row.sides(3), row.known(4), row.gender(2)) for row in rows(model_key, ",", header=True)
    }
    evaluation = Evaluation(models, [f"cond{number}" for number in range(1, 9)])
    for row in rows(trial_key, ",", header=True):
        model, side = row[1].lower(), row.side(row[2], row[3])
        target = row.choice(4, "target", "nontarget") == "target"
        if model not in models:
            raise UserError(f"{row.place}: the model {row[1]} is not in {model_key}")
        if errata.void(model, side):
            evaluation.left_out["void"] += 1
            continue
        flags = _flags(*(row.choice(column, "y", "n") == "y" for column in range(5, 13)))
        evaluation.trials.append((model, side, target, flags))
    return evaluation
