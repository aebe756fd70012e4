"""The units of parallel work.

How work is cut into tasks depends on the data alone, never on --nj. Each finished task leaves a
receipt, so results are the same for any number of jobs, and a rerun does only what is missing.
"""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from vcsvm.io.files import read_json, write_json
from vcsvm.io.output import scratch


class Task(NamedTuple):
    """One call `function(folder, name, **shared, **arguments)`. Arguments and result must be JSON."""

    folder: Path
    name: str
    arguments: dict[str, Any]
    cost: float = 1.0  # An estimate, relative to the other tasks.
    warm_start_group: str = ""  # A task is quicker when it runs after another of the same group, in the same job.

    @property
    def receipt(self) -> Path:
        return scratch(self.folder) / f"{self.name}.json"


def shards[T](items: Sequence[T], smallest: int = 64, most: int = 128) -> list[Sequence[T]]:
    """Consecutive parts of nearly equal size."""
    count = max(1, min(most, len(items) // smallest))
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def dealt(tasks: Sequence[Task], jobs: int) -> list[list[Task]]:
    """Deal the tasks into at most `jobs` shares of even cost.

    Consecutive tasks of one warm start group stay in one share, until that has its even part of the cost.
    """
    shares: list[list[Task]] = [[] for _ in range(jobs)]
    loads = [0.0] * jobs
    even_load = sum(task.cost for task in tasks) / jobs
    costliest_first = sorted(tasks, key=lambda task: -task.cost)
    for _, group in groupby(costliest_first, lambda task: task.warm_start_group or id(task)):
        job = loads.index(min(loads))
        for task in group:
            if loads[job] >= even_load:
                job = loads.index(min(loads))
            shares[job].append(task)
            loads[job] += task.cost
    return [share for share in shares if share]


def import_file(path: Path) -> ModuleType:
    """Import a step, or a module of a recipe's local/ folder. It can import the other modules of its folder."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = importlib.import_module(path.stem)
    if Path(module.__file__ or "").resolve() == path.resolve():
        return module
    # Another folder has a file of the same name, as when a user has copied a step into local/.
    if str(path) not in sys.modules:
        spec = importlib.util.spec_from_file_location(str(path), path)
        assert spec and spec.loader
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    return sys.modules[str(path)]


def do_tasks(
    share: Path, claims: Path | None = None, helping: bool = False, after_each: Callable[[], None] | None = None
) -> None:
    """What a job does: the tasks in its file that have no receipt yet.

    Jobs on one machine note in `claims` what they begin. A job that is `helping` another takes that one's last tasks.
    It takes none of a warm start group, since their rounding would then differ from run to run.
    """
    work = read_json(share)
    module = import_file(Path(work["module"])) if "/" in work["module"] else importlib.import_module(work["module"])
    tasks = list(enumerate(Task(Path(folder), *rest) for folder, *rest in work["tasks"]))
    if helping:
        tasks = [(number, task) for number, task in reversed(tasks) if not task.warm_start_group]
    for number, task in tasks:
        if task.receipt.exists() or not _claimed(claims, f"{share.name}.{number}"):
            continue
        if helping:
            print(f"# Taken over from {share.stem}: {task.name}", flush=True)
        function = getattr(module, work["function"])
        write_json(task.receipt, function(task.folder, task.name, **work["shared"], **task.arguments))
        if after_each:
            after_each()


def _claimed(claims: Path | None, name: str) -> bool:
    with suppress(FileExistsError):
        if claims:
            (claims / name).touch(exist_ok=False)
        return True
    return False
