"""The units of parallel work.

How work is cut into tasks depends on the data alone, never on --nj. Each finished task leaves a
receipt, so results are the same for any number of jobs, and a rerun does only what is missing.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Task(NamedTuple):
    """One call `function(folder, name, **shared, **arguments)`. Arguments and result must be JSON."""

    folder: Path
    name: str
    arguments: dict[str, Any]

    @property
    def receipt(self) -> Path:
        return scratch(self.folder) / f"{self.name}.json"


def scratch(folder: Path) -> Path:
    """The part of an unfinished output that is dropped when it is complete."""
    return folder / ".work"


def shards(items: Sequence[T], smallest: int = 64, most: int = 128) -> list[Sequence[T]]:
    """Consecutive parts of nearly equal size."""
    count = max(1, min(most, len(items) // smallest))
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]
