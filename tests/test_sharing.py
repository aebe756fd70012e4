"""Work that is taken over from other sets and earlier reports, or dealt among jobs, changes no result."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_scores, call, lines, put, results, score_file
from hypothesis import given
from hypothesis import strategies as st

from vcsvm.jobs.tasks import Task, dealt


@pytest.mark.parametrize("step", ["trials", "gmm"])
def test_a_set_takes_over_what_its_neighbour_has_for_the_same_model_and_utterances(spoken, tmp_path, step):
    exp, trials = spoken.exp, lines(spoken.data / "dev/trials")
    inputs, point, shared = ["--points=none", exp / "gsv/subspaces", exp / "gsv/vectors/dev"], "none", "with_background"
    if step == "gmm":
        inputs, shared = ["--cohort", exp / "gsv/vectors/train", exp / "ubm", exp / "gsv/vectors/dev"], "of_cohort"

    def scored(name, rows, *options):
        call(f"steps/score_{step}.py", *options, *inputs, put(tmp_path / "list", rows), tmp_path / name)
        return score_file(tmp_path / name / point / "scores")

    some = [row for row in trials if row.split()[0] in (trials[0].split()[0], trials[-1].split()[0])]
    alone = scored("first/some", some)
    whole = scored("first/all", trials)
    assert_same_scores({pair: whole[pair] for pair in alone}, alone, 1e-5)
    assert_same_scores(scored("first/again", trials[::-1]), scored("second/all", trials, "--force"), 1e-5)

    for file in (tmp_path / "second").glob(f"all/*/{shared}.npy"):  # Spoilt, so that it shows where it is used.
        np.save(file, np.load(file) * 0.9)
    assert scored("second/some", some) != pytest.approx(alone, abs=1e-4)
    assert scored("second/some", some, "--force") == pytest.approx(alone, abs=1e-5)


def test_a_report_that_remembers_its_numbers_equals_a_fresh_one(vectors):
    def set_(xi, more=""):
        vectors.set(sweep=f"--xi={xi}", report=f"--figures=true {more}")

    set_("1,3,100")
    vectors.run()
    trials = lines(vectors.data / "dev/trials")
    set_("1,3,10,100", "--p-target=0.2")
    vectors.run("--stage", 7)
    set_("1,3,10,30,100", "--p-target=0.2")
    put(vectors.data / "dev/trials", trials[::-1])
    vectors.run("--stage", 7)
    set_("0.3,1,3,10,30,100", "--p-target=0.2")
    vectors.run("--stage", 7)
    table, plot = results(vectors.exp), (vectors.exp / "report/xi_vectors.png").read_bytes()
    shutil.rmtree(vectors.exp / "report")
    vectors.run("--stage", 9)
    assert results(vectors.exp).equals(table) and (vectors.exp / "report/xi_vectors.png").read_bytes() == plot


@given(
    st.lists(st.tuples(st.sampled_from([0.3, 1, 4]), st.sampled_from(["", "a", "b"])), min_size=1), st.integers(1, 9)
)
def test_every_task_is_dealt_once_and_no_job_has_a_task_too_many(kinds, jobs):
    tasks = [Task(Path(), str(n), {}, *kind) for n, kind in enumerate(kinds)]
    shares = dealt(tasks, jobs)
    assert sorted(task.name for own in shares for task in own) == sorted(task.name for task in tasks)
    assert all(shares) and len(shares) <= jobs
    assert all(sum(t.cost for t in own[:-1]) <= sum(t.cost for t in tasks) / jobs + 1e-9 for own in shares)


def test_a_warm_start_group_stays_together_and_in_order():
    tasks = [Task(Path(), f"{group}{n}", {}, 1, group) for group in "abcd" for n in range(3)]
    assert [" ".join(t.name for t in own) for own in dealt(tasks, 2)] == ["a0 a1 a2 c0 c1 c2", "b0 b1 b2 d0 d1 d2"]
