"""An output directory that knows what it was made from, and appears whole or not at all.

Its stamp.json holds the step's version, its options, the identity of each input, any edits of its code, and its files.
What the stamp should hold can be worked out without running anything, so staleness is a comparison.
"""

import filecmp
import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vcsvm.edits import Edits, changed_files
from vcsvm.errors import UserError, first_few
from vcsvm.io.files import TEMPORARY, digest, read_json, write_json, write_text

FORMAT = 1
STAMP = "stamp.json"
LOST = "it has lost"


def scratch(folder: Path) -> Path:
    """The part of an unfinished output that is dropped when it is complete."""
    return folder / ".work"


def read_versioned(path: Path, newest: int = FORMAT) -> dict[str, Any]:
    """A JSON file of ours; empty if there is none."""
    if not path.exists():
        return {}
    record = read_json(path)
    found = record.get("vcsvm_format") if isinstance(record, dict) else None
    if not isinstance(found, int):
        raise UserError(f"{path} was not written by vcsvm; move it away, or choose another directory")
    if found > newest:
        raise UserError(f"{path} has format {found}, but this vcsvm reads up to {newest}; upgrade vcsvm")
    return record


def read_stamp(folder: Path) -> dict[str, Any]:
    return read_versioned(folder / STAMP)


def identity(stamp: Mapping[str, Any]) -> str:
    """What later outputs record of this one: its key, its edits, and a salt if --force has given it other contents."""
    edits = digest(stamp["code"]) if stamp.get("code") else ""
    return stamp.get("key", "") + edits + stamp.get("salt", "")


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def aside(path: Path, suffix: str) -> Path:
    """A hidden neighbour of an output."""
    real = path.resolve()
    return real.with_name(f".{real.name}.{suffix}")


def _files(folder: Path) -> list[str]:
    """Relative names of all but the directories below `folder`."""
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_symlink() or not p.is_dir())


@dataclass(eq=False)
class Output:
    path: Path
    version: int  # Rises only when the step's results change.
    options: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    # These two follow the inputs without anything being redone: facts for later steps, and files such as utt2spk.
    about: dict[str, Any] = field(default_factory=dict)
    carried: dict[str, bytes] = field(default_factory=dict)
    code: Edits = field(default_factory=dict)  # The step fills this in.
    former_options: Mapping[str, str] = field(default_factory=dict)  # Those that an earlier format recorded too.

    @property
    def _recipe(self) -> dict[str, Any]:
        return {"version": self.version, "options": dict(self.options), "inputs": dict(self.inputs)}

    @cached_property
    def key(self) -> str:
        return digest(self._recipe)

    def fits(self, stamp: Mapping[str, Any]) -> bool:
        """Whether an output with this stamp was made with the same options, inputs and code."""
        if not stamp.get("key") or stamp.get("code", {}) != self.code:
            return False
        options = {name: value for name, value in stamp["options"].items() if self.former_options.get(name) != value}
        return {"version": stamp["version"], "options": options, "inputs": stamp["inputs"]} == self._recipe

    def staleness(self) -> str | None:
        """Why this must be made again, or None."""
        self._clear_replaced()
        if not (stamp := read_stamp(self.path)):
            return "it has not been made"
        if self.fits(stamp):
            lost = [n for n in stamp["files"] if n not in stamp.get("carried", ()) and not (self.path / n).exists()]
            return f"{LOST} {first_few(lost)}" if lost else None
        was, now = stamp["options"], self.options
        changed = [
            name
            for name in {**now, **was}
            if was.get(name) not in (now.get(name), self.former_options.get(name, now.get(name)))
        ]
        reasons = [f"{name} is {now.get(name)}, but was {was.get(name)}" for name in changed]
        reasons += [f"its {name} changed" for name, key in self.inputs.items() if stamp["inputs"].get(name) != key]
        reasons += [f"{file} has been edited" for file in changed_files(stamp.get("code", {}), self.code)]
        return "; ".join(reasons) or "the step that makes it has changed"

    def old_labels(self) -> list[str]:
        """The label tables, such as utt2spk, that `refresh` would change."""
        had = read_stamp(self.path).get("carried", {})
        now = {name: checksum(content) for name, content in self.carried.items()}
        return sorted(name for name in had | now if "." not in name and had.get(name) != now.get(name))

    def _carry(self, folder: Path, stamp: dict[str, Any]) -> dict[str, Any]:
        """Bring the carried files up to date. Returns the stamp that says so."""
        sums, had = {name: checksum(content) for name, content in self.carried.items()}, stamp.get("carried", {})
        for name, content in self.carried.items():
            if name not in stamp["files"] and (folder / name).exists() and (folder / name).read_bytes() != content:
                raise UserError(f"{folder / name} is not vcsvm's own and would be overwritten; move it, and run again")
            if had.get(name) != sums[name] or not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_text(folder / name, content)
        for name in had.keys() - sums.keys():
            (folder / name).unlink(missing_ok=True)
        return stamp | {"files": sorted({*stamp["files"]} - {*had} | {*sums}), "carried": sums, "about": self.about}

    def refresh(self) -> None:
        """For an output that is up to date. Its stamp keeps the time at which it was made."""
        stamp, made = read_stamp(self.path), (self.path / STAMP).stat().st_mtime_ns
        if digest(new := self._carry(self.path, stamp)) != digest(stamp):
            write_json(self.path / STAMP, new, indent=1)
            os.utime(self.path / STAMP, ns=(made, made))

    def begin(self, afresh: bool = False) -> Path:
        """The folder to work in. What an interrupted run with the same key left there is kept, unless `afresh`."""
        self._clear_replaced()
        folder = aside(self.path, f"{digest([self.key, self.code]) if self.code else self.key}.partial")
        if afresh:
            shutil.rmtree(folder, ignore_errors=True)
        scratch(folder).mkdir(parents=True, exist_ok=True)
        for other in folder.parent.glob(f".*.{'[0-9a-f]' * len(self.key)}.partial"):
            if other != folder and other.name.rsplit(".", 2)[0] == folder.name.rsplit(".", 2)[0]:
                shutil.rmtree(other, ignore_errors=True)
        return folder

    def commit(self, folder: Path, salt: str = "") -> None:
        """Put the finished `folder` in place. Files that the user keeps in the old one move into the new.

        A copy of another output has that one's `salt`, so that what was made from either fits both.
        """
        for leftover in folder.rglob(f".*{TEMPORARY}"):
            leftover.unlink(missing_ok=True)
        skipped = {STAMP, *self.carried}
        made = [name for name in _files(folder) if name not in skipped and not name.startswith(scratch(Path()).name)]
        real, old = self.path.resolve(), read_stamp(self.path)
        if real.exists():
            theirs = sorted(set(_files(real)).difference(old.get("files", [])).intersection([*made, *self.carried]))
            if theirs or not real.is_dir():
                what = first_few(real / name for name in theirs) or real
                raise UserError(f"{what} is not vcsvm's own and would be overwritten; move it, and run again")
        tables = {name: checksum((folder / name).read_bytes()) for name in made if name.endswith(".scp")}
        stamp = {"vcsvm_format": FORMAT, "key": self.key, **self._recipe, "files": made, "tables": tables}
        if self.code:
            stamp["code"] = self.code
        if salt:
            stamp["salt"] = salt
        elif self.fits(old):
            differ = filecmp.cmpfiles(real, folder, made, shallow=False)[1]
            stamp["salt"] = os.urandom(4).hex() if differ else old.get("salt", "")
        write_json(folder / STAMP, self._carry(folder, stamp), indent=1)
        shutil.rmtree(scratch(folder))
        if real.exists():
            real.rename(aside(self.path, "replaced"))
        folder.rename(real)
        self._clear_replaced()

    def _clear_replaced(self) -> None:
        """Finish a replacement, even one that a killed run began."""
        old, real = aside(self.path, "replaced"), self.path.resolve()
        if not old.exists():
            return
        if not real.exists():
            old.rename(real)
            return
        ours = {*read_stamp(old).get("files", []), STAMP}
        for name in set(_files(old)) - ours:
            (real / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).rename(real / name)
        for name in ours - {STAMP}:  # The stamp goes last: it tells our files from the user's.
            (old / name).unlink(missing_ok=True)
        shutil.rmtree(old)

    @contextmanager
    def building(self, afresh: bool = False) -> Iterator[Path]:
        folder = self.begin(afresh)
        yield folder
        self.commit(folder)
