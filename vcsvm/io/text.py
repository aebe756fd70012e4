"""Kaldi's text tables: a key, blanks, and the rest of the line."""

import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from vcsvm.errors import Problems, UserError
from vcsvm.io.files import write_lines


def read_blocks(path: Path, size: int = 1 << 16) -> Iterator[str]:
    """The text, in pieces of whole lines. A name that ends in .gz is unzipped."""
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            while block := stream.read(size) + stream.readline():
                if "\0" in block:
                    raise UserError(f"{path}: holds binary data; save it as UTF-8 text")
                yield block
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: is not UTF-8 text; save it as UTF-8, or name it *.gz if it is gzipped") from error
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


def numbered_lines(blocks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield (line number, line) for each line that is not blank."""
    lines = chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)
    return ((number, line) for number, line in enumerate(lines, 1) if line and not line.isspace())


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """(line number, stripped line) for each line that is not blank."""
    return ((number, line.strip()) for number, line in numbered_lines(read_blocks(path)))


def words_in(line: str) -> list[str]:
    """All that could be an id in a line of a trial list, whatever its separator."""
    return line.split() + re.split(r'[\s,;*"]+', line)


def read_table(
    path: Path, parse: Callable[[str], str] = str, allow_empty: bool = False, bare_keys: str = "refuse"
) -> dict[str, str]:
    """A table, sorted by key. `parse` puts a value in its one spelling, or raises ValueError with the reason.

    A line with only a key is an error, unless `bare_keys` is "skip" or "keep". With word_set, a key's lines are joined.
    """
    table: dict[str, str] = {}
    more: defaultdict[str, list[str]] = defaultdict(list)  # With word_set: the values of a key's later lines.
    faults = []
    for number, line in read_lines(path):
        key, *rest = line.split(None, 1)
        if not rest and bare_keys == "skip" and "," not in key:
            continue
        try:
            if not rest and bare_keys != "keep":
                hint = "; separate the fields by blanks, not commas" if "," in key or ";" in key else ""
                raise ValueError(f"has only a key, with nothing after it{hint}")
            if key.endswith((",", ";")):
                raise ValueError("ends with a comma or a semicolon; separate the fields by blanks alone")
            value = parse("".join(rest))
            if parse is word_set and key in table:
                more[key].append(value)
            elif table.setdefault(key, value) != value:
                raise ValueError(f"is listed twice, as '{table[key]}' and as '{value}'; keep one line")
        except ValueError as error:
            faults.append(f"{path}:{number}: {key} {error}")
    problems = Problems()
    problems.add_some(faults, path)
    problems.stop_if_any()
    if not table and not allow_empty:
        raise UserError(f"{path}: is empty")
    table |= {key: word_set(" ".join([table[key], *values])) for key, values in more.items()}
    return dict(sorted(table.items()))


def one_word(value: str) -> str:
    if len(value.split()) != 1:
        raise ValueError(f"should be followed by one word, not by '{value}'")
    return value


def word_set(value: str) -> str:
    return " ".join(sorted(set(value.split())))


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a table in the byte order that Kaldi requires."""
    write_lines(path, (f"{key} {table[key]}" for key in sorted(table)))
