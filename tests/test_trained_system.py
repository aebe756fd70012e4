"""A system outside its experiment, against the report's own LLRs."""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import kaldiio
import numpy as np
import pytest
import soundfile
from helpers import (
    CHECKOUT,
    ROOT,
    SMALL,
    assert_same_scores,
    call,
    lines,
    put,
    results,
    run,
    score_file,
    table,
    vcsvm,
    write_conf,
)

from vcsvm import Speakers, System
from vcsvm.features.resampling import resample

ROWS = {"gsv": "vcsvm-weighted", "ivector": "plda", "factors": "cosine", "gmm": "none", "fusion": "logistic"}


@pytest.fixture(scope="module")
def handed(spoken, tmp_path_factory):
    """Every system exported and moved, with the experiment and its training data gone. Eval's models vary in size."""
    folder = tmp_path_factory.mktemp("handed")
    data, exp = (
        shutil.copytree(spoken.data, folder / "data", ignore=shutil.ignore_patterns("wav", "stamp.json")),
        folder / "exp",
    )
    people = {speaker: own.split() for speaker, own in table(data / "eval/spk2utt").items()}
    put(data / "eval/model2utt", (f"{s} {' '.join(own[: 1 + n % 3])}" for n, (s, own) in enumerate(people.items())))
    put(data / "eval/trials", (f"{speaker} {own[3]}" for speaker in people for own in people.values()))
    conf = write_conf(
        folder / "conf",
        SMALL,
        run="--streams=wide",
        features="--feature-mapping=true --mapping-num-gauss=4",
        sweep="--methods=vcsvm-weighted",
        svm="--score-norm=zt --cohort-size=20 --renorm=true --baseline-score-norm=as --cohort-top=8",
        sweep_ivector="--methods=plda --lda=8",
        sweep_factors="--methods=cosine",
        ivector="--ivector-dim=20 --num-iters=2",
        factors="--channel-factors=4 --num-iters=2",
        gmm="--score-norm=zt --cohort-size=8",
        report="--fuse=" + ",".join(f"{system}:{method}" for system, method in [*ROWS.items()][:4]),
    )
    write_conf(conf / "streams/wide", mfcc="--frame-length=30 --num-ceps=12", features="--feature-mapping=false")
    run("--data", data, "--exp", exp, "--conf", conf, "--systems", "gsv,ivector,factors,gmm")
    said = {system: vcsvm("export", "--system", system, exp, folder / "out" / system) for system in ROWS}
    llrs = {system: score_file(exp / f"report/llr/{system}_eval_{method}") for system, method in ROWS.items()}
    dev, ids = results(exp).query("set == 'dev'").set_index("system").eer, [*table(data / "train/utt2spk")]
    for gone in (exp, data / "train", data / "dev", conf):
        shutil.rmtree(gone)
    systems, files = (folder / "out").rename(folder / "moved here"), table(data / "eval/wav.scp")
    people = {speaker: [files[u] for u in own] for speaker, own in people.items()}
    return SimpleNamespace(systems=systems, eval=data / "eval", llrs=llrs, said=said, dev=dev, ids=ids, people=people)


@pytest.mark.parametrize("system", ROWS)
def test_score_gives_the_reports_llrs(handed, system, tmp_path):
    vcsvm("score", handed.systems / system, handed.eval, handed.eval / "trials", tmp_path / "llrs")
    assert_same_scores(score_file(tmp_path / "llrs"), handed.llrs[system], 1e-3)
    assert f"EER {float(handed.dev[system]):.2f}%" in handed.said[system] and " MB" in handed.said[system]
    content = b"".join(path.read_bytes() for path in (handed.systems / system).rglob("*") if path.is_file())
    assert not any(word.encode() in content for word in (*handed.ids, str(tmp_path.parent), str(ROOT)))


def test_score_reads_the_audio_and_not_features_of_unknown_origin(handed, tmp_path):
    data = shutil.copytree(handed.eval, tmp_path / "data")
    kaldiio.save_ark(
        str(data / "f.ark"),
        dict.fromkeys(table(data / "wav.scp"), np.ones((99, 20), "f4")),
        scp=str(data / "feats.scp"),
    )
    words = "score", handed.systems / "factors", data, (data / "trials").rename(tmp_path / "list")
    vcsvm(*words, put(data / "llrs", ["earlier scores 0.5"]))
    assert_same_scores(score_file(data / "llrs"), handed.llrs["factors"], 1e-3)
    assert "one of the inputs" in vcsvm(*words, data / "utt2spk", ok=False)
    (data / "wav.scp").unlink()
    assert "give --scp" in vcsvm(*words, tmp_path / "no", ok=False)


def test_enrol_verify_and_identify(handed, tmp_path):
    system, store, (name, own) = handed.systems / "gsv", tmp_path / "new/store", [*handed.people.items()][2]
    with ThreadPoolExecutor(3) as pool:
        work = [(name, *own[:3]), (name, *own[:3]), ("Zoë O'Neil/$x", next(iter(handed.people.values()))[0])]
        list(pool.map(lambda words: vcsvm("enrol", system, store, *words), work))
    assert list(Speakers(store)) == sorted([name, "Zoë O'Neil/$x"]) and "Zoe\u0308 O'Neil/$x" in Speakers(store)
    llr, word = vcsvm("verify", system, store, name, own[3]).split()
    expected = next(llr for (model, test), llr in handed.llrs["gsv"].items() if model == name and test in own[3])
    assert float(llr) == pytest.approx(expected, rel=0.01, abs=0.3) and word == (
        "accept" if float(llr) > 2.29 else "reject"
    )

    enrolled = name, next(iter(handed.people))
    accepted = {test for (model, test), llr in handed.llrs["gsv"].items() if model in enrolled and llr > 0}
    stranger = next(files[3] for files in handed.people.values() if Path(files[3]).stem not in accepted)
    silent = tmp_path / "silent.wav"
    soundfile.write(silent, np.zeros(16000), 8000)
    said = vcsvm("identify", system, store, silent, own[0], stranger, ok=False)
    assert f"{own[0]}\t{name}\t" in said and f"{stranger}\tnone of them" in said and "silent.wav: is silent" in said
    assert "--replace" in vcsvm("enrol", system, store, name, own[0], ok=False)
    assert "another system" in vcsvm("verify", handed.systems / "ivector", store, name, own[3], ok=False)
    assert f"the nearest is {name}" in vcsvm("verify", system, store, name + "x", own[3], ok=False)
    assert "from 1 recording;" in vcsvm("enrol", "--replace", system, store, name, own[0], own[0])


def test_a_killed_enrolment_loses_nobody(handed, tmp_path):
    system, files = System.load(handed.systems / "factors"), [own[0] for own in handed.people.values()]
    Speakers(tmp_path)["first"] = system.enrol(files[0])
    words = ["enrol", "--replace", str(system.path), str(tmp_path), "first", files[1]]
    program = f"""import os, sys, numpy, vcsvm.cli
numpy.save = lambda stream, *_, **__: (stream.write(bytes(9999)), os.kill(os.getpid(), 9))
sys.argv[1:] = {words}
vcsvm.cli.main()"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    Speakers(tmp_path).add("second", system.enrol(files[1]))
    assert [system.identify(Speakers(tmp_path), file)[0][0] for file in files[:2]] == ["first", "second"]


def test_the_api_takes_audio_as_callers_have_it(handed, tmp_path):
    system, own = System.load(handed.systems / "ivector"), next(iter(handed.people.values()))
    speaker, (samples, rate) = system.enrol(own[:2]), soundfile.read(own[3])
    expected, stereo = system.score(speaker, own[3]), np.stack([0 * samples, samples], axis=1)
    odd_name = shutil.copyfile(own[3], tmp_path / "touch x |")
    forms = [(samples, rate), (soundfile.read(own[3], dtype="int16"),), (soundfile.read(own[3], dtype="int32"),)]
    for form in (*forms, (stereo, rate, 1), (stereo, rate), (odd_name,)):
        assert system.score(speaker, *form) == pytest.approx(expected, abs=1e-4)
    assert system.score(speaker, resample(samples, rate, 16000), 16000) == pytest.approx(expected, abs=0.5)
    assert system.embed(samples, rate).shape == (20,)
    assert system.identify({"her": speaker}, own[0]) == [("her", pytest.approx(system.score(speaker, own[0])))]
    refused = {
        "with their rate": (samples,),
        "from -1 to 1": (32768 * samples, rate),
        "differ; choose one by --channel": (np.stack([samples, samples[::-1]], axis=1), rate),
        "frames of speech": (samples[: rate // 2], rate),
        "no such file": (tmp_path / "lost.wav",),
    }
    for words, form in refused.items():
        with pytest.raises(ValueError, match=words):
            system.score(speaker, *form)
    with pytest.raises(ValueError, match="another system"):
        System.load(handed.systems / "factors").score(speaker, own[3])


def test_both_formats_have_a_version_and_damage_is_named(handed, tmp_path):
    folder, store = shutil.copytree(handed.systems / "factors", tmp_path / "system"), Speakers(tmp_path / "store")
    store["a"] = speaker = System.load(folder).enrol(next(iter(handed.people.values()))[0])
    with pytest.raises(ValueError, match="is no store of speakers"):
        Speakers(folder)["a"] = speaker
    next(folder.glob("part*/mean.npy")).write_bytes(b"cut")
    with pytest.raises(ValueError, match=r"mean\.npy: is missing or has been cut"):
        System.load(folder)
    for index, use in (
        (folder / "system.json", lambda: System.load(folder)),
        (store.path / "speakers.json", lambda: store["a"]),
    ):
        index.write_text(json.dumps(json.loads(index.read_text()) | {"vcsvm_format": 4}))
        with pytest.raises(ValueError, match="has format 4, but this vcsvm reads up to"):
            use()


@pytest.mark.parametrize("method", ["vcsvm-graded", "nap:corank=2"])
def test_embeddings(vectors, tmp_path, method):
    vectors.set(
        sweep="--methods=nap,vcsvm-graded:impostor-c=0.05:gamma=1:score-norm=t --corank=2,4 --eval-points=nap:corank=2"
    )
    vectors.run()
    assert "it has vectors nap" in vcsvm("export", "--method", "plda", vectors.exp, tmp_path / "system", ok=False)
    vcsvm("export", "--method", method, vectors.exp, tmp_path / "system")
    row = results(vectors.exp).query("set == 'eval' and " + ("corank == '2'" if "nap" in method else "corank == ''"))
    expected, own = score_file(vectors.exp / row.llrs.item()), vectors.vectors["eval"]
    vcsvm("score", tmp_path / "system", vectors.data / "eval", vectors.data / "eval/trials", tmp_path / "llrs")
    assert_same_scores(score_file(tmp_path / "llrs"), expected, 1e-3)
    system, (model, test) = System.load(tmp_path / "system"), next(iter(expected))
    np.save(tmp_path / "test.npy", own[test][None].astype(np.float64))
    assert system.score(system.enrol(own[model]), tmp_path / "test.npy") == pytest.approx(
        expected[model, test], abs=1e-3
    )
    with pytest.raises(ValueError, match="all zeros"):
        system.enrol(np.zeros(30))
    with pytest.raises(ValueError, match=r"takes \(30,\)"):
        system.enrol(np.ones((2, 29)))


def test_the_readme_goes_from_a_folder_to_a_verified_speaker(spoken, tmp_path):
    block = next(
        text
        for text in re.findall(r"```bash\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.S)
        if "vcsvm verify" in text
    )
    people = {
        s: own.split() for name in ("train", "dev", "eval") for s, own in table(spoken.data / name / "spk2utt").items()
    }
    files = {u: file for name in ("train", "dev", "eval") for u, file in table(spoken.data / name / "wav.scp").items()}
    ann = people.popitem()[1]
    places = {f"recordings/{s}/{u}.wav": u for s, own in people.items() for u in own}
    for place, utterance in (places | dict(zip(("ann1.wav", "ann2.wav", "call.wav"), ann, strict=False))).items():
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(files[utterance], tmp_path / place)
    conf = write_conf(tmp_path / "conf", SMALL, augment="--copies=1 --scenes=50", speech="--detect=true")
    put(tmp_path / "run.sh", ["#!/bin/sh", f'exec {ROOT}/run.sh --conf {conf} "$@"']).chmod(0o755)
    (tmp_path / "utils").symlink_to(ROOT / "utils")
    said = call("/bin/bash", "-ec", f". {ROOT}/path.sh\n{block}", cwd=tmp_path)
    assert len(lines(put(tmp_path / "commands", [block.strip()]))) <= 5 and re.search(r"\n[0-9.]+ accept\n$", said)
