"""The steps by hand, and run.sh and the library as a user edits them."""

import shutil

import kaldiio
from helpers import (
    SMALL,
    all_scores,
    assert_same_scores,
    blocks,
    call,
    lines,
    put,
    results,
    score_file,
    shell,
    write_conf,
)


def test_the_tutorial_runs_and_its_steps_by_hand_give_the_scores_of_run_sh(own):
    write_conf(own / "conf", SMALL, sweep="--corank=16 --gamma=1", ivector="--ivector-dim=20")
    shell("\n".join(b for b in blocks("tutorial.md", "bash") if "--reuse" not in b), own)  # test_comparing.py has that.
    by_hand = {path.parent.name: score_file(path) for path in own.glob("exp/by_hand/scores/dev/*/scores")}
    assert by_hand.keys() == {"none", "nap_corank16"}
    for point, scores in by_hand.items():
        assert scores == score_file(own / "exp/default/gsv/scores/dev" / point / "scores")
    assert (own / "exp/by_hand/report/report.html").exists() and (own / "front_ends.pdf").exists()


def test_factors_and_the_baseline_from_bare_features_and_a_model_that_has_moved(audio, tmp_path):
    audio.set(ivector="--ivector-dim=10", features="--delta-order=1 --feature-mapping=true --mapping-num-gauss=4")
    audio.run("--systems", "ivector,gmm", "--stop-stage", 7)
    exp, trials, out = audio.exp, audio.data / "dev/trials", tmp_path / "out"
    call("steps/train_factors.py", "--system=ivector", "--ivector-dim", 10, exp / "ubm", exp / "vad/train", out / "T")
    call("steps/score_gmm.py", "--cohort", exp / "vad/train", exp / "ubm", exp / "vad/dev", trials, out / "gmm")
    for folder in ("ubm", "mapping", "gsv"):
        shutil.rmtree(exp / folder)
    model = (out / "T").rename(tmp_path / "sent")
    for name in ("train", "dev"):
        call("steps/extract_vectors.py", model, exp / "vad" / name, out / name)
    call("utils/validate_data_dir.py", out / "dev")
    call("steps/train_subspaces.py", out / "train", out / "back_end")
    shutil.rmtree(out / "train")
    call("steps/score_trials.py", "--points=nap:corank=4", out / "back_end", out / "dev", trials, out / "scores")
    assert score_file(out / "scores/nap_corank4/scores") == score_file(exp / "ivector/scores/dev/nap_corank4/scores")
    assert score_file(out / "gmm/none/scores") == score_file(exp / "gmm/scores/dev/none/scores")


def test_steps_refuse_inputs_that_do_not_belong_together(spoken, tmp_path):
    data, exp, out = spoken.data, spoken.exp, tmp_path
    call("steps/make_mfcc.py", "--low-freq", 300, data / "dev", out / "mfcc")
    call("steps/compute_vad.py", out / "mfcc", out / "vad")
    assert not list((out / "vad").glob("feats*.ark"))
    call("steps/extract_vectors.py", "--relevance-factor=5", exp / "ubm", exp / "vad/dev", out / "other")
    back_end, trials = exp / "gsv/subspaces", data / "dev/trials"
    call("steps/train_subspaces.py", exp / "gsv/vectors/dev", out / "leaky")
    for words, arguments in {
        "has --low-freq=300, but": ("extract_vectors", exp / "ubm", out / "vad"),
        "steps/compute_vad.py makes": ("train_ubm", out / "mfcc"),
        "was not made by steps/train_ubm.py": ("extract_vectors", out / "vad", exp / "ubm"),
        "come from different models": ("score_trials", back_end, out / "other", trials),
        "are also in the trials": ("score_trials", out / "leaky", exp / "gsv/vectors/dev", trials),
        "--ivector-dim has no effect": ("train_factors", "--ivector-dim=5", exp / "ubm", exp / "vad/train"),
    }.items():
        assert words in call(f"steps/{arguments[0]}.py", *arguments[1:], out / "no", ok=False)
    assert "never written to" in call("steps/make_mfcc.py", data / "dev", data / "dev", ok=False)
    assert "never written to" in call("steps/extract_vectors.py", exp / "ubm", exp / "vad/dev", exp / "ubm", ok=False)
    call("steps/score_trials.py", "--c=0.5", back_end, exp / "gsv/vectors/eval", data / "eval/trials", out / "eval")
    assert "differ in the --c of" in call(
        "steps/make_report.py", exp / "gsv/scores/dev", out / "eval", out / "no", ok=False
    )
    call("steps/make_mfcc.py", data / "dev", out / "mfcc")
    assert "arks that its feats.scp names have changed" in call("steps/train_ubm.py", out / "vad", out / "no", ok=False)
    assert not (out / "no").exists()


def test_options_and_an_edited_vad_count_on_a_steps_own_output(spoken, tmp_path):
    exp, found = spoken.exp, []
    for feats in ("gsv/vectors/dev", "vad/dev"):
        arguments = exp / "ubm", exp / feats, spoken.data / "dev/trials", tmp_path / "gmm"
        call("steps/score_gmm.py", "--force", "--relevance-factor=1", "--t-norm=false", *arguments)
        found.append(score_file(tmp_path / "gmm/none/scores"))
    assert_same_scores(*found)
    call("steps/compute_vad.py", exp / "mfcc/dev", tmp_path / "vad")
    vad = dict(kaldiio.load_scp(str(tmp_path / "vad/vad.scp")))
    quiet = min(vad)
    kaldiio.save_ark(str(tmp_path / "own.ark"), vad | {quiet: 0 * vad[quiet]}, scp=str(tmp_path / "vad/vad.scp"))
    call("steps/extract_vectors.py", exp / "ubm", tmp_path / "vad", tmp_path / "vectors")
    call("steps/copy_vectors.py", tmp_path / "vectors", tmp_path / "copy")
    assert lines(tmp_path / "vectors/silent") == lines(tmp_path / "copy/silent") == [quiet]


def test_the_first_line_of_a_failed_jobs_log_does_that_job(vectors, tmp_path):
    entries = lines(vectors.data / "dev/vector.scp")
    ark, offset = entries[-1].split()[1].split(":")
    gate = f"test -e {tmp_path}/open && tail -c +{int(offset) + 1} {ark} |"
    put(vectors.data / "dev/vector.scp", [*entries[:-1], f"dev07-4 {gate}"])
    call("steps/copy_vectors.py", "dev", "JOB é/copy", ok=False, cwd=vectors.data)
    command = lines(vectors.data / "JOB é/log/copy_vectors_copy.1.log")[0].removeprefix("# ")
    assert "ended with status 1" in shell(f"! {command} 2>&1", "/")
    (tmp_path / "open").touch()
    shell(command, "/")
    assert list(vectors.data.glob("JOB é/.copy.*.partial/vector.1.ark"))


def test_an_added_stage_runs_an_edited_line_holds_and_help_installs_nothing(own, vectors):
    script = (own / "run.sh").read_text().replace("steps/train_subspaces.py", "steps/train_subspaces.py --center=false")
    (own / "run.sh").write_text(script + 'if stage 10 "mine"; then\n  wc -l <"$exp/report/results.tsv"\nfi\n')
    assert shell(f"./run.sh --data {vectors.data}", own).endswith("stage 10: mine\n7\n")
    assert "stage 9" not in shell("./run.sh --stage 10", own) and "stage 10" not in shell(
        "./run.sh --stop-stage 9", own
    )
    (own / ".interpreter").unlink()
    said = shell("export VCSVM_PYTHON=; ./run.sh --help; egs/sre05/run.sh -h", own)
    assert all(word in said for word in ("10 mine", "--speaker-list")) and not (own / ".venv").exists()


def test_the_manuals_new_system(own, spoken):
    put(own / "vcsvm/systems/pca.py", [blocks("contributing.md", "python")[0]])
    write_conf(own / "conf", pca="--pca-dim=12")
    assert "pca: 12 dimensions" in shell(f"./run.sh --data {spoken.data} --systems pca", own)
    assert results(own / "exp/default").eer.mean() < 40 and len(all_scores(own / "exp/default")) == 432
