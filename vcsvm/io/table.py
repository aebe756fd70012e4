"""A text file of trials or scores, read into columns. Cells stay text until the layout says what they are."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vcsvm.errors import UserError
from vcsvm.io import arrow, fields
from vcsvm.io.columns import Column
from vcsvm.io.other_tools import in_our_columns
from vcsvm.io.text import numbered_lines, read_blocks
from vcsvm.io.words import is_header, is_value

_REMARK = re.compile(r"#|sep=.$")  # The second is Excel's.
_SEPARATORS = re.compile(r"[\s,;]+")
_BLOCK = 1 << 20  # Characters.
_SAMPLE = 20  # Lines from which the separator is chosen.


class Table:
    """Between blanks a line may lack its last cell. Between other separators any cell may be empty."""

    def __init__(self, path: Path, names: Sequence[str] = ()) -> None:
        """`names` are the user's names of the file's columns. `self.names` are the same for `self.columns`."""
        self.path = path
        # The text is read again whenever it is needed, which saves memory. But a pipe can be read only once.
        self._piped = None if path.is_file() else list(read_blocks(path, _BLOCK))
        self._skips_empty_rows = False
        remark, self._remark_lines = self._remarks()
        lines = [line for _, line in islice(numbered_lines(self._blocks()), _SAMPLE)]
        if not lines:
            raise UserError(f"{path}: is empty")
        self._dialect = fields.dialect_of(lines, self._blocks())
        first = self._dialect.cells(lines[0])
        has_header_line = is_header(first) or self._is_numbered_by_pandas(lines) or self._has_own_headings(lines)
        self._header_lines = int(has_header_line)
        header = first if self._header_lines else self._dialect.cells(remark or " ")
        if not self._header_lines and not (is_header(header) and len(header) == len(first)):
            header = []
        self.has_header = bool(header)
        parts, widths = self._cut_csv() if self._dialect.is_csv else self._cut_plain()
        self.size = sum(len(part[0]) for part in parts)
        if not self.size:
            raise UserError(f"{path}: has a header but no trials")
        columns = self._columns(header, parts, widths)
        del parts  # Columns of text have encoded theirs.
        self.uneven = self._dialect.separator == fields.BLANKS and len(widths) > 1
        if self.uneven and min(widths) < len(columns) - 1:
            self.refuse_uneven_lines()
        self.columns, self.names = in_our_columns(columns, names, drops_empty=self._dialect.is_csv)
        pa.default_memory_pool().release_unused()

    def _as_saved(self) -> Iterator[str]:
        return read_blocks(self.path, _BLOCK) if self._piped is None else iter(self._piped)

    def _blocks(self) -> Iterator[str]:
        """The text, in pieces of whole lines. Comments and rows without any value are blank lines here."""
        for number, block in enumerate(self._as_saved()):
            if number == 0 and self._remark_lines:
                block = "\n" * self._remark_lines + "".join(block.split("\n", self._remark_lines)[self._remark_lines :])
            block = fields.without_comments(block)
            yield fields.without_empty_rows(block) if self._skips_empty_rows else block

    def _remarks(self) -> tuple[str, int]:
        """The last comment above the table without its #, and its line. numpy.savetxt's header is there."""
        remark, count = "", 0
        start = [(number, line.strip()) for number, line in islice(numbered_lines(islice(self._as_saved(), 1)), 1000)]
        width = next((len(_SEPARATORS.split(text)) for _, text in start if not _REMARK.match(text)), 0)
        for number, text in start:
            words = _SEPARATORS.split(text)
            is_trial = words[0].strip("#") and len(words) >= min(width, 3) and any(map(is_value, words[1:]))
            if not _REMARK.match(text) or is_trial:
                break
            remark, count = text.lstrip("#").strip(), number
        return remark, count

    def _is_numbered_by_pandas(self, lines: list[str]) -> bool:
        """Whether the first line is the header of a frame whose columns have no names: `,0,1,2` or `0,1,2`."""
        if self._dialect.separator == fields.BLANKS or len(lines) < 2:
            return False
        first, second = (self._dialect.cells(line) for line in lines[:2])
        numbers = first if first[0] else first[1:]
        return numbers == [str(n) for n in range(len(numbers))] and not all(map(is_value, second))

    def _has_own_headings(self, lines: list[str]) -> bool:
        """Whether a CSV starts with words that are no values, and that occur nowhere else as a trial's ids would."""
        if not self._dialect.is_csv or len(lines) < 2:
            return False
        first, second = (self._dialect.cells(line) for line in lines[:2])
        if len(first) != len(second) or any(map(is_value, first)) or not any(map(is_value, second)):
            return False
        words = [word for word in first if word]
        counts = np.sum([[block.count(word) for word in words] for block in self._blocks()], axis=0)
        return all(count <= lines[0].count(word) for word, count in zip(words, counts, strict=True))

    def _rows(self) -> Iterator[str]:
        """The blocks, without the header."""
        is_at_header = bool(self._header_lines)
        for block in self._blocks():
            if is_at_header and block.strip():
                block, is_at_header = block.replace(next(numbered_lines([block]))[1], "", 1), False
            if block.strip():
                yield block

    def _cut_csv(self) -> tuple[list[list[arrow.Cells]], set[int]]:
        """The columns of each block, and the numbers of cells that lines have."""
        self._skips_empty_rows = True
        first = next(numbered_lines(self._rows()), None)
        if first is None:
            return [], set()
        width = len(self._dialect.cells(first[1]))
        try:
            return [fields.csv_columns(block, self._dialect, width) for block in self._rows()], {width}
        except ValueError as error:
            self.refuse_uneven_lines()
            raise UserError(f"{self.path}: cannot be read as a table; is a quote left open?") from error

    def _cut_plain(self) -> tuple[list[list[arrow.Cells]], set[int]]:
        """As `_cut_csv`, for blanks and tabs. Without a header, tabs count as blanks unless lines become uneven."""
        has_tabs = self._dialect.separator == fields.TAB
        parts, widths = self._cut_by(has_tabs and self.has_header)
        if has_tabs and not self.has_header and len(widths) > 1:
            return self._cut_by(by_tabs=True)
        return parts, widths

    def _cut_by(self, by_tabs: bool) -> tuple[list[list[arrow.Cells]], set[int]]:
        parts = []
        widths: set[int] = set()
        empty = arrow.text("").cast(pa.string())
        for block in self._rows():
            cells, edges = fields.plain_fields(block, by_tabs)
            sizes = np.diff(edges)
            widths.update(np.flatnonzero(np.bincount(sizes)).tolist())
            columns = []
            for n in range(sizes.max()):
                indices = arrow.of_numbers(edges[:-1] + n, missing=sizes <= n)
                columns.append(pc.coalesce(cells.take(indices), empty))
            parts.append(columns)
        return parts, widths

    def _columns(self, header: list[str], parts: list[list[arrow.Cells]], widths: set[int]) -> list[Column]:
        width = max(len(header), *widths)
        empty = arrow.text("").cast(pa.string())
        if header and len(header) < width:
            if widths != {len(header) + 1}:
                self.refuse_uneven_lines()
            ends_with_separator = self._dialect.is_csv and not self._dialect.cells(self.line(0)[1])[-1]
            header = [*header, ""] if ends_with_separator else ["", *header]  # R gives its row names no heading.
        return [
            Column(heading, [part[n] if n < len(part) else pa.repeat(empty, len(part[0])) for part in parts])
            for n, heading in enumerate(header or [""] * width)
        ]

    def line(self, row: int) -> tuple[int, str]:
        """The number and the text of a row's line."""
        number, line = next(islice(numbered_lines(self._blocks()), row + self._header_lines, None))
        return number, " ".join(line.split())

    def refuse_uneven_lines(self) -> None:
        cells = self._dialect.cells if self._dialect.is_csv else str.split
        width = len(cells(next(numbered_lines(self._blocks()))[1]))
        for number, line in numbered_lines(self._blocks()):
            if len(cells(line)) != width:
                cure = "give every line as many cells" if self._dialect.is_csv else "put tabs between the cells"
                raise UserError(
                    f"{self.path}:{number}: has {len(cells(line))} fields, but the first line has {width}; "
                    f"remove any title, and {cure} if some are empty"
                )
