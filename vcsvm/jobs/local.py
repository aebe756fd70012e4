"""Run jobs on this machine, with no more jobs times threads than there are cores."""

import subprocess
import time

from vcsvm.jobs.call import Call, stop_if_abandoned
from vcsvm.jobs.machine import cores


def run_locally(call: Call) -> None:
    """The first failure stops the other jobs."""
    threads = min(call.num_threads or 1, cores())
    slots = min(cores() // threads, call.max_jobs_run or cores())
    waiting = list(reversed(call.jobs))
    running: dict[int, tuple[subprocess.Popen[bytes], float]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                job = waiting.pop()
                running[job] = subprocess.Popen(["bash", "-c", call.script(job, threads)]), time.monotonic()
            time.sleep(0.01)
            stop_if_abandoned()
            for job, (process, started) in list(running.items()):
                if (status := process.poll()) is not None:
                    del running[job]
                    outcome = f"with status {status}" if status >= 0 else f"by signal {-status}"
                    call.close_log(job, outcome, time.monotonic() - started)
                    if status:
                        raise call.failure(job, outcome)
    finally:
        for process, _ in running.values():
            process.kill()
        for job, (process, started) in running.items():
            process.wait()
            call.close_log(job, "by cancellation", time.monotonic() - started)
