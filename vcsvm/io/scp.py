"""The entries of scp files, and the files behind them."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from vcsvm.errors import UserError
from vcsvm.io.pipes import files_named, is_pipe
from vcsvm.io.text import read_table

_ENTRY = re.compile(r"(.*?)(?::([0-9]{1,18}))?(?:\[([0-9:, ]*)\])?", re.DOTALL)


class Entry(NamedTuple):
    """The right side of an scp line: FILE[:OFFSET][[ROWS[,COLUMNS]]], where FILE may be a command."""

    source: str
    offset: int | None
    ranges: str | None


@lru_cache(maxsize=1 << 15)
def parse_entry(entry: str) -> Entry:
    source, _, offset = entry.rpartition(":")
    if offset.isdecimal() and len(offset) < 19 and source:
        return Entry(source, int(offset), None)
    match = _ENTRY.fullmatch(entry)
    assert match is not None  # Every part of the pattern is optional.
    return Entry(match[1], int(match[2]) if match[2] else None, match[3])


def files_behind(entries: Iterable[str], root: str) -> list[str]:
    """The files that the entries, or the words of their commands, name."""
    sources = {parse_entry(entry).source for entry in entries}
    files = {os.path.join(root, source) for source in sources if not is_pipe(source)}
    return sorted(files.union(*(files_named(source, root) for source in sources if is_pipe(source))))


def missing_file(path: str, entry: str, root: str) -> str:
    if os.path.isabs(entry):
        return f"no such file: {path}"
    return f"no such file: {path} (relative paths start at {root}; --SET.root in sets.conf changes that)"


def arks_by_stem(folder: Path) -> dict[str, list[Path]]:
    """A folder's arks, with shards such as xvector.1.ark and xvector.2.ark together."""
    groups: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("[!.]*.ark")):
        groups.setdefault(re.sub(r"[._-]?[0-9]*\.ark$", "", path.name), []).append(path)
    return groups


def read_entries(files: Sequence[Path]) -> dict[str, str]:
    """The table of one scp file, or the one that some arks would have."""
    if files[0].suffix != ".ark":
        return read_table(files[0])
    from vcsvm.io.ark import index_ark  # Loads numpy, which an scp does not need.

    entries: dict[str, str] = {}
    for path in files:
        for key, entry in index_ark(path):
            if entries.setdefault(key, entry) != entry:
                raise UserError(f"{key} is stored twice, at {entries[key]} and at {entry}; write an scp that names one")
    if not entries:
        raise UserError(f"{files[0]}: is empty")
    return dict(sorted(entries.items()))
