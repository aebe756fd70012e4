"""Take an output from wherever one with the same stamp has been made, in place of making it again."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from vcsvm.errors import UserError
from vcsvm.io.files import write_lines
from vcsvm.io.output import STAMP, Output, checksum, read_stamp
from vcsvm.io.text import read_lines

PRODUCTS = ".products"  # The one output with a hidden name.
# These are never changed in place, so two outputs may share one file. The small ones, which people edit, are copied.
_SHARED = (".ark", ".npy", ".npz", ".wav")


def _outputs_below(tree: Path) -> Iterator[Path]:
    seen = set()
    for folder, folders, names in os.walk(tree, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in seen
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and (name == PRODUCTS or not name.startswith(".")))
        if STAMP in names:
            yield Path(folder)


def _bring(source: Path, target: Path, final_folder: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if source.suffix == ".scp":
        entries = (line.split(None, 1) for _, line in read_lines(source))
        return write_lines(target, (f"{key} {final_folder}/{os.path.basename(entry)}" for key, entry in entries))
    with suppress(OSError):  # Links do not cross file systems.
        if source.suffix in _SHARED:
            return os.link(source, target)
    shutil.copyfile(source, target)
    return None


class Finished:
    """The outputs below some directories."""

    def __init__(self, trees: Iterable[str | Path]) -> None:
        self.trees = [Path(tree) for tree in trees]

    @cached_property
    def stamps(self) -> dict[Path, dict[str, Any]]:
        found = {}
        for folder in (folder for tree in self.trees for folder in _outputs_below(tree)):
            with suppress(UserError, FileNotFoundError):  # Damaged, not ours, or being replaced.
                found[folder] = read_stamp(folder)
        return {folder: stamp for folder, stamp in found.items() if stamp}

    def is_whole(self, folder: Path) -> bool:
        """Whether it still is what its stamp said."""
        stamp = self.stamps[folder]
        return (
            read_stamp(folder) == stamp
            and all((folder / name).exists() for name in stamp["files"])
            and all(checksum((folder / name).read_bytes()) == own for name, own in stamp.get("tables", {}).items())
        )

    def supply(self, output: Output) -> Path | None:
        """Make the output a copy of one that fits, and say which. Either stays whole without the other."""
        for source, stamp in self.stamps.items():
            # Format 1 had other files under the same keys; its stamps do not say which files are carried.
            if stamp["key"] == output.key and "carried" in stamp and self.is_whole(source):
                folder = output.begin(afresh=True)
                for name in set(stamp["files"]).difference(stamp["carried"]):
                    _bring(source / name, folder / name, output.path)
                if self.is_whole(source):  # Another run may have replaced it meanwhile.
                    output.commit(folder, stamp.get("salt", ""))
                    return source
                shutil.rmtree(folder)
        return None
