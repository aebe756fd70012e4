"""What the benchmarks share: running and timing commands, and tuning a peer."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vcsvm.io.files import write_json, write_lines
from vcsvm.io.output import aside, scratch
from vcsvm.jobs.machine import KEEP_MEMORY, thread_environment
from vcsvm.jobs.tasks import Task
from vcsvm.recipes import root

# Kaldi's sizes and front end, with plain MAP adaptation, for conf_folder.
LIKE_KALDI = {
    "features": "--norm-window=300",
    "ubm": "--num-gauss=512",
    "map": "--relevance-factor=16 --posterior-scale=1",
}
AS_RECORDED = "--set=augment.copies=0", "--set=speech.detect=false"
ONE_THREAD = os.environ | thread_environment(1)


def _tree_memory(pid: int) -> int:
    """Bytes held by a process and all below it, with shared pages counted once (Linux's PSS)."""
    with contextlib.suppress(OSError, StopIteration):
        own = next(
            line for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines() if line.startswith("Pss:")
        )
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return 1024 * int(own.split()[1]) + sum(_tree_memory(int(child)) for child in children)
    return 0


def watch(*command: object, environment: Mapping[str, str] | None = None) -> tuple[float, float]:
    """Seconds, and the peak GB of all its processes together, sampled four times a second."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen([str(word) for word in command], env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _tree_memory(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - started, peak / 1e9


def recipe(*options: object) -> tuple[float, float]:
    """With the recordings as they are and Kaldi's energy VAD, as the corpus recipes and the peers have them."""
    return watch(root() / "run.sh", *AS_RECORDED, *options)


def conf_folder(folder: Path, **files: str) -> Path:
    """Each keyword is a conf file, with its options separated by blanks."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, options in files.items():
        write_lines(folder / f"{name}.conf", options.split())
    return folder


def program_seconds(*command: object) -> float:
    """One run of a whole program, on one thread."""
    started = time.perf_counter()
    subprocess.run([str(word) for word in command], env=ONE_THREAD | KEEP_MEMORY, check=True, capture_output=True)
    return time.perf_counter() - started


def job_seconds(step: str, inputs: Sequence[object], function: str, tasks: Sequence[Task]) -> float:
    """One job of a step as a whole program, with its start-up, reading and writing. `function` is MODULE.NAME."""
    out, (module, name) = tasks[0].folder / "out", function.split(".")
    for folder in (scratch(out.parent), aside(out, "jobs")):
        folder.mkdir(exist_ok=True)
    for task in tasks:
        task.receipt.unlink(missing_ok=True)
    write_json(aside(out, "jobs") / "one.json", {"module": module, "function": name, "shared": {}, "tasks": tasks})
    return program_seconds(sys.executable, root() / "steps" / f"{step}.py", "--job=one", *inputs, out)


def compare(work: str, ours: Callable[[], float], peer: Callable[[], float], repeats: int = 3) -> None:
    """The two sides take turns, and each counts with its best time."""
    own, other = map(min, zip(*((ours(), peer()) for _ in range(repeats)), strict=True))
    print(f"{work}: ours {own:.4g} s, peer {other:.4g} s, ratio {other / own:.1f}", flush=True)


def climb(
    eer: Callable[[dict[str, Any]], float], start: Mapping[str, Any], ladders: Sequence[Sequence[Mapping[str, Any]]]
) -> dict[str, Any]:
    """The best settings. A ladder is followed while the EER falls, unless an earlier one has moved its setting."""

    def tried(settings: dict[str, Any]) -> tuple[float, dict[str, Any]]:
        print(f"dev EER {(found := eer(settings)):.2f} with", *(f"{k}={v}" for k, v in settings.items()), flush=True)
        return found, settings

    lowest, best = tried(dict(start))
    for ladder in ladders:
        for change in ladder if all(best[name] == start[name] for name in ladder[0]) else ():
            if (result := tried({**best, **change}))[0] >= lowest:
                break
            lowest, best = result
    print("the best:", *(f"{name}={value}" for name, value in best.items()))
    return best
