"""Kills, full disks, failing jobs and second runs."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest
from helpers import ROOT, SMALL, all_scores, assert_same_scores, lines, put, run, table, write_conf

from vcsvm.io.output import Output


def start(*arguments):
    command = [str(ROOT / "run.sh"), *map(str, arguments)]
    default_interrupt = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    return subprocess.Popen(command, preexec_fn=default_interrupt, **keywords)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def running_in(session):
    listing = subprocess.run(
        ["ps", "-A", "-o", "pgid=,stat=,args="], capture_output=True, text=True
    ).stdout.splitlines()
    return [line for line in listing if line.split()[0] == str(session) and not line.split()[1].startswith("Z")]


def exists(folder, pattern):
    with contextlib.suppress(FileNotFoundError):  # A folder can be renamed while it is searched.
        return any(folder.glob(pattern))


# What shows that a stage is in the middle of its work.
UNDER_WAY = {
    0: ".data.*.partial/wav/*.wav",
    2: "exp/mfcc/.dev.*.partial",
    3: "exp/.ubm.*.partial/.work/pass 2.npz",
    4: "exp/gsv/vectors/.train.*.partial/*",
    5: "exp/factors/vectors/.train.*.partial",
    6: "exp/*/.subspaces.*.partial",
    7: "exp/gsv/scores/dev/.none.*.partial/.work/*.json",
    8: "exp/gsv/scores/eval/.none.*.partial",
    9: "exp/.report.*.partial/results.tsv",
}


def test_killed_in_each_stage_in_turn(tmp_path):
    conf = write_conf(tmp_path / "conf", SMALL, factors="--channel-factors=4")
    common = "--recipe", ROOT, "--conf", conf, "--systems", "gsv,factors"
    run(*common, "--data", tmp_path / "whole_data", "--exp", tmp_path / "whole", "--stop-stage", 8)
    options = *common, "--data", tmp_path / "data", "--exp", tmp_path / "exp"
    for stage in range(10):
        with start(*options, "--stage", max(0, stage - 1)) as process:
            assert any(line.startswith(f"stage {stage}") for line in process.stdout)
            wait_for(lambda: stage == 1 or exists(tmp_path, UNDER_WAY[stage]) or process.poll() is not None)  # noqa: B023
            # Odd stages lose only run.sh itself, so the step and its jobs must notice.
            (os.kill if stage % 2 else os.killpg)(process.pid, signal.SIGKILL)
            assert process.wait() == -signal.SIGKILL
        wait_for(lambda: not running_in(process.pid))
    run(*options)
    assert_same_scores(all_scores(tmp_path / "exp"), all_scores(tmp_path / "whole"), 1e-6)
    assert not list(tmp_path.rglob("*.partial")) and (tmp_path / "exp/report/results.tsv").exists()


def test_running_out_of_room_again_and_again(audio, spoken):
    """A limit on file size makes writes fail as a full disk does, and needs no privileges."""
    for limit in (100, 50_000, 1_000_000):
        said = audio.run(ok=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))  # noqa: B023
        assert "cannot write" in said
    audio.run("--stop-stage", 8)
    assert_same_scores(all_scores(audio.exp), spoken.scores, 1e-6)


def gate(audio, command):
    """Make the last utterance of train come through a command. The first one's is the one that stage 1 tries."""
    entries = [*table(audio.data / "train/wav.scp").items()]
    ends = {0: "true", len(entries) - 1: command}
    put(
        audio.data / "train/wav.scp",
        (f"{u} true; {ends[n]}; cat {e} |" if n in ends else f"{u} {e}" for n, (u, e) in enumerate(entries)),
    )


def test_a_failed_job_shows_its_log_and_a_rerun_goes_on(audio, spoken, tmp_path):
    gate(audio, f"test -d {tmp_path}/mounted || {{ echo no such volume >&2; exit 7; }}")
    said = audio.run(ok=False)
    assert "status 7: no such volume" in said and "mfcc_train.1.log" in said and "stage 3" not in said
    assert not (audio.exp / "mfcc/train").exists()
    (tmp_path / "mounted").mkdir()
    audio.run("--stop-stage", 8)
    assert_same_scores(all_scores(audio.exp), spoken.scores)


def test_a_second_run_is_refused_and_ctrl_c_leaves_no_job(audio, tmp_path):
    gate(audio, f"touch {tmp_path}/waiting; sleep 100")
    with start("--data", audio.data, "--exp", audio.exp, "--conf", audio.conf) as process:
        wait_for((tmp_path / "waiting").exists)
        assert "another run is using" in run("--exp", audio.exp, ok=False)
        os.killpg(process.pid, signal.SIGINT)
        said = process.stdout.read()
        assert process.wait() and "interrupted" in said and "Traceback" not in said
    wait_for(lambda: not running_in(process.pid), 10)


def test_the_users_own_files_are_never_deleted(vectors):
    mine = [put(vectors.exp / name, ["mine"]) for name in ("notes", "report/plots/mine.txt", "log/my.log", "vectors/x")]
    vectors.run()
    mine.append(put(vectors.exp / "vectors/subspaces/README", ["mine"]))
    vectors.set(svm="--center=false")
    vectors.run()
    assert all(lines(path) == ["mine"] for path in mine)
    shutil.rmtree(vectors.exp / "vectors/subspaces")
    put(vectors.exp / "vectors/subspaces/u.npy", ["mine"])
    assert "would be overwritten" in vectors.run(ok=False)
    assert lines(vectors.exp / "vectors/subspaces/u.npy") == ["mine"]


def test_a_corpus_recipe_does_not_write_into_other_data(vectors):
    before = sorted(vectors.data.rglob("*"))
    assert "holds files that stage 0 did not write" in vectors.run("--recipe", ROOT, ok=False)
    assert sorted(vectors.data.rglob("*")) == before


@pytest.mark.parametrize("renames", range(3))
def test_a_kill_between_the_renames_of_a_replacement(tmp_path, monkeypatch, renames):
    def build(value):
        with Output(tmp_path / "out", 1, {"--x": value}).building() as folder:
            put(folder / "result", [value])

    build("old")
    put(tmp_path / "out/mine", ["mine"])
    budget, rename = [0] * renames, type(tmp_path).rename
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(type(tmp_path), "rename", lambda path, target: (budget.pop(), rename(path, target))[1])
        build("new")
    if Output(tmp_path / "out", 1, {"--x": "new"}).staleness():
        build("new")
    assert lines(tmp_path / "out/result") + lines(tmp_path / "out/mine") == ["new", "mine"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
