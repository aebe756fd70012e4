"""Ark, audio, GMM and score files: the right values, or our own error."""

import pickle
import re
import struct

import kaldiio
import numpy as np
import pytest
from helpers import public_data, put, write_conf

from vcsvm.conf.schema import Mfcc, Vad
from vcsvm.data.datadir import DataDir
from vcsvm.data.scan import scan
from vcsvm.errors import Problems, UserError
from vcsvm.gmm.model import DiagGmm
from vcsvm.io.ark import ArkReader
from vcsvm.io.dubm import read_dubm, write_dubm
from vcsvm.io.text import read_table
from vcsvm.io.trials import read_labelled_scores, read_scores, read_trials
from vcsvm.step import read_settings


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
    assert read_entry("tail -c +5 good.ark |[2:4]", tmp_path).tolist() == [2, 3, 4]


def test_conf_files_in_the_style_of_kaldis_recipes(tmp_path):
    conf = write_conf(tmp_path, vad="--vad-frames-context=2 --vad_proportion_threshold=0.12")
    put(
        conf / "mfcc.conf",
        ["--sample-frequency=16000 ", "--high-freq=7600 # a remark (with = in it)", "--snip-edges=false"],
    )
    put(conf / "mfcc.conf~", ["an editor's copy"])
    settings = read_settings([conf])
    assert not settings.problems.messages and settings.get(Vad) == Vad(5.5, 0.5, 2, 0.12)
    kaldi = {"frame_length": 25, "num_ceps": 13}
    assert settings.get(Mfcc) == Mfcc(sample_frequency=16000, high_freq=7600, snip_edges=False, **kaldi)


def test_only_a_file_that_changes_the_rate_starts_from_kaldis_defaults(tmp_path):
    first = write_conf(tmp_path / "a", mfcc="--low-freq=300 --high-freq=3400 --channel=1")
    wide = write_conf(tmp_path / "b", mfcc="--Sample-Frequency=16000 --SUBTRACT_MEAN=True")
    same = write_conf(tmp_path / "c", mfcc="--sample-frequency=8000 --num-ceps=16")
    assert read_settings([first, wide]).get(Mfcc) == Mfcc(
        sample_frequency=16000, channel=1, frame_length=25, high_freq=0, num_ceps=13, subtract_mean=True
    )
    assert read_settings([first, same]).get(Mfcc) == Mfcc(low_freq=300, high_freq=3400, channel=1, num_ceps=16)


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
