"""Tempered posteriors, frame subsampling and streams, against their definitions."""

import kaldiio
import numpy as np
import pytest
from helpers import all_scores, call, results, write_conf
from scipy import special
from test_gmm import log_densities

from vcsvm.features.transforms import add_deltas
from vcsvm.io.dubm import read_dubm


def loaded(scp):
    return dict(kaldiio.load_scp(str(scp)))


def test_tempered_supervectors_and_joined_streams(audio, tmp_path):
    settings = {"features": "--norm=none", "ubm": "--subsample=1 --num-gauss=8", "sets": "--eval="}
    audio.set(**settings, map="--posterior-scale=1")
    audio.run("--systems", "gsv,gmm", "--stop-stage", 7)
    exp, baseline = audio.exp, {key: s for key, s in all_scores(audio.exp).items() if key[0] == "gmm"}
    write_conf(audio.conf / "streams/wide", mfcc="--frame-length=30 --num-ceps=12 --mel-floor=0.1")
    audio.set(**settings, map="--posterior-scale=0.4 --frame-subsampling=2")
    assert "Run again with --stage 3" in audio.run("--stage", 7, ok=False)
    assert "UBM pass" not in audio.run("--stage", 3, "--stop-stage", 4)
    audio.set(**settings, map="--posterior-scale=0.4 --frame-subsampling=2", run="--streams=wide")
    assert "Run again with --stage 4" in audio.run("--stage", 7, ok=False)
    audio.run("--stage", 4)
    assert {key: s for key, s in all_scores(exp).items() if key[0] == "gmm"} == pytest.approx(baseline, abs=1e-5)
    assert "--frame-length=30" in (exp / "report/RESULTS.md").read_text() and "gsv" in set(results(exp).system)

    ubm = read_dubm(exp / "ubm/final.dubm")

    def statistics(name, step):
        vad = loaded(exp / "vad" / name / "vad.scp")
        for utterance, cepstra in loaded(exp / "mfcc" / name / "feats.scp").items():
            frames = add_deltas(cepstra, 2, 3)[vad[utterance] > 0][::step].astype(float)
            posteriors = special.softmax(0.4 * log_densities(ubm, frames), axis=1)
            yield utterance, posteriors.sum(axis=0)[:, None], posteriors.T @ frames

    counts, first = (sum(parts) for parts in [*zip(*statistics("train", 1), strict=True)][1:])
    found = loaded(exp / "gsv/vectors/dev/vector.scp")
    for utterance, n, f in statistics("dev", 2):
        expected = (f - n * first / counts) / (n + 2) * np.sqrt(counts / counts.sum() / ubm.variances)
        assert found[utterance] == pytest.approx(expected.ravel(), abs=1e-4)

    def kernel(folder, centred):
        dev, train = (np.stack([*loaded(exp / folder / name / "vector.scp").values()]) for name in ("dev", "train"))
        dev = dev - centred * train.mean(axis=0)
        return dev @ dev.T / np.outer(*[np.linalg.norm(dev, axis=1)] * 2)

    average = (kernel("gsv/vectors", True) + kernel("streams/wide/vectors", True)) / 2
    assert kernel("gsv/joined", False) == pytest.approx(average, abs=1e-5)
    assert np.load(exp / "gsv/subspaces/mean.npy").shape == (8 * 3 * (20 + 12),)

    arguments = "--posterior-scale=0.5", exp / "ubm", exp / "vad/dev", tmp_path / "out"
    assert "is for --posterior-scale=0.4" in call("steps/extract_vectors.py", *arguments, ok=False)
    audio.set(**settings, map="--posterior-scale=0.4 --frame-subsampling=2", run="--streams=")
    assert "Run again with --stage 4" in audio.run("--stage", 7, ok=False)
    audio.set(**settings, run="--streams=wid")
    assert "streams/wid; the nearest is wide" in audio.run("--stop-stage", 1, ok=False)
