"""The scoring axes of a sweep, the default sweep of short vectors, and what the report says of a sweep."""

import numpy as np
import pytest
from helpers import all_scores, lines, put, results, score_file, speaker_vectors, write_vector_dir

from vcsvm import Backend
from vcsvm.conf.schema import Svm, Sweep
from vcsvm.conf.sweep import parse_points, swept_points
from vcsvm.errors import UserError


def test_lists_of_svm_conf_are_axes_and_a_second_value_keeps_the_first(vectors):
    vectors.set(sweep="--methods=vcsvm-weighted,cosine --corank=all")
    vectors.run("--stop-stage", 7)
    before = score_file(vectors.exp / "vectors/scores/dev/vcsvm-weighted_corankall_xi3/scores")
    vectors.set(
        sweep="--methods=vcsvm-weighted,cosine --corank=all", svm="--c=10,0.5 --impostor-c=10,0.01 --score-norm=none,s"
    )
    assert "dev: 8 points to compute, 2 up to date" in vectors.run("--stage", 7)
    table = results(vectors.exp).query("method == 'vcsvm-weighted'")
    dev = (
        table[table.set == "dev"].astype({"c": float, "impostor_c": float}).set_index(["c", "impostor_c", "score_norm"])
    )
    assert len(set(dev.index)) == 8 and set(table.corank) == {"all"} and (table.selected == "true").sum() == 2
    assert dev[dev.selected == "true"].eer.item() == dev.eer.min()
    assert score_file(vectors.exp / dev.scores[10, 10, "none"]) == before
    assert score_file(vectors.exp / dev.scores[10, 10, "s"]) != before
    train, tests = vectors.vectors["train"], vectors.vectors["dev"]
    backend = Backend("vcsvm-weighted", "all", 3, c=0.5, impostor_c=0.01).fit(
        [*train.values()], [u[:-2] for u in train]
    )
    expected = backend.score(backend.enrol([tests["dev00-0"]]), tests["dev03-2"]).item()
    assert score_file(vectors.exp / dev.scores[0.5, 0.01, "none"])["dev00-0", "dev03-2"] == pytest.approx(
        expected, abs=1e-5
    )


def test_short_vectors_get_more_methods_by_default_and_the_papers_points_keep_their_names():
    long, short = ({p.name for p in swept_points(Sweep(), Svm(), "", 2000, own)} for own in (False, True))
    assert {"none", "nap_corank16", "vcsvm-combined_corank64_xi3_gammainf"} < long & short
    assert {name.split("_")[0] for name in long - short} == {"cosine-combined"}
    assert {name.split("_")[0] for name in short - long} == {"vcsvm-graded", "cosine", "cosine-graded", "plda"}


def test_a_method_with_lists_of_its_own():
    sweep, svm = Sweep(methods=("vcsvm-graded:xi=inf/3:impostor_c=0.01", "none"), gamma=(1.0,)), Svm(c=(1.0, 2.0))
    points = swept_points(sweep, svm, "", 6, True)
    assert [p.name for p in points][3:] == ["vcsvm-graded_xiinf_gamma1_c2_impostor-c0.01", "none_c1", "none_c2"]
    assert all(p.selectable for p in points) and parse_points([p.text for p in points], "", svm) == points
    for methods, words in (
        ("cosine:c=1", "also have score-norm"),
        ("nap:corank=", "expected nap:corank=VALUE"),
        ("nop", "nap"),
    ):
        with pytest.raises(UserError, match=words):
            swept_points(Sweep(methods=(methods,)), svm, "", 99, True)
    with pytest.raises(UserError, match="gives 6 points"):
        swept_points(sweep, svm, "", 5, True)


def test_constant_models_are_reported(vectors):
    rng = np.random.default_rng(0)
    train = rng.normal(size=(600, 3)).astype(np.float32)
    write_vector_dir(vectors.data / "train", train, {f"t{n}": f"s{n // 3}" for n in range(600)})
    dev = speaker_vectors(8, 5, 3)[0]
    dev *= np.repeat([0.1, 0.1, 0.1, 9, 9, 9, 9, 9], 5)[:, None] / np.linalg.norm(dev, axis=1, keepdims=True)
    write_vector_dir(vectors.data / "dev", dev, {u: u[:5] for u in vectors.vectors["dev"]})
    put(vectors.data / "sets.conf", ["--eval="])
    vectors.set(sweep="--methods=none", svm="--length-norm=false --impostor-c=10,1e-4")
    said = vectors.run()
    assert "at 1 of 2 points, some models give every test the same score; at none_impostor-c10, 3 of 8 do" in said
    assert lines(vectors.exp / "vectors/scores/dev/none_impostor-c10/constant") == ["dev00-0", "dev01-0", "dev02-0"]
    flat = [s for key, s in all_scores(vectors.exp).items() if key[2:4] == ("none_impostor-c10", "dev01-0")]
    assert flat == pytest.approx([-1] * 32, abs=1e-6) and results(vectors.exp).n_constant.tolist() == [0, 3]


def test_a_tuned_value_on_the_edge_of_its_grid_is_named(vectors):
    vectors.set(sweep="--methods=vcsvm-equal,vcsvm-weighted:xi=0/1e-9,nap --xi=1e-9,1e-8,inf", sets="--eval=")
    assert "so a wider one may do better: vcsvm-equal (ξ 1e-09).\n" in vectors.run()  # Ties go to the smaller ξ.
