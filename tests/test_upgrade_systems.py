"""What the release ce39661 stored, made by that code: an experiment on own audio, a system, and a store."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from helpers import (
    SMALL,
    all_scores,
    assert_same_scores,
    checked_out,
    run,
    score_file,
    table,
    vcsvm,
    write_conf,
    write_vector_data,
)
from scipy import signal

from vcsvm import Speakers, System

ITS_CONF = {name: options for name, options in SMALL.items() if name not in ("augment", "speech")}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return checked_out("ce39661", tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def stored(release, spoken, tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("stored"), spoken.data
    files = [*table(data / "eval/wav.scp").values()]
    release("./run.sh", "--data", data, "--exp", folder / "exp", "--conf", write_conf(folder / "conf", ITS_CONF))
    release("utils/bin/vcsvm", "export", folder / "exp", folder / "system")
    release("utils/bin/vcsvm", "score", folder / "system", data / "eval", data / "eval/trials", folder / "llrs")
    release("utils/bin/vcsvm", "enrol", folder / "system", folder / "store", "ann", *files[:2])
    release("sh", "-c", 'utils/bin/vcsvm verify "$0/system" "$0/store" ann "$1" >"$0/verified"', folder, files[2])
    return SimpleNamespace(
        folder=folder, data=data, files=files, llr=float((folder / "verified").read_text().split()[0])
    )


def test_the_system_and_its_store_give_their_llrs_and_say_to_export_again(stored, tmp_path):
    system, store = stored.folder / "system", stored.folder / "store"
    said = vcsvm("score", system, stored.data / "eval", stored.data / "eval/trials", tmp_path / "llrs")
    assert_same_scores(score_file(tmp_path / "llrs"), score_file(stored.folder / "llrs"), 1e-5)
    assert said.count("export again") == 1
    vcsvm("enrol", system, store, "bob", stored.files[5])
    llr = vcsvm("verify", system, store, "ann", stored.files[2]).split()[-2]
    assert float(llr) == pytest.approx(stored.llr, abs=1e-4)


def test_damage_to_them_is_refused(stored, tmp_path):
    system, store = (shutil.copytree(stored.folder / name, tmp_path / name) for name in ("system", "store"))
    for file in (*store.glob("speaker-*"), next(system.glob("part*/mean.npy"))):
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(ValueError, match="is damaged; restore it from a copy, or enrol 'ann' again"):
        Speakers(store)["ann"]
    with pytest.raises(ValueError, match="one of its files is damaged"):
        System.load(system)


def test_it_refuses_what_needs_no_training(stored):
    with pytest.warns(UserWarning, match="export again"):
        system = System.load(stored.folder / "system")
    ann, (samples, rate) = Speakers(stored.folder / "store")["ann"], soundfile.read(stored.files[2])
    with pytest.raises(ValueError, match="holds no speech"):
        system.score(ann, np.random.default_rng(0).normal(0, 0.1, 5 * rate), rate)
    with pytest.raises(ValueError, match="empty upper band"):
        system.score(ann, signal.resample(signal.resample(samples, len(samples) // 2), len(samples)), rate)


def test_its_experiment_is_exported_until_its_vad_has_been_made_anew(stored, tmp_path):
    exp = shutil.copytree(stored.folder / "exp", tmp_path / "exp")
    vcsvm("export", exp, tmp_path / "system")
    run("--exp", exp, "--set", "vad.vad-energy-threshold=10", "--stop-stage", 2)
    assert "--stage 3" in vcsvm("export", exp, tmp_path / "other", ok=False)
    assert "since" in vcsvm("export", "--as-is", exp, tmp_path / "other", ok=False)


def test_the_experiment_keeps_its_settings_and_a_new_export_fits_the_store(stored, tmp_path):
    exp = stored.folder / "exp"
    os.link(next((exp / "gsv/vectors/dev").glob("*.ark")), tmp_path / "reused.ark")  # As its --reuse did.
    scores, said = all_scores(exp), run("--exp", exp)
    assert (tmp_path / "reused.ark").stat().st_nlink == 1
    assert [line.split(":")[0].strip() for line in said.splitlines() if "done in" in line] == ["report"]
    assert all_scores(exp) == scores and not (exp / "augmented").exists()
    assert "--set speech.detect=true --set augment.copies=1" in vcsvm("export", exp, tmp_path / "system")
    llr, _ = vcsvm("verify", tmp_path / "system", stored.folder / "store", "ann", stored.files[2]).split()
    assert float(llr) == pytest.approx(stored.llr, abs=1e-4)


def test_a_system_of_embeddings_refuses_them_at_unit_length(release, tmp_path):
    vector = write_vector_data(tmp_path / "data")["eval"]["eval00-0"]
    conf = write_conf(tmp_path / "conf", ITS_CONF)
    release("./run.sh", "--data", tmp_path / "data", "--exp", tmp_path / "exp", "--conf", conf)
    release("utils/bin/vcsvm", "export", tmp_path / "exp", tmp_path / "system")
    with pytest.warns(UserWarning, match="export it again"):
        system = System.load(tmp_path / "system")
    with pytest.raises(ValueError, match="far shorter than the training vectors"):
        system.score(system.enrol(vector), vector / np.linalg.norm(vector))
