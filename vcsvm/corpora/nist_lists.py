"""The lists and keys of NIST SRE 2004-2008.

The formats are inferred from public programs that read them; no original was at hand. So every
line is checked, and the recipes print the counts that they find.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vcsvm.errors import UserError
from vcsvm.io.text import read_lines

UNKNOWN = "xxxx"


class Side(NamedTuple):
    """One side of a conversation."""

    name: str
    letter: str

    @property
    def utterance(self) -> str:
        return f"{self.name}_{self.letter}"


class Model(NamedTuple):
    sides: tuple[Side, ...]
    speaker: str
    gender: str
    english: bool = False


@dataclass
class Evaluation:
    """Models, and trials as (model, test, is target, a Y or N for each condition)."""

    models: dict[str, Model]
    conditions: Sequence[str]
    trials: list[tuple[str, Side, bool, tuple[str, ...]]] = field(default_factory=list)
    speakers: dict[Side, str] = field(default_factory=dict)  # Of the tests, where the key says.
    dropped: int = 0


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

    def english(self, column: int) -> bool:
        return self[column].lower() in ("eng", "english", "use")

    def side(self, name: str, letter: str = "") -> Side:
        """From NAME and a letter, or from NAME.sph:A. With no letter at all, the first channel."""
        name, _, own = name.partition(":")
        letter = {"": "a", "x": "a", "1": "a", "2": "b"}.get((own or letter).lower(), (own or letter).lower())
        if letter not in ("a", "b"):
            raise UserError(f"{self.place}: the side of {name} is '{letter}', not A or B")
        return Side(Path(name).name.lower().removesuffix(".sph"), letter)

    def sides(self, column: int) -> tuple[Side, ...]:
        return tuple(self.side(word) for word in self[column].split(",") if word)


def rows(path: Path, separator: str | None = None, header: bool = False) -> Iterator[Row]:
    lines = ((number, line) for number, line in read_lines(path) if not line.startswith("#"))
    if header:
        next(lines, None)
    return (Row(f"{path}:{number}", [word.strip() for word in line.split(separator)]) for number, line in lines)


def read_speaker_list(path: Path, corpora: Sequence[str]) -> dict[Side, tuple[str, str]]:
    """OpenSLR 15: the speaker and gender of each side in `corpora`."""
    chosen = (row for row in rows(path) if row[3].lower() in corpora)
    return {row.side(row[4], row[5]): (row[1], row.gender(2)) for row in chosen}


def read_errata(paths: Sequence[Path]) -> set[str]:
    """The model ids and segment names that errata files void: the first word of each line."""
    return {row.side(row[1]).name for path in paths for row in rows(path)}


def _flags(*values: bool) -> tuple[str, ...]:
    return tuple("NY"[value] for value in values)


def read_sre05(enrolment_lists: Sequence[Path], index: Path, key: Path, handheld: set[str] | None) -> Evaluation:
    """The key lists target pairs, so an index trial is labelled by comparing speakers."""
    model_speaker, speakers, english = {}, {}, {}
    for row in rows(key):
        side = row.side(row[2], row[5])
        model_speaker[row[1].lower()] = speakers[side] = row[6]
        english[side] = row.english(3)
    models = {
        row[1].lower(): Model(row.sides(2), model_speaker.get(row[1].lower(), UNKNOWN), path.parent.name.lower()[0])
        for path in enrolment_lists
        for row in rows(path)
    }
    found = Evaluation(models, ["english"] + ["english_handheld"] * (handheld is not None))
    found.speakers = {side: speaker for side, speaker in speakers.items() if speaker != UNKNOWN}
    for row in rows(index):
        model, side = row[1].lower(), row.side(row[3], row[4])
        if model not in models:
            raise UserError(f"{row.place}: the model {row[1]} is in no enrolment list")
        if model_speaker.get(model) == UNKNOWN or speakers.get(side) == UNKNOWN:
            found.dropped += 1
            continue
        flags = [english.get(side, False)]
        flags += [] if handheld is None else [flags[0] and bool({side.name, side.utterance} & handheld)]
        found.trials.append((model, side, speakers.get(side, "") == models[model].speaker, _flags(*flags)))
    return found


def read_sre06(model_key: Path, test_key: Path, enrolment: str) -> Evaluation:
    """The trials of the `enrolment` condition against 1conv4w. English means both the model and the test."""
    chosen = (row for row in rows(model_key) if row[2].lower() == enrolment)
    found = Evaluation(
        {row[1].lower(): Model(row.sides(6), row[3], row.gender(4), row.english(5)) for row in chosen}, ["english"]
    )
    for row in rows(test_key):
        model = row[10].lower()
        if row[2].lower() != "1conv4w" or model not in found.models:
            continue
        label, side = row.choice(16, "target", "nontarget", "bad"), row.side(row[1], row[7])
        if label == "bad":
            found.dropped += 1
            continue
        if row[5] != UNKNOWN:
            found.speakers[side] = row[5]
        found.trials.append((model, side, label == "target", _flags(found.models[model].english and row.english(8))))
    return found


def read_sre08(model_key: Path, trial_key: Path) -> Evaluation:
    """short2-short3, with NIST's eight conditions."""
    models = {row[1].lower(): Model(row.sides(3), row[4], row.gender(2)) for row in rows(model_key, ",", header=True)}
    found = Evaluation(models, [f"cond{number}" for number in range(1, 9)])
    for row in rows(trial_key, ",", header=True):
        model, side, target = row[1].lower(), row.side(row[2], row[3]), row.choice(4, "target", "nontarget") == "target"
        if model not in models:
            raise UserError(f"{row.place}: the model {row[1]} is not in {model_key}")
        if target:
            found.speakers[side] = models[model].speaker
        found.trials.append((model, side, target, _flags(*(row.choice(n, "y", "n") == "y" for n in range(5, 13)))))
    return found
