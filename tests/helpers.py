"""Running the product as a user does, and the data to run it on."""

import atexit
import compileall
import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import kaldiio
import numpy as np
import pandas as pd
import pytest
import warm_python

from vcsvm.cli import init
from vcsvm.svm.smo import smo

CHECKOUT = Path(__file__).resolve().parents[1]


def recipe_directory(folder):
    """A copy of the checkout with the conf files as they come, so that no test depends on the user's edits."""
    with contextlib.redirect_stdout(None):
        init(folder)
    put(folder / ".interpreter", [PYTHON])
    shutil.copytree(CHECKOUT / "vcsvm", folder / "vcsvm")
    compileall.compile_dir(folder, quiet=2)  # Python may have been told to keep no byte code, which slows every step.
    put(folder / "cmd.sh", ["export cmd=utils/run.py"])
    for path in folder.glob("conf/*.conf"):
        path.unlink()
    subprocess.run([folder / "utils/write_conf_reference.py"], check=True, env=os.environ | {"PYTHONPATH": ""})
    return folder


SMALL = {
    "simulated": "--train-speakers=14 --test-speakers=6 --sessions=4 --utterance-length=4 --voice-db=5",
    "augment": "--copies=0",
    "speech": "--detect=false",
    "ubm": "--num-gauss=32 --num-iters=2 --subsample=2",
    "sweep": "--methods=none,nap,vcsvm-weighted --corank=4 --xi=3",
    "report": "--resamples=100 --figures=false",
}


def public_data(name):
    if "VCSVM_TEST_DATA" not in os.environ:
        pytest.skip("VCSVM_TEST_DATA does not name the folder of public test data")
    return Path(os.environ["VCSVM_TEST_DATA"]) / name


def checked_out(commit, folder):
    """A function that runs a command in the tree of a release."""
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this is no clone with the commit {commit}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    compileall.compile_dir(folder, quiet=2)
    put(folder / ".interpreter", [PYTHON])
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return lambda *command: subprocess.run(map(str, command), cwd=folder, env=environment, check=True)


def call(program, *arguments, ok=True, **keywords):
    """Run a program of the checkout. Returns all it printed, which must hold no traceback."""
    command = [str(ROOT / program), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600, **keywords)
    assert "Traceback" not in done.stdout, done.stdout
    assert (done.returncode == 0) == ok, done.stdout
    return done.stdout


def run(*arguments, **keywords):
    return call("run.sh", *arguments, **keywords)


def vcsvm(*arguments, **keywords):
    return call("utils/bin/vcsvm", *arguments, **keywords)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.DOTALL)


def shell(script, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in ("VCSVM_ROOT", "PYTHONPATH")}
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_conf(folder, base=None, **files):
    """Each keyword is a file, with its options separated by blanks. They are added to those of `base`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in {*(base or {}), *files}:
        words = f"{(base or {}).get(name, '')} {files.get(name, '')}".split()
        (folder / f"{name}.conf").write_text("\n".join(words) + "\n")
    return folder


def lines(path):
    return Path(path).read_text(encoding="utf-8").splitlines()


def put(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
    return path


def table(path):
    return dict(line.split(None, 1) for line in lines(path))


def results(exp, name="results"):
    return pd.read_csv(exp / "report" / f"{name}.tsv", sep="\t", dtype={"selected": str}, keep_default_na=False)


def score_file(path):
    return {tuple(line.split()[:2]): float(line.split()[2]) for line in lines(path)}


def all_scores(exp):
    """Every score of an experiment, by system, set, point, model and test."""
    files = exp.glob("*/scores/*/[!.]*/scores")
    return {(f.parts[-5], *f.parts[-3:-1], *pair): score for f in files for pair, score in score_file(f).items()}


def assert_same_scores(found, expected, tolerance=1e-4):
    assert found and found.keys() == expected.keys()
    assert max(abs(found[key] - expected[key]) for key in found) <= tolerance


def speaker_vectors(speakers, sessions, dimension, seed=0):
    """Vectors with speaker and channel subspaces that overlap, and their speaker numbers."""
    shape, rng = np.random.default_rng(1234), np.random.default_rng(seed)
    voices, channels = shape.normal(size=(8, dimension)), shape.normal(size=(4, dimension))
    channels += 0.5 * voices[:4]
    labels = np.repeat(np.arange(speakers), sessions)
    vectors = rng.normal(size=(speakers, 8))[labels] @ voices + 1.5 * rng.normal(size=(len(labels), 4)) @ channels
    return (vectors + 1.5 * rng.normal(size=vectors.shape) + 1).astype(np.float32), labels


def write_vector_dir(path, vectors, utt2spk):
    path.mkdir(parents=True, exist_ok=True)
    kaldiio.save_ark(str(path / "v.ark"), dict(zip(utt2spk, vectors, strict=True)), scp=str(path / "vector.scp"))
    put(path / "utt2spk", (f"{utterance} {speaker}" for utterance, speaker in utt2spk.items()))


def write_vector_data(data, dimension=30):
    """train, dev and eval, where each speaker's first utterance is a model. Returns each set's vectors."""
    made = {}
    for seed, (name, speakers) in enumerate({"train": 20, "dev": 8, "eval": 8}.items()):
        vectors, labels = speaker_vectors(speakers, 5, dimension, seed)
        utt2spk = {f"{name}{label:02d}-{n % 5}": f"{name}{label:02d}" for n, label in enumerate(labels)}
        write_vector_dir(data / name, vectors, utt2spk)
        put(data / name / "spk2gender", (f"{name}{n:02d} {'mf'[n % 2]}" for n in range(speakers)))
        pairs = [(m, t) for m in utt2spk for t in utt2spk if m.endswith("-0") and not t.endswith("-0")]
        if name != "train":
            put(data / name / "trials", (f"{m} {t} {'non' * (utt2spk[m] != utt2spk[t])}target" for m, t in pairs))
        made[name] = dict(zip(utt2spk, vectors, strict=True))
    return made


# The tests run the product in a copy, with the environment that its path.sh would set.
HOME = Path(tempfile.mkdtemp()).resolve()
atexit.register(shutil.rmtree, HOME)
PYTHON, _server = warm_python.start(HOME)
atexit.register(_server.communicate)
COLD = {"VCSVM_COLD": "1"}
os.environ.pop("VCSVM_PYTHON", None)
smo(np.eye(2), *np.zeros((4, 2)), 1.0, 1)  # Compiled once here, and not in each copy.
ROOT = recipe_directory(HOME / "recipe")
os.environ |= {"VCSVM_ROOT": str(ROOT), "PYTHONPATH": str(ROOT), "VCSVM_INTERPRETER": str(PYTHON)}
