"""--set, --reuse and utils/compare_experiments.py."""

import json
import re
import shutil
from types import SimpleNamespace

import kaldiio
import numpy as np
import pandas as pd
import pytest
from helpers import CHECKOUT, all_scores, assert_same_scores, call, lines, put, results, run, score_file, write_conf
from scipy import stats

from vcsvm.conf.overrides import overridden
from vcsvm.errors import UserError
from vcsvm.evaluation.bootstrap import Estimate, SpeakerBootstrap, pooled
from vcsvm.evaluation.seeds import difference_over_seeds, mean_over_seeds
from vcsvm.systems import all_sections


def compare(*arguments, **keywords):
    return call("utils/compare_experiments.py", *arguments, **keywords)


def tsv(folder):
    return pd.read_csv(folder / "comparison.tsv", sep="\t")


@pytest.fixture(scope="module")
def loop(spoken, tmp_path_factory):
    """The tutorial's loop, with smaller UBMs."""
    folder = tmp_path_factory.mktemp("loop")
    script = next(
        b for b in re.findall(r"```bash\n(.*?)```", (CHECKOUT / "docs/tutorial.md").read_text(), re.S) if "--reuse" in b
    )
    assert len(script.splitlines()) == 4
    shutil.copytree(spoken.exp, folder / "default")
    script = script.replace("64 128 256", "8 16 32").replace("exp/", f"{folder}/")
    said = call("/bin/bash", "-ec", f'cd "$VCSVM_ROOT"\n{script}')
    return SimpleNamespace(folder=folder, said=said, out=folder / "comparison")


def test_the_tutorials_loop_computes_no_features_and_no_ubm_twice(loop, spoken):
    assert not [*loop.folder.glob("g*/log/mfcc*"), *loop.folder.glob("g*/log/vad*")]
    assert [log.name for log in (loop.folder / "g32-0/log").iterdir()] == ["report.1.log"]
    assert all_scores(loop.folder / "g32-0") == spoken.scores != all_scores(loop.folder / "g32-1")


def test_seeds_become_a_mean_and_a_spread_and_differences_are_from_the_first(loop):
    rows = tsv(loop.out)
    assert list(rows.columns[:5]) == ["system", "method", "set", "ubm.num-gauss", "seeds"] and set(rows.seeds) == {2}
    rows = rows.query("method == 'nap' and set == 'eval'").set_index("ubm.num-gauss")
    eers = {
        n: [results(loop.folder / f"g{n}-{s}").query("method == 'nap' and set == 'eval'").eer.item() for s in (0, 1)]
        for n in (8, 16, 32)
    }
    assert list(rows.index) == [8, 16, 32]
    for n, (first, second) in eers.items():
        assert [rows.eer[n], rows.eer_sd[n]] == pytest.approx(
            [(first + second) / 2, abs(first - second) / 2**0.5], abs=1e-5
        )
    assert rows.eer_difference[8] == pytest.approx(np.mean(eers[8]) - np.mean(eers[16]), abs=1e-5)
    assert rows.difference_low[8] <= rows.eer_difference[8] <= rows.difference_high[8] and np.isnan(
        rows.eer_difference[16]
    )
    for name in ("eer_ubm_num-gauss", "det_eval", "det_dev"):
        assert (loop.out / f"{name}.pdf").exists() and f"({name}.png)" in (loop.out / "comparison.md").read_text()
    assert r"$\pm$" in (loop.out / "comparison.tex").read_text() and "Simulated" in loop.said
    assert not re.search(r'(src|href)="(?!data:|#)', (loop.out / "comparison.html").read_text())


def test_a_copy_of_a_run_is_no_seed_and_other_trials_are_a_setting(loop, spoken, tmp_path):
    short, exp = put(tmp_path / "short", lines(spoken.data / "eval/trials")[5:]), tmp_path / "short_list"
    words = "--exp", exp, "--reuse", loop.folder / "g32-1", "--set"
    assert "--set sets.evl.trials: no role" in run(*words, f"sets.evl.trials={short}", ok=False)
    run(*words, f"sets.eval.trials={short}")
    compare(
        "--only=nap",
        "--against",
        shutil.copytree(loop.folder / "g32-0", tmp_path / "copy"),
        *loop.folder.glob("g32-?"),
        exp,
        tmp_path / "out",
    )
    rows = tsv(tmp_path / "out").query("set == 'eval'").set_index("sets.eval.trials")
    assert rows.seeds.to_dict() == {"short": 1, "trials": 2} and rows.eer_difference.isna().all()
    assert "give --data a new directory" in run("--exp", exp, "--set", "simulated.sessions=3", ok=False)


def test_a_reusing_experiment_is_whole_without_the_other_and_scores_as_a_fresh_one(audio, spoken, tmp_path):
    base, new = shutil.copytree(spoken.exp, tmp_path / "base"), tmp_path / "new"
    (base / "vad/dev/vad.scp").write_text("edited\n")
    said = run("--exp", new, "--reuse", base, "--set", "map.posterior_scale=0.7", "--stop-stage", 7)
    assert "mfcc/train: taken from" in said and "VAD dev" in said and not list(new.glob("log/ubm_pass*"))
    shutil.rmtree(base)
    assert all(len(m) for m in kaldiio.load_scp(str(new / "gsv/vectors/train/feats.scp")).values())
    assert "to compute" not in run("--exp", new, "--stage", 7, "--stop-stage", 7)
    audio.set(map="--posterior-scale=0.7")
    audio.run("--stop-stage", 7)
    assert_same_scores(all_scores(new), all_scores(audio.exp))


def test_set_is_remembered_forgotten_and_above_every_conf(vectors, tmp_path):
    vectors.set(sweep_vectors="--xi=5")
    vectors.run("--set", "sweep.xi=7,9", "--set=svm.conf.c=2")
    assert "error" in vectors.run("--set", "sweep.select-condition=none", ok=False)
    run("--exp", vectors.exp, "--stage", 7)
    assert set(results(vectors.exp).xi) == {"", "7", "9"} and set(results(vectors.exp).c) == {2}
    other = tmp_path / "=other"
    said = run("--exp", other, "--reuse", vectors.exp, "--stage", 7, "--set", "", "--set", "svm.c=2")
    assert "dev: 1 points to compute" in said and set(results(other).xi) == {"", "5"}
    assert json.loads((other / "experiment.json").read_text())["overrides"] == {"svm.c": "2"}

    # A comparison shows what was run, whatever the conf says by now, and lines in another order are the same trials.
    put(vectors.data / "eval/trials2", lines(vectors.data / "eval/trials")[::-1])
    run("--exp", other, "--set", "sets.eval.trials=eval/trials2")
    write_conf(vectors.conf, svm="--renorm=true")
    put(tmp_path / "out/notes", ["mine"])
    assert "is no comparison" in compare(vectors.exp, other, tmp_path / "out", ok=False)
    assert "is no comparison" in compare(vectors.exp, other, ok=False)
    compare("--only", "none,vectors:vcsvm-weighted", vectors.exp, other, tmp_path / "both")
    rows = tsv(tmp_path / "both").query("experiments == \"'=other\" and set == 'eval'").set_index("method")
    assert list(rows.columns[:4]) == ["system", "set", "sweep.xi", "seeds"] and len(rows) == 2
    assert rows.loc["none", ["eer_difference", "difference_low", "difference_high"]].tolist() == [0, 0, 0]
    assert score_file(other / "vectors/scores/eval/none/scores") == score_file(
        vectors.exp / "vectors/scores/eval/none/scores"
    )


def test_reuse_does_not_let_stage_0_replace_the_others_data(spoken, tmp_path):
    said = run("--exp", tmp_path / "new", "--reuse", spoken.exp, "--set", "simulated.seed=5", ok=False)
    assert "give --data a new directory" in said and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("num-gauss=8", "such as ubm.num-gauss=8"),
        ("umb.num-gauss=8", "the nearest is ubm"),
        ("ubm.num-gaus=8", "the nearest is --num-gauss"),
        ("ubm.num-gauss=many", "is not a whole number"),
        ("ubm.num-gauss", "has no =VALUE"),
        ("sets.eval.note=no #1", "without #"),
        ("sets.eval.note=a\n--eval=b", "one line"),
    ],
)
def test_a_bad_set_names_its_fault(text, message):
    with pytest.raises(UserError, match=message):
        overridden({}, [text], all_sections(), ["gsv"])


def test_spellings_of_one_key_are_one_key():
    texts = ["svm_gsv.Length_Norm=false", "svm_gsv.conf.--length-norm = true", "sets.eval_2.as_is=true"]
    assert overridden({}, texts, all_sections(), ["gsv"]) == {
        "svm_gsv.length-norm": "true",
        "sets.eval_2.as-is": "true",
    }


def test_pooled_folds_are_independent():
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(30), 40)
    target = np.tile([True, False], 600)
    scores = rng.normal(size=1200) + target * rng.uniform(0, 3, 30)[speakers]
    one = SpeakerBootstrap(speakers, np.where(target, speakers, (speakers + 1) % 30), target, 2000).estimate(scores)
    four = pooled([one] * 4)
    assert four.value == pytest.approx(one.value) and four.draws.std() == pytest.approx(one.draws.std() / 2, rel=0.1)


def test_the_interval_of_a_mean_over_seeds_is_students():
    values = [5.0, 5.3, 5.9]
    found = mean_over_seeds([Estimate(value, np.full(4000, value)) for value in values])
    assert found.interval == pytest.approx(stats.t.interval(0.95, 2, np.mean(values), stats.sem(values)), abs=0.02)
    runs = [Estimate(value, np.full(4000, value)) for value in (*values, 4.0)]
    prediction = stats.t.interval(0.95, 2, np.mean(values) - 4, np.std(values, ddof=1) * np.sqrt(1 + 1 / 3))
    assert difference_over_seeds(runs[:3], runs[3:]).interval == pytest.approx(prediction, abs=0.03)


@pytest.mark.parametrize("speakers_sd", [0, 0.3])
@pytest.mark.parametrize(
    ("seeds", "seed_sds"), [((2, 2), (0.3, 0.3)), ((2, 2), (0.3, 0.03)), ((3, 5), (0.3, 0.1)), ((1, 3), (0.3, 0.3))]
)
def test_with_few_seeds_and_no_true_difference_the_interval_covers_zero(seeds, seed_sds, speakers_sd):
    """Simulated: each side has the luck of its speakers, which the draws know, and that of each seed."""
    rng, excluded = np.random.default_rng(0), []
    for _ in range(400):
        sides = []
        for count, seed_sd in zip(seeds, seed_sds, strict=True):
            level, draws = rng.normal(20, speakers_sd), rng.normal(0, speakers_sd, 1000)
            sides.append([Estimate(value, value + draws) for value in rng.normal(level, seed_sd, count)])
        low, high = difference_over_seeds(*sides).interval
        excluded.append(low > 0 or high < 0)
    assert np.mean(excluded) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 400)
