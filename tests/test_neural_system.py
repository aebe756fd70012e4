"""The system `neural` in run.sh and exported, with a tiny network on simulated voices."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from helpers import SMALL, assert_same_scores, put, results, run, score_file, table, vcsvm, write_conf
from scipy import signal
from tiny_networks import network

from vcsvm import System

SCENES = {"augment": "--copies=1 --scenes=25", "speech": "--detect=true", "neural": "--subtract-mean=false"}
SWEEP = "--methods=cosine,vcsvm-weighted --corank=4 --xi=3"


@pytest.fixture(scope="module")
def fused(spoken, tmp_path_factory):
    """Each speaker has a microphone of their own, which the tiny network can hear and the supervectors cannot.

    The UBM is so small that the supervectors make errors, and the fusion needs both systems.
    """
    folder = tmp_path_factory.mktemp("fused")
    data = shutil.copytree(spoken.data, folder / "data", ignore=shutil.ignore_patterns("wav", "stamp.json"))
    for name in ("train", "dev", "eval"):
        speakers, files = table(data / name / "utt2spk"), {}
        for utterance, file in table(data / name / "wav.scp").items():
            response = np.random.default_rng(list(speakers[utterance].encode())).normal(size=24)
            samples, rate = soundfile.read(file)
            files[utterance] = data / name / f"{utterance}.wav"
            soundfile.write(files[utterance], signal.lfilter(response / 15, 1, samples), rate)
        put(data / name / "wav.scp", (f"{utterance} {file}" for utterance, file in files.items()))
    conf = write_conf(folder / "conf", SMALL, sweep=SWEEP, ubm="--num-gauss=2 --num-iters=2", **SCENES)
    model, exp = network(folder / "n.onnx"), folder / "exp"
    options = "--systems", "gsv,neural", "--set", "neural.model=n.onnx"
    run("--data", data, "--exp", exp, "--conf", conf, *options, cwd=folder)
    return SimpleNamespace(folder=folder, exp=exp, model=model, data=data)


def assert_gives_the_reports_llrs(system, data, report_file, out):
    vcsvm("score", system, data / "eval", data / "eval/trials", out)
    assert_same_scores(score_file(out), score_file(report_file), 2e-3)


@pytest.mark.parametrize(("system", "method"), [("neural", "vcsvm-weighted"), ("fusion", "logistic")])
def test_an_export_gives_the_reports_llrs(fused, system, method, tmp_path):
    vcsvm("export", "--system", system, "--method", method, fused.exp, tmp_path / "system")
    llrs = fused.exp / f"report/llr/{system}_eval_{method}"
    assert_gives_the_reports_llrs(tmp_path / "system", fused.data, llrs, tmp_path / "llrs")
    index = (tmp_path / "system/system.json").read_text()
    assert [part["system"] for part in json.loads(index)["parts"]] == ["gsv"] * (system == "fusion") + ["neural"]
    assert str(fused.folder) not in index


def test_a_fusion_of_features_and_a_network_is_not_exported(fused, tmp_path):
    data = shutil.copytree(fused.data, tmp_path / "data", ignore=shutil.ignore_patterns("*.wav"))
    for name in ("train", "dev", "eval"):
        features = table(fused.exp / "mfcc" / name / "feats.scp")
        put(data / name / "feats.scp", (f"{u} {features[u]}" for u in table(data / name / "wav.scp")))
    exp = tmp_path / "exp"
    run("--reuse", fused.exp, "--data", data, "--exp", exp, "--set", "ubm.num-gauss=8")
    said = vcsvm("export", "--system", "fusion", exp, tmp_path / "system", ok=False)
    assert "needs both audio and your own features" in said
    assert "fusion" not in vcsvm("export", exp, tmp_path / "system").replace(str(tmp_path), "")


def test_the_copies_and_the_scenes_have_embeddings_and_a_rerun_makes_none(fused):
    assert any(utterance.endswith("-aug1") for utterance in table(fused.exp / "neural/vectors/train/vector.scp"))
    assert len(table(fused.exp / "neural/vectors/dev_scenes/vector.scp")) > 100
    assert "done in" not in run("--exp", fused.exp, "--stage", 4)


@pytest.fixture(scope="module")
def untrained(fused):
    """No train, and no key but the model's. Its network is gone after the export."""
    data, exp = fused.folder / "no_train", fused.folder / "untrained"
    for name in ("dev", "eval"):
        shutil.copytree(fused.data / name, data / name)
    conf = write_conf(fused.folder / "untrained_conf", report=SMALL["report"], **SCENES)
    model = shutil.copy(fused.model, fused.folder / "copy.onnx")
    run("--data", data, "--exp", exp, "--conf", conf, "--set", f"neural.model={model}")
    vcsvm("export", exp, fused.folder / "system")
    model.unlink()
    return SimpleNamespace(exp=exp, path=fused.folder / "system", files=table(data / "eval/wav.scp"))


def test_without_a_train_the_plain_cosine_is_calibrated_and_exported(fused, untrained, tmp_path):
    assert set(results(untrained.exp)["method"]) == {"cosine"}
    (scores,) = untrained.exp.glob("neural/scores/eval/cosine*/scores")
    system = System.load(untrained.path)
    for (model, test), score in list(score_file(scores).items())[:3]:
        first, second = system.embed(untrained.files[model]), system.embed(untrained.files[test])
        assert score == pytest.approx(first @ second / np.linalg.norm(first) / np.linalg.norm(second), abs=1e-5)
    llrs = untrained.exp / "report/llr/neural_eval_cosine"
    assert_gives_the_reports_llrs(untrained.path, fused.data, llrs, tmp_path / "llrs")


def test_enrol_verify_and_identify_give_the_llr_of_the_api(untrained, tmp_path):
    system, (first, second, *_) = System.load(untrained.path), untrained.files.values()
    llr = system.score(system.enrol(first), second)
    vcsvm("enrol", untrained.path, tmp_path / "store", "ann", first)
    assert float(vcsvm("verify", untrained.path, tmp_path / "store", "ann", second).split()[0]) == pytest.approx(
        llr, abs=1e-3
    )
    answer = "ann" if llr >= system.threshold else "none of them"
    assert f"{second}\t{answer}" in vcsvm("identify", untrained.path, tmp_path / "store", second)


def test_a_system_hears_only_devs_band_and_only_speech(untrained):
    system = System.load(untrained.path)
    samples, rate = soundfile.read(next(iter(untrained.files.values())))
    wide = signal.resample_poly(samples, 2, 1)
    whistle = 0.05 * np.sin(2 * np.pi * 6000 / 16000 * np.arange(len(wide))) * np.hanning(len(wide))
    assert system.embed(wide + whistle, 16000) == pytest.approx(system.embed(wide, 16000), abs=0.01)
    assert system.embed(samples / 100, rate) == pytest.approx(system.embed(samples, rate), abs=0.01)
    with pytest.raises(ValueError, match="holds no speech"):
        system.embed(np.random.default_rng(0).normal(0, 0.1, 5 * rate), rate)


def test_what_the_system_lacks_is_named_in_stage_1(audio, tmp_path):
    assert "give --set neural.model=FILE.onnx" in audio.run("--systems", "neural", ok=False)
    assert "gone.onnx: no such file" in audio.run("--set", f"neural.model={tmp_path}/gone.onnx", ok=False)


def test_a_set_at_a_lower_rate_than_dev_gets_a_warning(audio, tmp_path):
    files = {}
    for utterance, file in table(audio.data / "dev/wav.scp").items():
        files[utterance] = tmp_path / f"{utterance}.wav"
        soundfile.write(files[utterance], signal.resample_poly(soundfile.read(file)[0], 2, 1), 16000)
    put(audio.data / "dev/wav.scp", (f"{utterance} {file}" for utterance, file in files.items()))
    said = audio.run("--stop-stage", 1, "--set", f"neural.model={network(tmp_path / 'n.onnx')}")
    assert "warning: eval is at 8000 Hz, but dev at 16000 Hz" in said and "only" not in said
