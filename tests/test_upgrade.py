"""What the release d9a3ef0 stored, made by that code."""

import json
import os
import shutil
import sys

import kaldiio
import numpy as np
import pytest
from helpers import (
    ROOT,
    all_scores,
    assert_same_scores,
    call,
    checked_out,
    put,
    recipe_directory,
    results,
    run,
    speaker_vectors,
    write_conf,
)

from vcsvm import Backend, Models
from vcsvm.conf.options import as_text
from vcsvm.experiment import Experiment
from vcsvm.jobs.tasks import import_file
from vcsvm.step import read_settings
from vcsvm.systems import all_sections, all_systems


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return checked_out("d9a3ef0", tmp_path_factory.mktemp("release"))


def test_an_experiment_goes_on_with_one_more_xi(release, audio):
    settings = {
        "features": "--feature-mapping=true --mapping-num-gauss=4",
        "factors": "--channel-factors=4",
        "svm_factors": "--score-norm=s",
        "report": "--fuse=gsv:nap,gmm:none",
    }
    audio.set(**settings)
    places = "--data", audio.data, "--conf", audio.conf, "--systems", "gsv,factors,gmm"
    put(audio.conf / "report.conf", [settings["report"], "--resamples=100"])  # Without the keys that it lacked.
    for name in ("augment.conf", "speech.conf"):
        (audio.conf / name).unlink()
    release("./run.sh", *places, "--exp", audio.exp.with_name("old"))
    exp = audio.exp.with_name("old").rename(audio.exp)
    stored = [
        path
        for pattern in ("*.ark", "*.dubm", "*.npz", "scores", "u.npy")
        for path in exp.rglob(pattern)
        if path.is_file()
    ]
    times, scores, table = [path.stat().st_mtime_ns for path in stored], all_scores(exp), results(exp)

    run("--exp", exp, "--stage", 9)
    fused = table.system == "fusion"  # The report trains a fusion anew, and now regularises it.
    assert results(exp).system.equals(table.system) and results(exp).eer[~fused].equals(table.eer[~fused])
    audio.set(**settings, sweep="--xi=3,10")
    said = run("--exp", exp, "--stage", 7)
    assert said.count("dev: 1 points to compute, 3 up to date") == 2 and "dev inner products" not in said
    assert "done in" not in run("--exp", exp)
    assert [path.stat().st_mtime_ns for path in stored] == times and scores.items() <= all_scores(exp).items()

    settings["features"] += " --norm-window=300"
    audio.set(
        **settings, sweep="--xi=3,10", map="--relevance-factor=16 --posterior-scale=1", gmm="--relevance-factor=0"
    )
    run(*places, "--exp", new := exp.with_name("new"), "--stop-stage", 2)
    for name in ("train", "dev", "eval"):
        theirs, ours = (
            {key: values for ark in (home / "mfcc" / name).glob("*.ark") for key, values in kaldiio.load_ark(str(ark))}
            for home in (exp, new)
        )
        assert ours.keys() == theirs.keys() and max(abs(ours[key] - theirs[key]).max() for key in ours) < 1e-3
    # The release grew its mixtures by other splits, so both go on from its cepstra and its mixtures.
    shutil.rmtree(new / "mfcc")
    for name in ("mfcc", "mapping", "ubm"):
        shutil.copytree(exp / name, new / name)
    said = run(*places, "--exp", new, "--stop-stage", 8)
    assert "MFCC train: done" not in said and "UBM pass" not in said
    anew = all_scores(new)
    assert_same_scores({key: score for key, score in all_scores(exp).items() if key in anew}, anew, 5e-3)
    run("--exp", exp, "--stage", 7, "--stop-stage", 7, "--force")
    assert_same_scores({key: score for key, score in all_scores(exp).items() if key in scores}, scores, 1e-5)


def test_an_experiment_keeps_its_methods_in_a_conf_folder_of_its_own(release, vectors, tmp_path):
    conf = write_conf(tmp_path / "few", sweep="--corank=4 --xi=3 --gamma=1 --alpha=0.5")
    release("./run.sh", "--data", vectors.data, "--conf", conf, "--exp", vectors.exp, "--stop-stage", 7)
    scores, own = all_scores(vectors.exp), recipe_directory(tmp_path / "own")
    again = own / "run.sh", "--exp", vectors.exp, "--stage", 7, "--stop-stage", 7
    environment = {name: value for name, value in os.environ.items() if name not in ("VCSVM_ROOT", "PYTHONPATH")}
    call(*again, env=environment)
    assert all_scores(vectors.exp) == scores
    write_conf(vectors.exp / "kept_conf", sweep="--methods=none,plda")
    assert "kept: sweep.methods=none,plda" in call(*again, env=environment)
    assert {key[2] for key in all_scores(vectors.exp).keys() - scores} == {"plda_lda0"}


@pytest.mark.parametrize("dimension", [20, 1100])
def test_a_back_end_and_its_models_load(release, tmp_path, dimension):
    (train, speakers), others = speaker_vectors(20, 5, dimension), speaker_vectors(3, 3, dimension, 1)[0]
    np.savez(tmp_path / "data.npz", train=train, speakers=speakers, others=others)
    program = f"""
import numpy as np, os, vcsvm
os.chdir({str(tmp_path)!r})
data = np.load("data.npz")
backend = vcsvm.Backend("vcsvm-combined", 4, 3, 1, renorm=True, speaker_rank=5).fit(data["train"], data["speakers"])
models = backend.enrol(data["others"])
backend.save("backend.npz"), models.save("models.npz"), np.save("scores", backend.score(models, data["others"]))"""
    release(sys.executable, "-c", program)
    backend, expected = Backend.load(tmp_path / "backend.npz"), np.load(tmp_path / "scores.npy")
    assert not Models.load(tmp_path / "models.npz").backend  # So the release did write it.
    for models in (Models.load(tmp_path / "models.npz"), backend.enrol(others)):
        assert backend.score(models, others) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("condition", ["clean", "telephone"])
def test_an_experiment_of_the_librispeech_recipe_keeps_its_settings(release, tmp_path, condition):
    def options(layers):
        settings = read_settings(layers)
        systems = all_systems().keys() - {"neural"}  # The release did not have it.
        return {(name, s): as_text(settings.get(kind, s)) for name, kind in all_sections().items() for s in systems}

    (tmp_path / "experiment.json").write_text(
        json.dumps({"vcsvm_format": 1, "recipe": "egs/librispeech", "condition": condition})
    )
    release("sh", "-c", 'cp -r conf "$0/root" && cp -r egs/librispeech/conf "$0/own"', tmp_path)
    idle = {"augment": "--copies=0", "speech": "--detect=false"}
    write_conf(tmp_path / "new keys", idle, map="--posterior-scale=1", gmm="--relevance-factor=0")
    (tmp_path / "own" / condition).mkdir(exist_ok=True)
    import_file(ROOT / "utils/_kept_conf.py").keep_conf(tmp_path, tmp_path)
    assert options(Experiment.read(tmp_path).layers) == options(
        [tmp_path / name for name in ("new keys", "root", "own", f"own/{condition}")]
    )
