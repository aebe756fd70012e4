"""Cut the lines of a table into cells. The separator may be blanks, tabs, commas or semicolons, and cells be quoted."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vcsvm.arrays import Array
from vcsvm.io import arrow
from vcsvm.io.words import is_value

BLANKS, TAB = " ", "\t"
_QUOTED_CELL = re.compile(r'(?<![^\s,;])"([^"\n]|"")*"(?![^\s,;])')
_COMMENT = re.compile(r"^[ \t]*#+([ \t].*)?$", re.MULTILINE)
_ONLY_SEPARATORS = re.compile(r"\n[ \t,;]+(?=\n|$)")


class Dialect(NamedTuple):
    separator: str
    quoted: bool = False

    @property
    def is_csv(self) -> bool:
        """Whether a CSV reader must cut it. All its lines then have the same number of cells."""
        return self.quoted or self.separator in ",;"

    def cells(self, line: str) -> list[str]:
        """Split one line into its cells."""
        if not self.is_csv:
            return line.split() if self.separator == BLANKS else [cell.strip() for cell in line.rstrip().split(TAB)]
        text = line.strip() if self.separator == BLANKS else line
        return [cell.strip() for cell in next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))]


def _merit(dialect: Dialect, lines: Sequence[str]) -> tuple[bool, bool, bool, int]:
    """How much the lines look like trials or scores in that dialect. Ids may hold commas, and CSV cells blanks."""
    rows = [dialect.cells(line) for line in lines]
    width = min(map(len, rows))
    is_cut = width > 1 and not rows[-1][0].endswith((",", ";"))
    filled = [[cell for cell in row if cell] or [""] for row in rows]
    value_at_an_end = any(is_value(row[0]) or is_value(row[-1]) for row in filled)
    any_value = any(is_value(cell) for row in filled for cell in row)
    return is_cut, value_at_an_end, any_value, width if any_value else 0


def dialect_of(first_lines: Sequence[str], blocks: Iterable[str]) -> Dialect:
    """Choose the dialect from the first lines that are not comments.

    Quotes are looked for in all `blocks`, because pandas quotes only the cells that need it.
    """
    quoted = any('"' in block and _QUOTED_CELL.search(block) for block in blocks)
    if TAB in first_lines[0].strip():
        return Dialect(TAB, quoted)
    candidates = [Dialect(separator, quoted) for separator in (BLANKS, ";", ",")]
    best = max(candidates, key=lambda dialect: _merit(dialect, first_lines))
    return best if _merit(best, first_lines)[0] else candidates[0]


def without_comments(block: str) -> str:
    """Lines of a # and a remark become empty, so that the others keep their numbers. An id may start with a #."""
    return _COMMENT.sub("", block) if "#" in block else block


def without_empty_rows(block: str) -> str:
    """Empty the lines that have nothing but separators, which spreadsheets write."""
    return _ONLY_SEPARATORS.sub("\n", "\n" + block)[1:]


def plain_fields(block: str, by_tabs: bool) -> tuple[arrow.Cells, Array]:
    """Return the cells of all lines that are not blank, and `edges`: line n has cells[edges[n] : edges[n + 1]]."""
    lines = pc.split_pattern(arrow.of_texts([block]).cast(pa.string()), "\n").values
    # The functions for ASCII are twice as fast, but do not know its four separators as blanks.
    kind = "ascii" if block.isascii() and not any(mark in block for mark in "\x1c\x1d\x1e\x1f") else "utf8"
    trim = "rtrim" if by_tabs else "trim"  # A tab at the start of a line marks an empty cell.
    lines = pc.call_function(f"{kind}_{trim}_whitespace", [lines])
    lines = lines.filter(pc.binary_length(lines).cast(pa.bool_()))
    rows = pc.split_pattern(lines, "\t") if by_tabs else pc.call_function(f"{kind}_split_whitespace", [lines])
    cells = pc.utf8_trim_whitespace(rows.values) if by_tabs else rows.values
    return cells, arrow.numbers(rows.offsets)


def csv_columns(block: str, dialect: Dialect, width: int) -> list[arrow.Cells]:
    """Raises ValueError if a line has another number of cells."""
    if dialect.separator == BLANKS:  # The reader takes single ones only.
        block = re.sub(r'("[^"\n]*")|[ \t]+', lambda match: match[1] or BLANKS, block)
        block = re.sub(r"(?m)^ | $", "", block)
    elif dialect.quoted:  # A quote opens a cell only right after the separator.
        block = block.replace(f'{dialect.separator} "', f'{dialect.separator}"')
    names = [str(number) for number in range(width)]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(block.encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
        pyarrow.csv.ParseOptions(delimiter=dialect.separator),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if '"' in block and table.num_rows != sum(bool(line) for line in block.split("\n")):
        raise ValueError("a quote is not closed, and has swallowed some lines")
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
    if dialect.separator == ";":  # Spreadsheets choose semicolons where the comma is the decimal mark.
        decimal = r"^([+-]?[0-9]+),([0-9]+([eE][+-]?[0-9]+)?)$"
        columns = [pc.replace_substring_regex(column, decimal, r"\1.\2") for column in columns]
    return columns
