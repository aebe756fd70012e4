"""The NIST and VoxCeleb recipes, on small trees of simulated voices in those corpora's layouts."""

import kaldiio
import numpy as np
import pytest
import soundfile
from helpers import SMALL, all_scores, assert_same_scores, call, lines, put, results, speaker_vectors, table, write_conf
from scipy import signal

SEX = ("male", "female")


@pytest.fixture(scope="module")
def nist(spoken, tmp_path_factory):
    """Speaker n's session k is side A (n even) or B (n odd) of the μ-law call c{n // 2}s{k}."""
    root = tmp_path_factory.mktemp("ldc")
    for call_number in range(13):
        for k in range(4):
            sides = [soundfile.read(spoken.data / f"wav/sim{2 * call_number + s:04d}-{k:02d}.wav")[0] for s in (0, 1)]
            name = f"c{call_number}s{k}.sph"
            (root / f"disc {k}").mkdir(exist_ok=True)
            soundfile.write(
                root / f"disc {k}" / (name.upper() if k else name), np.stack(sides, 1), 8000, "ULAW", format="NIST"
            )
    years = {n: "sre2004" if n < 12 or n == 14 else "sre2005" for n in range(15)}  # Speaker 14 is in the trials too.
    listed = [f"p{n} {SEX[n % 2][0]} {year} c{n // 2}s{k} {'AB'[n % 2]}" for n, year in years.items() for k in range(4)]
    put(root / "speaker_list", [*listed, "p99 m sre2004 absent A"])
    return root


def sides(n, sessions):
    return ",".join(f"c{n // 2}s{k}.sph:{'AB'[n % 2]}" for k in sessions)


def pairs(speakers):
    return [(m, n, f"c{n // 2}s{k}", "ab"[n % 2]) for m in speakers for n in speakers if m % 2 == n % 2 for k in (2, 3)]


def test_sre05(nist, spoken, tmp_path):
    people = range(14, 20)
    for sex in (0, 1):
        put(nist / f"lists/{SEX[sex]}/8conv4w.trn", (f"M{m} {sides(m, (0, 1))}" for m in people if m % 2 == sex))
    put(
        nist / "lists/trials/8conv4w-1conv4w.ndx",
        (f"M{m} {SEX[m % 2][0]} {name} {side.upper()}" for m, _, name, side in pairs(people)),
    )
    key = [
        f"M{m} {name} {'ENG' if m < 19 else 'SPA'} x {side} p{n} x x {SEX[m % 2][0]}"
        for m, n, name, side in pairs(people)
        if m == n
    ]
    extra = tmp_path / "switchboard"
    call("utils/subset_data_dir.py", spoken.data / "eval", extra)
    options = (
        "--corpus",
        nist,
        "--speaker-list",
        nist / "speaker_list",
        "--key",
        put(tmp_path / "key", key),
        "--extra-data",
        extra,
    )
    conf = write_conf(tmp_path / "conf", ubm=SMALL["ubm"], sweep="--corank=4")
    said = call("egs/sre05/run.sh", *options, "--data", tmp_path / "data", "--exp", tmp_path / "exp", "--conf", conf)
    assert (
        "6 models, 36 trials, 12 targets" in said
        and "72 utterances of 18 speakers; 1 speakers of the trials were removed" in said
    )
    rows = results(tmp_path / "exp")
    assert [*zip(rows.system, rows.method, strict=True)] == [
        ("gmm", "none"),
        ("gsv", "none"),
        ("gsv", "nap"),
    ] and rows.eer.max() < 45
    assert set(results(tmp_path / "exp", "conditions").query("condition == 'english'").n_target) == {10}
    put(tmp_path / "key", ["M14 c7s2 ENG"])
    assert "key:1: has 3 fields" in call("egs/sre05/run.sh", "--exp", tmp_path / "exp", ok=False)


def test_sre08(nist, tmp_path):
    sre06, sre08, sizes = range(14, 20), range(20, 26), {1: (0,), 3: (0, 1), 8: (1, 0)}
    models = [f"m{c}{m} {c}conv4w p{m} {SEX[m % 2][0]} ENG {sides(m, own)}" for c, own in sizes.items() for m in sre06]
    tests = [
        f"{name} 1conv4w x x p{n} {SEX[n % 2][0]} {side} {'ENG' if n > 14 else 'RUS'} "
        f"x m{c}{m} x x x x x {'non' * (m != n)}target"
        for c in sizes
        for m, n, name, side in pairs(sre06)
    ]
    tests[2] = tests[2].replace("nontarget", "bad")
    keys = nist / "data/keys/NIST_SRE08_KEYS.v0.1"
    put(
        keys / "model-keys/NIST_SRE08_short2.model.key",
        ["header", *(f"{m},{SEX[m % 2][0]},c{m // 2}s0:{'ab'[m % 2]},p{m}" for m in sre08)],
    )
    trials = (
        f"{m},{name},{side},{'non' * (m != n)}target,N,N,N,N,N,Y,{'YN'[m % 2]},N" for m, n, name, side in pairs(sre08)
    )
    put(keys / "trial-keys/NIST_SRE08_short2-short3.trial.key", ["header", *trials])
    options = (
        "--corpus",
        nist,
        "--speaker-list",
        nist / "speaker_list",
        "--errata",
        put(tmp_path / "errata", ["m819 wrong speaker"]),
    )
    options += "--sre06-model-key", put(tmp_path / "models", models), "--sre06_test_key", put(tmp_path / "tests", tests)
    sweep = "--corank=2,4 --xi=3,22 --eval-points=nap:corank=3"
    conf = write_conf(
        tmp_path / "conf", ubm=SMALL["ubm"], report="--resamples=100", sweep=sweep, factors="--channel-factors=4"
    )
    said = call("egs/sre08/run.sh", *options, "--data", tmp_path / "data", "--exp", tmp_path / "exp", "--conf", conf)
    assert "sre06: 6 models, 35 trials, 12 targets; 1 void" in said and "sre06_8conv: 5 models, 30 trials" in said
    assert (
        "p14" not in table(tmp_path / "data/train/utt2spk").values()
        and len(lines(tmp_path / "data/train/spk2utt")) == 14
    )
    rows, report = results(tmp_path / "exp"), tmp_path / "exp/report"
    assert set(rows["set"]) == {"sre06", "sre08", "sre06_1conv", "sre06_3conv", "sre06_8conv"}
    assert rows.query("system == 'gsv'").eer.mean() < 40
    assert all(f"the paper's GSV system: {eer}" in (report / "RESULTS.md").read_text() for eer in (5.0, 2.9, 2.6))
    assert all(
        (report / f"{name}.pdf").exists()
        for name in ("xi_factors", "xi_gsv", "det_factors_sre08", "det_gsv_sre08", "karam_figure5a", "karam_figure5b")
    )


def vox_name(speaker, session):
    return f"id1{speaker:04d}/-a_b-{session // 2:06d}/{session:05d}.wav"


def vox_list(path, speakers):
    return put(
        path, (f"{int(m == n)} {vox_name(m, 0)} {vox_name(n, k)}" for m in speakers for n in speakers for k in (2, 3))
    )


def test_voxceleb_from_audio(spoken, tmp_path):
    for speaker in range(26):
        for session in range(4):
            path = tmp_path / "vox" / ("test" if speaker > 19 else "dev") / "wav" / vox_name(speaker, session)
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(
                path,
                signal.resample_poly(soundfile.read(spoken.data / f"wav/sim{speaker:04d}-{session:02d}.wav")[0], 2, 1),
                16000,
            )
    conf = write_conf(tmp_path / "conf", SMALL, ivector="--ivector-dim=20")
    options = (
        "--corpus",
        tmp_path / "vox",
        "--trials",
        vox_list(tmp_path / "veri_test2.txt", range(20, 26)),
        "--dev-speakers",
        5,
    )
    call("egs/voxceleb/run.sh", *options, "--data", tmp_path / "data", "--exp", tmp_path / "exp", "--conf", conf)
    people = [set(table(tmp_path / "data" / name / "utt2spk").values()) for name in ("train", "dev", "eval")]
    assert [len(part) for part in people] == [15, 5, 6] and len(set.union(*people)) == 26
    assert set(results(tmp_path / "exp").query("set == 'eval' and system == 'ivector'").n_target) == {12}


def test_voxceleb_from_the_embeddings_of_three_toolkits(tmp_path):
    embeddings = {vox_name(*divmod(n, 4)): vector for n, vector in enumerate(speaker_vectors(30, 4, 16)[0])}
    kaldiio.save_ark(str(tmp_path / "w.ark"), embeddings, scp=str(tmp_path / "wespeaker"))
    joined = {name.removesuffix(".wav").replace("/", "-"): vector for name, vector in embeddings.items()}
    kaldiio.save_ark(
        str(tmp_path / "k.ark"),
        joined | {f"{name}-reverb": -v for name, v in joined.items()},
        scp=str(tmp_path / "kaldi"),
    )
    (tmp_path / "speechbrain").mkdir()
    for name, vector in embeddings.items():
        np.save(tmp_path / "speechbrain" / name.removesuffix(".wav").replace("/", "--"), vector[None, None])
    lists = f"{vox_list(tmp_path / 'o.txt', range(24, 30))},{vox_list(tmp_path / 'list_h.txt', range(26, 30))}"
    options = (
        "--trials",
        lists,
        "--dev-trials",
        vox_list(tmp_path / "tune", range(18, 24)),
        "--conf",
        write_conf(tmp_path / "conf", SMALL),
    )
    for toolkit in ("wespeaker", "kaldi", "speechbrain"):
        places = "--data", f"data_{toolkit}", "--exp", f"exp_{toolkit}"
        call("egs/voxceleb/run.sh", "--embeddings", toolkit, *options, *places, "--stop-stage", 8, cwd=tmp_path)
        assert_same_scores(all_scores(tmp_path / f"exp_{toolkit}"), all_scores(tmp_path / "exp_wespeaker"))
    assert {key[1] for key in all_scores(tmp_path / "exp_kaldi")} == {"dev", "eval", "eval_list_h"}
    assert len(lines(tmp_path / "data_kaldi/train/spk2utt")) == 18

    # Stage 0 can be out of date like any other, and moving its data keeps the recipe's settings.
    exp, other = ("--exp", tmp_path / "exp_kaldi"), ("--exp", tmp_path / "exp_wespeaker")
    said = call("egs/voxceleb/run.sh", *exp, "--max-per-speaker", 2, "--stage", 7, ok=False)
    assert "--max-per-speaker is 2, but was 0. Run again with --stage 0" in said
    call("egs/voxceleb/run.sh", *exp, "--data", tmp_path / "data_wespeaker", "--stop-stage", 0)
    assert "another run has written it anew" in call("run.sh", *other, "--stage", 4, ok=False)
    assert "egs/voxceleb/conf" in call("run.sh", *other, "--data", tmp_path / "data_kaldi", "--stop-stage", 1)
