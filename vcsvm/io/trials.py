"""Trial lists and score files, in the layouts that the field uses. Ids are kept as text."""

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.errors import UserError, first_few
from vcsvm.io.files import writing
from vcsvm.io.text import read_lines

_WORD_LABELS = {"target": 1, "tgt": 1, "true": 1, "nontarget": 0, "non-target": 0, "imp": 0, "impostor": 0, "false": 0}
_LABELS = _WORD_LABELS | {"1": 1, "0": 0}
_HEADINGS = {
    "model": ("model", "modelid", "model_id", "enrol", "enroll", "enrolment", "enrollment"),
    "test": ("test", "segment", "segmentid", "test_id"),
    "label": ("target", "label", "targettype", "key"),
    "score": ("score", "llr"),
}
_MAX_CONDITION_VALUES = 50  # A column with more values is an id or a measurement, not a condition.
_SAMPLE = 1000  # Lines that decide the layout.
SCORE_DECIMALS = 6


@dataclass
class Trials:
    """Trials in the order of their file. `model` and `test` index the sorted id lists."""

    models: list[str]
    tests: list[str]
    model: Array
    test: Array
    target: Array
    conditions: dict[str, Array] = field(default_factory=dict)
    repeats: int = 0  # Lines of the file that repeated an earlier one, and count once.

    def __len__(self) -> int:
        return len(self.model)

    def pair(self, index: int) -> str:
        return f"{self.models[self.model[index]]} {self.tests[self.test[index]]}"


class _Layout(NamedTuple):
    model: int
    test: int
    label: int | None = None
    score: int | None = None


_TRIAL_LAYOUTS = (_Layout(0, 1, label=2), _Layout(1, 2, label=0))
_SCORE_LAYOUTS = (
    _Layout(0, 1, label=3, score=2),  # WeSpeaker
    _Layout(0, 1, label=2, score=3),  # SpeechBrain
    _Layout(1, 2, label=0, score=3),  # A VoxCeleb list with the score appended
    _Layout(1, 2, label=3, score=0),
    _Layout(0, 1, score=2),
    _Layout(1, 2, score=0),  # VoxSRC
)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _fit(layout: _Layout, rows: list[list[str]], known: Trials | None) -> tuple[float, ...]:
    """How well the first lines fit a layout: by their form, then by known ids, then by spelt-out labels."""
    rows = [row for row in rows if len(row) > max(column or 0 for column in layout)]
    if layout.score == 0 and layout.label is None:  # With more fields, a number in front is likelier a label.
        rows = [row for row in rows if len(row) == 3]
    if layout.label is not None:
        rows = [row for row in rows if row[layout.label].lower() in _LABELS]
    if layout.score is not None:
        rows = [row for row in rows if _is_number(row[layout.score])]
    models, tests = (set(known.models), set(known.tests)) if known else (set(), set())
    named = sum(row[layout.model] in models and row[layout.test] in tests for row in rows)
    spelt = layout.label is not None and any(row[layout.label].lower() in _WORD_LABELS for row in rows)
    return min(len(rows), 1), named, spelt, len(rows)


def _headed_layout(row: list[str]) -> _Layout | None:
    names = [word.lower() for word in row]
    found = {part: next((names.index(n) for n in known if n in names), None) for part, known in _HEADINGS.items()}
    if found["model"] is None or found["test"] is None:
        return None
    return _Layout(found["model"], found["test"], found["label"], found["score"])


def _open_rows(path: Path) -> tuple[list[str] | None, Iterator[tuple[int, list[str]]]]:
    """The header, if there is one, and the other lines as (line number, fields)."""
    lines = read_lines(path)
    first = next(lines, None)
    if first is None:
        raise UserError(f"{path}: is empty")
    words = first[1].split()
    if (len(words) < 3 and first[1].count(",") + first[1].count(";") >= 2) or words[0].endswith((",", ";")):
        raise UserError(f"{path}:{first[0]}: has commas or semicolons between its fields; save it with tabs or blanks")
    header = [word.strip('"') for word in words]
    if not _headed_layout(header) or any(map(_is_number, header)):
        return None, ((number, line.split()) for number, line in chain([first], lines))
    # With a header, the file may come from R or a spreadsheet: quoted, and with blanks inside tab-separated cells.
    separator, quote = "\t" if "\t" in first[1] else None, '"' if words[0].startswith('"') else ""
    split: Callable[[str], list[str]] = lambda line: [cell.strip().strip(quote) for cell in line.split(separator)]  # noqa: E731
    return split(first[1]), ((number, split(line)) for number, line in lines)


def _sorted_codes(seen: dict[str, int], codes: "array[int]") -> tuple[list[str], Array]:
    names = sorted(seen)
    rank = np.empty(len(names), np.int32)
    rank[[seen[name] for name in names]] = np.arange(len(names))
    return names, rank[np.frombuffer(codes, np.int32)]


def _conditions(name: str, values: list[str], codes: Array) -> dict[str, Array]:
    """A Y/N column is one condition; any other has one for each value."""
    if {value.upper() for value in values} <= {"Y", "N"}:
        return {name: np.array([value.upper() == "Y" for value in values])[codes]}
    if len(values) > _MAX_CONDITION_VALUES:
        return {}
    return {f"{name}={value}": codes == code for code, value in enumerate(values)}


class _Table(NamedTuple):
    trials: Trials
    scores: Array
    lines: Array
    labelled: bool


def _read(path: Path, with_scores: bool, names: Sequence[str] = (), known: Trials | None = None) -> _Table:
    header, rows = _open_rows(path)
    sample = list(islice(rows, _SAMPLE))
    if not sample:
        raise UserError(f"{path}: has a header but no trials")
    form = "'model test score'" if with_scores else "'model test target|nontarget' or '1|0 model test'"
    layout = _headed_layout(header) if header else None
    if layout is None:
        layouts = _SCORE_LAYOUTS if with_scores else _TRIAL_LAYOUTS
        layout = max(layouts, key=lambda layout: _fit(layout, [row for _, row in sample], known))
        if not _fit(layout, [row for _, row in sample[:1]], None)[0]:
            raise UserError(
                f"{path}:{sample[0][0]}: expected {form}, found '{' '.join(sample[0][1])}'; "
                "remove any title or header, and write numbers with a decimal point"
            )
    elif (layout.score if with_scores else layout.label) is None:
        raise UserError(f"{path}: its header has no column called {'score' if with_scores else 'target or label'}")
    width = len(header or sample[0][1])
    extra = [column for column in range(width) if column not in layout]
    if names and len(names) != len(extra):
        raise UserError(f"{path}: has {len(extra)} condition columns, but sets.conf names {len(names)}")
    names = names or [header[column] if header else f"cond{n}" for n, column in enumerate(extra, 1)]
    columns: list[tuple[int, dict[str, int], array[int]]] = [(c, {}, array("i")) for c in (*layout[:2], *extra)]
    lines, labels, scores = array("i"), array("b"), array("d")
    for number, row in chain(sample, rows):
        if len(row) != width:
            raise UserError(f"{path}:{number}: has {len(row)} fields, but the first line has {width}")
        lines.append(number)
        for column, seen, codes in columns:
            codes.append(seen.setdefault(row[column], len(seen)))
        try:
            labels.append(0 if layout.label is None else _LABELS[row[layout.label].lower()])
            if with_scores and layout.score is not None:
                scores.append(float(row[layout.score]))
                if not math.isfinite(scores[-1]) or "_" in row[layout.score]:
                    raise ValueError
        except (KeyError, ValueError) as error:
            wanted = "a label such as target or nontarget" if isinstance(error, KeyError) else "a finite score"
            raise UserError(f"{path}:{number}: '{' '.join(row)}' lacks {wanted}") from error
    (models, model), (tests, test), *others = (_sorted_codes(seen, codes) for _, seen, codes in columns)
    trials = Trials(models, tests, model, test, np.frombuffer(labels, np.int8).astype(bool))
    for name, (values, value_codes) in zip(names, others, strict=True):
        trials.conditions |= _conditions(name, values, value_codes)
    return _Table(trials, np.frombuffer(scores), np.frombuffer(lines, np.int32), layout.label is not None)


def _pair_codes(trials: Trials) -> Array:
    return trials.model.astype(np.int64) * len(trials.tests) + trials.test


def _first_occurrence(table: _Table, path: Path, values: Array, what: str) -> Array:
    """For each line, the first one with its pair of ids. The two must agree in `values`."""
    _, first, inverse = np.unique(_pair_codes(table.trials), return_index=True, return_inverse=True)
    first = first[inverse]
    for index in np.flatnonzero(values != values[first])[:1]:
        raise UserError(
            f"{path}:{table.lines[index]}: the trial {table.trials.pair(index)} has two {what}; "
            f"the other is on line {table.lines[first[index]]}; keep one"
        )
    return first


def _kept(trials: Trials, keep: Array) -> Trials:
    conditions = {name: mask[keep] for name, mask in trials.conditions.items()}
    parts = trials.model[keep], trials.test[keep], trials.target[keep]
    return Trials(trials.models, trials.tests, *parts, conditions, repeats=len(trials) - len(parts[0]))


def require_both_classes(trials: Trials, path: Path) -> None:
    if trials.target.all() or not trials.target.any():
        raise UserError(f"{path}: has no {'non-target' if trials.target.all() else 'target'} trials; both are needed")


def read_trials(path: Path, condition_names: Sequence[str] = ()) -> Trials:
    """A labelled trial list. A repeated trial counts once, and is in each condition that any of its lines names."""
    table = _read(path, with_scores=False, names=condition_names)
    first = _first_occurrence(table, path, table.trials.target, "labels")
    for mask in table.trials.conditions.values():
        mask[first[mask]] = True
    return _kept(table.trials, first == np.arange(len(first)))


def read_labelled_scores(path: Path) -> tuple[Trials, Array]:
    """Scores that carry their labels.

    With condition columns, a pair of ids may recur, and each line is a trial. Without, it counts once.
    """
    table = _read(path, with_scores=True)
    if not table.labelled:
        raise UserError(f"{path}: has no labels, so a trial list is needed too")
    first = _first_occurrence(table, path, table.trials.target, "labels")
    if table.trials.conditions:
        return table.trials, table.scores
    _first_occurrence(table, path, table.scores, "scores (a condition column would tell them apart)")
    keep = first == np.arange(len(first))
    return _kept(table.trials, keep), table.scores[keep]


def read_scores(path: Path, trials: Trials) -> Array:
    """The score of each of `trials`, found by its pair of ids. Scores of other trials are ignored."""
    table = _read(path, with_scores=True, known=trials)
    _first_occurrence(table, path, table.scores, "scores")

    def positions(wanted: list[str], have: list[str]) -> Array:
        index = {name: n for n, name in enumerate(have)}
        return np.array([index.get(name, -1) for name in wanted], np.int64)

    model = positions(trials.models, table.trials.models)[trials.model]
    test = positions(trials.tests, table.trials.tests)[trials.test]
    wanted = np.where((model < 0) | (test < 0), -1, model * len(table.trials.tests) + test)
    codes = _pair_codes(table.trials)
    order = np.argsort(codes)
    found = order[np.minimum(np.searchsorted(codes[order], wanted), len(order) - 1)]
    missing = np.flatnonzero(codes[found] != wanted)
    if len(missing):
        raise UserError(f"{path}: {len(missing)} trials have no score: {first_few(map(trials.pair, missing[:6]))}")
    return table.scores[found]


def read_scored_trials(scores: Path, trial_list: Path | None) -> tuple[Trials, Array]:
    """Trials of both classes with their scores, from one labelled file or from two files."""
    if trial_list is None:
        trials, values = read_labelled_scores(scores)
    else:
        trials = read_trials(trial_list)
        values = read_scores(scores, trials)
    require_both_classes(trials, trial_list or scores)
    return trials, values


def write_scores(path: Path, trials: Trials, scores: Array, labelled: bool = False) -> None:
    """Lines of `model test score`, with the label after it if `labelled`."""
    ends = (" nontarget\n", " target\n") if labelled else ("\n", "\n")
    with writing(path) as stream:
        for block in blocks(len(trials), 100_000):
            rows = zip(*(a[block].tolist() for a in (trials.model, trials.test, scores, trials.target)), strict=True)
            lines = [f"{trials.models[m]} {trials.tests[t]} {s:.{SCORE_DECIMALS}f}{ends[y]}" for m, t, s, y in rows]
            stream.write("".join(lines).encode())
