"""Send the tasks of a step through --cmd.

The launcher starts in a folder of its own and is given only short relative names. Kaldi's launchers
replace every JOB in a command, parse it again in bash and source ./path.sh, and none of that can
then harm a path or an id.
"""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vcsvm.errors import UserError
from vcsvm.io.files import digest, read_json, write_json, write_text
from vcsvm.jobs.machine import FILE_SYSTEM_DELAY, THREAD_VARIABLES, cores
from vcsvm.jobs.progress import Progress
from vcsvm.jobs.tasks import Task

_LOG_LINES = 15
_QUEUE_LAUNCHERS = ("queue.pl", "slurm.pl")
# By default glibc hands large arrays back to the system, and a job then faults the same pages in for each utterance.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 27)}
_PASSED_ON = ("PATH", "PYTHONPATH", "PYTHONUTF8", "LD_LIBRARY_PATH", "VCSVM_ROOT", "VCSVM_INTERPRETER")


@dataclass
class Launcher:
    cmd: str
    nj: int
    exp: Path
    root: Path
    conf_layers: Sequence[Path]

    def words(self) -> list[str]:
        """--cmd as a command that works from any directory."""
        try:
            program, *options = [self.cmd] if os.path.isfile(self.cmd) else shlex.split(self.cmd)
        except ValueError as error:
            raise UserError(f"--cmd '{self.cmd}' is not a command") from error
        candidates = [program, str(self.root / program)] if "/" in program else [shutil.which(program) or ""]
        found = next((os.path.abspath(path) for path in candidates if os.path.isfile(path)), None)
        if found is None:
            raise UserError(f"--cmd: cannot find {program}; utils/run.py and utils/slurm.py come with the recipe")
        options = [os.path.abspath(word) if os.path.isfile(word) else word for word in options]
        name = Path(found).name
        if name == "run.pl" and "--max-jobs-run" not in options:
            options += ["--max-jobs-run", str(cores())]
        site_files = [layer / name.replace(".pl", ".conf") for layer in (Path("conf").absolute(), *self.conf_layers)]
        if name in _QUEUE_LAUNCHERS and "--config" not in options:
            options += [word for path in site_files if path.is_file() for word in ("--config", str(path))][-2:]
        return [sys.executable, found, *options] if name.endswith(".py") else [found, *options]

    def _lay_out(self) -> Path:
        """The launcher's working directory, with path.sh, the job's script, and a link to the logs."""
        folder, logs = self.exp / ".jobs", Path("../log")
        # slurm.pl and queue.pl also put their working directory into a command, unquoted.
        if Path(self.words()[0]).name in _QUEUE_LAUNCHERS and re.search(r"[^\w/.+-]|JOB", str(folder.resolve())):
            folder, logs = Path.home() / ".cache" / "vcsvm" / digest(self.exp), self.exp / "log"
        folder.mkdir(parents=True, exist_ok=True)
        (self.exp / "log").mkdir(exist_ok=True)
        if not os.path.lexists(folder / "log"):
            (folder / "log").symlink_to(logs)
        exports = [f"export {name}={shlex.quote(os.environ[name])}" for name in _PASSED_ON if name in os.environ]
        write_text(folder / "path.sh", "\n".join([*exports, ""]))
        variables = dict.fromkeys(THREAD_VARIABLES, "${VCSVM_JOB_THREADS:-1}") | KEEP_MEMORY
        settings = " ".join(f"{name}={value}" for name, value in variables.items())
        worker = f'exec {shlex.quote(sys.executable)} -m vcsvm.jobs.worker "$1.$2.json"'
        write_text(folder / "work.sh", f". ./path.sh\nexport {settings}\n{worker}\n")
        return folder

    def run(
        self, title: str, function: Callable[..., Any], tasks: Sequence[Task], shared: dict[str, Any] | None = None
    ) -> list[Any]:
        """The result of each task. Those with a receipt are not run again."""
        todo = [task for task in tasks if not task.receipt.exists()]
        if todo:
            folder, jobs = self._lay_out(), min(self.nj, len(todo))
            name = re.sub(r"[^a-z0-9]+", "_", title.lower()).strip("_")
            module = inspect.getfile(function) if "." not in function.__module__ else function.__module__
            for job in range(jobs):
                work = {"module": module, "function": function.__name__, "shared": shared or {}}
                write_json(folder / f"{name}.{job + 1}.json", work | {"tasks": todo[job::jobs]})
            with Progress(title, len(todo)) as progress:
                status, said = self._launch(
                    folder, name, jobs, lambda: progress.update(sum(t.receipt.exists() for t in todo))
                )
                deadline = time.monotonic() + FILE_SYSTEM_DELAY * (Path(self.cmd.split()[0]).stem != "run")
                while not status and not all(t.receipt.exists() for t in todo) and time.monotonic() < deadline:
                    time.sleep(0.5)
                unfinished = [job + 1 for job in range(jobs) if not all(t.receipt.exists() for t in todo[job::jobs])]
                if status or unfinished:
                    named = re.search(rf"{name}\.([0-9]+)\.log", said)
                    raise self._failure(title, name, int(named[1]) if named else (unfinished or [1])[0], said)
            for job in range(jobs):
                (folder / f"{name}.{job + 1}.json").unlink()
        return [read_json(task.receipt) for task in tasks]

    def _launch(self, folder: Path, name: str, jobs: int, tick: Callable[[], None]) -> tuple[int, str]:
        for old in (self.exp / "log").glob(f"{name}.[0-9]*.log"):
            old.unlink()
        command = [*self.words(), f"JOB=1:{jobs}", f"log/{name}.JOB.log", "bash", "work.sh", name, "JOB"]
        environment = os.environ | {"VCSVM_CONF_LAYERS": "\n".join(map(str, self.conf_layers))}
        if command[0] == sys.executable:
            environment["VCSVM_STEP_PID"] = str(os.getpid())
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            try:
                while True:
                    try:
                        status = process.wait(0.25)
                        break
                    except subprocess.TimeoutExpired:
                        tick()
            finally:
                process.terminate()
                process.wait()
            output.seek(0)
            return status, output.read().decode(errors="replace").strip()

    def _failure(self, title: str, name: str, job: int, said: str) -> UserError:
        log = self.exp / "log" / f"{name}.{job}.log"
        message = f"{title} failed: {said.removeprefix('error: ') or 'a job left its work undone'}"
        if log.exists():
            lines = log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
            message += f"\nThe end of {log}:\n" + "\n".join(f"    {line}" for line in lines)
        return UserError(message)
