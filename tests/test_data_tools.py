import gzip
import shutil

import numpy as np
import pytest
import soundfile
from helpers import call, lines, put, results, run, table


def speakers(folder):
    return set(table(folder / "utt2spk").values())


def test_validate_and_fix(vectors):
    train = vectors.data / "train"
    assert "100 utterances, 20 speakers" in call("utils/validate_data_dir.py", train)
    original = [*lines(train / "utt2spk")[:4:-1], "stray nobody", "bare", "train19-4 train19"]
    put(train / "utt2spk", original)
    assert "bare has only a key" in call("utils/validate_data_dir.py", train, ok=False)
    assert "kept 95 utterances, removed 6" in call("utils/fix_data_dir.py", train)
    assert lines(train / ".backup/1/utt2spk") == original and len(lines(train / "spk2gender")) == 19
    assert lines(train / "utt2spk") == sorted(lines(train / "utt2spk")) and len(lines(train / "spk2utt")) == 19
    call("utils/validate_data_dir.py", train)
    put(train / "utt2spk", ["unrelated speaker"])
    assert (
        "nothing was changed" in call("utils/fix_data_dir.py", train, ok=False)
        and len(lines(train / "vector.scp")) == 95
    )


def test_subset_combine_and_remove(vectors, tmp_path):
    data = vectors.data
    call("utils/subset_data_dir.py", "--speakers", 3, "--per-spk", 2, data / "train", tmp_path / "few")
    assert len(speakers(tmp_path / "few")) == 3 and len(lines(tmp_path / "few/vector.scp")) == 6
    assert "is not empty" in call("utils/subset_data_dir.py", data / "dev", tmp_path / "few", ok=False)
    call("utils/combine_data_dirs.py", data / "train", tmp_path / "few", data / "dev", tmp_path / "all")
    assert len(speakers(tmp_path / "all")) == 28
    call("utils/remove_trial_speakers.py", tmp_path / "all", data / "dev", data / "eval", tmp_path / "rest")
    assert table(tmp_path / "rest/vector.scp") == table(data / "train/vector.scp")
    put(tmp_path / "few/utt2spk", (f"{utterance} other" for utterance in table(tmp_path / "few/utt2spk")))
    assert "different things" in call(
        "utils/combine_data_dirs.py", data / "train", tmp_path / "few", tmp_path / "no", ok=False
    )
    assert not (tmp_path / "no").exists()


def test_combining_segments_with_whole_recordings(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(16000), 8000)
    for name, utterance in (("cut", "part"), ("whole", "whole")):
        put(tmp_path / name / "wav.scp", [f"{name} {tmp_path}/a.wav"])
        put(tmp_path / name / "utt2spk", [f"{utterance} s"])
    put(tmp_path / "cut/segments", ["part cut 0.5 1"])
    call("utils/combine_data_dirs.py", tmp_path / "cut", tmp_path / "whole", tmp_path / "both")
    assert lines(tmp_path / "both/segments") == ["part cut 0.5 1.0", "whole whole 0 -1"]
    assert "2 utterances" in call("utils/validate_data_dir.py", tmp_path / "both")


def test_from_a_tree_of_audio_to_results(spoken, tmp_path):
    for path in (spoken.data / "wav").iterdir():
        speaker, number = path.stem.split("-")
        session = tmp_path / "my tree" / f"{speaker} é" / f"day{int(number) // 2}"
        session.mkdir(parents=True, exist_ok=True)
        (session / f"{number}.WAV").symlink_to(path)
    assert "104 utterances, 26 speakers, 52 sessions" in call("utils/make_data_dir.py", "my tree", "all", cwd=tmp_path)
    call("utils/split_data_dir.py", tmp_path / "all", tmp_path / "data")
    people = [speakers(tmp_path / "data" / name) for name in ("train", "dev", "eval")]
    assert [len(part) for part in people] == [16, 5, 5] and len(set.union(*people)) == 26
    sessions, who = table(tmp_path / "all/utt2session"), table(tmp_path / "all/utt2spk")
    for model, test, label in map(str.split, lines(tmp_path / "data/dev/trials")):
        assert sessions[model] != sessions[test] and (who[model] == who[test]) == (label == "target")
    run("--data", tmp_path / "data", "--exp", tmp_path / "exp", "--conf", spoken.conf)
    assert results(tmp_path / "exp").eer.max() < 50


@pytest.mark.parametrize("labelled", [True, False])
def test_splitting_one_trial_list(vectors, tmp_path, labelled):
    call("utils/combine_data_dirs.py", vectors.data / "train", vectors.data / "dev", tmp_path / "all")
    if not labelled:
        (tmp_path / "all/utt2spk").unlink(), (tmp_path / "all/spk2utt").unlink()
    said = call("utils/split_data_dir.py", "--trials", vectors.data / "dev/trials", tmp_path / "all", tmp_path / "out")
    halves = [
        {word[:5] for line in lines(tmp_path / "out" / name / "trials") for word in line.split()[:2]}
        for name in ("dev", "eval")
    ]
    assert (
        [len(half) for half in halves] == [4, 4]
        and halves[0].isdisjoint(halves[1])
        and "128 trials are dropped" in said
    )
    assert (tmp_path / "out/train").exists() == labelled
    assert not labelled or speakers(tmp_path / "out/train") == speakers(vectors.data / "train")


def test_gzipped_trials_and_models_in_another_directory_are_cut_too(vectors, tmp_path):
    dev = vectors.data / "dev"
    shutil.copytree(dev, vectors.data / "dev_enroll", ignore=shutil.ignore_patterns("trials"))
    (dev / "trials.gz").write_bytes(gzip.compress((dev / "trials").read_bytes().replace(b"-0 ", b" ")))
    (dev / "trials").unlink()
    assert "64 of 256 trials" in call("utils/subset_data_dir.py", "--gender", "f", dev, tmp_path / "f")
    call("utils/combine_data_dirs.py", dev, vectors.data / "eval", tmp_path / "both")
    assert len(lines(tmp_path / "both/trials")) == 512


def test_no_file_of_a_tree_is_passed_over_in_silence(tmp_path):
    for name in ("a.m4a", "b.opus", "c.AIFF", "d.txt", "e.txt", "f.xyz"):
        put(tmp_path / "tree/anna" / name, [])
    assert "as no audio: 2 .txt, 1 .xyz" in call("utils/make_data_dir.py", tmp_path / "tree", tmp_path / "data")
    entries = table(tmp_path / "data/wav.scp")
    assert [*entries] == ["anna-a", "anna-b", "anna-c"] and entries["anna-a"] == str(tmp_path / "tree/anna/a.m4a")
