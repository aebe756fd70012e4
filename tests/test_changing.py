"""The edits of docs/changing.md, and what counts as an edit."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import CHECKOUT, SMALL, assert_same_scores, blocks, lines, put, results, score_file, shell, write_conf

from vcsvm import edits
from vcsvm.backend.compensation import penalised
from vcsvm.backend.subspace import Subspaces
from vcsvm.errors import UserError
from vcsvm.svm.dual import Dual

STATISTICS, METHOD, TEST_OF_METHOD, DUAL = blocks("changing.md", "python")


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_new_method_with_a_parameter_of_its_own(own, vectors):
    methods, exp = own / "vcsvm/backend/methods.py", own / "exp/default"
    methods.write_text(methods.read_text() + "\n\n" + METHOD)
    write_conf(
        own / "conf", SMALL, sweep="--methods=vcsvm-weighted,vcsvm-power --power=-1,0,1", report="--figures=true"
    )
    shell(f"./run.sh --data {vectors.data}", own)
    dev = {point.name: score_file(point / "scores") for point in exp.glob("vectors/scores/dev/v*")}
    assert_same_scores(dev["vcsvm-power_corank4_xi3_power1"], dev["vcsvm-weighted_corank4_xi3"])
    assert dev["vcsvm-power_corank4_xi3_power0"] != dev["vcsvm-power_corank4_xi3_power1"]
    assert {float(power) for power in results(exp).power if power} == {-1, 0, 1}
    assert (exp / "report/power_vectors.png").exists()
    assert "power -1" in shell(
        ". ./path.sh; vcsvm export --method vcsvm-power:corank=4:xi=3:power=-1 exp/default s", own
    )

    shell("./run.sh --exp exp/default --stage 7 --stop-stage 7 --set sweep.power=1", own)
    with_method = methods.read_text()
    replace(methods, METHOD, "")
    said = shell(f". ./path.sh; ! vcsvm score s {vectors.data}/dev {vectors.data}/dev/trials llrs 2>&1", own)
    assert "has the method vcsvm-power, which this vcsvm lacks" in said and "Traceback" not in said
    assert "--set '' forgets" in shell("! ./run.sh 2>&1", own)
    methods.write_text(with_method)

    shutil.copytree(CHECKOUT / "tests", own / "tests", ignore=shutil.ignore_patterns("test_[!s]*", "conftest.py"))
    put(own / "tests/test_svm.py", [*lines(own / "tests/test_svm.py"), TEST_OF_METHOD])
    assert "2 passed" in shell(". ./path.sh; python -m pytest tests/test_svm.py -k power_weights", own)


def test_a_cost_for_each_impostor_reaches_both_solvers_and_a_debugger_works(own, vectors):
    dual, scores = own / "vcsvm/svm/dual.py", own / "exp/default/vectors/scores/dev/none/scores"
    shell(f"./run.sh --data {vectors.data} --set sweep.methods=none --stop-stage 7", own)
    before, again = score_file(scores), "./run.sh --stage 7 --stop-stage 7"
    replace(dual, "The problem of one target speaker.", "A new docstring.")
    assert "up to date" in (said := shell(again, own)) and "to compute" not in said

    replace(dual, "    impostor_costs = np.full(kernel.impostors, impostor_c, dtype=float)\n", DUAL)
    shell(again, own)
    edited = score_file(scores)
    assert max(abs(edited[trial] - before[trial]) for trial in before) > 0.05
    dual.write_text(dual.read_text().replace("    return Dual(", "    breakpoint()\n    return Dual("))
    said = shell(f"(echo 'p len(costs)'; yes c) | {again} --nj 1 --set svm.solver=whole", own)
    assert "(Pdb) 101" in said
    assert_same_scores(score_file(scores), edited)


def test_a_penalty_that_makes_no_kernel_and_costs_of_the_wrong_length_are_named():
    kept = Subspaces(np.eye(3)[:, :2], np.ones(2), np.zeros((3, 0)), np.zeros((2, 0)))
    with pytest.raises(UserError, match=r"the penalty -1\.5; only those above -1"):
        penalised(kept, np.array([1, -1.5]))
    with pytest.raises(UserError, match=r"costs have the shape \(4,\); expected \(5,\), for 4 impostors"):
        Dual(SimpleNamespace(impostors=4), np.arange(5), np.ones(5), np.ones(4), np.ones(5))


def test_weights_in_the_statistics_redo_the_ubm_and_are_noticed_by_a_system(own, spoken):
    exp, verify = (
        own / "exp/default",
        f". ./path.sh; vcsvm score old {spoken.data}/dev {spoken.data}/dev/trials llrs 2>&1",
    )
    shell(f"./run.sh --reuse {spoken.exp}; . ./path.sh; vcsvm export exp/default old", own)
    before = score_file(exp / "gsv/scores/dev/none/scores")
    replace(own / "vcsvm/gmm/model.py", "            frame_weights = 1 / totals\n", STATISTICS)
    assert "warning: old: was made with other code in vcsvm/gmm/model.py" in shell(verify, own)
    said = shell(". ./path.sh; ! vcsvm export exp/default new 2>&1", own)
    assert "ubm is out of date: vcsvm/gmm/model.py has been edited. Run again with --stage 3" in said

    shutil.copytree(exp, own / "exp/before")
    said = shell("./run.sh; . ./path.sh; vcsvm export exp/default new", own)
    assert "MFCC train: done" not in said and "UBM pass 1: done" in said
    assert score_file(exp / "gsv/scores/dev/none/scores") != before
    assert "warning" not in shell(verify.replace(" old ", " new "), own)
    said = shell(". ./path.sh; vcsvm export --as-is exp/before as_is 2>&1", own)
    assert "was made with other code in vcsvm/gmm/model.py. A system runs the present code" in said
    assert "vcsvm/gmm/model.py" in shell("utils/compare_experiments.py exp/before exp/default both", own)


SOURCE = '''"""About."""

@decorated(1)
def f(x):
    """ξ."""
    return x + "é # a"  # A comment.

class Section:
    size: int = option(1, "help")
    other: int = 1
'''


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("About.", "More\n\nlines.", False),
        ('    """ξ."""\n', "\n\n    # ξ\n", False),
        ("  # A comment.", "", False),
        ('option(1, "help")', 'option(\n        2, "more"\n    )', False),
        ("decorated(1)", "decorated(2)", True),
        ("é # a", "é # b", True),
        ("other: int = 1", "other: int = 2", True),
    ],
)
def test_what_counts_as_code(old, new, counts):
    assert (edits.code_checksum(SOURCE.replace(old, new)) != edits.code_checksum(SOURCE)) == counts


@pytest.mark.parametrize(
    ("file", "counts_for", "but_not_for"),
    [
        ("arrays.py", "train_ubm", None),
        ("backend/score_norm.py", "score_gmm", "extract_vectors"),
        ("backend/methods.py", "score_trials", "train_subspaces"),
        ("backend/methods.py", "make_report", "make_scenes"),
        ("svm/dual.py", "score_trials", "train_factors"),
        ("backend/scatter.py", "train_subspaces", "extract_vectors"),
        ("features/front_end.py", "train_ubm", "make_mfcc"),
        ("evaluation/calibration.py", "make_report", "score_trials"),
    ],
)
def test_the_code_that_a_step_can_run(file, counts_for, but_not_for):
    def runs(step):
        return edits.PACKAGE / file in edits.reachable([CHECKOUT / f"steps/{step}.py"], CHECKOUT)

    assert runs(counts_for) and not (but_not_for and runs(but_not_for))
