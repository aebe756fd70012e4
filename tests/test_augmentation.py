"""The distortions against their definitions, and steps/augment_data_dir.py."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import SMALL, assert_same_scores, call, put, run, score_file, table, vcsvm, write_conf
from scipy import signal

from vcsvm.backend.form import QUICK
from vcsvm.data.roles import Roles
from vcsvm.data.trial_source import TrialSource
from vcsvm.distortion import effects, sounds
from vcsvm.distortion.kinds import KINDS, LEAD_IN
from vcsvm.distortion.scenes import Material, draw_scene
from vcsvm.step import read_settings

RATE = 8000
SOUND = np.random.default_rng(0).normal(0, 0.05, 2 * RATE).astype(np.float32)


def test_noise_is_added_at_its_signal_to_noise_ratio():
    added = effects.add_noise(SOUND, sounds.hum(2 * RATE, np.random.default_rng(1)), 12) - SOUND
    assert 10 * np.log10(np.sum(SOUND**2) / np.sum(added**2)) == pytest.approx(12, abs=1e-3)


@pytest.mark.parametrize("size", [50, 3000])
def test_a_room_is_a_convolution_without_delay(size):
    response = np.random.default_rng(1).normal(0, 0.1, size)
    response[20] = 1
    assert effects.reverberate(SOUND, response) == pytest.approx(np.convolve(SOUND, response)[20:][:16000], abs=1e-5)


def test_simulated_rooms_decay_in_the_time_of_real_ones():
    for seed in range(20):
        tail = sounds.room_response(RATE, np.random.default_rng(seed))[1:].astype(float)
        schroeder_db = 10 * np.log10(np.cumsum(tail[::-1] ** 2)[::-1] / np.sum(tail**2))
        assert 0.08 < 3 * np.count_nonzero((schroeder_db < -5) & (schroeder_db > -25)) / RATE < 1.7


def test_a_denoiser_of_no_strength_changes_nothing_and_a_gate_closes_on_what_is_faint():
    assert effects.suppress_noise(SOUND, RATE, 0, 0) == pytest.approx(SOUND, abs=1e-6)
    fading = np.concatenate([SOUND, SOUND / 100])  # The second half is 37 dB below the overall level.
    gated = effects.change_dynamics(fading, RATE, threshold_db=-17, slope=1)
    assert gated[:15000] == pytest.approx(fading[:15000], abs=1e-6)
    assert gated[17000:].std() / fading[17000:].std() == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("rate", [4000, 8000, 44100])
def test_every_kind_of_scene_distorts_and_keeps_the_level(rate):
    speech = signal.resample(SOUND, rate).astype(np.float32) * np.linspace(0, 1, rate, dtype=np.float32) ** 3
    for seed, kind in enumerate([*KINDS, LEAD_IN] * 3):
        rng = np.random.default_rng(seed)
        scene = draw_scene(kind, Material(rate, [lambda: SOUND]), rng)
        heard = scene.record(speech, rng)
        assert len(heard) == len(speech) or kind == LEAD_IN
        assert np.sqrt(np.mean(heard**2)) == pytest.approx(np.sqrt(np.mean(speech**2)), rel=1e-3)
        assert kind == LEAD_IN or np.abs(heard - speech).max() > 1e-6
        for odd in (speech[:0], speech[:3], 0 * speech):
            assert np.isfinite(scene.record(odd, rng)).all()


@pytest.fixture
def calls(tmp_path):
    """Two-sided recordings at 16 kHz with segments, behind a relative path and a command."""
    stereo = np.random.default_rng(0).normal(0, 0.05, (4 * 16000, 2)) * [1, 0.1]
    soundfile.write(tmp_path / "call.wav", stereo, 16000)
    put(tmp_path / "data/wav.scp", ["left call.wav", "right cat call.wav |"])
    put(tmp_path / "data/reco2file_and_channel", ["left call A", "right call B"])
    put(tmp_path / "data/segments", ["a/1 left 0 1", "a/2 left 2 4", "b/1 right 1 4"])
    put(tmp_path / "data/utt2spk", ["a/1 a", "a/2 a", "b/1 b"])
    put(tmp_path / "data/utt2session", ["a/1 monday", "a/2 monday", "b/1 friday"])

    def augment(out, *options, **keywords):
        return call("steps/augment_data_dir.py", *options, "data", out, cwd=tmp_path, **keywords)

    def copies(out):
        return {u: soundfile.read(file)[0] for u, file in table(tmp_path / out / "wav.scp").items() if "-aug" in u}

    return SimpleNamespace(augment=augment, copies=copies)


def test_the_step_keeps_the_originals_and_ties_the_copies_to_them(calls, tmp_path):
    calls.augment("out", "--copies", 6, "--nj", 1)
    originals = {f"{u}{end}": u for u in ("a/1", "a/2", "b/1") for end in ("", *(f"-aug{n}" for n in range(1, 7)))}
    assert table(tmp_path / "out/utt2uniq") == originals
    assert table(tmp_path / "out/utt2spk") == {u: u[0] for u in originals}
    assert table(tmp_path / "out/utt2session")["b/1-aug3"] == "friday"
    kinds = table(tmp_path / "out/utt2chan")
    assert {kinds.pop(u) for u in set(originals.values())} == {"clean"} and set(kinds.values()) <= {*KINDS}
    for name, samples in (first := calls.copies("out")).items():
        seconds, level = {"a/1": (1, 0.035), "a/2": (2, 0.035), "b/1": (3, 0.0035)}[originals[name]]
        assert len(samples) == seconds * RATE and samples.std() == pytest.approx(level, rel=0.1)
    call("utils/validate_data_dir.py", tmp_path / "out", cwd="/")
    assert "up to date" in calls.augment("out", "--copies", 6)

    calls.augment("fewer", "--copies", 2, "--max-copies", 4, "--nj", 2)
    assert len(fewer := calls.copies("fewer")) == 4 and {"a/1-aug1", "a/2-aug1", "b/1-aug1"} < fewer.keys()
    assert all(np.array_equal(samples, first[name]) for name, samples in fewer.items())
    assert "augmented already" in call("steps/augment_data_dir.py", tmp_path / "out", tmp_path / "again", ok=False)


def test_real_noises_and_rooms_are_used(calls, tmp_path):
    for name, samples in (("noises", np.sin(np.arange(44100) * 2 * np.pi * 1234 / 44100)), ("rooms", np.eye(1, 99)[0])):
        (tmp_path / name / "deep").mkdir(parents=True)
        soundfile.write(tmp_path / name / "deep/one.flac", samples / 2, 44100)
    calls.augment("out", "--copies", 20, "--noises", "noises", "--rooms", "rooms")
    kinds, copies = table(tmp_path / "out/utt2chan"), calls.copies("out")
    peaks = [np.abs(np.fft.rfft(samples[:RATE])).argmax() for u, samples in copies.items() if kinds[u] == "noise"]
    assert 1234 in peaks
    dry = signal.resample_poly(soundfile.read(tmp_path / "call.wav")[0][:16000, 0], 1, 2)
    assert max(np.corrcoef(copies[u], dry)[0, 1] for u in copies if kinds[u] == "room" and "a/1" in u) > 0.95
    soundfile.write(tmp_path / "rooms/deep/one.flac", np.zeros(99), 44100)
    assert "one.flac: is silent" in calls.augment("out", "--copies", 20, "--rooms", "rooms", ok=False)
    shutil.rmtree(tmp_path / "rooms/deep")
    assert "is no folder with files" in calls.augment("out", "--rooms", "rooms", ok=False)


@pytest.mark.parametrize(("count", "copies"), [(1000, 2000), (4000, QUICK - 4000), (QUICK, 0), (20000, 2000)])
def test_copies_do_not_make_a_quick_background_slow(tmp_path, count, copies):
    for name, size in (("train", count), ("dev", 1)):
        put(tmp_path / name / "wav.scp", (f"{name}{n} {n}.wav" for n in range(size)))
    settings = read_settings([write_conf(tmp_path / "conf", augment="--copies=2")])
    assert Roles(tmp_path, "", settings, TrialSource).copies == copies


def test_gmm_in_scenes_gives_the_reports_llrs_and_a_comparison_names_the_keys(spoken, tmp_path):
    """The baseline has a relevance factor of its own, but the conditions come from the supervectors."""
    exp, trials = tmp_path / "exp", spoken.data / "eval/trials"
    conf = write_conf(tmp_path / "conf", SMALL, augment="--scenes=25", speech="--detect=true", gmm="--cohort-size=8")
    run("--data", spoken.data, "--exp", exp, "--conf", conf, "--systems", "gmm")
    assert "only 6 speakers" in " ".join(vcsvm("export", exp, tmp_path / "system").split())
    vcsvm("score", tmp_path / "system", spoken.data / "eval", trials, tmp_path / "llrs")
    assert_same_scores(score_file(tmp_path / "llrs"), score_file(exp / "report/llr/gmm_eval_none"), 1e-3)

    run("--exp", tmp_path / "plain", "--reuse", exp, "--set", "augment.scenes=0")
    call("utils/compare_experiments.py", exp, tmp_path / "plain", tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/comparison.tsv", sep="\t")
    assert set(rows["augment.scenes"]) == {0, 25} and "augment.copies" not in rows
