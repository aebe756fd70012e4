"""The further columns of trials and scores, as conditions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.evaluation.separation import is_decision
from vcsvm.io.layout import UNUSED, Layout, is_index
from vcsvm.io.table import Table

MAX_VALUES = 1000  # Of one column.


@dataclass
class Conditions(Mapping[str, Array]):
    """A mask of trials for each name. They are stored as row numbers, so many values cost no more memory than two."""

    size: int = 0
    rows: dict[str, Array] = field(default_factory=dict)
    passed_over: list[str] = field(default_factory=list)  # Columns that looked like conditions, each with the reason.

    def __getitem__(self, name: str) -> Array:
        mask = np.zeros(self.size, bool)
        mask[self.rows[name]] = True
        return mask

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def renumbered(self, place: Array, size: int) -> Conditions:
        """For a list in which each row has gone to its `place`."""
        return Conditions(size, {name: np.unique(place[rows]) for name, rows in self.rows.items()}, self.passed_over)


def read_conditions(table: Table, layout: Layout, names: Sequence[str], option: str) -> Conditions:
    """A Y/N column is one condition, and any other has one for each value.

    `names` are those of the further columns. Without them, measurements, decisions and an index are passed over.
    """
    conditions = Conditions(table.size)
    further = [n for n in range(len(table.columns)) if n not in layout]
    if names and len(names) != len(further):
        raise UserError(f"{table.path}: has {len(further)} condition columns, but sets.conf names {len(names)}")
    if not names:
        further = [n for n in further if not is_index(table, n)]
    scores = None if layout.score is None else table.columns[layout.score].numbers
    for number, n in enumerate(further):
        column = table.columns[n]
        name = names[number] if names else column.heading or f"cond{number + 1}"
        if name == UNUSED or (not names and column.has_decimals):
            continue
        values, codes = column.coded
        if len(values) > MAX_VALUES or (not names and len(values) > max(100, table.size / 2)):
            problem = f"{table.path}: column {n + 1} has {len(values)} values, too many for a condition"
            if names:
                raise UserError(f"{problem}; the limit is {MAX_VALUES}, so call it {UNUSED} in {option}")
            conditions.passed_over.append(f"{problem}, and is passed over")
        elif not names and scores is not None and len(values) == 2 and is_decision(scores, codes == 1):
            continue
        elif {value.upper() for value in values} <= {"Y", "N", ""}:
            conditions.rows[name] = np.flatnonzero(np.array([value.upper() == "Y" for value in values])[codes])
        else:
            rows = np.split(np.argsort(codes, kind="stable").astype(np.int32), np.cumsum(np.bincount(codes))[:-1])
            conditions.rows |= {f"{name}={value}": part for value, part in zip(values, rows, strict=True) if value}
    if "all" in conditions:
        raise UserError(f"{table.path}: a condition cannot be called 'all'")
    return conditions
