"""The cores that a run was given, and processes that do not outlive it."""

import math
import os
import threading
import time
from pathlib import Path

# Seconds that a network file system may take to show what a job wrote. NFS caches a directory for up to 60.
FILE_SYSTEM_DELAY = 90.0
# By default glibc hands large arrays back to the system, and a job then faults the same pages in for each utterance.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 27)}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def cores() -> int:
    """The least of the CPU affinity, a scheduler's grant and a container's quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    grants = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "NSLOTS"))
    limits += [int(grant) for grant in grants if grant.isdigit()]
    quota_file = Path("/sys/fs/cgroup/cpu.max")
    if quota_file.is_file():
        quota = quota_file.read_text().split()  # Microseconds of CPU time, and the period in which they may be used.
        if quota[0] != "max":
            limits.append(math.ceil(int(quota[0]) / int(quota[1])))
    return max(1, min(limits))


def thread_environment(threads: int) -> dict[str, str]:
    return dict.fromkeys((*THREAD_VARIABLES, "VCSVM_JOB_THREADS"), str(threads))


def exit_with_parent() -> None:
    """End this process as soon as its parent is gone, even by SIGKILL."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
