"""Ark, audio, GMM and score files: the right values, or our own error."""

import hashlib
import pickle
import re
import struct

import kaldiio
import numpy as np
import pytest
import soundfile
from helpers import public_data, put, write_conf
from scipy import signal

from vcsvm.conf.schema import Mfcc, Vad
from vcsvm.conf.settings import Settings
from vcsvm.data.datadir import DataDir
from vcsvm.data.scan import scan
from vcsvm.errors import Problems, UserError
from vcsvm.gmm.model import DiagGmm
from vcsvm.io.ark import ArkReader
from vcsvm.io.audio import decode
from vcsvm.io.dubm import read_dubm, write_dubm
from vcsvm.io.text import read_table
from vcsvm.io.trials import read_labelled_scores, read_scores, read_trials
from vcsvm.stages.features import _utterance_samples


def read_scp(path):
    with ArkReader(path.parent) as reader:
        return {key: reader.read(key, entry) for key, entry in read_table(path).items()}


def read_entry(entry, root="/"):
    with ArkReader(root) as reader:
        return reader.read("key", str(entry))


def test_every_public_table_reads_to_the_right_values(monkeypatch):
    folder = public_data("kaldi_tables")
    monkeypatch.chdir(folder)
    for path in sorted(folder.glob("*.scp")):
        twin = re.sub(r"_c(\d)", r"_uc\1", path.name).replace("_t.", "_b.").replace("_range", "")
        plain = dict(kaldiio.load_scp(twin).items())
        for key, values in read_scp(path).items():
            first, last = (re.findall(r"\[(\d+):(\d+)\]", read_table(path)[key]) or [(0, 10**9)])[0]
            expected = plain[key][int(first) : int(last) + 1]
            assert (
                values.shape == expected.shape and np.abs(values - expected).max() <= 2e-6 * np.abs(expected).max()
            ), path


def test_public_data_dirs():
    folder, problems = public_data("kaldi_dirs"), Problems()
    data = DataDir(folder / "lhotse_feats", str(folder / "lhotse_feats"))
    frames = sum(map(int, read_table(data.path / "utt2num_frames").values()))
    assert scan(data, data.speech, Mfcc(), problems) == (13, frames) and not problems.messages
    enrolment = DataDir(folder / "sre08_8conv_enroll", "/")
    assert (
        set(enrolment.spk2gender.values()) <= {"f", "m"} and enrolment.speech.entries.keys() == enrolment.utt2spk.keys()
    )


@pytest.mark.parametrize(
    ("text", "ranges", "values"),
    [
        (" [ 0 0.5 ]\n", "", [0, 0.5]),
        (" [ 1e-05 2 ]", "", [1e-5, 2]),
        (" [\r\n 1 2 3\r\n 4 5 6.5 ]\r\n", "[1:1,1:2]", [[5, 6.5]]),
        (" [\n 1 2\n 3 4 ]\n", "[:,0:0]", [[1], [3]]),
        (" [\n 1 2\n 3 4 ]\n", "[1:3]", [[3, 4]]),
    ],
)
def test_text_and_ranges(tmp_path, text, ranges, values):
    (tmp_path / "a b:c.ark").write_bytes(b"key " + text.encode())
    assert read_entry(f"a b:c.ark:4{ranges}", tmp_path) == pytest.approx(np.array(values))


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_what_kaldiio_lets_through_is_refused(tmp_path):
    kaldiio.save_ark(str(tmp_path / "good.ark"), {"key": np.arange(9, dtype="f4")})
    good = (tmp_path / "good.ark").read_bytes()
    for content, entry, words in [
        (good[:-4], "x.ark:4", "truncated"),
        (good, "x.ark", "is a whole ark"),
        (good, "x.ark:4[3:12]", "does not fit"),
        (good, "x.ark:400", "truncated"),
        (b"key PKL" + pickle.dumps(Payload(tmp_path / "ran")), "x.ark:4", "not a Kaldi float matrix"),
        (b"key \0B\4\1\0\0\0\4\7\0\0\0", "x.ark:4", "not a Kaldi float matrix"),
        (b"key \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "x.ark:4", "the header claims"),
        (good, "echo oops >&2; exit 3 |", "status 3: oops"),
        (good, "cat missing | cat |", "status 1"),
        (good, "| touch ran", "no such file"),
    ]:
        (tmp_path / "x.ark").write_bytes(content)
        with pytest.raises(UserError, match=words):
            read_entry(entry, tmp_path)
    assert not (tmp_path / "ran").exists()
    assert read_entry("tail -c +5 good.ark |", tmp_path).tolist() == list(range(9))


SPHERE_MD5 = {
    "123_1pc": "e2e1bacd948ee7db132c08bdc4e942e3",
    "123_2pc": "2037f1a99eba49518390cd8b548f118c",
    "123_2ul": "f1838f27e1470562781654d7772c1720",
    "123_2al": "7471add6ecfc6366ff8617550d604ff2",
}


def test_every_public_sphere_file():
    for path in sorted(public_data("sphere").glob("*.sph")):
        if "_shn" in path.name:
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
    return dict(_utterance_samples(data.speech.entries, data.root, options or Mfcc()))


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
    with pytest.raises(UserError, match="runs past its audio"):
        utterances(tmp_path, segments=["a r 1 2.6"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.wav", "truncated"),
        ("a.aiff", "truncated"),
        ("a.mp3", "truncated"),
        ("a.nist", "truncated"),
        ("a.flac", "truncated|cannot decode"),
    ],
)
def test_truncated_audio(tmp_path, name, words):
    soundfile.write(tmp_path / name, np.random.default_rng(0).uniform(-1, 1, 40000), 8000)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[: (tmp_path / name).stat().st_size // 2])
    with pytest.raises(UserError, match=words):
        utterances(tmp_path, wav_scp=[f"u {name}"])


def test_audio_below_the_rate(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(8000), 8000)
    with pytest.raises(UserError, match="8000 Hz, below --sample-frequency=16000"):
        utterances(tmp_path, Mfcc(sample_frequency=16000), wav_scp=["u a.wav"])


def test_conf_files_in_the_style_of_kaldis_recipes(tmp_path):
    conf = write_conf(tmp_path, vad="--vad-frames-context=2 --vad_proportion_threshold=0.12")
    put(
        conf / "mfcc.conf",
        ["--sample-frequency=16000 ", "--high-freq=7600 # a remark (with = in it)", "--snip-edges=false"],
    )
    put(conf / "mfcc.conf~", ["an editor's copy"])
    settings = Settings([conf])
    assert not settings.problems.messages and settings.get(Vad) == Vad(5.5, 0.5, 2, 0.12)
    assert settings.get(Mfcc) == Mfcc(sample_frequency=16000, high_freq=7600, snip_edges=False, num_mel_bins=23)


def test_dubm_in_text_and_binary(tmp_path):
    text = "<DiagGMM> \n<GCONSTS>  [ 0 0 ]\n<WEIGHTS>  [ 0.25 0.75 ]\n"
    text += "<MEANS_INVVARS>  [\n  2 0\n  1 -4 ]\n<INV_VARS>  [\n  2 1\n  0.5 4 ]\n"
    gmm = read_dubm(put(tmp_path / "text.dubm", [text + "</DiagGMM> "]))
    write_dubm(tmp_path / "binary.dubm", gmm)
    expected = DiagGmm([0.25, 0.75], [[1, 0], [2, -1]], [[0.5, 1], [2, 0.25]])
    for found in (gmm, read_dubm(tmp_path / "binary.dubm")):
        assert {name: values.tolist() for name, values in vars(found).items() if name in vars(expected)} == vars(
            expected
        )
    for bad, words in ((text, "truncated"), ("<FullGMM> ", "fgmm-global-to-gmm")):
        with pytest.raises(UserError, match=words):
            read_dubm(put(tmp_path / "bad.dubm", [bad]))


@pytest.mark.parametrize(
    "form",
    ["{m} {t} {s}", "{s} {m} {t}", "{m} {t} {s} {label}", "{m}\t{t}\t{bit}\t{s}", "{bit} {m} {t} {s}", "{t} {s} {m}"],
    ids=str,
)
def test_score_layouts_with_numeric_ids(tmp_path, form):
    rows = [("007", "1e5", 0.5, 1), ("7", "1e5", -2.0, 0), ("1", "0", 1.0, 0), ("007", "0", 3.0, 0)]
    trials = read_trials(put(tmp_path / "trials", (f"{m} {t} {'non' * (1 - bit)}Target" for m, t, _, bit in rows)))
    header = ["test score model"] * form.startswith("{t}")
    body = [form.format(m=m, t=t, s=s, bit=bit, label="non" * (1 - bit) + "target") for m, t, s, bit in rows[::-1]]
    assert read_scores(put(tmp_path / "scores", header + body), trials).tolist() == [0.5, -2, 1, 3]
    with pytest.raises(UserError, match="1 trials have no score: 007 0"):
        read_scores(put(tmp_path / "scores", header + body[1:]), trials)


def test_sre08_conditions_and_bad_scores(tmp_path):
    trials = read_trials(put(tmp_path / "trials", ["1 a_A target Y N N N N Y N N", "1 b_B nontarget N N N N N Y N Y"]))
    assert [name for name, mask in trials.conditions.items() if mask.all()] == ["cond6"] and len(trials.conditions) == 8
    for rows, words in [
        (["a b 1 target", "a c nan nontarget"], ":2: .* finite score"),
        (["a b 1 target", "a b 2 target"], "two scores"),
        (["a b 0,5 target"], "decimal point"),
        (["a b 1"], "a trial list is needed"),
    ]:
        with pytest.raises(UserError, match=words):
            read_labelled_scores(put(tmp_path / "scores", rows))
