"""Send the tasks of a step through --cmd.

A job is the step's own command with --job, so the first line of its log can be pasted into a shell. Kaldi's launchers
replace every JOB in a command, parse it again in bash and source ./path.sh. So they start in a folder of their own,
and are given only a script with a short relative name, and none of that can harm a path or an id.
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
from vcsvm.jobs.call import parse_call
from vcsvm.jobs.local import run_here, run_locally
from vcsvm.jobs.machine import FILE_SYSTEM_DELAY, KEEP_MEMORY, THREAD_VARIABLES, cores
from vcsvm.jobs.tasks import Task, dealt, do_tasks
from vcsvm.progress import Progress

_LOG_LINES = 15
_QUEUE_LAUNCHERS = ("queue.pl", "slurm.pl")
_PASSED_ON = ("PATH", "PYTHONPATH", "PYTHONUTF8", "LD_LIBRARY_PATH", "VCSVM_ROOT", "VCSVM_INTERPRETER")


def resolved_cmd(cmd: str, root: Path, conf_layers: Sequence[Path]) -> list[str]:
    """--cmd as a command that works from any directory."""
    try:
        program, *options = [cmd] if os.path.isfile(cmd) else shlex.split(cmd)
    except ValueError as error:
        raise UserError(f"--cmd '{cmd}' is not a command") from error
    candidates = [program, str(root / program)] if "/" in program else [shutil.which(program) or ""]
    launcher = next((os.path.abspath(path) for path in candidates if os.path.isfile(path)), None)
    if launcher is None:
        raise UserError(f"--cmd: cannot find {program}; utils/run.py and utils/slurm.py come with the recipe")
    options = [os.path.abspath(word) if os.path.isfile(word) else word for word in options]
    name = Path(launcher).name
    if name == "run.pl" and "--max-jobs-run" not in options:
        options += ["--max-jobs-run", str(cores())]
    site_files = [layer / name.replace(".pl", ".conf") for layer in (Path("conf").absolute(), *conf_layers)]
    if name in _QUEUE_LAUNCHERS and "--config" not in options:
        existing = [path for path in site_files if path.is_file()]
        if existing:
            options += ["--config", str(existing[-1])]
    return [launcher, *options]


@dataclass
class Launcher:
    cmd: list[str]
    nj: int
    step: list[str]  # The step's command, with absolute paths.
    folder: Path  # Holds each job's tasks, as NAME.JOB.json, until they are done.
    logs: Path
    conf_layers: Sequence[Path] = ()

    def _call(self, name: str, jobs: int, threads: int) -> tuple[list[str], Path]:
        """The launcher's command, and where it starts."""
        program = Path(self.cmd[0]).name
        cmd = [sys.executable, *self.cmd] if program.endswith(".py") else self.cmd
        if program in ("run.py", "slurm.py"):
            job = "JOB"  # The launcher replaces this word, so it must not occur in any path.
            while job in shlex.join([*self.step, str(self.logs)]):
                job += "S"
            if program == "run.py" and threads > 1:
                cmd = [*cmd[:2], "--num-threads", str(threads), *cmd[2:]]
            job_command = [*self.step[:2], "--job", f"{name}.{job}", *self.step[2:]]
            return [*cmd, f"{job}=1:{jobs}", f"{self.logs}/{name}.{job}.log", *job_command], self.folder
        folder = self.folder
        # slurm.pl and queue.pl also put their working directory into a command, unquoted.
        if program in _QUEUE_LAUNCHERS and re.search(r"[^\w/.+-]|JOB", str(folder.resolve())):
            folder = Path.home() / ".cache" / "vcsvm" / digest(self.folder)
            folder.mkdir(parents=True, exist_ok=True)
        (folder / "log").unlink(missing_ok=True)
        (folder / "log").symlink_to(self.logs)
        exports = [f"export {name}={shlex.quote(os.environ[name])}" for name in _PASSED_ON if name in os.environ]
        write_text(folder / "path.sh", "\n".join([*exports, ""]))
        variables = dict.fromkeys(THREAD_VARIABLES, str(threads if program == "run.pl" else 1)) | KEEP_MEMORY
        lines = [
            ". ./path.sh",
            "export " + " ".join(f"{variable}={value}" for variable, value in variables.items()),
            f'set -- {shlex.join(self.step[:2])} --job "$1" {shlex.join(self.step[2:])}',
            """echo "#$(printf ' %q' "$@")\"""",
            'exec "$@"',
        ]
        write_text(folder / "job.sh", "\n".join(lines) + "\n")
        return [*cmd, f"JOB=1:{jobs}", f"log/{name}.JOB.log", "bash", "job.sh", f"{name}.JOB"], folder

    def run(
        self,
        title: str,
        function: Callable[..., Any],
        tasks: Sequence[Task],
        shared: dict[str, Any] | None = None,
        threads: int = 1,
    ) -> list[Any]:
        """The result of each task. Those with a receipt are not run again. On this machine, a job gets `threads`."""
        if todo := [task for task in tasks if not task.receipt.exists()]:
            name = re.sub(r"[^a-z0-9]+", "_", title.lower()).strip("_")
            shares = dealt(todo, self.nj)
            for folder in (self.folder, self.logs):
                folder.mkdir(parents=True, exist_ok=True)
            module = function.__module__
            if "." not in module and module != "__main__":
                module = inspect.getfile(function)
            work = {"module": module, "function": function.__name__, "shared": shared or {}}
            for job, share in enumerate(shares, 1):
                write_json(self.folder / f"{name}.{job}.json", work | {"tasks": share})
            self._run_jobs(title, name, shares, threads)
            shutil.rmtree(self.folder, ignore_errors=True)
        return [read_json(task.receipt) for task in tasks]

    def _run_jobs(self, title: str, name: str, shares: Sequence[Sequence[Task]], threads: int) -> None:
        """Run one job for each share of the tasks, and raise unless every task then has its receipt."""
        tasks = [task for share in shares for task in share]

        def count_done(some_tasks: Sequence[Task]) -> int:
            return sum(task.receipt.exists() for task in some_tasks)

        with Progress(title, len(tasks)) as progress:
            status, output = self._launch(name, len(shares), threads, lambda: progress.poll(lambda: count_done(tasks)))
            deadline = time.monotonic()
            if Path(self.cmd[0]).stem != "run":  # The jobs ran on other machines.
                deadline += FILE_SYSTEM_DELAY
            while not status and count_done(tasks) < len(tasks) and time.monotonic() < deadline:
                time.sleep(0.5)
            unfinished = [job for job, share in enumerate(shares, 1) if count_done(share) < len(share)]
            if status or unfinished:
                failed_job = str(unfinished[0]) if unfinished else "1"
                if named := re.search(rf"{name}\.([0-9]+)\.log", output):
                    failed_job = named[1]
                raise self._failure(title, f"{name}.{failed_job}.log", output)

    def run_one(self, title: str, function: Callable[..., Any], folder: Path, **arguments: Any) -> Any:
        """Work that is not cut into shares, and so may use the cores of all the jobs."""
        task = Task(folder, function.__name__, arguments)
        return self.run(title, function, [task], threads=min(self.nj, cores()))[0]

    def _launch(self, name: str, jobs: int, threads: int, tick: Callable[[], None]) -> tuple[int, str]:
        for old in self.logs.glob(f"{name}.[0-9]*.log"):
            old.unlink()
        command, folder = self._call(name, jobs, threads)
        if Path(self.cmd[0]).name == "run.py" and self.nj == 1:
            run_here(parse_call(None, command[2:]), lambda: do_tasks(folder / f"{name}.1.json", after_each=tick))
            return 0, ""
        if Path(self.cmd[0]).name == "run.py":
            claims = Path(tempfile.mkdtemp(dir=folder))

            def work(job: int) -> None:
                for share in (*range(job, jobs + 1), *range(1, job)):
                    do_tasks(folder / f"{name}.{share}.json", claims, helping=share != job)

            try:
                run_locally(parse_call(None, command[2:]), work, tick)
            except UserError as error:
                return 1, str(error)
            return 0, ""
        environment = os.environ | KEEP_MEMORY | {"VCSVM_CONF_LAYERS": "\n".join(map(str, self.conf_layers))}
        if command[0] == sys.executable:
            environment["VCSVM_STEP_PID"] = str(os.getpid())
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            try:
                while (status := process.poll()) is None:
                    time.sleep(0.02)
                    tick()
            finally:
                process.terminate()
                process.wait()
            output.seek(0)
            return status, output.read().decode(errors="replace").strip()

    def _failure(self, title: str, log_name: str, output: str) -> UserError:
        log = self.logs / log_name
        message = f"{title} failed: {output.removeprefix('error: ') or 'a job left its work undone'}"
        if log.exists():
            lines = log.read_text(errors="replace").splitlines()[1:][-_LOG_LINES:]
            message += f"\nThe end of {log}:\n" + "\n".join(f"    {line}" for line in lines)
        return UserError(message)
