"""An output directory that knows what it was made from, and appears whole or not at all.

Its stamp.json holds the step's version, its options, a digest of each input, and its files. What
the stamp should hold can be worked out without running anything, so staleness is a comparison.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vcsvm.errors import UserError, first_few
from vcsvm.io.files import TEMPORARY, digest, read_json, write_json
from vcsvm.jobs.tasks import scratch

FORMAT = 1
STAMP = "stamp.json"


def check_format(record: Any, path: Path) -> None:
    found = record.get("vcsvm_format") if isinstance(record, dict) else None
    if not isinstance(found, int):
        raise UserError(f"{path} was not written by vcsvm; move it away, or choose another directory")
    if found > FORMAT:
        raise UserError(f"{path} has format {found}, but this vcsvm reads up to {FORMAT}; upgrade vcsvm")


def _files(folder: Path) -> list[str]:
    """Relative names of all but the directories below `folder`."""
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_symlink() or not p.is_dir())


def _stamp(folder: Path) -> dict[str, Any] | None:
    if not (folder / STAMP).exists():
        return None
    stamp = read_json(folder / STAMP)
    check_format(stamp, folder / STAMP)
    return stamp


def stored_key(folder: Path) -> str:
    return (_stamp(folder) or {}).get("key", "")


@dataclass(eq=False)
class Output:
    path: Path
    stage: int
    version: int  # Rises only when the step's results change.
    options: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, "Output | str"] = field(default_factory=dict)  # Earlier outputs, or digests of data.

    @cached_property
    def _recipe(self) -> dict[str, Any]:
        inputs = {name: source if isinstance(source, str) else source.key for name, source in self.inputs.items()}
        return {"version": self.version, "options": dict(self.options), "inputs": inputs}

    @cached_property
    def key(self) -> str:
        return digest(self._recipe)

    def staleness(self) -> tuple["Output", str] | None:
        """None if this is up to date; else the earliest output that is to blame, and why."""
        stamp = _stamp(self.path)
        if stamp and stamp["key"] == self.key:
            lost = [name for name in stamp["files"] if not os.path.exists(self.path / name)]
            return (self, f"it has lost {first_few(lost)}") if lost else None
        changed = [
            name for name, key in self._recipe["inputs"].items() if not stamp or stamp["inputs"].get(name) != key
        ]
        causes = [source.staleness() for name in changed if isinstance(source := self.inputs[name], Output)]
        if any(causes):
            return min(filter(None, causes), key=lambda cause: cause[0].stage)
        if not stamp:
            return self, "it has not been made"
        was = stamp["options"]
        reasons = [
            f"{name} is {now}, but was {was.get(name)}" for name, now in self.options.items() if was.get(name) != now
        ]
        reasons += [f"its {name} changed" for name in changed]
        return self, "; ".join(reasons) or "the step that makes it has changed"

    def is_current(self) -> bool:
        self._clear_replaced()
        stamp = _stamp(self.path)
        return stamp is not None and stamp["key"] == self.key and self.staleness() is None

    def require(self) -> Path:
        """The path, for a later step that reads it."""
        if stale := self.staleness():
            output, reason = stale
            raise UserError(f"{output.path} is out of date: {reason}. Run again with --stage {output.stage}")
        return self.path

    def _aside(self, suffix: str) -> Path:
        real = self.path.resolve()
        return real.with_name(f".{real.name}.{suffix}")

    def begin(self) -> Path:
        """The folder to work in. What an interrupted run with the same key left there is kept."""
        self._clear_replaced()
        folder = self._aside(f"{self.key}.partial")
        scratch(folder).mkdir(parents=True, exist_ok=True)
        for other in folder.parent.glob(f".*.{'[0-9a-f]' * len(self.key)}.partial"):
            if other != folder and other.name.rsplit(".", 2)[0] == folder.name.rsplit(".", 2)[0]:
                shutil.rmtree(other, ignore_errors=True)
        return folder

    def commit(self, folder: Path) -> None:
        """Put the finished `folder` in place. Files that the user keeps in the old one move into the new."""
        for leftover in folder.rglob(f".*{TEMPORARY}"):
            leftover.unlink(missing_ok=True)
        files = [name for name in _files(folder) if name != STAMP and not name.startswith(scratch(Path()).name)]
        real = self.path.resolve()
        if real.exists():
            ours = (_stamp(real) or {}).get("files", [])
            if in_the_way := sorted(set(_files(real)).difference(ours).intersection(files)) or not real.is_dir():
                what = first_few(real / name for name in in_the_way) if isinstance(in_the_way, list) else real
                raise UserError(f"{what} is not vcsvm's own and would be overwritten; move it, and run again")
        write_json(folder / STAMP, {"vcsvm_format": FORMAT, "key": self.key, **self._recipe, "files": files}, indent=1)
        shutil.rmtree(scratch(folder))
        if real.exists():
            real.rename(self._aside("replaced"))
        folder.rename(real)
        self._clear_replaced()

    def _clear_replaced(self) -> None:
        """Finish a replacement, even one that a killed run began."""
        old, real = self._aside("replaced"), self.path.resolve()
        if not old.exists():
            return
        if not real.exists():
            old.rename(real)
            return
        ours = {*(_stamp(old) or {}).get("files", []), STAMP}
        for name in set(_files(old)) - ours:
            (real / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).rename(real / name)
        for name in ours - {STAMP}:  # The stamp goes last: it tells our files from the user's.
            (old / name).unlink(missing_ok=True)
        shutil.rmtree(old)

    @contextmanager
    def building(self) -> Iterator[Path]:
        folder = self.begin()
        yield folder
        self.commit(folder)
