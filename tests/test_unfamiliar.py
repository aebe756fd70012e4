"""Embeddings that a system was not trained on, and data from one sitting."""

import shutil

import numpy as np
import pytest
from helpers import SMALL, call, lines, put, run, table, vcsvm, write_conf, write_vector_dir

from vcsvm import System
from vcsvm.trained.recordings import Recording
from vcsvm.trained.refusals import Refusal
from vcsvm.trained.vector_range import VectorRange


def embeddings(speakers, seed, dimension=96):
    """Five of each speaker, around a mean that is not zero, with a falling spectrum and lengths that vary."""
    shape, rng = np.random.default_rng(7), np.random.default_rng(seed)
    mixing = np.linalg.qr(shape.normal(size=(dimension,) * 2))[0] * 0.98 ** np.arange(dimension)[:, None]
    spread = np.repeat(rng.normal(size=(speakers, dimension)), 5, axis=0) + rng.normal(
        0, 0.8, (5 * speakers, dimension)
    )
    return (10 * (spread @ mixing + shape.normal(0, 0.4, dimension)) * rng.lognormal(0, 0.08, (len(spread), 1))).astype(
        "f4"
    )


CHANGES = {
    "at unit length": lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    "three times as long": lambda x: 3 * x,
    "rotated": lambda x: x @ np.linalg.qr(np.random.default_rng(0).normal(size=(96, 96)))[0],
    "centred": lambda x: x - x.mean(axis=0),
    "moved": lambda x: x + np.random.default_rng(0).normal(0, 6, 96),
}


def refused(known, vectors):
    count = 0
    for vector in vectors:
        try:
            known.check(Recording("a vector"), vector)
        except Refusal:
            count += 1
    return count / len(vectors)


@pytest.mark.parametrize("change", CHANGES)
def test_changed_embeddings_are_refused_and_new_speakers_are_not(change):
    known, new = VectorRange.fit(embeddings(200, 0), embeddings(30, 1)), embeddings(200, 2)
    assert refused(known, new) == 0 and refused(known, CHANGES[change](new)) > 0.9


def test_a_system_refuses_them_in_each_command(vectors, tmp_path):
    vectors.run()
    vcsvm("export", vectors.exp, tmp_path / "system")
    own = vectors.vectors["eval"]
    with pytest.raises(ValueError, match="has a length unlike"):
        System.load(tmp_path / "system").enrol(own["eval00-0"] / np.linalg.norm(own["eval00-0"]))
    words = "score", tmp_path / "system", tmp_path / "odd", vectors.data / "eval/trials", tmp_path / "llrs"
    write_vector_dir(tmp_path / "odd", [v / 100 for v in own.values()], table(vectors.data / "eval/utt2spk"))
    assert "no trial is left" in vcsvm(*words, ok=False) and not (tmp_path / "llrs").exists()
    some = [vector / (100 if name == "eval01-1" else 1) for name, vector in own.items()]
    write_vector_dir(tmp_path / "odd", some, table(vectors.data / "eval/utt2spk"))
    assert "refused 1 utterances, each of which has a length unlike that of all training vectors" in vcsvm(*words)
    llrs = {tuple(line.split()[:2]): float(line.split()[2]) for line in lines(tmp_path / "llrs")}
    assert llrs["eval01-0", "eval01-1"] == min(llrs.values()) < 0


@pytest.mark.parametrize(
    ("session", "words"),
    [
        (lambda utterance, speaker: f"{speaker}-monday", "100% of its target trials lie within one session"),
        (lambda utterance, speaker: utterance, "nothing says which utterances share a session"),
        (lambda utterance, speaker: f"{speaker}-day{int(utterance[-1]) // 2}", ""),
    ],
)
def test_one_sitting_is_split_and_named_in_the_report_and_the_export(vectors, tmp_path, session, words):
    source = shutil.copytree(vectors.data / "train", tmp_path / "all")
    put(source / "utt2session", (f"{u} {session(u, speaker)}" for u, speaker in table(source / "utt2spk").items()))
    call("utils/split_data_dir.py", source, tmp_path / "split")
    run("--data", tmp_path / "split", "--exp", vectors.exp, "--conf", write_conf(tmp_path / "small", SMALL))
    for text in ((vectors.exp / "report/RESULTS.md").read_text(), vcsvm("export", vectors.exp, tmp_path / "system")):
        assert words in text and ("on another day" in text) == bool(words)


def test_the_advice_for_too_few_second_sessions_works(vectors, tmp_path):
    source = vectors.data / "train"
    days = {
        u: f"{speaker}-day{u[-1] if speaker < 'train05' else 0}" for u, speaker in table(source / "utt2spk").items()
    }
    put(source / "utt2session", map(" ".join, days.items()))
    share = (
        call("utils/split_data_dir.py", source, tmp_path / "split", ok=False).split("--test-share ")[1].split(",")[0]
    )
    call("utils/split_data_dir.py", "--test-share", share, source, tmp_path / "split")
    assert len(lines(tmp_path / "split/dev/spk2utt")) == 2
