"""wav.scp entries: all of the audio, or our own error."""

import hashlib
import struct

import librosa
import numpy as np
import pytest
import soundfile
from helpers import public_data, put
from scipy import signal

from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import DataDir
from vcsvm.data.samples import utterance_samples
from vcsvm.data.scan import scan
from vcsvm.errors import Problems, UserError
from vcsvm.features.resampling import resampled
from vcsvm.io.audio import audio_info, decode

SPHERE_MD5 = {
    "123_1pc": "e2e1bacd948ee7db132c08bdc4e942e3",
    "123_2pc": "2037f1a99eba49518390cd8b548f118c",
    "123_2ul": "f1838f27e1470562781654d7772c1720",
    "123_2al": "7471add6ecfc6366ff8617550d604ff2",
}


def test_every_public_sphere_file():
    for path in sorted(public_data("sphere").glob("*.sph")):
        if "ulaw_shn" in path.name:
            with pytest.raises(UserError, match="sph2pipe -f wav -p -c 1"):
                decode(str(path), "/")
            continue
        samples = decode(str(path), "/")[0].astype("<i2").tobytes()
        assert hashlib.md5(samples).hexdigest() == SPHERE_MD5.get(
            path.name[:7], hashlib.md5(path.read_bytes()[1024:]).hexdigest()
        )


def tone(rate, hertz=440):
    return 0.25 * np.sin(2 * np.pi * hertz * np.arange(2 * rate) / rate)


def utterances(folder, options=None, **tables):
    """The samples that the front end gets from a data directory, after stage 1's scan."""
    for name, rows in tables.items():
        put(folder / name.replace("wav_scp", "wav.scp"), rows)
    data, problems = DataDir(folder, str(folder)), Problems()
    scan(data, data.speech, options or Mfcc(), problems)
    problems.stop_if_any()
    found = utterance_samples(data.speech.entries, data.root, options or Mfcc())
    return {utterance: np.concatenate([*pieces]) for utterance, pieces in found}


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "error"),
    [
        *(("é a.wav", subtype, 8000, 1e-4) for subtype in ("PCM_16", "PCM_24", "FLOAT")),
        ("a.wav", "ULAW", 8000, 0.02),
        ("a.flac", "PCM_16", 16000, 1e-3),
        ("a.wav", "PCM_16", 44100, 1e-3),
        ("a.ogg", "VORBIS", 16000, 0.05),
        ("a.mp3", "MPEG_LAYER_III", 16000, 0.1),
        *(("a.nist", subtype, 8000, 0.02) for subtype in ("PCM_16", "ULAW", "ALAW")),
    ],
)
def test_audio_formats_arrive_on_the_int16_scale(tmp_path, name, subtype, rate, error):
    soundfile.write(tmp_path / name, tone(rate), rate, subtype)
    samples = utterances(tmp_path, wav_scp=[f"u {name}"])["u"]
    assert len(samples) == 16000 and np.std((samples / 32768 - tone(8000))[500:-500]) < error * np.std(tone(8000))


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_streamed_header_has_no_true_length(tmp_path, length):
    soundfile.write(tmp_path / "a.wav", tone(8000), 8000)
    wav, size = (tmp_path / "a.wav").read_bytes(), struct.pack("<I", length)
    (tmp_path / "b.wav").write_bytes(wav[:4] + size + wav[8:40] + size + wav[44:])
    found = utterances(tmp_path, wav_scp=["a a.wav", "b cat b.wav |", "c b.wav"])
    assert (found["a"] == found["b"]).all() and (found["a"] == found["c"]).all()


def test_a_streamed_length_that_sox_has_scaled(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(8000), 8000)
    wav, size = (tmp_path / "a.wav").read_bytes(), struct.pack("<I", 0xFFFFFFFF * 80 // 441 // 2)
    (tmp_path / "b.wav").write_bytes(wav[:4] + size + wav[8:40] + size + wav[44:])
    found = utterances(tmp_path, wav_scp=["a a.wav", "b cat b.wav |"])
    assert (found["a"] == found["b"]).all()


def test_a_streamed_rf64_has_no_length(tmp_path):
    soundfile.write(tmp_path / "a", tone(8000), 8000, format="RF64")
    data = (tmp_path / "a").read_bytes()
    (tmp_path / "b").write_bytes(data[:20] + bytes(24) + data[44:])
    assert len(utterances(tmp_path, wav_scp=["b cat b |"])["b"]) == 16000


def test_sides_and_segments(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.stack([tone(8000), tone(8000, 1000)], axis=1), 8000)
    soundfile.write(tmp_path / "same.wav", np.stack([tone(8000)] * 2, axis=1), 8000)

    def pitch(samples):
        frequencies, power = signal.periodogram(samples, 8000)
        return round(frequencies[power.argmax()]), len(samples)

    with pytest.raises(UserError, match="2 channels that differ; name the side"):
        utterances(tmp_path, wav_scp=["r call.wav", "s same.wav"])
    assert pitch(utterances(tmp_path, Mfcc(channel=1))["r"]) == (1000, 16000)
    found = utterances(tmp_path, reco2file_and_channel=["r call B"], segments=["a r 0.5 -1", "b r 1 2.5", "c s 0 0.5"])
    assert [pitch(found[name]) for name in "abc"] == [(1000, 12000), (1000, 8000), (440, 4000)]
    found = utterances(tmp_path, segments=["a r 0 1 0", "b r 0 1 1", "c r 0 1"])
    assert [pitch(found[name])[0] for name in "abc"] == [440, 1000, 1000]
    with pytest.raises(UserError, match="runs past its audio"):
        utterances(tmp_path, segments=["a r 1 2.6"])


def test_audio_below_the_rate(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(8000), 8000)
    with pytest.raises(UserError, match="8000 Hz, below --sample-frequency=16000"):
        utterances(tmp_path, Mfcc(sample_frequency=16000), wav_scp=["u a.wav"])
    samples = utterances(tmp_path, Mfcc(sample_frequency=16000, allow_upsample=True))["u"]
    assert np.abs(samples / 32768 - tone(16000))[500:-500].max() < 1e-3


NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 40000)


@pytest.mark.parametrize("entry", ["a", "cat a |"])
@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.parametrize(
    "form",
    [
        *({"format": name} for name in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "MP3")),
        {"format": "WAV", "endian": "BIG"},
        {"format": "OGG"},
        {"format": "OGG", "subtype": "OPUS"},
    ],
    ids=str,
)
def test_truncated_audio(tmp_path, form, share, entry):
    soundfile.write(tmp_path / "a", NOISE, 8000, **form)
    assert len(utterances(tmp_path, wav_scp=[f"u {entry}"])["u"]) == 40000
    whole = (tmp_path / "a").read_bytes()
    (tmp_path / "a").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(UserError, match="is truncated"):
        utterances(tmp_path)


def test_ogg_cut_between_pages_and_files_joined_by_cat(tmp_path):
    for name in ("a.ogg", "a.wav", "a.mp3"):
        soundfile.write(tmp_path / name, NOISE, 8000)
    ogg = (tmp_path / "a.ogg").read_bytes()
    (tmp_path / "cut.ogg").write_bytes(ogg[: ogg.rindex(b"OggS")])
    for entry, words in (("cut.ogg", "truncated"), ("cat a.ogg a.ogg |", "several"), ("cat a.wav a.wav |", "goes on")):
        with pytest.raises(UserError, match=words):
            decode(entry, str(tmp_path))
    assert 80000 <= len(decode("cat a.mp3 a.mp3 |", str(tmp_path))[0]) < 85000


@pytest.mark.parametrize("tags", [False, True])
def test_a_variable_rate_mp3_without_a_xing_frame_is_read_to_its_end(tmp_path, tags):
    samples = np.concatenate([NOISE, np.zeros(200000), tone(16000)])
    soundfile.write(tmp_path / "a.mp3", samples, 16000)  # libsndfile writes a variable rate by default.
    data = (tmp_path / "a.mp3").read_bytes()
    data = data[data.index(data[:2], data.index(b"Xing") + 156) :]
    before, after = (b"ID3\3\0\0\0\4\0\0" + bytes(4 << 14), b"TAG" + bytes(125)) if tags else (b"", b"")
    (tmp_path / "b.mp3").write_bytes(before + data + after)
    whole, found = soundfile.read(tmp_path / "a.mp3")[0], decode("b.mp3", str(tmp_path))[0][:, 0] / 32768
    delay = 576 + 529  # The encoder's and the decoder's, which only the Xing frame would have them remove.
    assert np.abs(found[delay : delay + len(whole)] - whole).max() < 1e-4
    assert audio_info("b.mp3", str(tmp_path)).seconds == len(found) / 16000


def test_an_mp3_longer_than_a_block_equals_one_whole_decode(tmp_path, monkeypatch):
    monkeypatch.setattr("vcsvm.io.audio._BLOCK", 5000)
    soundfile.write(tmp_path / "a.mp3", NOISE, 16000)
    whole = soundfile.read(tmp_path / "a.mp3")[0]
    assert np.abs(decode("a.mp3", str(tmp_path))[0][:, 0] / 32768 - whole).max() < 1e-6


def test_a_streamed_flac_and_wav_in_an_ark(tmp_path):
    for name in ("a.flac", "a.wav"):
        soundfile.write(tmp_path / name, np.rint(NOISE * 9000).astype(np.int16), 8000)
    flac, wav = (tmp_path / "a.flac").read_bytes(), (tmp_path / "a.wav").read_bytes()
    (tmp_path / "streamed").write_bytes(flac[:22] + bytes(20) + flac[42:])  # No sample count, and no MD5.
    (tmp_path / "wav.ark").write_bytes(b"b " + wav + b"c " + wav)
    found = utterances(tmp_path, wav_scp=["a cat streamed |", "b wav.ark:2", f"c wav.ark:{len(wav) + 4}"])
    assert all((found[name] == np.rint(NOISE * 9000)).all() for name in "abc")
    (tmp_path / "wav.ark").write_bytes(b"b " + wav + b"c " + wav[:-10])
    with pytest.raises(UserError, match="is truncated"):
        utterances(tmp_path)


@pytest.mark.parametrize(("rate", "size"), [(44100, 9999), (16000, 4001), (6000, 3001)])
def test_resampling_in_pieces_equals_librosas_of_the_whole(monkeypatch, rate, size):
    monkeypatch.setattr("vcsvm.features.resampling._AT_ONCE", 50000)
    samples = np.random.default_rng(0).normal(0, 1000, 50 * size).astype(np.float32)
    found, whole = (
        [*resampled(np.array_split(samples, 23), rate, 8000.0)],
        librosa.resample(samples, orig_sr=rate, target_sr=8000.0),
    )
    assert len(found) > 1 and np.concatenate(found) == pytest.approx(whole, abs=0.01)
