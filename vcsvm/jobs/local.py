"""Run jobs on this machine, with no more jobs times threads than there are cores."""

import ctypes
import os
import platform
import shlex
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from threadpoolctl import threadpool_limits

from vcsvm.errors import run_program
from vcsvm.jobs.call import Call
from vcsvm.jobs.machine import KEEP_MEMORY, cores, exit_with_parent, thread_environment

_MALLOPT = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}  # The numbers of glibc's malloc.h.


def _open_log(call: Call, job: int) -> None:
    call.log(job).write_text(f"# {shlex.join(call.command(job))}\n# Started on {platform.node()} at {time.ctime()}\n")


def _keep_memory() -> None:
    with suppress(AttributeError):  # Not glibc.
        for name, number in _MALLOPT.items():
            ctypes.CDLL(None).mallopt(number, int(KEEP_MEMORY[name]))


def run_here(call: Call, work: Callable[[], None]) -> None:
    """Do a step's only job in its own process, with its terminal, so that a debugger works."""
    _open_log(call, 1)
    _keep_memory()
    started, outcome = time.monotonic(), "with status 1"
    try:
        work()
        outcome = "with status 0"
    finally:
        call.close_log(1, outcome, time.monotonic() - started)


def _become_job(call: Call, job: int, threads: int, work: Callable[[int], None]) -> None:
    """Give this copy of a step the log and the limits that a job of its own would have, and do the work."""
    exit_with_parent()
    _open_log(call, job)
    with call.log(job).open("a") as log, open(os.devnull) as nothing:
        for descriptor, stream in enumerate((nothing, log, log)):
            os.dup2(stream.fileno(), descriptor)
    os.environ.update(thread_environment(threads))
    threadpool_limits(threads)
    _keep_memory()
    work(job)


def _start(call: Call, job: int, threads: int, work: Callable[[int], None] | None) -> int:
    sys.stdout.flush()
    if process := os.fork():
        return process
    status = 1
    try:
        if work is None:
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that.
                signal.signal(number, signal.SIG_DFL)
            os.execvp("bash", ["bash", "-c", call.script(job, threads)])
        run_program(lambda: _become_job(call, job, threads, work))
        status = 0
    except SystemExit as error:
        print(error.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


def run_locally(call: Call, work: Callable[[int], None] | None = None, tick: Callable[[], None] | None = None) -> None:
    """The first failure stops the other jobs.

    A step passes the `work` that its command stands for. Its jobs are then forks of it, and load nothing again.
    """
    threads = min(call.num_threads or 1, cores())
    slots = min(cores() // threads, call.max_jobs_run or cores())
    waiting = list(reversed(call.jobs))
    running: dict[int, tuple[int, float]] = {}  # The process id and the start time of each job.
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                job = waiting.pop()
                running[job] = _start(call, job, threads, work), time.monotonic()
            time.sleep(0.005)
            if tick:
                tick()
            for job, (process, started) in list(running.items()):
                ended, wait_status = os.waitpid(process, os.WNOHANG)
                if ended:
                    del running[job]
                    status = os.waitstatus_to_exitcode(wait_status)
                    outcome = f"with status {status}" if status >= 0 else f"by signal {-status}"
                    call.close_log(job, outcome, time.monotonic() - started)
                    if status:
                        raise call.failure(job, outcome)
    finally:
        for process, _ in running.values():
            os.kill(process, signal.SIGKILL)
        for job, (process, started) in running.items():
            os.waitpid(process, 0)
            call.close_log(job, "by cancellation", time.monotonic() - started)
