"""Take an output from wherever one with the same stamp has been made, in place of making it again."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from vcsvm.errors import UserError
from vcsvm.io.files import write_lines, writing
from vcsvm.io.output import STAMP, Output, checksum, read_stamp
from vcsvm.io.text import read_lines

PRODUCTS = ".products"  # The one output with a hidden name.


def _outputs_below(tree: Path) -> Iterator[Path]:
    seen = set()
    for folder, folders, names in os.walk(tree, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            folders.clear()
        seen.add(real)
        folders[:] = sorted(name for name in folders if name == PRODUCTS or not name.startswith("."))
        if STAMP in names:
            yield Path(folder)


def _bring(source: Path, target: Path, final_folder: Path) -> None:
    """Copy a file. A hard link would let a write into one experiment, as by `cp`, change the other."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if source.suffix == ".scp":
        entries = (line.split(None, 1) for _, line in read_lines(source))
        write_lines(target, (f"{key} {final_folder}/{os.path.basename(entry)}" for key, entry in entries))
    else:
        shutil.copyfile(source, target)


def copy_shared_files(tree: Path) -> None:
    """Give the outputs below a directory files of their own, where format 2 made hard links."""
    for folder, stamp in Finished([tree]).stamps.items():
        for name in stamp["files"]:
            file = folder / name
            if file.is_file() and file.stat().st_nlink > 1:
                before = file.stat()
                with file.open("rb") as source, writing(file) as copy:
                    shutil.copyfileobj(source, copy)
                os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


class Finished:
    """The outputs below some directories."""

    def __init__(self, trees: Iterable[str | Path]) -> None:
        self.trees = [Path(tree) for tree in trees]

    @cached_property
    def stamps(self) -> dict[Path, dict[str, Any]]:
        stamps = {}
        for tree in self.trees:
            for folder in _outputs_below(tree):
                with suppress(UserError, FileNotFoundError):  # Damaged, not ours, or being replaced.
                    stamps[folder] = read_stamp(folder)
        return {folder: stamp for folder, stamp in stamps.items() if stamp}

    def is_whole(self, folder: Path) -> bool:
        """Whether the folder still has the stamp that was read, all of its files, and unchanged tables."""
        stamp = self.stamps[folder]
        if read_stamp(folder) != stamp or not all((folder / name).exists() for name in stamp["files"]):
            return False
        tables = stamp.get("tables", {})
        return all(checksum((folder / name).read_bytes()) == expected for name, expected in tables.items())

    def supply(self, output: Output) -> Path | None:
        """Copy a finished output that fits into `output`, and return its folder. The two share no files."""
        for source, stamp in self.stamps.items():
            # Format 1 had other files under the same keys; its stamps do not say which files are carried.
            if output.fits(stamp) and "carried" in stamp and self.is_whole(source):
                folder = output.begin(afresh=True)
                for name in set(stamp["files"]).difference(stamp["carried"]):
                    _bring(source / name, folder / name, output.path)
                if self.is_whole(source):  # Another run may have replaced it meanwhile.
                    output.commit(folder, stamp.get("salt", ""))
                    return source
                shutil.rmtree(folder)
        return None
