"""Data as users bring it: each form must give the scores of the clean one, or a message with the cure."""

import gzip
import os
import random
import shutil

import kaldiio
import numpy as np
import pytest
from helpers import (
    SMALL,
    all_scores,
    assert_same_scores,
    call,
    lines,
    put,
    results,
    run,
    table,
    write_conf,
    write_vector_data,
    write_vector_dir,
)

from vcsvm import Backend, Models


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    write_vector_data(folder / "data")
    run(
        "--data",
        folder / "data",
        "--exp",
        folder / "exp",
        "--conf",
        write_conf(folder / "conf", SMALL),
        "--stop-stage",
        8,
    )
    return all_scores(folder / "exp")


def scores_of(case, **keywords):
    case.run("--stop-stage", 8, **keywords)
    return all_scores(case.exp)


def test_files_as_other_tools_save_them(vectors, clean):
    put(vectors.data / "dev/spk2gender", ["dev00 Male", "dev01 F", "dev01 female"])
    trials = [line.split() for line in lines(vectors.data / "dev/trials")]
    put(vectors.data / "dev/trials", (f"{int(label == 'target')} {m} {t}" for m, t, label in trials + trials[:3]))
    for path in [*vectors.data.glob("*/*"), *vectors.conf.iterdir()]:
        if path.suffix != ".ark":
            rows = [line.replace(" ", " \t ", 1).replace("nontarget", "IMP") for line in lines(path)]
            random.Random(0).shuffle(rows)
            path.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(rows).encode())
    (vectors.data / "eval/trials.gz").write_bytes(gzip.compress((vectors.data / "eval/trials").read_bytes()))
    (vectors.data / "eval/trials").unlink()
    assert_same_scores(scores_of(vectors, env=os.environ | {"LC_ALL": "C"}), clean)


def test_ids_folders_and_conditions_stay_text(tmp_path, clean):
    odd = [
        "007",
        "1e5",
        "NA",
        "null",
        "id10270/x6uYqmx31kE/00001.wav",
        "José",
        "MYJOB1",
        "$(touch${IFS}ran)",
        "<script>",
        "=1",
    ]
    folder = tmp_path / "JOB é $(touch ran)"
    data, exp = folder / "my data", folder / "my exp"
    dev = write_vector_data(data)["dev"]
    names = {old: old for old in dev} | dict(zip(dev, odd, strict=False))
    write_vector_dir(data / "dev", dev.values(), {names[old]: old[:5] for old in dev})
    conditions = ["$x$", "<script>", "=cmd|_&"]
    trials = [line.split() for line in lines(data / "dev/trials")]
    put(
        data / "dev/trials",
        (f"{names[m]} {names[t]} {label} Y N {'YN'[n % 2]}" for n, (m, t, label) in enumerate(trials)),
    )
    conf = write_conf(folder / "conf", SMALL, sets=f"--dev.conditions={','.join(conditions)}")
    run("--data", data, "--exp", exp, "--conf", conf, cwd=tmp_path, env=os.environ | {"LC_ALL": "C"})
    assert_same_scores(
        all_scores(exp), {(*key[:3], *(names.get(n, n) for n in key[3:])): v for key, v in clean.items()}
    )
    assert not list(tmp_path.rglob("ran"))
    assert "<script>" not in (exp / "report/report.html").read_text() + (exp / "report/RESULTS.md").read_text()
    assert r"\$x\$ & \textless{}script" in (exp / "report/conditions_dev.tex").read_text()
    by_condition = results(exp, "conditions")
    assert set(by_condition.query("condition == '<script>'").eer) == {"n/a"} and "'=cmd|_&" in set(
        by_condition.condition
    )


def test_the_three_ways_to_name_a_model_and_the_api(vectors, tmp_path):
    dev, train = vectors.vectors["dev"], vectors.vectors["train"]
    enrolment = {f"dev{n:02d}": [f"dev{n:02d}-0", f"dev{n:02d}-1"] for n in range(8)}
    tests = [utterance for utterance in dev if utterance[-1] > "1"]
    put(vectors.data / "by_speaker", (f"{m} {t} {'non' * (m != t[:5])}target" for m in enrolment for t in tests))
    put(vectors.data / "models", (f"{model} {' '.join(utts)}" for model, utts in enrolment.items()))
    enrolled = {utterance: model for model, utts in enrolment.items() for utterance in utts}
    write_vector_dir(vectors.data / "people", [dev[utterance] for utterance in enrolled], enrolled)
    shared = "--{0}.dir=dev --{0}.trials=by_speaker"
    vectors.set(sets=f"--eval=a,b {shared.format('a')} {shared.format('b')} --a.model2utt=models --b.enroll=people")
    scores = scores_of(vectors)

    backend = Backend("vcsvm-weighted", corank=4, xi=3).fit([*train.values()], [utterance[:7] for utterance in train])
    backend.save(tmp_path / "backend.npz")
    backend.enrol([[dev[u] for u in utts] for utts in enrolment.values()] + [dev["dev03-0"]]).save(
        tmp_path / "models.npz"
    )
    expected = Backend.load(tmp_path / "backend.npz").score(
        Models.load(tmp_path / "models.npz"), [dev[t] for t in tests]
    )
    point = "vcsvm-weighted_corank4_xi3"
    for name, models, rows in (
        ("a", enrolment, expected[:8]),
        ("b", enrolment, expected[:8]),
        ("dev", ["dev03-0"], expected[8:]),
    ):
        assert [[scores["vectors", name, point, m, t] for t in tests] for m in models] == pytest.approx(rows, abs=1e-4)


def test_long_vectors_and_separate_roles_against_the_api(tmp_path):
    made = write_vector_data(tmp_path / "data", dimension=1200)
    shutil.copytree(tmp_path / "data/train", tmp_path / "data/copy")
    sweep = "--methods=vcsvm-combined,wccn,cosine-vcsvm --gamma=2 --alpha=0.5"
    conf = write_conf(tmp_path / "conf", SMALL, sweep=sweep, sets="--subspace=copy --eval=", svm="--length-norm=false")
    printed = run("--data", tmp_path / "data", "--exp", tmp_path / "exp", "--conf", conf)
    assert "tuned on the very trials shown" in printed
    scores, dev = all_scores(tmp_path / "exp"), made["dev"]
    for point, backend in {
        "vcsvm-combined_corank4_xi3_gamma2": Backend("vcsvm-combined", 4, 3, 2, length_norm=False),
        "wccn_alpha0.5": Backend("wccn", alpha=0.5, length_norm=False),
        "cosine-vcsvm_corank4_xi3": Backend("cosine-vcsvm", 4, 3, length_norm=False),
    }.items():
        backend.fit([*made["train"].values()], [utterance[:7] for utterance in made["train"]])
        expected = backend.score(backend.enrol([dev["dev02-0"]]), [dev["dev02-1"], dev["dev05-4"]])[0]
        assert [scores["vectors", "dev", point, "dev02-0", t] for t in ("dev02-1", "dev05-4")] == pytest.approx(
            expected, abs=1e-4
        )


def test_one_shared_scp_with_relative_paths_and_fewer_trials(vectors, clean, tmp_path):
    (tmp_path / "xv").mkdir()
    everything = {utterance: v for part in vectors.vectors.values() for utterance, v in part.items()}
    for n, (utterance, vector) in enumerate(everything.items()):
        kaldiio.save_ark(str(tmp_path / f"xv/{n}.ark"), {utterance: vector[None].astype(float)}, text=n % 2 == 0)
    put(tmp_path / "all.scp", (f"{u} xv/{n}.ark:{len(u) + 1}" for n, u in enumerate(everything)))
    put(vectors.data / "dev/trials", lines(vectors.data / "dev/trials")[::3])
    vectors.set(sets=" ".join(f"--{name}.scp=../all.scp" for name in vectors.vectors) + " --eval.root=..")
    vectors.run("--stop-stage", 1, cwd=tmp_path)
    run("--exp", vectors.exp, "--stop-stage", 8, "--nj", 200, cwd="/")
    found = all_scores(vectors.exp)
    assert_same_scores(found, {key: clean[key] for key in found})


def test_features_as_input(audio, spoken):
    for name in ("train", "dev", "eval"):
        (audio.data / name / "wav.scp").unlink()
        shutil.copy(spoken.exp / "mfcc" / name / "feats.scp", audio.data / name)
    shutil.copy(spoken.exp / "vad/dev/vad.scp", audio.data / "dev")
    audio.set(ubm=f"--ubm-file={spoken.exp}/ubm/final.dubm")
    assert "log-likelihood per frame" in (printed := audio.run("--stop-stage", 8)) and "WARNING" not in printed
    assert_same_scores(all_scores(audio.exp), spoken.scores)
    audio.set(ubm=f"--ubm-file={spoken.exp}/ubm/final.dubm", features="--norm=mean-variance")
    assert "not its front end" in audio.run("--stop-stage", 3)
    audio.set(ubm=f"--ubm-file={spoken.exp}/ubm/final.dubm", features="--delta-order=1")
    kaldiio.save_ark(
        str(audio.data / "v.ark"),
        {u: np.ones(7, "f4") for u in table(audio.data / "dev/utt2spk")},
        scp=str(audio.data / "dev/vad.scp"),
    )
    said = audio.run(ok=False)
    assert "has dimension 60, but the front end gives 40" in said and "differ in length from feats.scp" in said


def test_degenerate_vectors_and_no_labels(vectors):
    for name, part in vectors.vectors.items():
        matrix = np.array([*part.values()])
        matrix[:, 0], matrix[:, 1], matrix[5:10] = 2, matrix[:, 2], matrix[5]
        write_vector_dir(vectors.data / name, matrix, table(vectors.data / name / "utt2spk"))
    (vectors.data / "dev/utt2spk").unlink()
    vectors.set(sweep="--methods=none,nap,wccn,vcsvm-combined,plda,cosine --gamma=inf --alpha=0.99 --corank=4,28,29")
    printed = vectors.run()
    assert (
        "corank 29 is above the rank of the scatter, 28" in printed
        and "dev: the labels do not name the people" in printed
    )
    assert results(vectors.exp).query("selected == 'true'").eer.max() < 40
    (vectors.data / "train/utt2spk").unlink()
    assert "speaker labels are needed" in vectors.run(ok=False)
    vectors.set(sweep="--methods=none,cosine")
    vectors.run("--stop-stage", 7)
    vectors.set(sweep="--methods=vcsvm-speaker --gamma=1", subspace="--speaker-rank=5")
    assert "speaker labels are needed" in vectors.run("--stage", 7, ok=False)


def append(path, *rows):
    put(path, [*lines(path), *rows])


def only(label):
    return lambda data: put(
        data / "dev/trials", [line for line in lines(data / "dev/trials") if line.split()[2] == label]
    )


def replace_vector(value):
    def edit(data):
        kaldiio.save_ark(str(data / "odd.ark"), {"dev00-1": np.array(value, "f4")})
        put(
            data / "dev/vector.scp",
            (f"{u} {f'{data}/odd.ark:8' if u == 'dev00-1' else e}" for u, e in table(data / "dev/vector.scp").items()),
        )

    return edit


BAD_DATA = {
    "unknown model": (lambda d: append(d / "dev/trials", "who dev00-1 target"), "trials:257: 1 models have no data"),
    "two labels": (lambda d: append(d / "dev/trials", "dev00-0 dev00-1 imp"), "has two labels; the other is on line 1"),
    "id twice": (lambda d: append(d / "dev/utt2spk", "dev00-0 other"), "utt2spk:41: dev00-0 is listed twice"),
    "only a key": (lambda d: append(d / "dev/vector.scp", "lonely"), "vector.scp:41: lonely has only a key"),
    "empty table": (lambda d: put(d / "train/utt2spk", []), "utt2spk: is empty"),
    "no speaker": (lambda d: put(d / "train/utt2spk", lines(d / "train/utt2spk")[1:]), "fix_data_dir.py"),
    "overlap": (
        lambda d: put(d / "eval/utt2spk", (x.replace(" eval03", " train07") for x in lines(d / "eval/utt2spk"))),
        "train07; utils/remove_trial_speakers.py",
    ),
    "overlap by model2spk": (
        lambda d: put(d / "dev/model2spk", ["dev01 train02"]),
        "train02; utils/remove_trial_speakers.py",
    ),
    "no targets": (only("nontarget"), "has no target trials"),
    "no non-targets": (only("target"), "has no non-target trials"),
    "single sessions": (
        lambda d: put(d / "train/utt2spk", (f"{u} {u}" for u in table(d / "train/utt2spk"))),
        "no speaker with two utterances",
    ),
    "commas": (lambda d: put(d / "dev/utt2spk", [x.replace(" ", ", ") for x in lines(d / "dev/utt2spk")]), "a comma"),
    "truncated ark": (lambda d: os.truncate(d / "dev/v.ark", (d / "dev/v.ark").stat().st_size - 8), "dev07-4"),
    "nan": (replace_vector([np.nan] * 30), "holds NaN or infinity"),
    "mixed dimensions": (replace_vector([1.0] * 29), "dimension 30, but 1 do not: dev00-1 (29)"),
    "broken link": (lambda d: (d / "dev/model2utt").symlink_to("gone"), "model2utt: cannot be read"),
    "two extractors": (
        lambda d: [(d / s / "vector.scp").rename(d / s / f"{x}vector.scp") for s, x in (("train", "i"), ("dev", "x"))],
        "train would use ivector.scp, but dev xvector.scp",
    ),
    "no dev": (lambda d: shutil.rmtree(d / "dev"), "has no dev to tune"),
}
BAD_CONF = {
    "negative xi": ({"sweep": "--xi=-1"}, "sweep.conf:4: --xi: -1 must be at least 0"),
    "negative c": ({"svm": "--c=-2"}, "must be above 0"),
    "alpha": ({"sweep": "--alpha=1"}, "must be below 1"),
    "pinned": ({"sweep": "--eval-points=nap:xi=3"}, "expected nap:corank=VALUE"),
    "condition": ({"sweep": "--select-condition=english"}, "is not one of all, female, male"),
    "set name": ({"sets": "--deb.trials=x"}, "the nearest is dev"),
    "shards": ({"sets": "--dev.scp=dev/vector.scp,eval/vector.scp"}, "two files of one kind"),
    "two roots": ({"sets": "--dev.enroll=e --eval.enroll=e --dev.root=dev"}, "e would have two different roots"),
    "many points": ({"run": "--max-points=2"}, "gives 3 points for vectors, above --max-points=2"),
    "memory": ({"run": "--max-memory-gb=1e-6"}, "GB, above --max-memory-gb=1e-06"),
    "channels": ({"subspace": "--criterion=channel-pairs"}, "utt2chan"),
}


@pytest.mark.parametrize("name", [*BAD_DATA, *BAD_CONF])
def test_stage_1_names_the_place_and_the_cure(vectors, name):
    edit, words = (BAD_DATA | BAD_CONF)[name]
    edit(vectors.data) if name in BAD_DATA else vectors.set(**edit)
    said = vectors.run("--stage", 1, ok=False)
    assert words in said and "stage 2" not in said
    assert {path.name for path in vectors.exp.iterdir()} == {".lock", "experiment.json"}


def test_more_gaussians_than_frames(audio):
    audio.set(ubm="--num-gauss=2048")
    assert "2048 Gaussians need 20480 speech frames" in audio.run("--stop-stage", 1, ok=False)


def test_a_sweep_with_no_point_left_is_an_error(vectors):
    vectors.set(sweep="--methods=nap --corank=30")
    assert "leaves no point" in vectors.run(ok=False)


def test_gender_dependent_experiments_pool_and_plot(vectors, tmp_path):
    for sex in "fm":
        for name in ("train", "dev", "eval"):
            call("utils/subset_data_dir.py", "--gender", sex, vectors.data / name, tmp_path / sex / name)
        run("--data", tmp_path / sex, "--exp", tmp_path / f"exp_{sex}", "--conf", vectors.conf)
    pooled = put(
        tmp_path / "pooled", (x for sex in "fm" for x in lines(tmp_path / f"exp_{sex}/report/llr/vectors_eval_nap"))
    )
    assert "\t32\t96\t" in call("utils/compute_metrics.py", pooled)
    rows = "--row", "women", tmp_path / "exp_f", "vectors", "eval", "nap"
    curve = "--curve", "men", tmp_path / "exp_m/vectors/scores/dev/none/scores", tmp_path / "m/dev/trials"
    call("utils/plot_det.py", *rows, *curve, "--labelled", "_both $x$", pooled, tmp_path / "det.svg")
    assert all(f"<!-- {label}: " in (tmp_path / "det.svg").read_text() for label in ("women", "men", "_both $x$"))
