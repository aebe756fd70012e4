"""A text table with a row for each embedding: CSV from pandas, numpy.savetxt's output, or Kaldi's text ark."""

import csv
import re
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.io.text import read_lines
from vcsvm.io.words import is_number

SPEAKER_HEADING = r"(spk|speaker|label|class).*|y"
ID_HEADING = r"(utt|segment|file|path|key|name|id).*"


def text_rows(path: Path) -> list[list[str]]:
    """The cells of each line. The separator is the first of tab, semicolon and comma that is there, or else blanks."""
    lines = [line for _, line in read_lines(path) if not line.startswith("# ")]
    if not lines:
        raise UserError(f"{path}: is empty")
    separator = next((mark for mark in "\t;," if mark in lines[-1]), " ")
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _is_header(first: list[str], last: list[str]) -> bool:
    """It has text above a column of numbers, or it numbers the columns, as pandas does."""
    numbers = [cell for cell in first if is_number(cell)]
    return len(numbers) < sum(map(is_number, last)) - 2 or numbers == [str(n) for n in range(len(numbers))]


def _text_columns(header: list[str], rows: list[list[str]]) -> list[int]:
    """Ids may be made of digits. Then the header, or the lack of any decimals, tells them from the vectors."""
    found = []
    for n in (0, 1, 2, len(rows[0]) - 2, len(rows[0]) - 1):
        if n in found or not 0 <= n < len(rows[0]):
            continue
        is_headed = bool(header) and bool(re.fullmatch(f"{ID_HEADING}|{SPEAKER_HEADING}|", header[n].lower()))
        is_whole = all(row[n].isdigit() for row in rows) and n < 2 and not all(map(str.isdigit, rows[0][-3:]))
        if is_headed or (is_whole and len({row[n] for row in rows}) > 1) or not any(is_number(row[n]) for row in rows):
            found.append(n)
    return sorted(found)


def read_vector_table(path: Path) -> tuple[list[str], Array, list[str]]:
    """The ids, the (rows, dimension) vectors, and the speakers. Either list is empty if the table has none."""
    rows = [[cell for cell in row if cell not in ("[", "]")] for row in text_rows(path)]
    header = rows.pop(0) if len(rows) > 1 and _is_header(rows[0], rows[-1]) else []
    header = ["", *header] if len(header) == len(rows[0]) - 1 else header
    for number, row in enumerate(rows, 1):
        if len(row) != len(header or rows[0]):
            raise UserError(f"{path}: row {number} has {len(row)} cells, but the first has {len(header or rows[0])}")
    texts = _text_columns(header, rows)
    try:
        vectors = np.array([[cell for n, cell in enumerate(row) if n not in texts] for row in rows], np.float64)
    except ValueError as error:
        raise UserError(f"{path}: {error}; a row is an id and one number in each further cell") from error
    if not vectors.size:
        raise UserError(f"{path}: has no numbers; a row is an id and one number in each further cell")

    columns = [[row[n] for row in rows] for n in texts]
    is_index = bool(texts) and columns[0] == [str(n) for n in range(len(rows))]
    columns = columns[is_index:]
    if len(columns) > 2:
        raise UserError(f"{path}: has {len(columns)} columns of text; keep the ids, and the speakers if you have them")
    columns.sort(key=lambda cells: -len(set(cells)))  # There are more ids than speakers.
    ids, speakers = (*columns, [], [])[:2]
    return ids, vectors, speakers
