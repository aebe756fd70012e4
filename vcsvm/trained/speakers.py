"""The store of enrolled speakers. Each has a file of its own, so none can harm another."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.errors import InputError, as_input_errors, nearest
from vcsvm.io.files import DamagedFile, StrPath, locked, sync_to_disk, write_json
from vcsvm.io.output import read_versioned
from vcsvm.trained.speaker import Speaker, read_speaker, write_speaker

FORMAT = 2
INDEX = "speakers.json"
_FILES = "speaker-*.npy"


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

    def _files(self) -> Iterator[Path]:
        return self.path.glob(_FILES)

    def _index(self) -> dict[str, Any]:
        """What speakers.json holds. Empty if it is missing or damaged."""
        try:
            return read_versioned(self.path / INDEX, FORMAT)
        except DamagedFile:
            return {}

    def _system(self) -> str:
        """The identity of the store's system; empty for a new store. Without the index, its speakers still say it."""
        if system := self._index().get("system"):
            return system
        files = sorted(self._files())
        for file in files:
            with suppress(InputError):
                return read_speaker(file)[1].system
        others = [path for path in self.path.glob("[!.]*") if path.name != INDEX]
        if self.path.is_file() or (others and not files):
            raise InputError(f"{self.path} is no store of speakers, and is not empty; name a new directory")
        return ""

    @as_input_errors()
    def check(self, system: str = "") -> None:
        """It must be new or a store, and if a `system` is given, that one's."""
        owner = self._system()
        if owner and system and owner != system:
            raise InputError(
                f"{self.path} holds the speakers of another system; use that, or enrol them in a new store"
            )

    def _write(self, name: str, speaker: Speaker, replace: bool) -> None:
        file = self._file(name)
        self.check(speaker.system)
        with locked(self.path / ".lock"):
            self.check(speaker.system)
            index = {"vcsvm_format": FORMAT, "system": speaker.system}
            if self._index() != index:
                write_json(self.path / INDEX, index, sync=True)
                sync_to_disk(self.path.parent)
            if replace or not file.exists():
                write_speaker(file, _plain(name), speaker)
                return
            pairs = zip(self[name].arrays, speaker.arrays, strict=True)
            if not all(np.allclose(old, new, rtol=0, atol=1e-4 * np.abs(new).max()) for old, new in pairs):
                raise InputError(f"{self.path} has {name} already, from other recordings; --replace enrols anew")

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
        return read_speaker(self._file(name))[1]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._file(name).exists()

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._file(name).unlink()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(read_speaker(file)[0] for file in self._files()))

    def __len__(self) -> int:
        return len(list(self._files()))

    def some(self, count: int, but: str) -> dict[str, Speaker]:
        """Up to `count` speakers other than `but`. Damaged ones are skipped."""
        speakers = {}
        for file in sorted(set(self._files()) - {self._file(but)})[:count]:
            with suppress(InputError, FileNotFoundError):
                name, speaker = read_speaker(file)
                speakers[name] = speaker
        return speakers

    def all(self) -> tuple[list[str], Speaker]:
        """The names and the models. They are read again only if the store has changed."""
        if not self.path.is_dir():
            raise InputError(f"{self.path}: no such store of speakers; enrol some first")
        self.check()
        with os.scandir(self.path) as entries:
            state = sorted((e.name, e.inode(), e.stat().st_mtime_ns) for e in entries if fnmatchcase(e.name, _FILES))
        if not self._all or self._all[0] != state:
            self._all = state, *Speaker.stacked((read_speaker(self.path / file) for file, *_ in state), len(state))
        return self._all[1:]
