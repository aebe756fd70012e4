"""The units of parallel work.

How work is cut into tasks depends on the data alone, never on --nj. Each finished task leaves a
receipt, so results are the same for any number of jobs, and a rerun does only what is missing.
"""

import importlib
import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from vcsvm.io.files import read_json, write_json
from vcsvm.io.output import scratch

T = TypeVar("T")


class Task(NamedTuple):
    """One call `function(folder, name, **shared, **arguments)`. Arguments and result must be JSON."""

    folder: Path
    name: str
    arguments: dict[str, Any]
    cost: float = 1.0  # A guess, beside the other tasks.
    kin: str = ""  # A task is quicker after one of its kin.

    @property
    def receipt(self) -> Path:
        return scratch(self.folder) / f"{self.name}.json"


def shards(items: Sequence[T], smallest: int = 64, most: int = 128) -> list[Sequence[T]]:
    """Consecutive parts of nearly equal size."""
    count = max(1, min(most, len(items) // smallest))
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def dealt(tasks: Sequence[Task], jobs: int) -> list[list[Task]]:
    """Shares of even cost for up to so many jobs. Neighbours of one kin stay together, as far as that allows."""
    shares, loads, even = [list[Task]() for _ in range(jobs)], [0.0] * jobs, sum(task.cost for task in tasks) / jobs
    for _, run in groupby(sorted(tasks, key=lambda task: -task.cost), lambda task: task.kin or id(task)):
        job = loads.index(min(loads))
        for task in run:
            job = job if loads[job] < even else loads.index(min(loads))
            shares[job].append(task)
            loads[job] += task.cost
    return [own for own in shares if own]


def import_file(path: Path) -> ModuleType:
    """Import a step, or a module of a recipe's local/ folder, with its neighbours in reach."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    return importlib.import_module(path.stem)


def do_tasks(share: Path) -> None:
    """What a job does: the tasks in its file that have no receipt yet."""
    work = read_json(share)
    module = import_file(Path(work["module"])) if "/" in work["module"] else importlib.import_module(work["module"])
    for folder, name, arguments, *_ in work["tasks"]:
        if not (task := Task(Path(folder), name, arguments)).receipt.exists():
            write_json(
                task.receipt, getattr(module, work["function"])(task.folder, name, **work["shared"], **arguments)
            )
