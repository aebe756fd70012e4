"""Backgrounds too large for a full eigenproblem or a Gram matrix, at sizes where the oracles can still follow."""

import json

import numpy as np
import oracles
import pytest
from helpers import all_scores, assert_same_scores, lines, put, score_file, speaker_vectors, vcsvm, write_vector_dir
from sklearn.svm import SVC
from test_svm import ENROLMENTS, OTHERS, SPEAKERS, TRAIN, ours

from vcsvm import Backend
from vcsvm.backend import scatter
from vcsvm.backend.axes import ALL
from vcsvm.backend.form import Form, form_of
from vcsvm.backend.lanczos import leading_pairs
from vcsvm.backend.points import Point

FORMS = {"vectors": Form(large=True, corank=16), "gram": Form(long=True, corank=16)}


@pytest.mark.parametrize(
    ("size", "rank", "decay"), [(900, 2000, 0), (900, 2000, 1), (900, 20, 0.5), (130, 500, 0), (30, 30, 0), (200, 0, 0)]
)
def test_leading_pairs_equal_those_of_the_whole_problem(size, rank, decay):
    roots = np.random.default_rng(0).normal(size=(size, rank)) * np.arange(1.0, rank + 1) ** -decay
    matrix, widths = roots @ roots.T, []
    values, vectors = leading_pairs(lambda block: widths.append(block.shape[1]) or matrix @ block, size, 40)
    expected, directions = (part[..., ::-1][..., :40] for part in np.linalg.eigh(matrix))
    assert values == pytest.approx(expected, rel=1e-9, abs=1e-12 * expected[0] + 1e-20)
    assert vectors.T @ vectors == pytest.approx(np.eye(len(values)), abs=1e-10)
    assert np.abs(np.vecdot(vectors.T, directions.T))[:rank] == pytest.approx(1, abs=1e-8)
    assert sum(widths) < size / 2 or not decay


@pytest.mark.parametrize("criterion", ["within-speaker", "speaker-pairs", "channel-pairs"])
def test_leading_directions_equal_those_of_the_explicit_scatter(criterion):
    s = oracles.prepared(speaker_vectors(70, 5, 300)[0])[0]
    groups = np.minimum(np.arange(len(s)) // 5, 60) if "speaker" in criterion else np.arange(len(s)) % 7 % 4
    same = groups[:, None] == groups
    pairs = {"within-speaker": same / same.sum(axis=1), "speaker-pairs": same, "channel-pairs": ~same}[criterion] * 1.0
    values, u = (part[..., ::-1][..., :12] for part in np.linalg.eigh(s.T @ (np.diag(pairs.sum(axis=1)) - pairs) @ s))
    for found in (
        scatter.from_many_vectors(s.astype(np.float32), None, groups, criterion, 12),
        scatter.from_gram(s @ s.T, groups, groups, criterion, 12).mapped(s.T),
    ):
        assert found.eigenvalues == pytest.approx(values / len(s), rel=1e-5)
        assert found.u @ found.u.T == pytest.approx(u @ u.T, abs=1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("c", [10, 0.3])
@pytest.mark.parametrize(
    ("method", "axes"),
    [
        ("none", {}),
        ("nap", {"corank": 5}),
        ("vcsvm-weighted", {"corank": 12, "xi": 22}),
        ("vcsvm-speaker", {"gamma": np.inf}),
        ("vcsvm-combined", {"corank": 5, "xi": 3, "gamma": 1}),
    ],
)
def test_scores_equal_the_primal(monkeypatch, form, c, method, axes):
    monkeypatch.setattr("vcsvm.api.form_of", lambda *_: FORMS[form])
    train, others = oracles.prepared(TRAIN, OTHERS)
    for scores, rows in zip(ours(method, c, **axes), ENROLMENTS, strict=True):
        w, b = oracles.primal_svm(others[rows], train, c, *oracles.penalties(train, SPEAKERS, method, **axes))
        assert scores == pytest.approx(others @ w + b, abs=1e-4)


@pytest.mark.parametrize(("corank", "renorm"), [(157, False), (160, False), (160, True)])
def test_nap_that_removes_nearly_all_of_the_scatter_equals_libsvm(monkeypatch, corank, renorm):
    """The scatter has the rank 160. Each speaker's utterances then coincide, and the kernel is singular."""
    monkeypatch.setattr("vcsvm.api.form_of", lambda *_: Form(large=True, corank=256))
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(42), 5)
    vectors = (rng.normal(size=(42, 1200))[speakers] + rng.normal(size=(210, 1200))).astype(np.float32)
    backend = Backend("nap", corank=corank, renorm=renorm).fit(vectors[:200], speakers[:200])
    train, others = oracles.prepared(vectors[:200], vectors[200:])
    u = oracles.subspaces(train, speakers[:200])[0][:, :corank]
    train, others = (part - part @ u @ u.T for part in (train, others))
    if renorm:
        train, others = (part / np.linalg.norm(part, axis=1, keepdims=True) for part in (train, others))
    svc = SVC(C=10, kernel="linear", tol=1e-7).fit(np.vstack([others[:1], train]), np.arange(201) == 0)
    scores = backend.score(backend.enrol(vectors[200:201]), vectors[200:])[0]
    assert scores == pytest.approx(svc.decision_function(others), abs=1e-4)


def test_unit_length_and_a_soft_margin_equal_libsvm_and_survive_saving(monkeypatch, tmp_path):
    monkeypatch.setattr("vcsvm.api.form_of", lambda *_: FORMS["vectors"])
    Backend("nap", corank=5, renorm=True, impostor_c=0.05).fit(TRAIN, SPEAKERS).save(tmp_path / "saved.npz")
    backend, (train, others) = Backend.load(tmp_path / "saved.npz"), oracles.prepared(TRAIN, OTHERS)
    u = oracles.subspaces(train, SPEAKERS)[0][:, :5]
    train, others = ((rest := v - v @ u @ u.T) / np.linalg.norm(rest, axis=1, keepdims=True) for v in (train, others))
    svc = SVC(C=1, kernel="linear", tol=1e-9, class_weight={True: 10, False: 0.05})
    svc.fit(np.vstack([others[:1], train]), np.arange(len(train) + 1) == 0)
    assert backend.score(backend.enrol(OTHERS[:1]), OTHERS)[0] == pytest.approx(svc.decision_function(others), abs=1e-4)


def test_what_fits_keeps_every_direction_that_is_asked_for():
    nap, wccn, speaker = Point("nap", 300), Point("wccn", alpha=0.5), Point("vcsvm-speaker", gamma=1.0)
    assert form_of(4000, 77824, [nap], 16e9) == form_of(15000, 30720, [nap, wccn], 16e9) == Form(long=True)
    assert form_of(10**6, 256, [nap], 1e9) == form_of(10**5, 2048, [nap], 16e9) == Form()
    assert form_of(15000, 30720, [nap], 16e9) == Form(long=True, corank=512)
    assert form_of(40000, 15360, [nap, wccn, Point("nap", ALL)], 16e9) == Form(False, True, 512, has_v=False)
    assert form_of(15000, 30720, [speaker], 8e9) == Form(False, True, 256, has_v=True)


def test_the_recipe_within_less_memory_gives_the_same_scores(vectors, tmp_path):
    for name, speakers in {"train": 300, "dev": 8, "eval": 8}.items():
        made, labels = speaker_vectors(speakers, 5, 1100, seed=len(name))
        made += np.random.default_rng(speakers + len(name)).normal(0, 15, made.shape).astype(np.float32)
        write_vector_dir(
            vectors.data / name, made, {f"{name}{k:02d}-{n % 5}": f"{name}{k:02d}" for n, k in enumerate(labels)}
        )
    put(vectors.data / "train/spk2gender", (f"train{k:02d} f" for k in range(300)))
    sweep = "--methods=none,wccn,vcsvm-combined,cosine-vcsvm:score-norm=as,nap:score-norm=z --gamma=1 --alpha=0.5"
    vectors.set(sweep=sweep, svm="--cohort-size=100")
    vectors.run("--stop-stage", 7)
    whole = {key: score for key, score in all_scores(vectors.exp).items() if "wccn" not in key[2]}

    vectors.set(sweep=sweep, svm="--cohort-size=100", run="--max-memory-gb=0.05")
    assert "done in" not in vectors.run("--stage", 6, "--stop-stage", 7)  # What has every direction stays.
    vectors.exp = tmp_path / "large"
    assert "wccn needs every direction of U" in vectors.run()
    assert json.loads((vectors.exp / "vectors/subspaces/info.json").read_text())["large"]
    assert_same_scores({key: score for key, score in all_scores(vectors.exp).items() if key[1] == "dev"}, whole)

    vcsvm("export", "--method", "vcsvm-combined", vectors.exp, tmp_path / "system")
    vcsvm("score", tmp_path / "system", vectors.data / "eval", vectors.data / "eval/trials", tmp_path / "llrs")
    assert_same_scores(
        *map(score_file, (tmp_path / "llrs", vectors.exp / "report/llr/vectors_eval_vcsvm-combined")), 1e-3
    )

    vectors.set(sweep="--methods=nap --corank=300", run="--max-memory-gb=0.05")
    assert "corank 512, but was corank 256 and V. Run again with --stage 6" in vectors.run("--stage", 7, ok=False)
    vectors.run("--stage", 6, "--stop-stage", 7)
    assert lines(vectors.exp / "vectors/scores/dev/nap_corank300/scores")
