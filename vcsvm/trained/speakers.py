"""Enrolled speakers, and the store that keeps them. Each has a file of its own, so none can harm another."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.tuned import Enrolled
from vcsvm.errors import InputError, as_input_errors, nearest
from vcsvm.evaluation.conditions import Profiles
from vcsvm.io import npy
from vcsvm.io.files import StrPath, locked, write_json
from vcsvm.io.output import read_versioned

FORMAT = 2
INDEX = "speakers.json"
_FILES = "speaker-*.npy"


@dataclass(frozen=True, eq=False)
class Speaker:
    """What `System.enrol` returns. Inside the package it may hold several."""

    system: str  # The identity of the system that enrolled it.
    sizes: Array  # (models,): how many recordings each has.
    parts: list[Enrolled]
    profiles: Profiles | None = None  # If the system was calibrated in scenes. Format 1 had none.

    def take(self, chosen: Array) -> "Speaker":
        return Speaker.of(self.system, [values[chosen] for values in self.arrays])

    @property
    def arrays(self) -> list[Array]:
        return [self.sizes, *(values for part in self.parts for values in part), *(self.profiles or ())]

    @classmethod
    def of(cls, system: str, arrays: list[Array]) -> "Speaker":
        """The sizes come first, then three arrays for each part, and then the two of any profiles."""
        end = len(arrays) - (len(arrays) - 1) % 3
        parts = [Enrolled(*arrays[n : n + 3]) for n in range(1, end, 3)]
        return cls(system, arrays[0], parts, Profiles(*arrays[end:]) if arrays[end:] else None)

    @classmethod
    def stacked(cls, speakers: Iterable[tuple[str, "Speaker"]], count: int) -> tuple[list[str], "Speaker"]:
        """The names of `count` single ones, and their models as one. It holds no more than one of them beside that."""
        if not count:
            raise InputError("there are no speakers; enrol some first")
        names, arrays, system = list[str](), list[Array](), ""
        for name, speaker in speakers:
            arrays = arrays or [np.empty((count, *part.shape[1:]), part.dtype) for part in speaker.arrays]
            if speaker.system != (system := system or speaker.system):
                raise InputError(f"{name} and {names[0]} were enrolled by different systems")
            for whole, part in zip(arrays, speaker.arrays, strict=True):
                whole[len(names)] = part[0]
            names.append(name)
        return names, cls.of(system, arrays)


def _plain(name: str) -> str:
    """Accents may be typed in two ways."""
    if (
        not isinstance(name, str)
        or not name.strip()
        or any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name)
    ):
        raise InputError(
            f"{name!r} cannot name a speaker: it is no text, is empty, or has a tab, a line break or the like"
        )
    return unicodedata.normalize("NFC", name.strip())


class Speakers(MutableMapping[str, Speaker]):
    """A directory of one system's speakers, by name. It is made when the first one is stored."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._all: tuple[object, list[str], Speaker] | None = None

    def _file(self, name: str) -> Path:
        return self.path / _FILES.replace("*", hashlib.sha256(_plain(name).encode()).hexdigest()[:24])

    @as_input_errors()
    def check(self, system: str = "") -> None:
        """It must be new or a store, and if a `system` is given, that one's."""
        is_used = self.path.is_file() or any(self.path.glob("[!.]*"))
        if not (index := read_versioned(self.path / INDEX, FORMAT)) and is_used:
            raise InputError(f"{self.path} is no store of speakers, and is not empty; name a new directory")
        if index and system not in ("", index["system"]):
            raise InputError(
                f"{self.path} holds the speakers of another system; use that, or enrol them in a new store"
            )

    def _read(self, file: Path) -> tuple[str, Speaker]:
        try:
            record = np.load(file, allow_pickle=False)
            name, system, *arrays = (record[field] for field in record.dtype.names)
        except (ValueError, TypeError, EOFError) as error:
            raise InputError(f"{file} is damaged; remove it, and enrol that speaker again") from error
        return str(name[0]), Speaker.of(str(system[0]), arrays)

    def _write(self, name: str, speaker: Speaker, replace: bool) -> None:
        file, columns = self._file(name), [np.array([_plain(name)]), np.array([speaker.system]), *speaker.arrays]
        record = np.array([tuple(part[0] for part in columns)], [("", part.dtype, part.shape[1:]) for part in columns])
        self.check(speaker.system)
        with locked(self.path / ".lock"):
            self.check(speaker.system)
            if not (self.path / INDEX).exists():
                write_json(self.path / INDEX, {"vcsvm_format": FORMAT, "system": speaker.system})
            if replace or not file.exists():
                return npy.save(self.path, **{file.stem: record})
            pairs = zip(self[name].arrays, speaker.arrays, strict=True)
            if not all(np.allclose(old, new, rtol=0, atol=1e-4 * np.abs(new).max()) for old, new in pairs):
                raise InputError(f"{self.path} has {name} already, from other recordings; --replace enrols anew")
            return None

    @as_input_errors()
    def add(self, name: str, speaker: Speaker) -> None:
        """Unlike assignment, it never replaces another speaker of that name."""
        self._write(name, speaker, replace=False)

    @as_input_errors()
    def __setitem__(self, name: str, speaker: Speaker) -> None:
        self._write(name, speaker, replace=True)

    def __getitem__(self, name: str) -> Speaker:
        self.check()
        if name not in self:
            raise KeyError(f"{self.path} has no speaker {name}{nearest(name, self)}")
        return self._read(self._file(name))[1]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._file(name).exists()

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._file(name).unlink()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._read(file)[0] for file in self.path.glob(_FILES)))

    def __len__(self) -> int:
        return len(list(self.path.glob(_FILES)))

    def some(self, count: int, but: str) -> dict[str, Speaker]:
        """Up to so many speakers other than that one. Damaged ones are passed over."""
        found = {}
        for file in sorted(set(self.path.glob(_FILES)) - {self._file(but)})[:count]:
            with suppress(InputError, FileNotFoundError):
                name, speaker = self._read(file)
                found[name] = speaker
        return found

    def all(self) -> tuple[list[str], Speaker]:
        """The names and the models. They are read again only if the store has changed."""
        if not self.path.is_dir():
            raise InputError(f"{self.path}: no such store of speakers; enrol some first")
        self.check()
        with os.scandir(self.path) as entries:
            state = sorted((e.name, e.inode(), e.stat().st_mtime_ns) for e in entries if fnmatchcase(e.name, _FILES))
        if not self._all or self._all[0] != state:
            self._all = state, *Speaker.stacked((self._read(self.path / file) for file, *_ in state), len(state))
        return self._all[1:]
