"""Files that appear whole or not at all, and cheap evidence that a file has changed."""

import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from vcsvm.errors import UserError

TEMPORARY = ".vcsvm-tmp"
StrPath = str | os.PathLike[str]


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Write under a temporary name, which becomes `path` only if the block succeeds."""
    temporary = path.with_name(f".{os.urandom(16).hex()}{TEMPORARY}")
    try:
        with temporary.open("wb") as stream:
            yield stream
        temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            raise UserError(f"cannot write {path}: {error.strerror or 'is the disk full?'}") from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def new_directory(path: Path) -> Iterator[Path]:
    """A folder whose contents become `path` if the block succeeds. Nothing is ever overwritten."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} exists and is not empty; remove it, or choose another directory")
    temporary = path.resolve().with_name(f".{os.urandom(16).hex()}{TEMPORARY}")
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if path.exists():  # It may be somebody's working directory, so it stays and is filled.
            for child in temporary.iterdir():
                child.rename(path / child.name)
        else:
            temporary.rename(path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


@contextmanager
def locked(path: Path, patience: float = float("inf"), refusal: str = "") -> Iterator[None]:
    """Hold a lock on a file, which is made if need be. After so many seconds of waiting, the `refusal` is the error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        deadline = time.monotonic() + patience
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise UserError(refusal)
            time.sleep(0.02)
        yield


def write_text(path: Path, text: str | bytes) -> None:
    with writing(path) as stream:
        stream.write(text.encode() if isinstance(text, str) else text)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with writing(path) as stream:
        stream.writelines(f"{line}\n".encode() for line in lines)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, indent=indent, default=str, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}); remove it and run again") from error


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
        yield from (Path(folder, n) for n in sorted(names) if n.lower().endswith(suffixes) and not n.startswith("."))
