"""Trial lists and score files, in the layouts that the field uses. Ids are kept as text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vcsvm.arrays import Array, blocks
from vcsvm.errors import UserError, first_few, near_miss
from vcsvm.evaluation.separation import tendency
from vcsvm.io import arrow
from vcsvm.io.conditions import Conditions, read_conditions
from vcsvm.io.files import writing
from vcsvm.io.layout import Layout, Listed, chosen_layout, named_layout, unlabelled_layout
from vcsvm.io.table import Table
from vcsvm.io.words import ROLE_OF_HEADING, SPOOF

_ROWS_AT_ONCE = 1 << 18


class Columns(NamedTuple):
    """What the user says that a file's columns are, and the option that says it."""

    names: Sequence[str] = ()
    option: str = "--columns"


def _written(name: str) -> str:
    """An id with a blank gets quotes, as in CSV."""
    return name if len(name.split()) == 1 else '"' + name.replace('"', '""') + '"'


@dataclass
class Trials:
    """Trials in the order of their file. `model` and `test` index the sorted id lists."""

    models: list[str]
    tests: list[str]
    model: Array
    test: Array
    target: Array
    conditions: Conditions = field(default_factory=Conditions)
    repeats: int = 0  # Lines of the file that repeated an earlier one, and count once.
    labelled: bool = True  # If not, `target` is all false, and means nothing.

    def __len__(self) -> int:
        return len(self.model)

    def pair(self, index: int) -> str:
        return f"{self.models[self.model[index]]} {self.tests[self.test[index]]}"

    @property
    def pair_codes(self) -> Array:
        codes = self.model * np.int64(len(self.tests))
        codes += self.test
        return codes

    @cached_property
    def order(self) -> Array:
        """The rows, sorted by model and then by test. Lines with the same pair keep their order."""
        codes = self.pair_codes
        if len(self.models) * len(self.tests) * len(self) >= 2**63:
            return np.argsort(codes, kind="stable")
        # Sorting each code with its row number attached is twice as fast, and needs no second array.
        codes *= len(self)
        codes += np.arange(len(self), dtype=np.uint32)
        codes.sort()
        codes %= len(self)
        return codes.astype(np.int32 if len(self) < 2**31 else np.int64)

    def sorted_codes(self) -> Array:
        """The pair codes in that order."""
        codes = np.empty(len(self), np.int64)
        for part in blocks(len(self), _ROWS_AT_ONCE):
            rows = self.order[part]
            codes[part] = self.model[rows] * np.int64(len(self.tests)) + self.test[rows]
        return codes

    @cached_property
    def id_cells(self) -> list[arrow.Cells]:
        """The models and the tests as they are written, each with a blank after it."""
        return [arrow.of_texts([name and f"{_written(name)} " for name in ids]) for ids in (self.models, self.tests)]

    @property
    def notes(self) -> list[str]:
        """Messages about lines and columns of the file that were left out."""
        notes = [f"{self.repeats} repeated lines count once"] if self.repeats else []
        return notes + self.conditions.passed_over


def _refuse_row(table: Table, faulty: Array, lack: str) -> None:
    """Raise for the first row that is true in the mask `faulty`, if there is one."""
    if not faulty.any():
        return
    row = int(faulty.argmax())
    number, line = table.line(row)
    message = f"{table.path}:{number}: '{line}' lacks {lack}"
    if row == 0:
        message += "; remove any title or header"
    if "score" in lack and re.search("[0-9],[0-9]", line):
        message += "; write numbers with a decimal point"
    raise UserError(message)


def _refuse_spoofs(table: Table, label: int) -> None:
    spellings = {word for word in table.columns[label].coded[0] if word.lower() == SPOOF}
    if spellings:
        raise UserError(
            f"{table.path}: {table.columns[label].count_among(spellings)} lines have the label {SPOOF}, which is a "
            f"third class; remove them, as with `grep -viw {SPOOF}`, or label them nontarget"
        )


def _trials(table: Table, layout: Layout) -> Trials:
    columns = table.columns
    unnamed = [""], np.zeros(table.size, np.int32)  # Without ids, all trials have the one id "".
    models, model = unnamed if layout.model is None else columns[layout.model].coded
    tests, test = unnamed if layout.test is None else columns[layout.test].coded
    if layout.model is not None and "" in (models[0], tests[0]):
        _refuse_row(table, ((model == 0) & (not models[0])) | ((test == 0) & (not tests[0])), "an id")
    target = np.zeros(table.size, bool)
    if layout.label is not None:
        _refuse_spoofs(table, layout.label)
        _refuse_row(table, columns[layout.label].labels < 0, "a label such as target or nontarget")
        target = columns[layout.label].labels == 1
    elif layout.speaker is not None:
        speakers, speaker = columns[layout.speaker].coded
        target = _positions(speakers, models)[speaker] == model
    labelled = layout.label is not None or layout.speaker is not None
    return Trials(models, tests, model, test, target, labelled=labelled)


def _scores(table: Table, layout: Layout) -> Array:
    scores = table.columns[layout.score or 0].numbers
    _refuse_row(table, ~np.isfinite(scores), "a finite score")
    return scores


def _read(
    table: Table, columns: Columns, with_scores: bool, conditions: Sequence[str] = (), need_labels: bool = True
) -> tuple[Trials, Layout]:
    if columns.names:
        if with_scores:
            needed = ["label", "score"]
        elif need_labels:
            needed = ["model", "test", "label"]
        else:
            needed = ["model", "test"]
        layout = named_layout(table, columns.option, needed)
        conditions = conditions or [name for n, name in enumerate(table.names) if n not in layout]
    else:
        unlabelled = None if need_labels else unlabelled_layout(table)
        layout = unlabelled or chosen_layout(table, columns.option, with_scores)
    trials = _trials(table, layout)
    if table.uneven and any(n == len(table.columns) - 1 or None in layout[:2] for n in layout):
        table.refuse_uneven_lines()
    trials.conditions = read_conditions(table, layout, conditions, columns.option)
    return trials, layout


def _first_occurrence(table: Table, trials: Trials, values: Array, what: str) -> Array | None:
    """For each line, the first one with its pair of ids. The two must agree in `values`. None if no pair recurs."""
    order, codes = trials.order, trials.sorted_codes()
    is_new = np.append(True, codes[1:] != codes[:-1])
    if is_new.all():
        return None
    first = np.empty(len(trials), np.intp)
    first[order] = order[is_new][np.cumsum(is_new) - 1]
    disagreeing = np.flatnonzero(values != values[first])
    if len(disagreeing):
        index = disagreeing[0]
        raise UserError(
            f"{table.path}:{table.line(index)[0]}: the trial {trials.pair(index)} has two {what}; "
            f"the other is on line {table.line(first[index])[0]}; keep one"
        )
    return first


def _without_repeats(trials: Trials, first: Array | None) -> tuple[Trials, Array]:
    """Return the trials without repeats, and the mask of the lines kept.

    A repeated trial is in each condition that any of its lines names.
    """
    if first is None:
        return trials, np.ones(len(trials), bool)
    keep = first == np.arange(len(first))
    conditions = trials.conditions.renumbered((np.cumsum(keep, dtype=np.int32) - 1)[first], int(keep.sum()))
    model, test, target = trials.model[keep], trials.test[keep], trials.target[keep]
    repeats = len(trials) - len(model)
    return Trials(trials.models, trials.tests, model, test, target, conditions, repeats, trials.labelled), keep


def require_both_classes(trials: Trials, path: Path) -> None:
    if trials.target.all() or not trials.target.any():
        raise UserError(f"{path}: has no {'non-target' if trials.target.all() else 'target'} trials; both are needed")


def read_trials(
    path: Path, condition_names: Sequence[str] = (), columns: Columns = Columns(), need_labels: bool = True
) -> Trials:
    """A trial list. A repeated trial counts once."""
    table = Table(path, columns.names)
    trials = _read(table, columns, False, condition_names, need_labels)[0]
    return _without_repeats(trials, _first_occurrence(table, trials, trials.target, "labels"))[0]


def read_labelled_scores(path: Path, columns: Columns = Columns()) -> tuple[Trials, Array]:
    """Scores that carry their labels.

    With condition columns, a pair of ids may recur, and each line is a trial. Without, it counts once.
    """
    table = Table(path, columns.names)
    trials, layout = _read(table, columns, with_scores=True)
    scores = _scores(table, layout)
    if layout.model is None:
        return trials, scores
    first = _first_occurrence(table, trials, trials.target, "labels")
    if trials.conditions:
        return trials, scores
    _first_occurrence(table, trials, scores, "scores (a condition column would tell them apart)")
    trials, keep = _without_repeats(trials, first)
    return trials, scores[keep]


def _positions(wanted: list[str], have: list[str]) -> Array:
    index = {name: n for n, name in enumerate(have)}
    return np.array([index.get(name, -1) for name in wanted], np.int64)


def _rows_of(wanted: Trials, have: Trials) -> Array:
    """For each wanted trial, the row of `have` with its ids, or -1."""
    models, tests = _positions(wanted.models, have.models), _positions(wanted.tests, have.tests)
    codes = have.sorted_codes()
    rows = np.empty(len(wanted), have.order.dtype)
    for part in blocks(len(wanted), _ROWS_AT_ONCE):
        chosen = wanted.order[part]  # The search is faster in sorted order, because the codes then stay in the cache.
        model, test = models[wanted.model[chosen]], tests[wanted.test[chosen]]
        sought = np.where((model < 0) | (test < 0), -1, model * len(have.tests) + test)
        places = np.minimum(codes.searchsorted(sought), len(codes) - 1)
        rows[chosen] = np.where(codes[places] == sought, have.order[places], -1)
    return rows


def _no_score(path: Path, trials: Trials, scored: Trials, missing: Array) -> UserError:
    swapped = Trials(scored.tests, scored.models, scored.test, scored.model, scored.target)
    have = {*scored.models, *scored.tests}
    cause = near_miss([name for name in (*trials.models, *trials.tests) if name not in have], have)
    if (_rows_of(trials, swapped)[missing] >= 0).all():
        cause = "the file has them with the model and the test swapped; --columns says which is which"
    listed = first_few(map(trials.pair, missing[:6]))
    message = f"{path}: {len(missing)} trials have no score: {listed}"
    return UserError(f"{message}; {cause}" if cause else message)


def _scored(table: Table, columns: Columns, listed: Listed) -> tuple[Trials, Array]:
    if columns.names:
        layout = named_layout(table, columns.option, ("model", "test", "score"))
    else:
        layout = chosen_layout(table, columns.option, True, listed)
        spelt = [n for n, column in enumerate(table.columns) if column.is_spelt_label and n not in layout]
        layout = layout._replace(label=spelt[0] if len(spelt) == 1 else None)
    return _trials(table, layout), _scores(table, layout)


def read_any_scores(path: Path, columns: Columns = Columns()) -> tuple[Trials, Array]:
    """Scores with labels, with ids, or with both."""
    table = Table(path, columns.names)
    if columns.names:
        has_labels = any(ROLE_OF_HEADING.get(name) == "label" for name in columns.names)
    else:
        has_labels = len(table.columns) != 3 and any(column.is_label for column in table.columns)
    if has_labels:
        return read_labelled_scores(path, columns)
    no_labels = np.zeros(0, np.intp), np.zeros(0, bool)
    trials, scores = _scored(table, columns, Listed(set(), set(), lambda _: no_labels))
    trials, keep = _without_repeats(trials, _first_occurrence(table, trials, scores, "scores"))
    return trials, scores[keep]


def read_scores(path: Path, trials: Trials, columns: Columns = Columns()) -> Array:
    """The score of each of `trials`, found by its pair of ids. Scores of other trials are ignored."""
    table = Table(path, columns.names)

    def labels(layout: Layout) -> tuple[Array, Array]:
        rows = _rows_of(trials, _trials(table, layout))
        return rows[rows >= 0], trials.target[rows >= 0]

    scored, scores = _scored(table, columns, Listed(set(trials.models), set(trials.tests), labels))
    _first_occurrence(table, scored, scores, "scores")
    rows = _rows_of(trials, scored)
    if (rows < 0).any():
        raise _no_score(path, trials, scored, np.flatnonzero(rows < 0))
    if scored.labelled and trials.labelled and len(odd := np.flatnonzero(scored.target[rows] != trials.target)):
        raise UserError(
            f"{path}:{table.line(rows[odd[0]])[0]}: {len(odd)} trials have another label than in the trial list, the "
            f"first being {trials.pair(odd[0])}. If that column holds decisions, call it - in {columns.option}"
        )
    return scores[rows]


def read_scored_trials(
    scores: Path,
    trial_list: Path | None,
    columns: Sequence[str] = (),
    trial_columns: Sequence[str] = (),
    negate: bool | None = None,
) -> tuple[Trials, Array]:
    """Trials of both classes with their scores, from one labelled file or from two files.

    Scores that are lower for targets are refused, unless `negate` is False.
    """
    if trial_list is None:
        trials, values = read_labelled_scores(scores, Columns(columns))
    else:
        trials = read_trials(trial_list, columns=Columns(trial_columns, "--trial-columns"))
        values = read_scores(scores, trials, Columns(columns))
    require_both_classes(trials, trial_list or scores)
    if negate:
        values = -values
    if negate is not False and tendency(values, trials.target) < 0:
        cure = "leave out --negate" if negate else "if these are distances, give --negate; else the labels are inverted"
        raise UserError(f"{scores}: targets score far lower than non-targets; {cure}")
    return trials, values


def write_scores(path: Path, trials: Trials, scores: Array, labelled: bool = False) -> None:
    """Lines of `model test score`, with the label after it if `labelled`. They read back as the same numbers."""
    models, tests = trials.id_cells
    ends = arrow.of_texts((" nontarget\n", " target\n") if labelled and trials.labelled else ("\n", "\n"))
    with writing(path) as stream:
        for block in blocks(len(trials), 100_000):
            values = arrow.of_numbers(scores[block].astype(np.float64)).cast(pa.large_string())
            if (scores[block] == np.rint(scores[block])).any():  # They must not look like labels.
                values = pc.replace_substring_regex(values, r"^-?[0-9]+$", r"\0.0")
            model = models.take(arrow.of_numbers(trials.model[block].astype(np.int32)))
            test = tests.take(arrow.of_numbers(trials.test[block].astype(np.int32)))
            end = ends.take(arrow.of_numbers(trials.target[block].astype(np.int32)))
            stream.write(arrow.joined(pc.binary_join_element_wise(model, test, values, end, arrow.text(""))))
