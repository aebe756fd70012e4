"""run.sh from audio to report, and what a rerun redoes."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from helpers import CHECKOUT, ROOT, all_scores, assert_same_scores, call, lines, put, results, run, score_file, table

from vcsvm.evaluation.metrics import REJECT


def made(exp):
    """When each output was last written."""
    return {str(path.parent.relative_to(exp)): path.stat().st_mtime_ns for path in exp.rglob("stamp.json")}


def redone(exp, before):
    return {name for name, time in made(exp).items() if before.get(name) != time}


def test_all_systems_and_methods_from_audio_to_report(audio):
    methods = "none,nap,vcsvm-equal,vcsvm-weighted,wccn,vcsvm-speaker,vcsvm-combined,cosine,cosine-vcsvm,plda"
    audio.set(
        sweep=f"--methods={methods} --corank=4,500 --xi=3,inf --gamma=1 --alpha=0.5 "
        "--eval-points=vcsvm-equal:corank=2:xi=7",
        sweep_factors="--methods=none,vcsvm-weighted",
        sweep_ivector="--methods=cosine,plda --lda=0,5",
        ivector="--ivector-dim=20",
        factors="--channel-factors=5",
        features="--feature-mapping=true --mapping-num-gauss=8",
        subspace_factors="--criterion=channel-pairs",
        svm_ivector="--score-norm=s",
        report="--fuse=gsv:nap,ivector:plda,gmm:none --figures=true",
    )
    printed = audio.run("--systems", "gsv,factors,ivector,gmm")
    assert "corank 500 is above the rank of the scatter, 42" in printed and "plda needs short vectors" in printed
    assert "Simulated" in printed and str(audio.exp / "report") in printed
    rows = results(audio.exp)
    tuned = rows[rows.selected == "true"]
    assert not tuned.duplicated(["system", "set", "method"]).any() and "inf" not in set(tuned.xi.astype(str))
    assert set(tuned.system) == {"gsv", "factors", "ivector", "gmm", "fusion"} and tuned.eer.mean() < 35
    assert set(rows[(rows["set"] == "eval") & (rows.selected == "false")].corank.astype(int)) == {2}
    for row in rows[rows.method.isin(["nap", "logistic"])].itertuples():
        header, values = call(
            "utils/compute_metrics.py", audio.exp / row.scores, audio.data / row.set / "trials"
        ).splitlines()
        figures = dict(zip(header.split(), values.split(), strict=True))
        assert [float(figures["eer"]), float(figures["min_dcf"])] == pytest.approx([row.eer, row.min_dcf], abs=1e-5)
    report = audio.exp / "report"
    for name in ("det_gsv_eval", "det_eval_conditions", "xi_gsv", "gamma_gsv", "xi_gamma_gsv", "spectrum_gsv"):
        assert (report / f"{name}.png").stat().st_size > 5000 and (report / f"{name}.pdf").exists()
    assert not re.search(r'(src|<link[^>]* href)="(?!data:)', (report / "report.html").read_text())
    assert r"\toprule" in (report / "eer.tex").read_text()
    assert set(results(audio.exp, "conditions").condition) == {"all", "female", "male"}
    assert set(results(audio.exp, "differences").against) == {"none", "nap"}
    assert np.diff(np.loadtxt(audio.exp / "ubm/likelihood.txt")) > 0
    assert np.diff(np.loadtxt(audio.exp / "factors/extractor/objective.txt")).min() > 0


def test_a_rerun_redoes_exactly_what_is_out_of_date(audio, spoken):
    audio.run("--stop_stage=8", "--nj", 7)
    assert_same_scores(all_scores(audio.exp), spoken.scores)
    before = made(audio.exp)
    run("--exp", audio.exp, "--stop-stage", 8)
    assert not redone(audio.exp, before)

    audio.set(sweep="--xi=3,10 --corank=4,6 --methods=none,nap,vcsvm-weighted,vcsvm-speaker --gamma=2")
    run("--exp", audio.exp, "--stage", 7, "--stop-stage", 7, cwd="/")
    points = (
        "nap_corank6",
        "vcsvm-speaker_gamma2",
        *(f"vcsvm-weighted_corank{c}_xi{x}" for c, x in ((4, 10), (6, 3), (6, 10))),
    )
    assert redone(audio.exp, before) == {f"gsv/scores/dev/{point}" for point in points}

    audio.set(mfcc="--num-ceps=13")
    before = made(audio.exp)
    said = run("--exp", audio.exp, "--stage", 7, ok=False)
    assert "--num-ceps is 13, but was 20" in said and "--stage 2" in said
    run("--exp", audio.exp, "--nj", 1)
    assert {*made(audio.exp)} - redone(audio.exp, before) == {f"gsv/scores/dev/{point}" for point in points}
    assert len(results(audio.exp)) == 6  # The points that left sweep.conf have left the report.


def test_changed_audio_redoes_its_own_set_alone(audio, spoken, tmp_path):
    entries = table(audio.data / "eval/wav.scp")
    utterance = next(iter(entries))
    entries[utterance] = shutil.copy(entries[utterance], tmp_path / "own.wav")
    put(audio.data / "eval/wav.scp", (f"{key} {value}" for key, value in entries.items()))
    audio.run("--stop-stage", 8, "--nj", 1)
    assert_same_scores(all_scores(audio.exp), spoken.scores)
    before = made(audio.exp)
    soundfile.write(entries[utterance], soundfile.read(entries[utterance])[0][:20000], 8000)
    audio.run("--stop-stage", 8)
    assert "mfcc/eval" in redone(audio.exp, before) and all("/eval" in name for name in redone(audio.exp, before))


def test_silent_and_very_short_utterances(audio, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(16000), 8000)
    soundfile.write(tmp_path / "short.wav", np.full(50, 0.1), 8000)
    changed = {}
    for name in ("train", "dev"):
        entries = table(audio.data / name / "wav.scp")
        changed[name] = [*entries][0:4:3]
        entries |= dict(zip(changed[name], (tmp_path / "silent.wav", tmp_path / "short.wav"), strict=True))
        put(audio.data / name / "wav.scp", (f"{key} {value}" for key, value in entries.items()))
    printed = audio.run("--systems", "gsv,gmm")
    assert lines(audio.exp / "gsv/vectors/train/silent") == list(changed["train"])
    for row in results(audio.exp).query("set == 'dev'").itertuples():
        scores = score_file(audio.exp / row.scores)
        assert len(scores) == len(lines(audio.data / "dev/trials")) == row.n_target + row.n_nontarget
        assert {pair for pair, score in scores.items() if score == REJECT} == {
            p for p in scores if {*p} & {*changed["dev"]}
        }
        assert row.n_silent == 11 and np.isfinite(row.cllr)
        header, values = call("utils/compute_metrics.py", audio.exp / row.llrs).splitlines()
        figures = dict(zip(header.split(), values.split(), strict=True))
        for name in ("eer", "min_dcf", "act_dcf", "cllr"):
            assert float(figures[name]) == pytest.approx(getattr(row, name), abs=1e-5)
    assert "11 trials have no speech" in printed


def test_stage_1_reports_all_problems_at_once(audio):
    put(audio.conf / "sweep.conf", ["--xi=3", "--corrank=4", "--gamma=-1"])
    put(audio.conf / "swep.conf", ["--xi=3"])
    entries = lines(audio.data / "train/wav.scp")
    put(audio.data / "train/wav.scp", [entries[0].split()[0] + " gone.wav", *entries[1:]])
    put(audio.data / "dev/trials", [*lines(audio.data / "dev/trials"), "sim0014-00 nobody target"])
    said = audio.run(ok=False, cwd=audio.conf)
    assert "stage 1" in said and "stage 2" not in said
    for words in (
        "sweep.conf:2: unknown option --corrank; the nearest is --corank",
        "sweep.conf:3: --gamma: -1 must be at least 0",
        "swep.conf: no conf file has this name; the nearest is sweep.conf",
        f"wav.scp: sim0000-00: no such file: {audio.conf}/gone.wav (relative paths start at {audio.conf}",
        "trials:73: 1 tests have no data",
    ):
        assert words in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--stage", "5", "--stop-stage", "4"], "above --stop-stage"),
        (["--sistems", "gsv"], "the nearest is --systems"),
        (["--systems", "gvs"], "the nearest is gsv"),
        (["--cmd", "nowhere.pl"], "cannot find nowhere.pl"),
        (["--seed", "3"], "--seed in ubm.conf"),
        (["--nj", "0"], "above zero"),
    ],
)
def test_bad_options(vectors, arguments, words):
    assert words in vectors.run(*arguments, ok=False)


def test_a_moved_experiment_goes_on_and_a_newer_format_is_refused(vectors):
    vectors.run("--stop-stage", 6)
    moved = vectors.exp.rename(vectors.exp.with_name("moved"))
    run("--exp", moved, "--stage", 7, "--stop-stage", 7)
    assert len(list(moved.glob("vectors/scores/dev/*/scores"))) == 3
    stamp = moved / "vectors/subspaces/stamp.json"
    stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"vcsvm_format": 2}))
    assert "upgrade vcsvm" in run("--exp", moved, "--stage", 7, ok=False)


def test_the_manual_matches_the_declarations():
    assert (CHECKOUT / "docs/conf.md").read_text() == (ROOT / "docs/conf.md").read_text(), "run write_conf_reference.py"


def test_a_failed_run_changes_nothing_that_the_experiment_remembers(vectors, tmp_path):
    vectors.run("--stop-stage", 7)
    remembered = (vectors.exp / "experiment.json").read_text()
    (tmp_path / "empty").mkdir()
    for stage in (0, 2, 7):
        run("--exp", vectors.exp, "--data", tmp_path / "empty", "--systems", "gmm", "--stage", stage, ok=False)
    assert (vectors.exp / "experiment.json").read_text() == remembered


def test_force_redoes_the_stages_asked_for_and_no_others(vectors):
    vectors.run("--stop-stage", 7)
    before = made(vectors.exp)
    vectors.run("--stage", 6, "--stop-stage", 6, "--force")
    vectors.run("--stage", 7, "--stop-stage", 7)
    assert redone(vectors.exp, before) == {"vectors/subspaces"}
    vectors.run("--stage", 7, "--stop-stage", 7, "--force")
    assert len(redone(vectors.exp, before)) == 5


def test_a_changed_role_or_label_shows_in_a_later_stage(vectors):
    vectors.run("--stop-stage", 7)
    put(
        vectors.data / "train/utt2spk",
        (x.replace(" train01", " train00") for x in lines(vectors.data / "train/utt2spk")),
    )
    said = vectors.run("--stage", 7, ok=False)
    assert "utt2spk changed. Run again with --stage 6" in said
    assert "V 18" in vectors.run("--stage", 6, "--stop-stage", 6)
    shutil.copytree(vectors.data / "train", vectors.data / "more")
    vectors.set(sets="--impostors=more")
    assert "Run again with --stage 6" in vectors.run("--stage", 7, ok=False)
    assert "more is out of date: it has not been made. Run again with --stage 4" in vectors.run("--stage", 6, ok=False)
