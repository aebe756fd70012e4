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
    """Its form is that of most of its cells, so a few bad ones are reported, and never hand its role to another."""

    def __init__(self, heading: str, parts: list[arrow.Cells]) -> None:
        self.heading, self._cells = heading, pa.chunked_array(parts)
        spread = parts[:: len(parts) // 4 + 1]
        samples = (part.take(arrow.of_numbers(np.arange(0, len(part), len(part) // 500 + 1))) for part in spread)
        cells = [cell.lower() for sample in samples for cell in sample.to_pylist()]

        def mostly(has_form: Callable[[str], bool]) -> bool:
            return 2 * sum(map(has_form, cells)) >= max(1, len(cells) - cells.count(""))

        self.is_plain_label, self.is_spelt_label = mostly(LABELS.__contains__), mostly(SPELT_LABELS.__contains__)
        self.is_label = self.is_plain_label or mostly(lambda cell: plain_label(cell) in LABELS)
        self.is_yes_or_no = set(cells) <= {"y", "n", "true", "false", ""}
        self.is_numeric = mostly(is_number)
        self.has_decimals = self.is_numeric and any(is_number(cell) and _DECIMALS.search(cell) for cell in cells)
        if not self.is_numeric:  # At once, as it frees memory, and cached properties keep threads waiting.
            self._cells = self._cells.dictionary_encode()

    @classmethod
    def of_codes(cls, heading: str, values: Sequence[str], codes: Array) -> "Column":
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
        order = pc.sort_indices(names := chunks[-1].dictionary)  # By their bytes, which in UTF-8 is Python's order.
        rank = np.empty(len(names), np.int32)
        rank[arrow.numbers(order)] = np.arange(len(names))
        return names.take(order).to_pylist(), np.concatenate([rank[arrow.numbers(part.indices)] for part in chunks])

    def count_among(self, known: Container[str]) -> int:
        return int(np.array([name in known for name in self.coded[0]])[self.coded[1]].sum())

    @cached_property
    def numbers(self) -> Array:
        """NaN for a cell that is no number."""
        with suppress(pa.ArrowInvalid):
            return arrow.numbers(self._cells.cast(pa.float64()))
        return np.array([*map(_value, self.coded[0])])[self.coded[1]]

    @cached_property
    def labels(self) -> Array:
        """1 for a target, 0 for a non-target, and -1 for a cell that is no label."""
        words = [plain_label(name) for name in self.coded[0]]
        known = LABELS | ({"-1": -1} if "0" in words else {})  # Beside 0, it would mean "not known".
        return np.array([known.get(word, -1) for word in words], np.int8)[self.coded[1]]
