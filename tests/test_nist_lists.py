"""The NIST recipes on NIST's own lists, with stub audio. The two large keys are made here, by their descriptions."""

import shutil
import subprocess
from collections import Counter

import pytest
from helpers import call, lines, public_data, put, table


def rows(name):
    return [line.split() for line in lines(public_data("nist_lists") / name) if line and not line.startswith("#")]


def stubs(folder, names):
    folder.mkdir()
    for name in {name.partition(".")[0] for name in names}:
        (folder / f"{name}.sph").touch()
    return folder


def speaker_list(path):
    return put(path, (f"{r[5]} {r[6].lower()} sre2004 {r[0]} {r[3]}" for r in rows("2004/sre04_key-v2.txt")))


def counts(path):
    return Counter(line.split()[2] for line in lines(path))


def assert_kaldi_would_accept(folder):
    """The rules of Kaldi's validate_data_dir.sh, and the script itself if it is on PATH."""
    tables = {
        name: table(folder / name) for name in ("wav.scp", "utt2spk", "reco2file_and_channel", "spk2gender", "spk2utt")
    }
    utterances, speakers = [*tables["utt2spk"]], [*tables["utt2spk"].values()]
    assert utterances == sorted(utterances) == [*tables["wav.scp"]] == [*tables["reco2file_and_channel"]]
    assert speakers == sorted(speakers) and sorted(set(speakers)) == [*tables["spk2gender"]] == [*tables["spk2utt"]]
    if script := shutil.which("validate_data_dir.sh"):
        subprocess.run([script, "--no-feats", "--no-text", folder], cwd=script.rpartition("/utils/")[0], check=True)


@pytest.mark.parametrize("key", ["short", "by trial", "by trial, with model key v7"])
def test_sre06_core(tmp_path, key):
    lists, models = public_data("nist_lists"), {r[0]: r for r in rows("2006/sre06_model_key.txt")}
    index, tests = (
        rows("2006/trials/1conv4w-1conv4w.ndx"),
        {(r[0], r[6]): r for r in rows("2006/sre06_test_seg_key_short.txt")},
    )
    test_key = lists / "2006/sre06_test_seg_key_short.txt"
    if key != "short":
        trials = [(m.lower(), name, side.lower()) for m, _, name, side in index]
        trials += [(m, "naac", "a") for m, row in models.items() if row[1] in ("3conv4w", "8conv4w")]
        fields = ((m, tests.get((name, side), [name, "1conv4w", *"----", side, "-", "-"])) for m, name, side in trials)
        test_key = put(
            tmp_path / "key",
            (f"{' '.join(r)} {m} xx - - - - {'non' * (r[4] != models[m][2] or r[4] == '-')}target" for m, r in fields),
        )
    put(tmp_path / "08/NIST_SRE08_short2.model.key", ["header", "1,m,t1:a,91", "2,m,t2:b,92"])
    put(
        tmp_path / "08/NIST_SRE08_short2-short3.trial.key",
        ["header", *(f"{m},f1,a,{label},N,N,N,N,N,Y,Y,N" for m, label in ((1, "target"), (2, "nontarget")))],
    )
    names = [side for row in models.values() for side in row[5].split(",")] + [row[2] for row in index]
    audio = stubs(
        tmp_path / "ldc", [*names, "naac", "t1", "t2", "f1", *(row[0] for row in rows("2004/sre04_key-v2.txt"))]
    )
    said = call(
        "egs/sre08/run.sh",
        f"--corpus={audio},{lists},{tmp_path}/08",
        f"--speaker-list={speaker_list(tmp_path / 'speakers')}",
        f"--errata={lists}/2006/model-errors.txt,{lists}/2006/testseg-errors.txt",
        f"--sre06-model-key={lists}/2006/sre06_model_key{'_v7' * key.endswith('v7')}.txt",
        f"--sre06-test-key={test_key}",
        *("--data", tmp_path / "data", "--exp", tmp_path / "exp", "--stop-stage", 0),
    )
    assert "sre06: 808 models, 51315 trials, 3616 targets; 2651 void" in said
    assert counts(tmp_path / "data/sre06/trials_sre06") == {"target": 3616, "nontarget": 51315 - 3616}
    speakers = table(tmp_path / "data/sre06/utt2spk")
    assert "-" not in speakers.values() and max(Counter(speakers.values()).values()) < 100
    for name in ("train", "sre06", "sre08"):
        assert_kaldi_would_accept(tmp_path / "data" / name)


def test_sre05_8conv(tmp_path):
    """Speakers of the models are NIST's. Each test side is given to the first model that it is tried against."""
    lists, index = public_data("nist_lists"), rows("2005/trials/8conv4w-1conv4w-v2.ndx")
    pins = {row[0].upper(): row[2].replace("-", "xxxx") for row in rows("2006/sre06_model_key.txt")}
    owner = {(name, side): model for model, _, name, side in index[::-1]}
    unkeyed, handheld = set(list(owner)[::50]), lambda name: name[-1] < "n"

    def line(model, name, side, pin):
        return (
            f"{model} {name} ENG f {side} {pin} f xx F 1 ENG LDC ENG - {'hand' if handheld(name) else 'head'} 1 - - -"
        )

    key = [line(model, *test, pins.get(model, "xxxx")) for test, model in owner.items() if test not in unkeyed]
    key += [line(model, name, side, "xxxx") for (name, _), model in list(owner.items())[:99] for side in ("a", "x2")]
    enrolled = [
        side
        for sex in ("male", "female")
        for row in rows(f"2005/train/{sex}/8conv4w.trn")
        for side in row[1].split(",")
    ]
    audio = stubs(
        tmp_path / "ldc", [*enrolled, *(name for name, _ in owner), *(r[0] for r in rows("2004/sre04_key-v2.txt"))]
    )
    said = call(
        "egs/sre05/run.sh",
        f"--corpus={audio},{lists}",
        f"--speaker-list={speaker_list(tmp_path / 'speakers')}",
        f"--errata={lists}/2005/model-errors-v0.txt,{lists}/2005/testseg-error-v1.txt",
        f"--key={put(tmp_path / 'key', key)}",
        *("--data", tmp_path / "data", "--exp", tmp_path / "exp", "--stop-stage", 0),
    )
    trials = [line.split() for line in lines(tmp_path / "data/sre05/trials_sre05")]
    assert "236 void" in said and f"{23436 - len(trials)} with a side whose speaker" in said and len(trials) > 5000
    for model, test, label, _, held in trials:
        name, side = test.partition("-")[2].split("_")
        speaker = pins[owner[name, side.upper()]]
        assert (name, side.upper()) not in unkeyed and "xxxx" not in (speaker, pins[model.upper()])
        assert (label == "target", held == "Y") == (speaker == pins[model.upper()], handheld(name))
    for name in ("train", "sre05"):
        assert_kaldi_would_accept(tmp_path / "data" / name)
