"""One column of a trial list or a score file, and what its cells look like."""

import math
import re
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vcsvm.arrays import Array
from vcsvm.io import arrow
from vcsvm.io.words import LABELS, SPELT_LABELS, is_number, plain_label

_DECIMALS = re.compile(r"[.,]|e-")


def _value(word: str) -> float:
    return float(word) if is_number(word) and "," not in word else math.nan


class Column:
    """The cells of one column. Its kind (labels, numbers or text) is that of most cells in a sample.

    So a few bad cells are reported as errors, and do not make another column take its role.
    """

    def __init__(self, heading: str, parts: list[arrow.Cells]) -> None:
        self.heading = heading
        self._cells = pa.chunked_array(parts)
        cells: list[str] = []  # The sample: up to 500 cells from each of up to 4 parts.
        for part in parts[:: len(parts) // 4 + 1]:
            rows = np.arange(0, len(part), len(part) // 500 + 1)
            cells += [cell.lower() for cell in part.take(arrow.of_numbers(rows)).to_pylist()]

        def mostly(has_form: Callable[[str], bool]) -> bool:
            return 2 * sum(map(has_form, cells)) >= max(1, len(cells) - cells.count(""))

        self.is_plain_label = mostly(lambda cell: cell in LABELS)
        self.is_spelt_label = mostly(lambda cell: cell in SPELT_LABELS)
        self.is_label = self.is_plain_label or mostly(lambda cell: plain_label(cell) in LABELS)
        self.is_yes_or_no = set(cells) <= {"y", "n", "true", "false", ""}
        self.is_numeric = mostly(is_number)
        self.has_decimals = self.is_numeric and any(is_number(cell) and _DECIMALS.search(cell) for cell in cells)
        if not self.is_numeric:  # Encoding it now frees memory.
            self._cells = self._cells.dictionary_encode()

    @classmethod
    def of_codes(cls, heading: str, values: Sequence[str], codes: Array) -> Column:
        """The column whose cells are values[codes]."""
        return cls(heading, [arrow.of_texts(values).cast(pa.string()).take(arrow.of_numbers(codes))])

    @property
    def is_empty(self) -> bool:
        return self.first(1) == [""] and self.coded[0] == [""]

    def first(self, count: int) -> list[str]:
        return self._cells[:count].to_pylist()

    @cached_property
    def coded(self) -> tuple[list[str], Array]:
        """The values, sorted, and each cell's index among them."""
        chunks = self._cells.dictionary_encode().chunks
        names = chunks[-1].dictionary
        order = pc.sort_indices(names)  # By their bytes, which in UTF-8 is Python's order.
        rank = np.empty(len(names), np.int32)
        rank[arrow.numbers(order)] = np.arange(len(names))
        return names.take(order).to_pylist(), np.concatenate([rank[arrow.numbers(part.indices)] for part in chunks])

    def count_among(self, known: Container[str]) -> int:
        """Count the cells whose value is in `known`."""
        values, codes = self.coded
        return int(np.array([value in known for value in values])[codes].sum())

    @cached_property
    def numbers(self) -> Array:
        """NaN for a cell that is no number."""
        with suppress(pa.ArrowInvalid):
            return arrow.numbers(self._cells.cast(pa.float64()))
        values, codes = self.coded
        return np.array([_value(value) for value in values])[codes]

    @cached_property
    def labels(self) -> Array:
        """1 for a target, 0 for a non-target, and -1 for a cell that is no label."""
        words = [plain_label(name) for name in self.coded[0]]
        known = dict(LABELS)
        if "0" in words:
            known["-1"] = -1  # In a column that also has 0, -1 would mean "not known".
        return np.array([known.get(word, -1) for word in words], np.int8)[self.coded[1]]
