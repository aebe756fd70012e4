import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import COLD, ROOT, all_scores, assert_same_scores, call, lines, put, run

from vcsvm.jobs.machine import cores

needs_slurm = pytest.mark.skipif("SLURM_CONF" not in os.environ, reason="SLURM_CONF does not name a Slurm to test on")
LAUNCHERS = ["utils/run.py", pytest.param("utils/slurm.py", marks=needs_slurm)]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_call_shape_and_logs(tmp_path, launcher):
    call(launcher, "--mem", "100M", "JOB=1:2", tmp_path / "a b/x.JOB.log", "echo", "n.JOB", "MYJOB1", "$(false) 'é")
    log = lines(tmp_path / "a b/x.2.log")
    assert log[0].startswith("# echo n.2") and log[2] == "n.2 MYJOB1 $(false) 'é" and "with status 0" in log[-1]
    said = call(launcher, "JOB=1:2", tmp_path / "y.JOB.log", "test", "JOB", "=", "1", ok=False)
    assert "job 2 ended with status 1" in said and "y.2.log" in said


@pytest.mark.parametrize("threads", [1, 2, 64])
def test_jobs_times_threads_never_exceed_the_cores(tmp_path, threads):
    probe = (
        "import time, numpy, threadpoolctl; start = time.time(); time.sleep(0.3); "
        "print(start, time.time(), threadpoolctl.threadpool_info()[0]['num_threads'])"
    )
    call("utils/run.py", "--num-threads", threads, "JOB=1:5", tmp_path / "JOB.log", sys.executable, "-c", probe)
    spans = [[*map(float, lines(log)[2].split())] for log in tmp_path.glob("*.log")]
    assert len(spans) == 5 and max(sum(n for a, b, n in spans if a <= at < b) for at, _, _ in spans) <= cores()


def test_a_rerun_does_only_the_missing_tasks(tmp_path):
    script = f"""
from vcsvm.io.output import Output
from vcsvm.jobs.tasks import Task
from vcsvm.step import Step

def work(folder, name):
    open("{tmp_path}/calls", "a").write(name)
    return open("{tmp_path}/" + name).read()

class Join(Step):
    def plan(self):
        return Output(self.out, 1)

    def make(self, folder):
        (folder / "all").write_text("".join(self.launcher.run("test", work, [Task(folder, n, {{}}) for n in "abc"])))

Join.main()"""
    step = put(tmp_path / "join.py", [script])
    put(tmp_path / "a", ["A"])
    assert "No such file" in call(sys.executable, step, "--nj", 1, tmp_path / "out", ok=False)
    put(tmp_path / "b", ["B"]), put(tmp_path / "c", ["C"])
    call(sys.executable, step, "--nj", 7, tmp_path / "out")
    assert lines(tmp_path / "out/all") == [*"ABC"] and sorted((tmp_path / "calls").read_text()) == [*"abbc"]


@pytest.mark.skipif(cores() < 2, reason="two jobs must run at once")
def test_an_idle_job_takes_over_a_task_and_each_is_done_once(tmp_path):
    script = f"""
import time
from pathlib import Path
from vcsvm.io.output import Output
from vcsvm.jobs.tasks import Task
from vcsvm.step import Step

def work(folder, name):
    calls, deadline = Path("{tmp_path}/calls"), time.monotonic() + 60
    while name == "a" and "c" not in calls.read_text() and time.monotonic() < deadline:  # c is dealt to the same job.
        time.sleep(0.01)
    calls.open("a").write(name)

class Wait(Step):
    def plan(self):
        return Output(self.out, 1)

    def make(self, folder):
        self.launcher.run("test", work, [Task(folder, n, {{}}) for n in "abc"])

Wait.main()"""
    put(tmp_path / "calls", [])
    call(sys.executable, put(tmp_path / "wait.py", [script]), "--nj", 2, tmp_path / "out")
    assert lines(tmp_path / "calls") == ["bca"]


def test_a_launcher_with_the_habits_of_kaldis(vectors, tmp_path):
    """It replaces every JOB, parses the command again, and sources ./path.sh in an empty environment."""
    script = [
        "#!/bin/bash",
        'range=${1#JOB=}; log=$2; shift 2; words="$*"',
        'for job in $(seq "${range%:*}" "${range#*:}"); do',
        '  env -i bash -c ". ./path.sh; ${words//JOB/$job}" >${log//JOB/$job} 2>&1 || exit 1',
        "done",
    ]
    put(tmp_path / "rough.sh", script).chmod(0o755)
    vectors.run("--stop-stage", 8)
    exp = tmp_path / "MYJOB (é)"
    run(
        "--data",
        vectors.data,
        "--conf",
        vectors.conf,
        "--exp",
        exp,
        "--cmd",
        "./rough.sh",
        "--stop-stage",
        8,
        cwd=tmp_path,
    )
    assert_same_scores(all_scores(exp), all_scores(vectors.exp))


def queue():
    return subprocess.run(["squeue", "-h", "-n", "nap", "-o", "%i %T %C %m"], capture_output=True, text=True).stdout


@needs_slurm
@pytest.mark.parametrize("how", ["ctrl-c", "scancel"])
def test_slurm_cancellation(tmp_path, how):
    command = [
        ROOT / "utils/slurm.py",
        "--mem=123M",
        "--max-jobs-run=1",
        "JOB=1:3",
        tmp_path / "nap.JOB.log",
        "sleep",
        "300",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | COLD) as process:
        while not (tmp_path / "nap.1.log").exists():
            assert process.poll() is None
            time.sleep(0.1)
        (running,) = [line for line in queue().splitlines() if "RUNNING" in line]
        assert running.endswith("1 123M")
        process.send_signal(signal.SIGINT) if how == "ctrl-c" else subprocess.run(
            ["scancel", running.split()[0]], check=True
        )
        said = process.stderr.read()
        assert process.wait() and ("interrupted" if how == "ctrl-c" else "nap.1.log") in said
    assert "RUNNING" not in queue() and "PENDING" not in queue()


@needs_slurm
def test_a_requeued_task_is_waited_for(tmp_path):
    work = f"if mkdir {tmp_path}/first; then sleep 300; else echo again; fi"
    command = [ROOT / "utils/slurm.py", tmp_path / "requeued.log", "bash", "-c", work]
    listing = ["squeue", "-h", "-r", "-n", "requeued", "-o", "%i %T"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | COLD) as process:
        while not (tmp_path / "first").exists():
            assert process.poll() is None
            time.sleep(0.1)
        task = subprocess.check_output(listing, text=True).split()[0]
        subprocess.run(["scontrol", "requeue", task], check=True)
        while process.poll() is None:
            if "PENDING" in subprocess.check_output(listing, text=True):  # Slurm would hold it for two minutes.
                time.sleep(1)
                subprocess.run(["scontrol", "update", f"JobId={task}", "StartTime=now"], capture_output=True)
            time.sleep(0.2)
        assert process.returncode == 0, process.stderr.read()
    assert "again" in lines(tmp_path / "requeued.log") and "with status 0" in lines(tmp_path / "requeued.log")[-1]


@needs_slurm
def test_site_options_come_from_conf(vectors):
    put(Path(vectors.conf) / "cluster.conf", ["--sbatch-options=--partition=nowhere --time=5"])
    assert "invalid partition" in vectors.run("--cmd", "utils/slurm.py", ok=False).lower()


@pytest.mark.skipif(bool(shutil.which("sbatch")), reason="this machine has Slurm")
def test_without_slurm(tmp_path):
    assert "sbatch is not on PATH" in call("utils/slurm.py", tmp_path / "log", "true", ok=False)


def test_slurm_on_another_cluster_with_filters_set_and_a_slow_file_system(tmp_path):
    """Stand-ins with the documented output: the task leaves the queue 11 s before its status shows."""
    record = f'echo "$(basename "$0") $* ${{SQUEUE_USERS:-}}${{SCANCEL_USER:-}}" >>{tmp_path}/calls'
    late = '(sleep 14; SLURM_ARRAY_TASK_ID=1 bash "${@: -1}") &>/dev/null &'
    for name, body in {"sbatch": f'{late} echo "77;far"', "squeue": "echo CLUSTER: far", "scancel": ""}.items():
        put(tmp_path / "bin" / name, ["#!/bin/bash", record, body]).chmod(0o755)
    environment = os.environ | {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "SQUEUE_USERS": "x",
        "SCANCEL_USER": "x",
    }
    assert "with status 1" in call("utils/slurm.py", tmp_path / "log", "false", ok=False, env=environment)
    calls = [line.split() for line in lines(tmp_path / "calls")]
    assert calls[1][-2:] == ["--clusters=far", "--jobs=77"] and calls[-1] == ["scancel", "--clusters=far", "77"]
