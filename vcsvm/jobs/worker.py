"""What a job runs: python -m vcsvm.jobs.worker WORK.json"""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from vcsvm.errors import run_program
from vcsvm.io.files import read_json, write_json
from vcsvm.jobs.machine import exit_with_parent
from vcsvm.jobs.tasks import Task


def import_file(path: Path) -> ModuleType:
    """Import a module of a recipe's local/ folder, with its neighbours in reach."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    return importlib.import_module(path.stem)


def main() -> None:
    exit_with_parent()
    work = read_json(Path(sys.argv[1]))
    name = work["module"]
    function = getattr(import_file(Path(name)) if "/" in name else importlib.import_module(name), work["function"])
    for folder, name, arguments in work["tasks"]:
        task = Task(Path(folder), name, arguments)
        if not task.receipt.exists():
            write_json(task.receipt, function(task.folder, name, **work["shared"], **arguments))


if __name__ == "__main__":
    run_program(main)
