"""A text table with a row for each embedding: CSV from pandas, numpy.savetxt's output, JSON, or Kaldi's text ark."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.io.text import read_lines
from vcsvm.io.words import is_number

SPEAKER_HEADING = r"(spk|speaker|label|class).*|y|target"
ID_HEADING = r"(utt|segment|file|path|key|name|id).*"
_SEXES = {"m", "f", "male", "female"}


class VectorTable(NamedTuple):
    ids: list[str]  # Empty if the table has none. So are the speakers.
    vectors: Array  # (rows, dimension)
    speakers: list[str]


def _is_whole(cell: str) -> bool:
    return cell.lstrip("+-").isdigit()


def _expanded(cell: str) -> list[str]:
    """A cell may hold a whole vector, in brackets or not, and an id before it."""
    words = re.findall(r"[^\s,\[\]]+", cell)
    holds_numbers = all(map(is_number, words[1:])) and not all(map(_is_whole, words[1:]))
    return words if holds_numbers or "[" in cell or "]" in cell else [cell.strip()]


def text_rows(path: Path) -> list[list[str]]:
    """The cells of each line. The separator is the first of tab, semicolon and comma that is there, or else blanks."""
    lines = [line for _, line in read_lines(path) if not line.startswith("# ")]
    if not lines:
        raise UserError(f"{path}: is empty")
    if re.fullmatch(r"[^][]*\[+[^][]*\]+", " ".join(lines)):  # One vector, which printing has wrapped.
        lines = [" ".join(lines)]
    separator = next((mark for mark in "\t;," if mark in lines[-1]), " ")
    if separator == ";":  # Spreadsheets choose semicolons where the comma is the decimal mark.
        lines = [re.sub(r"(?<=[0-9]),(?=[0-9])", ".", line) for line in lines]
    rows = csv.reader((line.rstrip(separator) for line in lines), delimiter=separator, skipinitialspace=True)
    return [[word for cell in row for word in _expanded(cell)] for row in rows]


def _is_header(first: list[str], second: list[str]) -> bool:
    """It has no numbers where the row below has some, or it only numbers the columns, as pandas does."""
    numbers = [cell for cell in first if is_number(cell)]
    has_fractions = any(is_number(cell) and not _is_whole(cell) for cell in second)
    is_count = numbers == [str(n) for n in range(len(numbers))]
    return is_count and (has_fractions or not numbers) and any(map(is_number, second))


def _vector_columns(header: list[str], columns: list[tuple[str, ...]]) -> list[int]:
    """Return the indices of the columns that hold the vectors.

    They have numbered headings such as 0, 1, 2 or e1, e2. Else they are the columns of numbers, without those of
    integers at either end.
    """
    stems = [re.fullmatch(r"(\D*)\d+", heading) for heading in header]
    names = [stem[1] if stem else None for stem in stems]
    for name in set(names) - {None}:
        if 2 * names.count(name) > len(names):
            return [n for n, other in enumerate(names) if other == name]
    numeric = [n for n, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > len(cells)]
    fractional = [n for n in numeric if not all(map(_is_whole, columns[n])) or set(columns[n]) == {"0"}]
    if not fractional or len(columns[0]) == 1:  # Quantised, or a single row: nothing tells a label from a value.
        return numeric
    return list(range(fractional[0], fractional[-1] + 1))


def _ids_and_speakers(path: Path, others: list[tuple[str, tuple[str, ...]]]) -> tuple[list[str], list[str]]:
    """Find the ids and the speakers among `others`, the (heading, cells) of the columns beside the vectors."""

    def headed(pattern: str) -> list[tuple[str, ...]]:
        return [cells for heading, cells in others if re.fullmatch(pattern, heading.lower())]

    ids, speakers = headed(ID_HEADING), headed(SPEAKER_HEADING)
    unnamed = [cells for cells in headed(r"|unnamed.*") if not {cell.lower() for cell in cells} <= _SEXES]
    distinct = [cells for cells in unnamed if len(set(cells)) == len(cells)]
    if unnamed and all(map(_is_whole, unnamed[0])) and (ids or len(distinct) > 1):
        unnamed = unnamed[1:]  # pandas' index.
    unnamed.sort(key=lambda cells: -len(set(cells)))  # There are more ids than speakers.
    if not ids:  # A heading of the user's own does too, above the only column of text.
        texts = [cells for _, cells in others if cells not in speakers and not is_number(cells[0])]
        if len(texts) == 1 and texts[0] not in unnamed:
            ids, unnamed = texts, []
        else:
            ids, unnamed = unnamed[:1], unnamed[1:]
    speakers = speakers or unnamed
    if len(ids) > 1 or len(speakers) > 1:
        raise UserError(f"{path}: several columns could be the ids or the speakers; keep one each, headed utt and spk")
    return list(ids[0]) if ids else [], list(speakers[0]) if speakers else []


def read_vector_table(path: Path) -> VectorTable:
    rows = text_rows(path)
    header = rows.pop(0) if len(rows) > 1 and _is_header(rows[0], rows[1]) else []
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise UserError(f"{path}: row {number} has {len(row)} cells, but the first has {len(rows[0])}")
    columns = list(zip(*rows, strict=True))
    if len(header) == len(columns) - 1:
        header = ["", *header]  # R gives its row names no heading.
    chosen = _vector_columns(header if len(header) == len(columns) else [], columns)
    if not chosen:
        raise UserError(f"{path}: has no numbers; a row is an id, and then the values of its vector")
    try:
        vectors = np.array([columns[n] for n in chosen], np.float64).T
    except ValueError as error:
        raise UserError(f"{path}: {error}; a row is an id, and then the values of its vector") from error
    if len(header) != len(columns):  # One heading stands above all of the vector.
        header = [*header[: chosen[0]], *[""] * len(columns)]
    others = [(header[n], columns[n]) for n in range(len(columns)) if n not in chosen]
    ids, speakers = _ids_and_speakers(path, others)
    return VectorTable(ids, vectors, speakers)
