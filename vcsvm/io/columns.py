"""A text table of trials or scores as columns. Cells stay text until the layout says what they are."""

import math
import re
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.io import arrow
from vcsvm.io.text import numbered_lines, read_blocks

_SPELT_LABELS = {"target": 1, "tgt": 1, "nontarget": 0, "non-target": 0, "imp": 0, "impostor": 0}
LABELS = _SPELT_LABELS | {"true": 1, "false": 0, "1": 1, "0": 0, "+1": 1, "-1": 0}
_HEADINGS = {
    "model": ("model", "modelid", "model_id", "enrol", "enroll", "enrolment", "enrollment"),
    "test": ("test", "segment", "segmentid", "test_id"),
    "label": ("target", "label", "targettype", "key", "is_target"),
    "score": ("score", "llr"),
}
ROLE_OF_HEADING = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
# A decimal comma is refused, but still marks its column as the score's.
_NUMBER = re.compile(r"[+-]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_DECIMALS = re.compile(r"[.,]|e-")


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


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

        self.is_label, self.is_spelt_label = mostly(LABELS.__contains__), mostly(_SPELT_LABELS.__contains__)
        self.is_yes_or_no = set(cells) <= {"y", "n", "true", "false", ""}
        self.is_numeric = mostly(is_number)
        self.has_decimals = self.is_numeric and any(is_number(cell) and _DECIMALS.search(cell) for cell in cells)
        if not self.is_numeric:  # At once, as it frees memory, and cached properties keep threads waiting.
            self._cells = self._cells.dictionary_encode()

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
        known = LABELS | ({"-1": -1} if "0" in self.coded[0] else {})  # Beside 0, it would mean "not known".
        return np.array([known.get(name.lower(), -1) for name in self.coded[0]], np.int8)[self.coded[1]]


def _is_header(words: list[str]) -> bool:
    roles = {ROLE_OF_HEADING.get(word.lower()) for word in words} - {None}
    if not roles or any(map(is_number, words)):
        return False
    return roles >= {"model", "test"} or "score" in roles or not any(word.lower() in LABELS for word in words)


def _fields(block: str, by_tabs: bool, quote: str) -> tuple[arrow.Cells, Array]:
    """Those of all lines that are not blank, and where each line's begin and end."""
    lines = pc.split_pattern(arrow.of_texts([block]).cast(pa.string()), "\n").values
    # The functions for ASCII are twice as fast, but do not know its four separators as blanks.
    kind = "ascii" if block.isascii() and not any(mark in block for mark in "\x1c\x1d\x1e\x1f") else "utf8"
    lines = pc.call_function(f"{kind}_{'r' * by_tabs}trim_whitespace", [lines])
    lines = lines.filter(pc.binary_length(lines).cast(pa.bool_()))
    rows = pc.split_pattern(lines, "\t") if by_tabs else pc.call_function(f"{kind}_split_whitespace", [lines])
    cells = pc.utf8_trim_whitespace(rows.values) if by_tabs else rows.values
    return pc.utf8_trim(cells, quote) if quote else cells, arrow.numbers(rows.offsets)


class Table:
    """Fields are separated by blanks or tabs. A line may lack its last cell; between tabs, any cell may be empty."""

    def __init__(self, path: Path) -> None:
        self.path, self._blocks = path, list(read_blocks(path, 1 << 20))
        number, first = next(numbered_lines(self._blocks), (0, ""))
        words = first.split()
        if not words:
            raise UserError(f"{path}: is empty")
        if (len(words) < 3 and first.count(",") + first.count(";") >= 2) or words[0].endswith((",", ";")):
            raise UserError(f"{path}:{number}: has commas or semicolons between its fields; use tabs or blanks")
        self.has_header = _is_header([word.strip('"') for word in words])
        tabs = "\t" in first.strip()
        # With a header, the file may come from R or a spreadsheet: quoted, and with blanks inside its cells.
        quote = '"' * (self.has_header and first.strip().startswith('"'))
        widths = self._cut(partial(_fields, by_tabs=tabs and self.has_header, quote=quote))
        if tabs and not self.has_header and len(widths) > 1:
            widths = self._cut(partial(_fields, by_tabs=True, quote=quote))
        if not self.size:
            raise UserError(f"{path}: has a header but no trials")
        if not tabs and min(widths) < len(self.columns) - 1:
            self.refuse_uneven_lines()
        self.uneven = not tabs and len(widths) > 1
        pa.default_memory_pool().release_unused()

    def _cut(self, split: Callable[[str], tuple[arrow.Cells, Array]]) -> set[int]:
        """Make the columns. Returns the numbers of fields that lines have."""
        parts, widths, header = list[list[arrow.Cells]](), set[int](), list[str]()
        empty = arrow.text("").cast(pa.string())
        for cells, edges in map(split, self._blocks):
            if self.has_header and not header and len(edges) > 1:
                header, edges = cells[: int(edges[1])].to_pylist(), edges[1:]
            if len(sizes := np.diff(edges)):
                widths.update(np.flatnonzero(np.bincount(sizes)).tolist())
                places = (arrow.of_numbers(edges[:-1] + n, sizes <= n) for n in range(sizes.max()))
                parts.append([pc.coalesce(cells.take(own), empty) for own in places])
        self.size = sum(len(part[0]) for part in parts)
        width = max(len(header), *widths, 0)
        if header and len(header) < width:
            if widths != {len(header) + 1}:
                self.refuse_uneven_lines()
            header = ["", *header]  # R gives its row names no heading.
        self.columns = [
            Column(heading, [part[n] if n < len(part) else pa.repeat(empty, len(part[0])) for part in parts])
            for n, heading in enumerate((header or [""] * width) if parts else ())
        ]
        return widths

    def line(self, row: int) -> tuple[int, str]:
        """The number and the text of a row's line."""
        number, line = next(islice(numbered_lines(self._blocks), row + self.has_header, None))
        return number, " ".join(line.split())

    def refuse_uneven_lines(self) -> None:
        width = len(next(numbered_lines(self._blocks))[1].split())
        for number, line in numbered_lines(self._blocks):
            if len(line.split()) != width:
                raise UserError(
                    f"{self.path}:{number}: has {len(line.split())} fields, but the first line has {width}; "
                    "remove any title, and put tabs between the cells if some are empty"
                )
