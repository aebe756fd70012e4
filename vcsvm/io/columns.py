"""A text table of trials or scores as columns. Cells stay text until the layout says what they are."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, count, islice, zip_longest
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError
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
    """Kept as a few long strings, which take a tenth of the memory of one for each cell.

    Its form is that of most of its cells, so a few bad ones are reported, and never hand its role to another column.
    """

    def __init__(self, heading: str, parts: list[str], size: int) -> None:
        self.heading, self._parts, self._size = heading, parts, size
        spread = parts[:: len(parts) // 4 + 1]
        cells = [cell.lower() for part in spread for cell in part.split("\n")[:: part.count("\n") // 500 + 1]]

        def mostly(has_form: Callable[[str], bool]) -> bool:
            return 2 * sum(map(has_form, cells)) >= max(1, len(cells) - cells.count(""))

        self.is_label, self.is_spelt_label = mostly(LABELS.__contains__), mostly(_SPELT_LABELS.__contains__)
        self.is_yes_or_no = set(cells) <= {"y", "n", "true", "false", ""}
        self.is_numeric = mostly(is_number)
        self.has_decimals = self.is_numeric and any(is_number(cell) and _DECIMALS.search(cell) for cell in cells)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(part.split("\n") for part in self._parts)

    @cached_property
    def coded(self) -> tuple[list[str], Array]:
        """The values, sorted, and each cell's index among them."""
        seen: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(seen.__getitem__, self), np.int32, self._size)
        names, rank = sorted(seen), np.empty(len(seen), np.int32)
        rank[[seen[name] for name in names]] = np.arange(len(names))
        return names, rank[codes]

    @cached_property
    def numbers(self) -> Array:
        """NaN for a cell that is no number."""
        with suppress(ValueError):
            if not any("_" in part for part in self._parts):  # Python reads 1_0 as ten.
                return np.fromiter(map(float, self), float, self._size)
        return np.fromiter(map(_value, self), float, self._size)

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


class Table:
    """Fields are separated by blanks or tabs. A line may lack its last cell; between tabs, any cell may be empty."""

    def __init__(self, path: Path) -> None:
        self.path, self._blocks = path, list(read_blocks(path))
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
        by_blanks: Callable[[str], list[str]] = (lambda s: [w.strip(quote) for w in s.split()]) if quote else str.split
        by_tabs: Callable[[str], list[str]] = lambda s: [w.strip().strip(quote) for w in s.rstrip().split("\t")]  # noqa: E731
        widths = self._cut(by_tabs if tabs and self.has_header else by_blanks, first)
        if tabs and not self.has_header and len(widths) > 1:
            widths = self._cut(by_tabs, first)
        if not self.size:
            raise UserError(f"{path}: has a header but no trials")
        if not tabs and min(widths) < len(self.columns) - 1:
            self.refuse_uneven_lines()
        self.uneven = not tabs and len(widths) > 1

    def _cut(self, split: Callable[[str], list[str]], first: str) -> set[int]:
        """Make the columns. Returns the numbers of fields that lines have."""
        parts, widths, skip = list[tuple[int, list[str]]](), set[int](), int(self.has_header)
        for block in self._blocks:
            if lines := list(filter(str.strip, block.split("\n"))):
                rows, skip = list(map(split, lines[skip:])), 0
                widths.update(map(len, rows))
                parts += [(len(rows), list(map("\n".join, zip_longest(*rows, fillvalue=""))))] * bool(rows)
        self.size, header = sum(size for size, _ in parts), split(first) * self.has_header
        width = max(len(header), *widths, 0)
        if header and len(header) < width:
            if widths != {len(header) + 1}:
                self.refuse_uneven_lines()
            header = ["", *header]  # R gives its row names no heading.
        self.columns = [
            Column(heading, [cells[n] if n < len(cells) else "\n" * (size - 1) for size, cells in parts], self.size)
            for n, heading in enumerate(header or [""] * width)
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
