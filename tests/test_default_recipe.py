"""The main job at its full size."""

import os
from pathlib import Path

import pytest
from helpers import ROOT, all_scores, assert_same_scores, results, run, score_file


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A finished run with the default settings: the one that VCSVM_DEFAULT_RUN names, or a new one."""
    if "VCSVM_DEFAULT_RUN" in os.environ:
        return Path(os.environ["VCSVM_DEFAULT_RUN"])
    folder = tmp_path_factory.mktemp("default")
    run("--recipe", ROOT, "--data", folder / "data", "--exp", folder / "exp")
    return folder / "exp"


def test_compensation_shows_and_the_data_is_called_simulated(local):
    eer = results(local).query("set == 'eval'").set_index("method").eer
    assert len(eer) == 8 and eer["none"] > 3 and max(eer["nap"], eer["vcsvm-weighted"]) < 0.8 * eer["none"]
    assert "Simulated" in (local / "report/RESULTS.md").read_text() and (local / "report/gamma_gsv.png").exists()


@pytest.mark.skipif("VCSVM_EXPORTED_LLRS" not in os.environ, reason="no wheel has exported that run, and scored eval")
def test_a_wheel_exports_the_best_row(local):
    rows = results(local).query("selected == 'true'")
    best = rows.query("set == 'dev'").set_index("method").eer.idxmin()
    expected = score_file(local / f"report/llr/gsv_eval_{best}")
    assert_same_scores(score_file(os.environ["VCSVM_EXPORTED_LLRS"]), expected, 1e-3)


@pytest.mark.skipif("SLURM_CONF" not in os.environ, reason="SLURM_CONF does not name a Slurm to test on")
def test_slurm_gives_the_same_scores(audio, spoken):
    audio.run("--cmd", "utils/slurm.py --mem 2G --max-jobs-run 2", "--nj", 2, "--stop-stage", 8)
    assert_same_scores(all_scores(audio.exp), spoken.scores)
