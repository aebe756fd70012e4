"""Files that appear whole or not at all, and cheap evidence that a file has changed."""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from vcsvm.errors import UserError

TEMPORARY = ".vcsvm-tmp"
_IN_USE = "in-use"
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP  # From NFS without its lock daemon, Lustre and others.
StrPath = str | os.PathLike[str]


def sync_to_disk(path: Path) -> None:
    """Wait until a file's contents, or the names in a folder, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder.
            raise
    finally:
        os.close(descriptor)


@contextmanager
def writing(path: Path, sync: bool = False) -> Iterator[BinaryIO]:
    """Write under a temporary name, which becomes `path` only if the block succeeds.

    `sync` is for what a user could not make again: it is on the disk before it takes the old file's place.
    """
    temporary = path.with_name(f".{os.urandom(16).hex()}{TEMPORARY}")
    try:
        with temporary.open("wb") as stream:
            yield stream
        if sync:
            sync_to_disk(temporary)
        temporary.replace(path)
        if sync:
            sync_to_disk(path.parent)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            raise UserError(f"cannot write {path}: {error.strerror or 'is the disk full?'}") from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def workspace(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent` that lasts for the block. Those that killed programs have left there are removed."""
    parent.mkdir(parents=True, exist_ok=True)
    for lock in parent.glob(f".*{TEMPORARY}/{_IN_USE}"):
        with suppress(OSError), lock.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # It fails while the folder's program is alive.
            shutil.rmtree(lock.parent)
    folder = parent / f".{os.urandom(16).hex()}{TEMPORARY}"
    try:
        with locked(folder / "lock"):
            (folder / "lock").rename(folder / _IN_USE)  # Others look for it only now that it is held.
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def new_directory(path: Path) -> Iterator[Path]:
    """A folder whose contents become `path` if the block succeeds, and are synced. Nothing is ever overwritten."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} exists and is not empty; remove it, or choose another directory")
    with workspace(path.resolve().parent) as work:
        folder = work / "new"
        folder.mkdir()
        yield folder
        for part in (*folder.rglob("*"), folder):
            sync_to_disk(part)
        if path.exists():  # It may be somebody's working directory, so it stays and is filled.
            for child in folder.iterdir():
                child.rename(path / child.name)
            sync_to_disk(path)
        else:
            folder.rename(path)
            sync_to_disk(work.parent)


@contextmanager
def locked(path: Path, patience: float = float("inf"), refusal: str = "") -> Iterator[None]:
    """Hold a lock on a file, which is made if need be. After `patience` seconds of waiting, raise the `refusal`.

    On a file system that has no locks, the block runs without one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        deadline = time.monotonic() + patience
        while _is_held_by_another(file):
            if time.monotonic() > deadline:
                raise UserError(refusal)
            time.sleep(0.02)
        yield


def _is_held_by_another(file: TextIO) -> bool:
    """Try to take the lock, and return True if another process holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    return False


def write_text(path: Path, text: str | bytes, sync: bool = False) -> None:
    with writing(path, sync) as stream:
        stream.write(text.encode() if isinstance(text, str) else text)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with writing(path) as stream:
        stream.writelines(f"{line}\n".encode() for line in lines)


def write_json(path: Path, value: Any, indent: int | None = None, sync: bool = False) -> None:
    write_text(path, json.dumps(value, indent=indent, default=str, ensure_ascii=False) + "\n", sync)


class DamagedFile(UserError):
    """A file of ours that cannot be parsed."""


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedFile(f"{path} is damaged ({error}); remove it and run again") from error


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def signature(path: str | Path) -> tuple[int, int] | None:
    """Size and time of last change, or None for what is no file."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def files_below(tree: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Files with one of these endings, in any letter case. Links are followed, and hidden names passed over."""
    if not tree.is_dir():
        raise UserError(f"{tree}: no such directory")
    seen = set()
    for folder, folders, names in os.walk(tree, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                yield Path(folder, name)
