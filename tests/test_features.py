import dataclasses

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile
from helpers import public_data
from scipy import fft, signal

from vcsvm.arrays import seeded
from vcsvm.conf.schema import Mfcc
from vcsvm.data.samples import mfcc_extractor
from vcsvm.features.resampling import resample
from vcsvm.features.transforms import add_deltas, normalise, normalise_sliding, rasta
from vcsvm.features.vad import energy_vad

SETTINGS = {
    "kaldi": {},
    "paper": {"window_type": "hamming", "low_freq": 300, "high_freq": 3400},
    "voxceleb": {
        "sample_frequency": 16000,
        "frame_length": 25,
        "high_freq": -400,
        "num_mel_bins": 30,
        "snip_edges": False,
    },
    "c0": {"use_energy": False, "window_type": "blackman", "cepstral_lifter": 0, "remove_dc_offset": False},
    "windowed energy": {"raw_energy": False, "energy_floor": 1e4, "window_type": "hanning", "frame_shift": 7},
}


def kaldi_mfcc(samples, options):
    peer = knf.MfccOptions()
    frame = {"samp_freq": "sample_frequency", "frame_length_ms": "frame_length", "frame_shift_ms": "frame_shift"}
    for name in (*frame, "dither", "snip_edges", "window_type", "remove_dc_offset"):
        setattr(peer.frame_opts, name, getattr(options, frame.get(name, name)))
    peer.mel_opts.num_bins, peer.mel_opts.low_freq = options.num_mel_bins, options.low_freq
    peer.mel_opts.high_freq = options.high_freq
    for name in ("num_ceps", "use_energy", "raw_energy", "energy_floor", "cepstral_lifter"):
        setattr(peer, name, getattr(options, name))
    online = knf.OnlineMfcc(peer)
    online.accept_waveform(options.sample_frequency, samples.tolist())
    online.input_finished()
    return np.array([online.get_frame(n) for n in range(online.num_frames_ready)])


@pytest.mark.parametrize("name", SETTINGS)
def test_mfcc_matches_kaldis_algorithm_on_real_audio(name):
    options, worst = Mfcc(dither=0, **SETTINGS[name]), []
    for path in sorted(public_data("LibriSpeech").glob("*/*/*/*.flac"))[::20]:
        samples = np.rint(resample(soundfile.read(path, dtype="float32")[0] * 32768, 16000, options.sample_frequency))
        ours, theirs = mfcc_extractor(options)(samples, seeded()), kaldi_mfcc(samples, options)
        assert ours.shape == theirs.shape
        worst.append(np.abs(ours - theirs).max())
    print(f"{name}: {len(worst)} files, largest {max(worst):.1e}, median {np.median(worst):.1e}")
    assert max(worst) < 5e-2 and np.median(worst) < 1e-3


@pytest.mark.parametrize("length", [0, 30, 41, 159, 160, 1000])
@pytest.mark.parametrize("snip", [True, False])
def test_very_short_audio(length, snip):
    options, samples = Mfcc(dither=0, snip_edges=snip), np.random.default_rng(0).normal(0, 1000, length)
    theirs = kaldi_mfcc(samples, options).reshape(-1, 20)
    assert mfcc_extractor(options)(samples, seeded()) == pytest.approx(theirs, abs=5e-3)


def test_dither_has_the_stated_power_and_is_seeded():
    extractor = dataclasses.replace(mfcc_extractor(Mfcc()), dither=3.0)
    one, same, other = (extractor(np.zeros(80000), seeded(name)) for name in "aab")
    assert np.exp(one[:, 0]).mean() == pytest.approx(9 * 159, rel=0.03)
    assert (one == same).all() and (one != other).any()


FEATURES = np.random.default_rng(0).normal(5, 2, (50, 3)).astype(np.float32)


def test_deltas_are_regression_slopes():
    padded = np.pad(FEATURES, ((4, 4), (0, 0)), mode="edge")
    first = signal.savgol_filter(padded, 5, 1, deriv=1, axis=0)
    second = signal.savgol_filter(first, 5, 1, deriv=1, axis=0)
    assert add_deltas(FEATURES, 2, 2) == pytest.approx(np.hstack([padded, first, second])[4:-4], abs=1e-5)


@pytest.mark.parametrize("window", [7, 20, 300])
def test_sliding_normalisation(window):
    found = normalise_sliding(FEATURES, window, True, np.arange(50))
    for t in range(50):
        start = max(0, min(t - window // 2, 50 - window))
        near = FEATURES[start : start + window]
        assert found[t] == pytest.approx((FEATURES[t] - near.mean(axis=0)) / near.std(axis=0), abs=1e-4)
    if window > 50:
        assert found == pytest.approx(next(normalise(lambda: [FEATURES], len(FEATURES), True)), abs=1e-5)


def test_rasta_removes_an_offset_and_passes_syllable_rates():
    t = np.arange(4000) / 100
    out = rasta(np.stack([np.full(4000, 7.0), 3 + np.sin(2 * np.pi * 4 * t), np.sin(2 * np.pi * 28.9 * t)], axis=1))
    assert np.sqrt(2) * out[1000:-10].std(axis=0) == pytest.approx([0, 0.96, 0], abs=0.03)
    assert np.abs(out[:, 0]).max() < 1e-9


def test_vad_votes():
    energy = np.array([0, 0, 9, 9, 0, 9, 0, 0, 0, 3.0])
    assert energy_vad(energy, 2, 0.5, 0, 0.6).nonzero()[0].tolist() == [2, 3, 5]
    assert energy_vad(energy, 2, 0.5, 1, 0.6).nonzero()[0].tolist() == [2, 3, 4]


def test_subtract_mean_is_over_the_utterance():
    samples = np.random.default_rng(0).normal(0, 1000, 4000)
    theirs, ours = kaldi_mfcc(samples, Mfcc(dither=0)), mfcc_extractor(Mfcc(dither=0, subtract_mean=True))
    assert ours(samples, seeded()) == pytest.approx(theirs - theirs.mean(axis=0), abs=5e-3)


def test_the_mel_floor_adds_a_share_of_the_mean_spectrum():
    samples = np.random.default_rng(0).normal(size=8000) * np.repeat([3000, 10], 4000)
    options = Mfcc(dither=0, num_ceps=23, use_energy=False, cepstral_lifter=0)
    mel = np.exp(fft.idct(kaldi_mfcc(samples, options), norm="ortho"))
    found = mfcc_extractor(dataclasses.replace(options, mel_floor=0.1))(samples, seeded("unused"))
    assert found == pytest.approx(fft.dct(np.log(mel + 0.1 * mel.mean(axis=0)), norm="ortho"), abs=1e-3)
