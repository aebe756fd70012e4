"""Full disks, damaged files, killed programs and file systems without locks, for systems, stores and experiments."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import SMALL, all_scores, put, run, vcsvm, write_conf, write_vector_data

from vcsvm import Speakers, System
from vcsvm.errors import UserError
from vcsvm.io import npy
from vcsvm.io.files import locked, new_directory


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    vectors = write_vector_data(folder / "data")["eval"]
    run("--data", folder / "data", "--exp", folder / "exp", "--conf", write_conf(folder / "conf", SMALL))
    vcsvm("export", folder / "exp", folder / "system")
    return SimpleNamespace(exp=folder / "exp", system=System.load(folder / "system"), vectors=vectors)


@pytest.fixture
def store(made, tmp_path):
    store = Speakers(tmp_path / "store")
    store["ann"] = made.system.enrol(made.vectors["eval00-0"])
    store["bob"] = made.system.enrol(made.vectors["eval01-0"])
    return store


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_disk_that_fills_in_the_last_block_leaves_the_speaker_as_it_was(made, store, tmp_path):
    np.save(tmp_path / "other.npy", made.vectors["eval00-1"])
    before, size = contents(store.path), next(store.path.glob("speaker-*")).stat().st_size
    words = "enrol", "--replace", made.system.path, store.path, "ann", tmp_path / "other.npy"
    assert "cannot write" in vcsvm(*words, ok=False, preexec_fn=file_size_limit(size - 1))
    assert contents(store.path) == before


@pytest.mark.parametrize("missing", [1, 100, 5000])
def test_every_array_is_written_whole_or_not_at_all(tmp_path, missing):
    values, limits = np.arange(3000.0), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (128 + values.nbytes - missing, limits[1]))
    try:
        with pytest.raises(UserError, match="cannot write"):
            npy.save(tmp_path, values=values)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not contents(tmp_path)


def test_stores_and_new_directories_are_synced_before_they_get_their_names(made, store, tmp_path, monkeypatch):
    synced = {}
    monkeypatch.setattr(os, "fsync", lambda file: synced.update({os.fstat(file).st_ino: os.listdir(tmp_path)}))
    store["ann"] = made.system.enrol(made.vectors["eval00-1"])
    assert store.path.stat().st_ino in synced
    assert any(file.stat().st_ino in synced for file in store.path.glob("speaker-*"))
    with new_directory(tmp_path / "out") as folder:
        put(folder / "part/file", ["text"])
    assert "out" not in synced[(tmp_path / "out/part/file").stat().st_ino] and "out" in synced[tmp_path.stat().st_ino]


def test_any_damage_to_a_speaker_is_refused_and_enrolling_again_mends_it(made, store):
    test, ann = made.vectors["eval00-2"], store["ann"]
    right, file = made.system.identify(store, test), store._file("ann")
    whole = file.read_bytes()
    damaged = [b"", bytes(len(whole)), whole[:-1], whole[: len(whole) // 2].ljust(len(whole), b"\0")]
    for place in range(whole.index(b"\n") + 1, len(whole), 7):
        damaged.append(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
    for content in damaged:
        file.write_bytes(content)
        with pytest.raises(ValueError, match=f"{file.name} is damaged"):
            made.system.identify(Speakers(store.path), test)
    assert made.system.score(store["bob"], test) < right[0][1]
    store["ann"] = ann
    assert made.system.identify(store, test) == right


def test_damage_to_any_file_of_a_system_is_refused_by_name(made, tmp_path):
    folder = shutil.copytree(made.system.path, tmp_path / "system")
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        whole = file.read_bytes()
        file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        with pytest.raises(ValueError, match=f"{file.name}:? is damaged; copy the system again"):
            System.load(folder)
        file.write_bytes(whole)
    index = json.loads((folder / "system.json").read_text())
    (folder / "system.json").write_text(json.dumps(index | {"offset": index["offset"] + 1}))
    with pytest.raises(ValueError, match=r"system\.json is damaged"):
        System.load(folder)


@pytest.mark.parametrize("content", [b"", bytes(50), b'{"vcsvm_format": 2, "sys', None])
def test_a_store_outlives_its_index(made, store, content):
    index, test = store.path / "speakers.json", made.vectors["eval00-2"]
    whole, right = index.read_bytes(), made.system.identify(store, test)
    if content is None:
        index.unlink()
    else:
        index.write_bytes(content)
    assert made.system.identify(Speakers(store.path), test) == right
    with pytest.raises(ValueError, match="another system"):
        store.check("of another")
    store.add("cy", made.system.enrol(made.vectors["eval02-0"]))
    assert list(store) == ["ann", "bob", "cy"] and index.read_bytes() == whole


def test_storing_a_speaker_does_not_list_the_store(store, monkeypatch):
    monkeypatch.delattr(os, "scandir")
    monkeypatch.delattr(os, "listdir")
    store.add("cy", store["ann"])
    monkeypatch.undo()
    assert len(store) == 3


def test_the_next_export_clears_what_a_killed_one_left_but_not_what_a_live_one_uses(made, tmp_path):
    program = f"""import os, sys, vcsvm.cli, vcsvm.trained.export
vcsvm.trained.export.sealed = lambda index: os.kill(os.getpid(), 9)
sys.argv[1:] = {["export", str(made.exp), str(tmp_path / "killed")]}
vcsvm.cli.main()"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9 and os.listdir(tmp_path)
    with new_directory(tmp_path / "live") as folder:
        put(folder / "file", ["text"])
        vcsvm("export", made.exp, tmp_path / "system")
    assert sorted(os.listdir(tmp_path)) == ["live", "system"] and os.listdir(tmp_path / "live") == ["file"]


def test_writing_into_an_experiment_leaves_the_one_that_it_reused(made, tmp_path):
    exp = shutil.copytree(made.exp, tmp_path / "first")
    run("--exp", exp, "--stop-stage", 7)
    scores, before = all_scores(exp), {path: path.read_bytes() for path in exp.rglob("*") if path.is_file()}
    assert "done in" not in run("--exp", tmp_path / "second", "--reuse", exp, "--stop-stage", 7)
    for file in (tmp_path / "second").rglob("*"):
        if file.is_file():
            file.write_bytes(b"in place, as cp writes")
    assert all(path.read_bytes() == content for path, content in before.items()) and all_scores(exp) == scores


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_python_goes_on_where_there_are_no_locks(made, store, tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    with locked(tmp_path / "lock", 0, "another run"), new_directory(tmp_path / "out"):
        store.add("cy", store["ann"])
    assert "cy" in store and (tmp_path / "out").is_dir()


def test_run_sh_goes_on_where_there_are_no_locks(vectors, tmp_path):
    put(tmp_path / "bin/flock", ["#!/bin/sh", "echo 'flock: 9: No locks available' >&2", "exit 71"]).chmod(0o755)
    said = vectors.run("--stop-stage", 1, env=os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert "flock does not work" in said and "another run is using" not in said and "stage 1" in said
