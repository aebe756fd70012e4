"""What our launchers share: Kaldi's call shape, `[options] [JOB=1:N] LOG COMMAND...`, and the form of a log."""

import argparse
import os
import re
import shlex
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vcsvm.errors import UserError
from vcsvm.jobs.machine import thread_environment


@dataclass
class Call:
    jobs: range
    variable: str
    log_pattern: str
    command_pattern: list[str]
    mem: str | None
    num_threads: int | None
    max_jobs_run: int | None

    def _filled(self, text: str, job: int) -> str:
        """Unlike in Kaldi, the variable is left alone inside a longer word, such as MYJOB1."""
        return re.sub(rf"(?<![^\W_]){self.variable}(?![^\W_])", str(job), text) if self.variable else text

    def log(self, job: int) -> Path:
        return Path(self._filled(self.log_pattern, job))

    def command(self, job: int) -> list[str]:
        return [self._filled(word, job) for word in self.command_pattern]

    def script(self, job: int, threads: int) -> str:
        """Bash that starts the log with the command, and then becomes the command. No word is parsed again."""
        command = shlex.join(self.command(job))
        variables = " ".join(f"{name}={value}" for name, value in thread_environment(threads).items())
        return (
            f"exec >{shlex.quote(str(self.log(job)))} 2>&1 </dev/null; export {variables}; "
            f'printf "# %s\\n" {shlex.quote(command)} "Started on $HOSTNAME at $(date)"; exec {command}'
        )

    def close_log(self, job: int, outcome: str, seconds: float) -> None:
        with self.log(job).open("a") as log:
            log.write(f"# Ended {outcome} after {seconds:.1f} s\n")

    def failure(self, job: int, outcome: str) -> UserError:
        return UserError(f"job {job} ended {outcome}; its log is {self.log(job).resolve()}")


def _count(text: str) -> int:
    if not text.isdigit():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def parse_call(description: str | None, arguments: Sequence[str] | None = None) -> Call:
    parser = argparse.ArgumentParser(description=description, usage="%(prog)s [options] [JOB=1:N] LOG COMMAND...")
    parser.add_argument("--mem", help="memory of each job, such as 4G (Slurm only)")
    parser.add_argument("--num-threads", "--num_threads", type=_count, help="cores and BLAS threads of each job")
    parser.add_argument("--max-jobs-run", "--max_jobs_run", type=_count, help="jobs that run at once")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    words = options.words
    jobs, variable = range(1, 2), ""
    if words and (match := re.fullmatch(r"([A-Za-z_]\w*)=([0-9]+)(?::([0-9]+))?", words[0])):
        variable = match[1]
        jobs = range(int(match[2]), int(match[3] or match[2]) + 1)
        words = words[1:]
    if len(words) < 2 or not jobs:
        parser.error("a job range that is not empty, a log file and a command are needed")
    call = Call(jobs, variable, words[0], words[1:], options.mem, options.num_threads, options.max_jobs_run)
    if len(jobs) > 1 and call.log(1) == call.log(2):
        parser.error(f"the log's name must hold {variable}, or the jobs would share one log")
    for job in jobs:
        call.log(job).parent.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup must still work.
            signal.signal(number, signal.default_int_handler)
    return call


def stop_if_abandoned() -> None:
    """Treat the death of the step that started this launcher as Ctrl-C."""
    if os.environ.get("VCSVM_STEP_PID", str(os.getppid())) != str(os.getppid()):
        raise KeyboardInterrupt
