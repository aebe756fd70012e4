"""Trials without labels, and runs without a dev or a train."""

import shutil

import numpy as np
import pytest
from helpers import call, lines, put, results, score_file, vcsvm


def test_an_eval_without_labels_gets_the_same_llrs_and_no_error_rates(vectors, tmp_path):
    pairs = [line.split()[:2] for line in lines(vectors.data / "eval/trials")]
    put(vectors.data / "bare", map(" ".join, pairs))
    put(vectors.data / "nist", ["modelid\tsegmentid\tside", *(f"{model}\t{test}\ta" for model, test in pairs)])
    places = " ".join(f"--{name}.dir=eval --{name}.trials={name}" for name in ("bare", "nist"))
    vectors.set(sets=f"--eval=bare,eval,nist {places}", report="--fuse=vectors:none,vectors:nap")
    assert "bare: its 256 trials have no labels" in vectors.run()
    table, llrs = results(vectors.exp), vectors.exp / "report/llr"
    for name, row in (("bare", "vectors_{}_nap"), ("nist", "fusion_{}_logistic")):
        assert lines(llrs / row.format(name)) == [line.rsplit(" ", 1)[0] for line in lines(llrs / row.format("eval"))]
        assert set(table.query("set == @name").eer) == {""} and all(table.query("set == @name").llrs)
    shutil.copyfile(vectors.data / "bare", vectors.data / "dev/trials")
    assert "dev/trials: has no labels" in vectors.run(ok=False)
    shutil.copyfile(vectors.data / "bare", vectors.data / "eval/trials")
    call("utils/subset_data_dir.py", "--gender=f", vectors.data / "eval", tmp_path / "part")
    assert {len(line.split()) for line in lines(tmp_path / "part/trials")} == {2}


def test_without_dev_the_pinned_points_are_scored_and_the_cosine_needs_no_train(vectors, tmp_path):
    shutil.rmtree(vectors.data / "dev")
    assert "--eval-points" in vectors.run(ok=False)
    vectors.set(sweep="--eval-points=nap:corank=4,cosine")
    assert "nothing was tuned" in vectors.run()
    table = results(vectors.exp)
    assert table.method.tolist() == ["nap", "cosine"] and table.eer.max() < 50 and set(table.act_dcf) == {""}
    vectors.set(sweep="--eval-points=nap:corank=3")
    assert "Run again with --stage 8" in vectors.run("--stage", 9, ok=False)
    vectors.set(sweep="--eval-points=nap:corank=4,cosine")
    vectors.run("--stage", 8)
    assert "no dev set" in vcsvm("export", vectors.exp, tmp_path / "system", ok=False)

    shutil.rmtree(vectors.data / "train")
    assert "--center=false" in vectors.run(ok=False)
    vectors.set(sweep="--eval-points=cosine", svm="--center=false")
    put(vectors.data / "eval/trials", [line.rsplit(" ", 1)[0] for line in lines(vectors.data / "eval/trials")])
    (vectors.data / "eval/utt2spk").unlink()
    vectors.run()
    unit = {name: vector / np.linalg.norm(vector) for name, vector in vectors.vectors["eval"].items()}
    found = score_file(vectors.exp / results(vectors.exp).scores.item())
    assert len(found) == 256 and found == pytest.approx({(m, t): unit[m] @ unit[t] for m, t in found}, abs=1e-5)
