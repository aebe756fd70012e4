"""Calibration for the number of enrolment utterances, and of other people's score files."""

import numpy as np
import pytest
from helpers import call, lines, put, results, score_file, speaker_vectors, write_vector_dir
from sklearn.linear_model import LogisticRegression

from vcsvm.data.datadir import DataDir
from vcsvm.data.trial_set import TrialSet
from vcsvm.data.varied import with_varied_enrolment
from vcsvm.evaluation.score_shift import ScoreShift


def test_a_known_shift_is_found_whatever_the_share_of_targets():
    rng, sizes = np.random.default_rng(0), np.repeat([1, 2, 4, 16], 20000)
    target = rng.random(len(sizes)) < 0.5 / np.sqrt(sizes)
    usual, x = rng.normal(3 * target), np.sqrt(2 / sizes) - 1
    shift = ScoreShift.fit((usual - 2 * x) / (1 + 0.4 * x), target, sizes, 2, 0.1)
    assert [shift.stretch, shift.shift] == pytest.approx([0.4, 2], abs=0.1)
    assert shift(usual, np.full(len(usual), 2)) == pytest.approx(usual)


def write_sessions(folder, speakers, seed):
    """Ten utterances a speaker, two to a session. Returns their ids by speaker."""
    vectors, labels = speaker_vectors(speakers, 10, 30, seed)
    ids = {f"{folder.name}{label}-{n % 10 // 2}-{n % 2}": f"{folder.name}{label}" for n, label in enumerate(labels)}
    write_vector_dir(folder, vectors + 3 * np.random.default_rng(seed).normal(size=vectors.shape), ids)
    return [*zip(*[iter(ids)] * 10, strict=True)]


def test_llrs_hold_for_more_enrolment_than_dev_has(vectors):
    _, dev, people = (write_sessions(vectors.data / name, 60, n) for n, name in enumerate(("train", "dev", "eval")))
    for name in ("train", "dev", "eval"):
        (vectors.data / name / "spk2gender").unlink()
    pairs = [
        (own[0], test, own is other) for own in dev for other in dev for test in other[2 : None if own is other else 5]
    ]
    put(vectors.data / "dev/trials", (f"{model} {test} {int(same)}" for model, test, same in pairs))
    put(vectors.data / "eval/model2utt", (f"m{n} {' '.join(own[:6])}" for n, own in enumerate(people)))
    pairs = [(n, test, own is other) for n, own in enumerate(people) for other in people for test in other[6:]]
    put(vectors.data / "eval/trials", (f"m{n} {test} {int(same)}" for n, test, same in pairs))

    made = with_varied_enrolment(TrialSet.in_directory(DataDir(vectors.data / "dev", "")))
    assert {*made.sizes.tolist()} == {1, 2, 3, 5, 8}
    for model, test, target in zip(made.trials.model, made.trials.test, made.trials.target, strict=True):
        speaker, session, _ = made.trials.tests[test].split("-")
        assert all(
            (u.split("-")[0] == speaker) == target and not u.startswith(f"{speaker}-{session}")
            for u in made.enrolments[model]
        )

    vectors.set(sweep="--methods=vcsvm-weighted,cosine")
    assert "do not allow for that" not in vectors.run()
    rows = results(vectors.exp).query("set == 'eval'")
    assert (rows.act_dcf < 1.3 * rows.min_dcf + 0.08).all()
    scores = vectors.exp / "vectors/scores"
    assert "do not allow for that" in call(
        "steps/make_report.py", scores / "dev", scores / "eval", vectors.exp / "plain/report"
    )
    plain = results(vectors.exp / "plain").query("set == 'eval'")
    assert (plain.eer == rows.eer).all() and (plain.cllr > rows.cllr).all()
    assert (plain.cllr - plain.min_cllr).max() > 2 * (rows.cllr - rows.min_cllr).max()


def test_a_models_size_counts_only_utterances_that_have_a_vector(vectors):
    folder = vectors.data / "dev"
    scp = put(folder / "part.scp", [line for line in lines(folder / "vector.scp") if not line.startswith("dev00-1")])
    put(folder / "trials", ["dev00 dev00-4 1", "dev01 dev00-4 0"])
    assert TrialSet.in_directory(DataDir(folder, "", scps=[scp])).sizes.tolist() == [4, 5]


def test_any_score_files_are_calibrated_and_fused(tmp_path):
    rng, (model, test) = np.random.default_rng(0), np.divmod(np.arange(30 * 150), 150)
    target, pairs = model == test // 5, [f"{m} {1000 + t}" for m, t in zip(model, test, strict=True)]
    first, second = rng.normal(2 * target), 40 + 9 * rng.normal(2 * target)
    put(tmp_path / "trials", (f"{pair} {'non' * (not y)}target" for pair, y in zip(pairs, target, strict=True)))
    put(tmp_path / "a", (f"{pair} {score}" for pair, score in zip(pairs, first, strict=True)))
    put(tmp_path / "b", [f"{score} {pair}" for pair, score in zip(pairs, second, strict=True)][::-1])
    put(tmp_path / "new", ["1 7 8 0.5", "0 9 8 2.5"])
    tool = "utils/calibrate_scores.py", "--trials=trials", "--p-target=0.5", "--c_miss=1"
    call(*tool, "--dev=a", "--eval=new", "out", cwd=tmp_path)
    peer = LogisticRegression(alpha=1e-9, class_weight="balanced", tol=1e-9).fit(first[:, None], target)
    assert [*score_file(tmp_path / "out").values()] == pytest.approx(peer.decision_function([[0.5], [2.5]]), abs=1e-3)
    assert "cross-validated EER" in call(*tool, "--dev=a", "--dev=b", "out", cwd=tmp_path)
    exact = 2 * (first - 1) + 2 * ((second - 40) / 9 - 1)
    assert np.corrcoef([*score_file(tmp_path / "out").values()], exact)[0, 1] > 0.98
    assert lines(tmp_path / "out")[0].endswith(" target")
    assert "is an input" in call(*tool, "--dev=a", "a", cwd=tmp_path, ok=False)
