"""utils/calibrate_scores.py on files with placeholders, and on files that do not belong together."""

import numpy as np
import pytest
from helpers import ROOT, put, score_file
from sklearn.linear_model import LogisticRegression

from vcsvm.errors import UserError, near_miss
from vcsvm.jobs.tasks import import_file

PAIRS = [(f"m{n // 150}", f"t{n % 150}") for n in range(3000)]
TARGET = np.array([n // 150 == n % 150 % 20 for n in range(3000)])
RNG = np.random.default_rng(0)
COSINE, COSINE_EVAL = RNG.normal(0.2 + 0.35 * TARGET, 0.12, (2, 3000))
PLDA, PLDA_EVAL = RNG.normal(40 * TARGET - 25, 18, (2, 3000))
BY_CLASS = COSINE_EVAL[TARGET], COSINE_EVAL[~TARGET]
HALF = np.append(BY_CLASS[0], BY_CLASS[1][: TARGET.sum()])


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    """Returns the LLRs for lists of dev's and eval's scores."""
    monkeypatch.syspath_prepend(ROOT / "utils")
    key = put(tmp_path / "key", (f"{m} {t} {int(y)}" for (m, t), y in zip(PAIRS, TARGET, strict=True)))

    def run(dev, evals, *words):
        for option, files in (("dev", dev), ("eval", evals)):
            for number, scores in enumerate(files):
                rows = (f"{m} {t} {score}" for (m, t), score in zip(PAIRS, scores, strict=False))
                words += (f"--{option}={put(tmp_path / f'{option}{number}', rows)}",)
        costs = "--p-target=0.5", "--c-miss=1"
        monkeypatch.setattr("sys.argv", ["calibrate", f"--trials={key}", *costs, *words, str(tmp_path / "out")])
        import_file(ROOT / "utils/calibrate_scores.py").main()
        return np.array([*score_file(tmp_path / "out").values()])

    return run


@pytest.mark.parametrize("value", [-100, -9999, 999, -10])
@pytest.mark.parametrize("rows", [slice(0, 1), slice(1, 2), slice(0, None, 7)])
def test_placeholders_leave_the_calibration_as_without_their_trials(calibrate, capsys, value, rows):
    dev, kept = COSINE.copy(), np.ones(len(COSINE), bool)
    dev[rows], kept[rows] = value, False
    oracle = LogisticRegression(alpha=1e-9, class_weight="balanced", tol=1e-10).fit(COSINE[kept, None], TARGET[kept])
    llrs = calibrate([dev], [np.append(value, COSINE_EVAL[1:])])
    assert llrs[1:] == pytest.approx(oracle.decision_function(COSINE_EVAL[1:, None]), abs=0.02)
    assert abs(llrs[0]) < 25 and llrs[0] * value > 0 and "like placeholders: m0 t" in capsys.readouterr().err


def test_a_placeholder_in_one_file_of_a_fusion(calibrate):
    right = calibrate([COSINE, PLDA], [COSINE_EVAL, PLDA_EVAL])
    found = calibrate([COSINE, np.append(-1e5, PLDA[1:])], [COSINE_EVAL, PLDA_EVAL])
    assert found == pytest.approx(right, abs=0.3)


def test_many_mild_placeholders_never_turn_the_weight_round(calibrate):
    dev = np.where(TARGET & (np.arange(3000) % 4 == 0), -1.5, COSINE)
    with pytest.raises(UserError, match=r"such as -1\.5, turn the means"):
        calibrate([dev], [COSINE_EVAL])


@pytest.mark.parametrize("changed", [100 * COSINE_EVAL, COSINE_EVAL / 20, COSINE_EVAL - 1, PLDA_EVAL, PLDA_EVAL[:3]])
def test_eval_on_another_scale_is_refused(calibrate, tmp_path, changed):
    with pytest.raises(UserError, match=r"eval0: .* far outside the range of those of .*dev0; give both on one scale"):
        calibrate([COSINE], [changed])
    assert not (tmp_path / "out").exists() and len(calibrate([COSINE], [changed], "--as-is")) == len(changed)


@pytest.mark.parametrize("factor", [0.01, 0.4, 3])
def test_eval_that_is_stretched_about_its_centre_is_refused(calibrate, factor):
    with pytest.raises(UserError, match="give both on one scale"):
        calibrate([COSINE - 0.2], [factor * (COSINE_EVAL - 0.2)])


@pytest.mark.parametrize(("other", "other_eval"), [(PLDA, PLDA_EVAL), (COSINE_EVAL - 0.12, COSINE - 0.12)])
def test_eval_in_another_order_is_refused(calibrate, other, other_eval):
    with pytest.raises(UserError, match="give --eval in the order of --dev"):
        calibrate([COSINE, other], [other_eval, COSINE_EVAL])


@pytest.mark.parametrize("scores", [*BY_CLASS, HALF, COSINE_EVAL[:2], COSINE_EVAL + 0.03])
def test_eval_may_have_any_share_of_targets(calibrate, capsys, scores):
    assert len(calibrate([COSINE], [scores])) == len(scores) and not capsys.readouterr().err


@pytest.mark.parametrize(
    ("lost", "cause"), [("u-1,u-2", "with ',' between them"), ("u-1;spk", "with ';'"), ("u*1", "their separators")]
)
def test_another_separator_is_named(lost, cause):
    assert cause in near_miss([lost], ["u-1", "u-2"])
