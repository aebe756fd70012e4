"""The ark and scp files that our own steps write."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.io.ark import ArkReader
from vcsvm.io.files import write_lines
from vcsvm.io.text import read_table


def write_scp(path: Path, final_folder: Path, parts: Iterable[Mapping[str, str]]) -> None:
    """Join the `entries` of ArkWriters into an scp with absolute paths, as Kaldi's programs need."""
    entries = {key: entry for part in parts for key, entry in part.items()}
    write_lines(path, (f"{key} {final_folder}/{entries[key]}" for key in sorted(entries)))


class Archive:
    """An scp whose arks lie beside it. They are found by name, so an experiment can be moved."""

    def __init__(self, folder: str | Path, entries: Mapping[str, str]) -> None:
        self.folder, self.entries = str(folder), entries

    @classmethod
    def open(cls, scp: Path) -> "Archive":
        return cls(scp.parent, read_table(scp, os.path.basename, allow_empty=True))

    def part(self, keys: Iterable[str]) -> tuple[str, dict[str, str]]:
        """What a job needs to open just `keys`, as Archive(*part)."""
        return self.folder, {key: self.entries[key] for key in keys}

    def read(self, keys: Iterable[str] | None = None) -> Iterator[Array]:
        with ArkReader(self.folder) as reader:
            for key in self.entries if keys is None else keys:
                yield reader.read(key, self.entries[key])

    def width(self) -> int:
        return next(self.read()).shape[-1] if self.entries else 0

    def matrix(self, keys: Sequence[str], out: Array | None = None) -> Array:
        """The vectors of `keys` as the rows of one float32 matrix."""
        matrix = np.empty((len(keys), self.width()), np.float32) if out is None else out
        for row, vector in enumerate(self.read(keys)):
            matrix[row] = vector
        return matrix
