"""Run jobs as one Slurm job array, and wait for them."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from vcsvm.conf.schema import Cluster
from vcsvm.errors import UserError
from vcsvm.jobs.call import Call, stop_if_abandoned
from vcsvm.jobs.machine import FILE_SYSTEM_DELAY

_FILE_POLL = 0.1
# The controller is asked at growing intervals, up to this many seconds.
_LONGEST_QUEUE_POLL = 30.0


def _slurm(*command: str) -> subprocess.CompletedProcess[str]:
    # An allocation that run.sh itself is in must not pass its size on to the array.
    # Nor may the user's filters for squeue and scancel hide the array.
    inherited = ("SLURM_MEM_", "SLURM_CPU", "SLURM_TRES_", "SLURM_NTASKS", "SQUEUE_", "SCANCEL_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    try:
        return subprocess.run(command, capture_output=True, text=True, env=environment, start_new_session=True)
    except FileNotFoundError as error:
        raise UserError(f"{command[0]} is not on PATH; without Slurm, use --cmd utils/run.py") from error


def _submit(call: Call, site: Cluster, folder: Path) -> list[str]:
    """Returns the words that name the array to squeue and scancel."""
    threads = call.num_threads or site.num_threads
    at_once = call.max_jobs_run or site.max_jobs_run
    lines = ["#!/usr/bin/env bash", f"cd {shlex.quote(os.getcwd())} || exit 1"]
    status = shlex.quote(str(folder)) + "/$SLURM_ARRAY_TASK_ID"
    lines += [f"rm -f {status}"]  # That of an earlier attempt, if the task was requeued.
    lines += ["trap : TERM"]  # A task that Slurm ends still leaves its status.
    lines += ["case $SLURM_ARRAY_TASK_ID in"]
    lines += [f"{job}) ({call.script(job, threads)}) ;;" for job in call.jobs]
    lines += [
        "esac",
        "status=$?",
        f'echo "$status $SECONDS" >{status}.new',
        f"mv {status}.new {status}",
        "exit $status",
    ]
    (folder / "array.sh").write_text("\n".join(lines) + "\n")
    options = [
        "--parsable",
        "--export=ALL",
        f"--job-name={Path(call.log_pattern).name.split('.')[0]}",
        f"--array={call.jobs[0]}-{call.jobs[-1]}" + (f"%{at_once}" if at_once else ""),
        f"--cpus-per-task={threads}",
        f"--output={str(folder).replace('%', '%%')}/%a.out",
    ]
    if mem := call.mem or site.mem:
        options.append(f"--mem={mem}")
    options += shlex.split(site.sbatch_options)
    done = _slurm("sbatch", *options, str(folder / "array.sh"))
    if done.returncode:
        raise UserError(f"sbatch refused the jobs: {done.stderr.strip()}; see cluster.conf")
    # With --clusters, a line of prose may come too, and the number is followed by the cluster that was chosen.
    match = re.search(r"^([0-9]+)(?:;(\S+))?$|job ([0-9]+)(?: on cluster (\S+))?$", done.stdout, re.MULTILINE)
    if not match:
        raise UserError(f"sbatch gave no job number: {(done.stdout + done.stderr).strip()}; see cluster.conf")
    cluster = match[2] or match[4]
    number = match[1] or match[3]
    return [f"--clusters={cluster}", number] if cluster else [number]


def _queued(array: list[str]) -> set[int] | None:
    """The tasks that wait or run, or None if the controller did not answer."""
    done = _slurm("squeue", "--noheader", "--all", "--array", "--format=%K", *array[:-1], f"--jobs={array[-1]}")
    if done.returncode and "Invalid job id" not in done.stderr:
        return None
    return {int(word) for word in done.stdout.split() if word.isdigit()}


def _fail(call: Call, folder: Path, job: int, outcome: str, seconds: float) -> UserError:
    """Slurm says why it killed a task in a file of its own; that goes into the log."""
    with call.log(job).open("ab") as log:
        log.write((folder / f"{job}.out").read_bytes() if (folder / f"{job}.out").exists() else b"")
    call.close_log(job, outcome, seconds)
    return call.failure(job, outcome)


def _statuses(folder: Path, jobs: set[int]) -> dict[int, tuple[int, int]]:
    """The exit status and the seconds of those jobs that have ended."""
    names = set(os.listdir(folder))
    statuses = {}
    for job in sorted(jobs):
        if str(job) in names:
            with suppress(FileNotFoundError):  # A requeued task has just started again.
                status, seconds = (folder / str(job)).read_text().split()
                statuses[job] = int(status), int(seconds)
    return statuses


def _wait(call: Call, array: list[str], folder: Path) -> None:
    """A task has failed only once it has left the queue. Until then Slurm may run it again, as after preemption."""
    started = asked = time.monotonic()
    last_error = started  # The last time that a task ended with an error. The controller is asked soon after that.
    pending = set(call.jobs)
    with_error: set[int] = set()
    gone: dict[int, float] = {}  # Since when each task has been out of the queue.
    while pending:
        time.sleep(_FILE_POLL)
        stop_if_abandoned()
        now = time.monotonic()
        statuses = _statuses(folder, pending)
        for job, (status, seconds) in statuses.items():
            if status == 0:
                pending.remove(job)
                call.close_log(job, "with status 0", seconds)
            elif job in gone:
                raise _fail(call, folder, job, f"with status {status}", seconds)
            elif job not in with_error:
                with_error.add(job)
                last_error = now
        for job in sorted(pending):
            if now - gone.get(job, now) > FILE_SYSTEM_DELAY:
                raise _fail(call, folder, job, "without a status: Slurm cancelled or lost it", now - started)
        shortest = 0.5 if with_error & pending else 2
        if pending and now - asked > min(_LONGEST_QUEUE_POLL, shortest + (now - last_error) / 10):
            asked = now
            queued = _queued(array)
            if queued is not None:
                gone = {job: gone.get(job, now) for job in pending - queued}


def run_on_slurm(call: Call, site: Cluster) -> None:
    """A failure or Ctrl-C cancels what is left of the array."""
    beside_logs = call.log(call.jobs[0]).parent.resolve()
    with tempfile.TemporaryDirectory(prefix=".slurm", dir=beside_logs, ignore_cleanup_errors=True) as folder:
        # Ctrl-C must wait until the array has a number by which to cancel it.
        stops = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
        array = None
        signal.pthread_sigmask(signal.SIG_BLOCK, stops)
        try:
            array = _submit(call, site, Path(folder))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
            _wait(call, array, Path(folder))
        except BaseException:
            signal.pthread_sigmask(signal.SIG_BLOCK, stops)
            if array:
                _slurm("scancel", *array)
            raise
