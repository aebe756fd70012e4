"""Which column of a trial list or a score file is which. One layout is chosen for the whole file.

The rule: the label is a column of labels, the score is a column of numbers, and the ids are the first two others.
Where that leaves a choice, labels that are spelt out come first. Then a score gets one mark for having decimals,
and one for telling targets from non-targets. A tie is refused, and so are two columns that tell them apart.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, product
from typing import Any, NamedTuple

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.evaluation.separation import is_decision, tendency
from vcsvm.io.columns import Column
from vcsvm.io.table import Table
from vcsvm.io.words import ROLE_OF_HEADING

UNUSED = "-"


class Layout(NamedTuple):
    """Column numbers from 0. `speaker` is who speaks in the test, which can stand for a label."""

    model: int | None = None
    test: int | None = None
    label: int | None = None
    score: int | None = None
    speaker: int | None = None

    def spelt(self, table: Table) -> str:
        """Write the layout as the option takes it, as in model,test,-,score."""
        return ",".join(self._fields[self.index(n)] if n in self else UNUSED for n in range(len(table.columns)))


class Listed(NamedTuple):
    """The trial list that a score file is read for."""

    models: set[str]
    tests: set[str]
    labels: Callable[[Layout], tuple[Array, Array]]  # The rows of the file that are in the list, and their labels.


def named_layout(table: Table, option: str, needed: Sequence[str]) -> Layout:
    names = table.names
    if len(names) != len(table.columns):
        raise UserError(f"{table.path}: has {len(table.columns)} columns, but {option} names {len(names)}")
    roles = ["speaker" if name == "speaker" and "label" not in names else ROLE_OF_HEADING.get(name) for name in names]
    needed = list(needed)
    if {"model", "test", "speaker"}.intersection(roles):
        needed += ["model", "test"]
    if "speaker" in roles and "label" in needed:
        needed.remove("label")
    for role in (*needed, *filter(None, roles)):
        if roles.count(role) != 1:
            raise UserError(f"{option} must name the {role} once; {UNUSED} stands for a column to pass over")
    return Layout(**{role: n for n, role in enumerate(roles) if role})


def _headed(table: Table, role: str | None) -> list[int]:
    return [n for n, column in enumerate(table.columns) if ROLE_OF_HEADING.get(column.heading.lower()) == role]


def is_index(table: Table, n: int) -> bool:
    """Whether a column numbers the rows, as in files from pandas and R."""
    if n or table.columns[0].heading:
        return False
    start = table.columns[0].first(1000)
    counts = any(start == [str(first + row) for row in range(len(start))] for first in (0, 1))
    return table.has_header or (counts and table.size > 2)


def _with_ids(table: Table, label: int | None, score: int | None, known: Callable[[int, int], int]) -> Layout | None:
    """Complete a layout with the two id columns, or return None if that cannot be done.

    The best columns hold ids of the trial list, which `known(side, column)` counts. After those come the first that
    are no index, measurement or yes-or-no column.
    """

    def unlike_an_id(n: int) -> int:
        column = table.columns[n]
        return is_index(table, n) + column.has_decimals + 2 * column.is_yes_or_no

    others = [n for n in range(len(table.columns)) if n not in (label, score)]
    pairs = list(product(_headed(table, "model"), _headed(table, "test"))) or list(combinations(others, 2))
    if len(pairs) > 1:
        pairs.sort(key=lambda pair: (-known(0, pair[0]) - known(1, pair[1]), sum(map(unlike_an_id, pair))))
    if pairs:
        return Layout(*pairs[0], label, score)
    bare = table.has_header or all(is_index(table, n) for n in others)
    return Layout(label=label, score=score) if bare and None not in (label, score) else None


def _best(layouts: list[Layout], measure: Callable[[Layout], Any]) -> list[Layout]:
    if len(layouts) < 2:
        return layouts
    values = [measure(layout) for layout in layouts]
    return [layout for layout, value in zip(layouts, values, strict=True) if value == max(values)]


def _candidates(table: Table, role: str, fits: Callable[[Column], bool]) -> list[int]:
    return _headed(table, role) or [n for n in _headed(table, None) if fits(table.columns[n])]


def _label_candidates(table: Table) -> list[int]:
    """Labels such as 1.0 count only where there are no others, as a measurement may look like them."""
    return _candidates(table, "label", lambda c: c.is_plain_label) or _candidates(table, "label", lambda c: c.is_label)


def _lack(table: Table, option: str, labels: Sequence[object], scores: Sequence[object]) -> UserError:
    """Why no layout fits."""
    table.refuse_uneven_lines()
    columns, (number, line) = table.columns, table.line(0)
    if scores and scores != [None] and not labels:
        if len(columns) == 4 and set(columns[0].coded[0]) & set(columns[1].coded[0]):
            return UserError(
                f"{table.path}: has no labels. If it has bob's four columns (claimed id, real id, test, score), "
                f"give {option}=model,speaker,test,score; else a trial list is needed too"
            )
        return UserError(f"{table.path}: has no labels, so a trial list is needed too")
    if not scores:
        lack = "a score"
    elif not labels:
        lack = "a label such as target or nontarget"
    else:
        lack = "a model and a test"
    return UserError(f"{table.path}:{number}: '{line}' lacks {lack}; {option} names the columns of other layouts")


def unlabelled_layout(table: Table) -> Layout | None:
    """Return the layout of a trial list that plainly has no labels: it is two ids, or its header names no label."""
    if len(table.columns) == 2 and not any(column.is_spelt_label for column in table.columns):
        return None if _headed(table, "label") else _with_ids(table, None, None, lambda *_: 0)
    ids = _headed(table, "model"), _headed(table, "test")
    return Layout(ids[0][0], ids[1][0]) if all(ids) and not _label_candidates(table) else None


def _refuse_decisions_as_labels(table: Table, layout: Layout, option: str) -> None:
    if layout.label is None or layout.score is None or _headed(table, "label"):
        return
    label, score = table.columns[layout.label], table.columns[layout.score]
    if is_decision(score.numbers, label.labels == 1, 5 if label.is_spelt_label else 1):
        raise UserError(
            f"{table.path}: column {layout.label + 1} is a threshold on the scores, so it holds decisions. Give a "
            f"trial list, or name the labels; if those are they, with {option}={layout.spelt(table)}"
        )


def chosen_layout(table: Table, option: str, with_scores: bool, listed: Listed | None = None) -> Layout:
    """Choose the layout by the rule above. `option` is the one that names columns, for messages.

    Scores for a `listed` trial list need no labels. Other scores need labels, but no ids.
    """
    columns = table.columns
    scores: Sequence[int | None] = _candidates(table, "score", lambda c: c.is_numeric) if with_scores else [None]
    labels: Sequence[int | None] = [None] if listed else _label_candidates(table)

    @cache
    def known(side: int, n: int | None) -> int:
        """Count the cells of column `n` that are the list's models (side 0) or tests (side 1)."""
        return columns[n].count_among((listed.models, listed.tests)[side]) if listed and n is not None else 0

    @cache
    def separates_classes(layout: Layout) -> bool:
        if layout.score is None or columns[layout.score].is_label or is_index(table, layout.score):
            return False
        rows, target = listed.labels(layout) if listed else (slice(None), columns[layout.label or 0].labels == 1)
        return bool(tendency(columns[layout.score].numbers[rows], target))

    def marks(layout: Layout) -> tuple[bool, int]:
        spelt = layout.label is not None and columns[layout.label].is_spelt_label
        has_decimals = layout.score is not None and columns[layout.score].has_decimals
        return spelt, int(has_decimals) + int(separates_classes(layout))

    candidates = (_with_ids(table, label, score, known) for label, score in product(labels, scores) if label != score)
    layouts = _best(list(filter(None, candidates)), lambda layout: known(0, layout.model) + known(1, layout.test))
    if not layouts:
        raise _lack(table, option, labels if labels != scores else [], scores)
    layout = _best(layouts, marks)[0]
    for rival in layouts:
        only_score_differs = rival[:3] == layout[:3]
        if rival != layout and (marks(rival) == marks(layout) or (only_score_differs and separates_classes(rival))):
            raise UserError(
                f"{table.path}: lines like '{table.line(0)[1]}' fit two layouts, {layout.spelt(table)} and "
                f"{rival.spelt(table)}. Say which in a header row, or with {option}"
            )
    if layout.score is not None and table.has_header and not _headed(table, "score") and not separates_classes(layout):
        raise UserError(
            f"{table.path}: no column is headed score, and {columns[layout.score].heading} does not tell targets from "
            f"non-targets. If it is the score, say so with {option}={layout.spelt(table)}"
        )
    _refuse_decisions_as_labels(table, layout, option)
    return layout
