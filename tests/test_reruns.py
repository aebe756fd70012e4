"""After any edits and partial runs, a result is that of a fresh run, or is refused with the stage to go back to."""

import os
import random
import re
import shutil
import subprocess

import pytest
from helpers import SMALL, lines, put, results, score_file, shell, write_conf

SEEDS = int(os.environ.get("VCSVM_RERUN_SEEDS", 1))


def toggle(file, one, other):
    """An edit that the next call takes back."""
    text = file.read_text()
    assert one in text or other in text
    file.write_text(text.replace(other, one) if other in text else text.replace(one, other))


class Lab:
    """A recipe directory with a small experiment on audio, whose models differ in their number of utterances."""

    def __init__(self, folder, data):
        self.folder, self.data, self.settings = folder, data, []
        write_conf(folder / "conf", SMALL, ubm="--num-gauss=8 --num-iters=1", sweep="--methods=nap --corank=2")
        put(data / "half/wav.scp", lines(data / "train/wav.scp")[::2])
        self.edits = {
            "vad.conf": lambda: toggle(folder / "conf/vad.conf", "threshold=5.5", "threshold=8"),
            "--set of the UBM": lambda: self.settings.append(f"--set=ubm.seed={len(self.settings) + 1}"),
            "a role": lambda: self.settings.append("--set=sets.ubm=" + ("half", "train")[len(self.settings) % 2]),
            "sweep.conf": lambda: toggle(folder / "conf/sweep.conf", "corank=2", "corank=5"),
            "report.conf": lambda: toggle(folder / "conf/report.conf", "--resamples=100", "--p-target=0.3"),
            "a speaker of train": self.merge_speakers,
            "a trial": lambda: put(data / "dev/trials", lines(data / "dev/trials")[:-1]),
            "the statistics": lambda: toggle(folder / "vcsvm/gmm/model.py", "= 1 / totals", "= 2 / totals"),
            "the dual": lambda: toggle(folder / "vcsvm/svm/dual.py", "margins=np.ones", "margins=2 * np.ones"),
            "a line of stage 3": lambda: toggle(folder / "run.sh", '" --mapping', '" --num-gauss=4 --mapping'),
            "a line of stage 6": lambda: toggle(folder / "run.sh", '" --impostors', '" --center=false --impostors'),
            "a function": lambda: toggle(folder / "run.sh", '"$@" --enroll "$vec', '"$@" --c=0.1 --enroll "$vec'),
        }

    def merge_speakers(self):
        pairs = [line.split() for line in lines(self.data / "train/utt2spk")]
        first, second = sorted({speaker for _, speaker in pairs})[:2]
        put(self.data / "train/utt2spk", (f"{u} {first if speaker == second else speaker}" for u, speaker in pairs))
        (self.data / "train/spk2utt").unlink(missing_ok=True)

    def attempt(self, command):
        """Returns None if it succeeds, and else the stage that it sends the user back to."""
        environment = {name: value for name, value in os.environ.items() if name not in ("VCSVM_ROOT", "PYTHONPATH")}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if not done.returncode:
            return None
        stage = re.search(r"is out of date.*--stage (\d)", done.stderr)
        assert stage and "Traceback" not in done.stderr, done.stderr
        return int(stage[1])

    def run(self, first, last, exp="exp/edited"):
        options = "--data", self.data, "--exp", exp, *self.settings, "--stage", first, "--stop-stage", last
        return self.attempt(["./run.sh", *map(str, options)])

    def export(self, exp):
        shutil.rmtree(self.folder / f"{exp}.system", ignore_errors=True)
        return self.attempt(["bash", "-c", f". ./path.sh; vcsvm export {exp} {exp}.system"])

    def assert_as_fresh(self):
        shutil.rmtree(self.folder / "exp/fresh", ignore_errors=True)
        assert self.run(1, 9, "exp/fresh") is None and self.export("exp/fresh") is None
        edited, fresh = self.folder / "exp/edited", self.folder / "exp/fresh"
        columns = ["set", "method", "corank", "c", "n_target", "n_nontarget"]
        assert results(edited)[columns].equals(results(fresh)[columns])
        for file in (fresh / "report/llr").iterdir():
            assert score_file(edited / "report/llr" / file.name) == pytest.approx(score_file(file), abs=1e-3)
        assert files_of(self.folder / "exp/edited.system") == files_of(self.folder / "exp/fresh.system")


def files_of(system):
    return {file.name: file.read_bytes() for file in system.rglob("*") if file.suffix in (".dubm", ".npy")}


@pytest.fixture
def lab(own, audio):
    trials = [line.split() for line in lines(audio.data / "eval/trials")]
    models, tests = sorted({trial[0] for trial in trials}), sorted({trial[1] for trial in trials})
    speaker_of = dict(line.split() for line in lines(audio.data / "eval/utt2spk"))
    second = next(test for test in tests if speaker_of[test] == speaker_of[models[0]])
    put(audio.data / "eval/model2utt", [f"{models[0]} {models[0]} {second}", *(f"{m} {m}" for m in models[1:])])
    put(audio.data / "eval/trials", (" ".join(trial) for trial in trials if trial[1] != second))
    return Lab(own, audio.data)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_sequence_of_edits_and_partial_runs(lab, seed):
    """The user goes back only as far as a refusal says. Set VCSVM_RERUN_SEEDS for more sequences."""
    rng = random.Random(seed)
    assert lab.run(1, 9) is None
    for _ in range(2):
        for edit in rng.sample(sorted(lab.edits), rng.choice([1, 2, 3])):
            print("edit:", edit)
            lab.edits[edit]()
            first = rng.randint(2, 9)
            lab.run(first, min(first + rng.choice([0, 1, 2]), 9))
        lab.run(1, 1)  # So that the experiment remembers a --set.
        stage = lab.export("exp/edited")
        while stage is not None:
            print("back to", stage)
            earlier = lab.run(stage, 9)
            assert earlier is None or earlier < stage
            stage = earlier
        assert lab.export("exp/edited") is None
        lab.assert_as_fresh()


def test_a_new_conf_key_and_a_step_of_the_users_own(own, vectors):
    scores, again = own / "exp/default/vectors/scores/dev/none/scores", "./run.sh --stage 7 --stop-stage 7"
    schema, step = own / "vcsvm/conf/schema.py", own / "local/train_subspaces.py"
    toggle(schema, "    renorm: bool = option(", '    cost_scale: float = option(1.0, "")\n    renorm: bool = option(')
    toggle(
        own / "vcsvm/backend/trial_vectors.py", 'options["impostor_c"]', 'options["cost_scale"] * options["impostor_c"]'
    )
    for name in ("train_subspaces.py", "_environment.py"):
        shutil.copy(own / "steps" / name, own / "local")
    toggle(own / "run.sh", "steps/train_subspaces.py", "local/train_subspaces.py")
    shell(f"./run.sh --data {vectors.data} --stop-stage 7", own)
    before = score_file(scores)
    shell(f"{again} --set svm.cost-scale=0.0001", own)
    assert score_file(scores) != before
    step.write_text(step.read_text() + "print('mine')\n")
    assert "local/train_subspaces.py has been edited. Run again with --stage 6" in shell(f"! {again} 2>&1", own)


def test_refusals_that_name_their_cause(lab):
    def refusal(command):
        return shell(f". ./path.sh; ! {command} 2>&1", lab.folder)

    run, exp = "./run.sh --exp exp/edited", lab.folder / "exp/edited"
    assert lab.run(1, 3) is None and lab.run(7, 7) == 4 and lab.run(4, 9) is None
    # A sweep that has moved on without the other sizes of enrolment.
    shutil.copytree(exp / "gsv/varied", lab.folder / "varied")
    shell(f"{run} --set svm.c=0.1 --stage 7 --stop-stage 8", lab.folder)
    shutil.rmtree(exp / "gsv/varied")
    (lab.folder / "varied").rename(exp / "gsv/varied")
    assert "varied is out of date" in refusal(f"{run} --stage 9")
    shell(f"{run} --stage 8", lab.folder)
    # A later change of the conf files stops an export, unless it is taken as it is.
    lab.edits["sweep.conf"]()
    assert "give --as-is" in refusal("vcsvm export exp/edited system")
    shell(". ./path.sh; vcsvm export --as-is exp/edited system", lab.folder)
    # A step that was run by hand keeps its options, but not against --set.
    shell(f"steps/train_subspaces.py --center=false {exp}/gsv/vectors/train {exp}/gsv/subspaces", lab.folder)
    shell(f"{run} --stage 7 --stop-stage 7", lab.folder)
    assert "--center is true, but was false" in refusal(f"{run} --set svm.center=true --stage 7")
    # A new VAD is never joined to the old models.
    shell(f"{run} --set vad.vad-energy-threshold=10 --stage 2 --stop-stage 2", lab.folder)
    for command in ("vcsvm export exp/edited other", "vcsvm export --as-is exp/edited other"):
        assert re.search(r"ubm is out of date: .*--stage 3$", refusal(command))
    assert "out of date" in refusal("utils/compare_experiments.py exp/edited comparison")
