"""Audio as phones, browsers and careless recorders write it."""

import struct

import av
import numpy as np
import pytest
import soundfile
from helpers import public_data
from scipy import signal
from test_audio import NOISE, utterances

from vcsvm.errors import UserError
from vcsvm.io.audio import audio_info, decode

RATE = 16000
TIME = np.arange(3 * RATE) / RATE
SWEEP = 0.3 * signal.chirp(TIME, 200, 3, 2500)
PHONE_FORMS = {
    "m4a": ("ipod", "aac", {}),
    "m4a with its index first": ("mp4", "aac", {"movflags": "faststart"}),
    "Safari's mp4": ("mp4", "aac", {"movflags": "frag_keyframe+empty_moov", "frag_duration": "500000"}),
    "aac": ("adts", "aac", {}),
    "aac with a tag": ("adts", "aac", {"write_id3v2": "1"}),
    "webm": ("webm", "libopus", {}),
    "Chrome's webm": ("webm", "libopus", {"live": "1"}),
    "lossless m4a": ("ipod", "alac", {}),
}


def encode(path, samples, form):
    container_format, codec, options = PHONE_FORMS[form]
    with av.open(str(path), "w", format=container_format, options=options) as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.rint(samples[None] * 32768).astype(np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("form", PHONE_FORMS)
@pytest.mark.parametrize("entry", ["call.mp3", "cat call.mp3 |"])
def test_a_phones_recording_is_read_whatever_its_name(tmp_path, form, entry):
    encode(tmp_path / "call.mp3", SWEEP, form)
    found, right = utterances(tmp_path, wav_scp=[f"u {entry}"])["u"] / 32768, SWEEP[::2]
    delay = signal.correlate(found, right, "valid").argmax()
    assert len(found) - len(right) < 0.2 * 8000 and np.std(found[delay:][: len(right)] - right) < 0.25 * np.std(right)
    assert audio_info(entry, str(tmp_path)).seconds == pytest.approx(3, abs=0.2)


def test_lossless_audio_is_exact_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("vcsvm.io.audio._BLOCK", 5000)
    samples, rate = decode(str(encode(tmp_path / "a", SWEEP, "lossless m4a")), "")
    assert rate == RATE and np.array_equal(samples[:, 0], np.rint(SWEEP * 32768))


def test_amr_gives_160_samples_for_each_frame(tmp_path):
    frame = b"\x3c" + bytes(31)  # 12.2 kbit/s, by RFC 4867.
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + 100 * frame)
    samples, rate = decode("a.amr", str(tmp_path))
    assert (samples.shape, rate) == ((16000, 1), 8000)


@pytest.mark.parametrize("form", ["m4a", "m4a with its index first", "webm", "lossless m4a"])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.8])
def test_a_cut_one_is_refused_if_it_states_its_length(tmp_path, form, share):
    whole = encode(tmp_path / "a", SWEEP, form).read_bytes()
    (tmp_path / "a").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(UserError, match="a is truncated"):
        decode("a", str(tmp_path))


def test_a_hole_in_a_webm_is_refused(tmp_path):
    whole = encode(tmp_path / "a", np.tile(SWEEP, 8), "webm").read_bytes()
    third = len(whole) // 3
    (tmp_path / "a").write_bytes(whole[:third] + bytes(third) + whole[2 * third :])
    with pytest.raises(UserError, match="damaged"):
        decode("a", str(tmp_path))


def test_cut_shorten_is_refused(tmp_path):
    whole = public_data("sphere/123_2pcle_shn.sph").read_bytes()
    (tmp_path / "a").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError, match="a is truncated"):
        decode("a", str(tmp_path))


def test_a_playlist_is_not_followed(tmp_path):
    encode(tmp_path / "other.m4a", SWEEP, "m4a")
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile other.m4a\n")
    with pytest.raises(UserError, match="cannot be decoded"):
        decode("a.m4a", str(tmp_path))


@pytest.mark.parametrize("tag", [b"TAG" + bytes(125), b"APETAGEX" + bytes(3000)])
@pytest.mark.parametrize("block", [5000, 10000, 1 << 22])
def test_a_flac_with_a_tag_at_its_end(tmp_path, monkeypatch, tag, block):
    monkeypatch.setattr("vcsvm.io.audio._BLOCK", block)
    samples = np.rint(NOISE * 9000).astype(np.int16)
    soundfile.write(tmp_path / "a.flac", samples, 8000)
    (tmp_path / "b.flac").write_bytes((tmp_path / "a.flac").read_bytes() + tag)
    assert np.array_equal(decode("b.flac", str(tmp_path))[0][:, 0], samples)


@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
@pytest.mark.parametrize("less", [0, 8])
def test_a_wav_whose_data_size_counts_its_header(tmp_path, subtype, less):
    soundfile.write(tmp_path / "a.wav", NOISE, 8000, subtype)
    wav = bytearray((tmp_path / "a.wav").read_bytes())
    struct.pack_into("<I", wav, wav.index(b"data") + 4, len(wav) - less)
    (tmp_path / "b.wav").write_bytes(wav)
    assert np.array_equal(decode("b.wav", str(tmp_path))[0], decode("a.wav", str(tmp_path))[0])


@pytest.mark.parametrize("subtype", ["FLOAT", "DOUBLE"])
def test_floats_on_either_scale(tmp_path, monkeypatch, subtype):
    monkeypatch.setattr("vcsvm.io.audio._BLOCK", 5000)
    samples = np.append(np.zeros(12000), NOISE)
    for scale, right in ((1, 32768), (3, 3 * 32768), (32768, 32768), (300, 300)):
        soundfile.write(tmp_path / "a.wav", scale * samples, 8000, subtype)
        assert decode("a.wav", str(tmp_path))[0][:, 0] == pytest.approx(right * samples, abs=0.01)
    soundfile.write(tmp_path / "a.wav", 2**31 * samples, 8000, subtype)
    with pytest.raises(UserError, match="scale them to lie between -1 and 1"):
        decode("a.wav", str(tmp_path))


def talk(seed, seconds=8):
    """Bursts of noise, like syllables."""
    rng = np.random.default_rng(seed)
    return 0.1 * np.repeat(rng.random(4 * seconds) < 0.5, 2000) * rng.normal(size=8000 * seconds) + hiss(-70, seconds)


def hiss(dbfs, seconds=8):
    return np.random.default_rng(-dbfs).normal(0, 10 ** (dbfs / 20), 8000 * seconds)


ANN, BOB = talk(1), talk(2)
ONE_VOICE = {  # The channels, and the right one.
    "dithered": ([ANN + hiss(-90), ANN + hiss(-91)], 0),
    "beside zeros": ([0 * ANN, ANN], 1),
    "beside hiss": ([hiss(-45), ANN], 1),
    "beside a hum": ([0.01 * np.sin(np.arange(len(ANN)) / 25), ANN], 1),
    "panned": ([0.2 * ANN, ANN], 1),
    "inverted": ([ANN, -ANN], 0),
    "two microphones": ([ANN, 0.7 * np.roll(ANN, 30) + hiss(-55)], 0),
    "on one of four": ([0 * ANN, hiss(-60), ANN, hiss(-61)], 2),
}
TWO_VOICES = {
    "a call": [ANN, BOB],
    "with crosstalk": [ANN + 0.1 * BOB, BOB + 0.1 * ANN],
    "one in loud noise": [ANN + hiss(-20), BOB],
    "one far quieter": [ANN, BOB / 50],
    "one only at the end": [ANN, np.append(np.zeros(40000), BOB[40000:])],
    "one after the other": [np.append(ANN[:32000], np.zeros(32000)), np.append(np.zeros(32000), BOB[32000:])],
}


@pytest.mark.parametrize("block", [20000, 1 << 22])
@pytest.mark.parametrize("name", ONE_VOICE)
def test_stereo_of_one_voice_gives_its_channel(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr("vcsvm.io.audio._BLOCK", block)
    channels, right = ONE_VOICE[name]
    soundfile.write(tmp_path / "a.wav", np.stack(channels, axis=1), 8000)
    assert np.abs(utterances(tmp_path, wav_scp=["u a.wav"])["u"] - 32768 * channels[right]).max() <= 1.01


@pytest.mark.parametrize("name", TWO_VOICES)
def test_the_side_of_a_call_is_never_guessed(tmp_path, monkeypatch, name):
    monkeypatch.setattr("vcsvm.io.audio._BLOCK", 20000)
    soundfile.write(tmp_path / "a.wav", np.stack(TWO_VOICES[name], axis=1), 8000)
    with pytest.raises(UserError, match="2 channels that differ"):
        utterances(tmp_path, wav_scp=["u a.wav"])
