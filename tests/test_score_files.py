"""Other people's score files and trial lists: the true EER, or a refusal that names the cause."""

import contextlib
import io
import random
import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, put
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from vcsvm.errors import UserError
from vcsvm.io.trials import Columns, read_labelled_scores, read_trials, write_scores

RNG = np.random.default_rng(0)
PAIRS = [(m, t) for m in range(12) for t in range(48)]
TARGET = np.array([m == t // 4 for m, t in PAIRS])
SCORES = np.round(RNG.normal(2.2 * TARGET), 4)
IDS = {
    "names": ("spk{:02d}".format, "utt-{:03d}".format),
    "digits": (lambda m: f"{100 + m}", lambda t: f"{5000 + t}"),
    "from zero": (str, str),
    "paths": ("id{}/a.wav".format, "id{}/b/00001.wav".format),
    "decimals": ("{}.5".format, "1e{}".format),
}
LABELS = [("nontarget", "target"), ("IMP", "tgt"), ("0", "1"), ("False", "True"), ("-1", "1")]
FURTHER = {
    "decision": [str(score > 1.1) for score in SCORES],
    "bit": [str(int(score > 1.1)) for score in SCORES],
    "verdict": ["target" if score > 1.1 else "nontarget" for score in SCORES],
    "duration": [f"{value:.2f}" for value in RNG.uniform(2, 30, len(PAIRS))],
    "norm": [f"{1 + t / 7:.4f}" for _, t in PAIRS],
    "mic": [f"mic{t % 3}" for _, t in PAIRS],
    "flag": ["YN"[t % 2] for _, t in PAIRS],
    "frames": [str(300 + 7 * t) for _, t in PAIRS],
}


def true_eer():
    false_alarms, hits, _ = roc_curve(TARGET, SCORES)
    return 100 * np.interp(0, false_alarms - (1 - hits), false_alarms)


def rows(order, ids="names", labels=LABELS[0], separator=" ", **more):
    model, test = IDS[ids]
    columns = {"model": [model(m) for m, _ in PAIRS], "test": [test(t) for _, t in PAIRS], "score": SCORES}
    columns |= {"label": [labels[target] for target in TARGET.tolist()], **FURTHER, **more}
    return [separator.join(map(str, row)) for row in zip(*(columns[name] for name in order.split()), strict=True)]


@pytest.fixture(scope="module")
def metrics(tmp_path_factory):
    """compute_metrics.py in this process, on files given as lines. Returns its table."""
    folder = tmp_path_factory.mktemp("scores")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "utils")
        main = runpy.run_path(str(ROOT / "utils/compute_metrics.py"))["main"]

        def run(scores, trials=None, *options):
            files = [put(folder / "scores", scores), *([put(folder / "trials", trials)] if trials else [])]
            patch.setattr("sys.argv", ["compute_metrics.py", *options, *map(str, files)])
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                main()
            return pd.read_csv(io.StringIO(printed.getvalue()), sep="\t").set_index("condition")

        yield run


@given(
    st.sets(st.sampled_from(sorted(FURTHER)), max_size=3).flatmap(
        lambda further: st.permutations(["model", "test", "score", "label", *sorted(further)])
    ),
    st.sampled_from(sorted(IDS)),
    st.sampled_from(LABELS),
    st.sampled_from(["alone", "with a list", "without labels", "without ids"]),
    st.integers(0, 3),
)
def test_any_layout_gives_the_true_eer_or_is_refused_and_naming_the_columns_settles_it(
    metrics, order, ids, labels, form, seed
):
    gone = {"without labels": ["label"], "without ids": ["model", "test"]}.get(form, [])
    order = [name for name in order if name not in gone]
    if "model" in order and order.index("model") > order.index("test") and ids == "from zero":
        return  # Both columns hold the same ids, so nothing could tell that the test comes first.
    lines = rows(" ".join(order), ids, labels)
    random.Random(seed).shuffle(lines)
    trials = rows("model test label", ids) if form in ("with a list", "without labels") else None
    with contextlib.suppress(UserError):
        assert metrics(lines, trials).eer["all"] == pytest.approx(true_eer())
    names = ",".join("-" if name in FURTHER else name for name in order)
    assert metrics(lines, trials, f"--columns={names}").eer.tolist() == pytest.approx([true_eer()])


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize(
    "order",
    [
        "model test score label",
        "score model test label",
        "label model test score",
        "model test score decision label",
        "model test score label norm duration",
        "model test duration label score",
        "score label",
    ],
)
def test_usual_layouts_are_not_refused_and_measurements_are_no_conditions(metrics, order, ids):
    table = metrics(rows(order, ids))
    assert table.eer.to_dict() == pytest.approx({"all": true_eer()}) and table.n_target["all"] == 48


def test_files_from_pandas_and_r(metrics):
    frame = pd.DataFrame([row.split() for row in rows("model test score label")], columns=["a", "b", "llr", "key"])
    frame = frame.assign(room=["big hall", ""] * (len(frame) // 2)).sample(frac=1, random_state=0)
    for lines in (
        frame.to_csv(sep="\t").splitlines(),
        frame.to_csv(sep="\t", index_label=False, quoting=1).splitlines(),
        frame.reset_index(drop=True).to_csv(sep="\t", header=False).splitlines(),
    ):
        table = metrics(lines)
        assert table.eer["all"] == pytest.approx(true_eer()) and table.n_target.tolist() == [48, 24]
        assert metrics(lines, rows("model test label")).eer["all"] == pytest.approx(true_eer())


FRAME = pd.DataFrame({"modelid": [f"spk{m:02d}" for m, _ in PAIRS], "segmentid": [f"utt-{t:03d}" for _, t in PAIRS]})
FRAME = FRAME.assign(LLR=SCORES, targettype=np.where(TARGET, "target", "nontarget"))
SAVED = {
    "pandas": FRAME.to_csv(),
    "no index": FRAME.to_csv(index=False),
    "no header": FRAME.to_csv(index=False, header=False),
    "numbered columns": FRAME.set_axis(range(4), axis=1).to_csv(),
    "quoted": FRAME.to_csv(quoting=1),
    "R": FRAME.to_csv(sep=" ", index_label=False, quoting=2),
    "a German spreadsheet": "\ufeff" + FRAME.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n") + ";;;",
    "blanks after the commas": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "remarks": "#system: mine\n# 2 sets, 1 run\n" + FRAME.to_csv(index=False) + "# The end",
    "a remark with a number": "#epoch 10\n" + FRAME.to_csv(index=False, header=False),
    "Excel's first line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "own headings": FRAME.set_axis(["file1", "file2", "similarity", "same"], axis=1).to_csv(index=False),
    "a comma after each row": ",".join(FRAME) + "\n" + FRAME.assign(end="").to_csv(index=False, header=False),
    "an empty column": FRAME.assign(note="").to_csv(index=False),
    "an empty column first": FRAME.assign(note="")[["note", *FRAME]].to_csv(index=False, header=False),
    "floats as labels": FRAME.assign(targettype=TARGET * 1.0).to_csv(index=False, header=False, sep=" "),
    "minus one as a float": FRAME.assign(targettype=TARGET * 2.0 - 1).to_csv(index=False, header=False),
    "ESPnet": "\n".join(row.replace(" ", "*", 1) for row in rows("model test score label", labels="01")),
}


@pytest.mark.parametrize("name", SAVED)
def test_tables_as_they_are_saved(metrics, name):
    lines, right = SAVED[name].split("\n"), pytest.approx({"all": true_eer()})
    assert metrics(lines).eer.to_dict() == right
    assert metrics(lines, rows("model test label")).eer.to_dict() == right


def test_trial_lists_as_they_are_saved(metrics):
    key, scores = FRAME.drop(columns="LLR"), rows("model test score")
    pairs = [row.replace(" ", "*", 1) for row in rows("model test label", labels="01")]
    for lines in (key.to_csv(index=False).splitlines(), key.to_csv(sep=";", header=False).splitlines(), pairs):
        assert metrics(scores, lines).eer.to_dict() == pytest.approx({"all": true_eer()})


def test_savetxt_bob_and_named_pairs(metrics):
    text = io.StringIO()
    np.savetxt(text, np.c_[TARGET, SCORES], header="label score")
    bob = pd.DataFrame({"probe_template_id": FRAME.segmentid, "probe_subject_id": [t // 4 for _, t in PAIRS]})
    bob = bob.assign(bio_ref_template_id=FRAME.modelid, bio_ref_subject_id=[m for m, _ in PAIRS], score=SCORES)
    right = pytest.approx({"all": true_eer()})
    assert metrics(text.getvalue().splitlines()).eer.to_dict() == right
    assert metrics(bob.to_csv(index=False).splitlines()).eer.to_dict() == right
    assert metrics(SAVED["ESPnet"].split("\n"), None, "--columns=-,score,label").eer.to_dict() == right


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_odd_ids_stay_whole_when_read_and_written(tmp_path, separator):
    ids = ["#1", "Ann Lee", "a,b", 'say "a"', "x;y", "007", "m*1"]
    frame = pd.DataFrame({"model": ids, "test": ids[::-1], "score": np.arange(7) / 4, "label": ["tgt", *["imp"] * 6]})
    frame.to_csv(tmp_path / "in", sep=separator, header=False, index=False)
    write_scores(tmp_path / "out", *read_labelled_scores(tmp_path / "in"), labelled=True)
    for name in ("in", "out"):
        trials, scores = read_labelled_scores(tmp_path / name)
        assert [trials.models[n] for n in trials.model] == ids and scores.tolist() == frame.score.tolist()


def test_ids_with_commas_between_blanks(tmp_path):
    trials = read_trials(put(tmp_path / "trials", ["a,1,x b,2 target", "c,1,x b,2 nontarget"]))
    assert (trials.models, trials.tests) == (["a,1,x", "c,1,x"], ["b,2"])


def test_a_condition_may_have_many_values_or_an_empty_last_cell(metrics):
    assert len(metrics(rows("model test score label room", room=[f"r{n % 51}" for n in range(576)]))) == 52
    table = metrics(rows("model test score label room", room=["", "hall"] * 288))
    assert table.index.tolist() == ["all", "cond1=hall"] and table.n_target.tolist() == [48, 24]


REFUSED = {
    "two scores": (
        rows("model test score label raw", raw=3 * SCORES),
        None,
        "two layouts, model,test,score,label,- and model,test,-,label,score.*--columns",
    ),
    "two labels": (rows("model test score decision label", labels="01"), None, "fit two layouts"),
    "only decisions": (rows("model test score decision"), None, "holds decisions"),
    "decisions under a header": (["model test score out", *rows("model test score bit")], None, "holds decisions"),
    "spelt decisions": (rows("model test label score verdict", labels="01"), None, "column 5 .* holds decisions"),
    "decisions on rounded scores": (rows("model test coarse bit", coarse=SCORES.round(1)), None, "holds decisions"),
    "no score under a header": (["model test secs label", *rows("model test duration label")], None, "headed score"),
    "whole scores and a telling measurement": (
        rows("model test whole label snr", whole=(100 * SCORES).astype(int), snr=np.round(RNG.normal(TARGET), 2)),
        None,
        "fit two layouts",
    ),
    "distances": (rows("model test far label", far=1 - SCORES / 10), None, "--negate"),
    "bob": (
        rows("model real test score", real=[f"spk{t // 4:02d}" for _, t in PAIRS]),
        None,
        "model,speaker,test,score",
    ),
    "decimal commas": (
        [row.replace(".", ",") for row in rows("model test score label", "digits")],
        None,
        "decimal point",
    ),
    "one bad score": ([*rows("model test score label norm"), "a b n/a target 1.5"], None, ":577: .* finite score"),
    "a title": (["My scores", *rows("model test score label")], None, ":2: has 4 fields.*title"),
    "a trial list": (rows("model test label"), None, "lacks a score"),
    "suffix": (
        rows("model test score"),
        [row.replace(" ", ".wav ") for row in rows("model test label")],
        "differ only by a suffix, as spk00.wav and spk00",
    ),
    "separator": ([row.replace("utt-", "utt_") for row in rows("model test score")], rows("model test label"), "separ"),
    "spoofs": (
        [*rows("model test score label"), *(f"a f{n} 0.5 spoof" for n in range(900))],
        None,
        "900 .* third",
    ),
    "a short CSV line": ([*rows("model test score label", separator=","), "a,b,0.5"], None, ":577: has 3 fields"),
    "an open quote": ([*rows("model test score label", separator=","), '"a,b,0.5,tgt', "a,c,1.5,tgt"], None, ":577: "),
    "a line number after comments": (["# Mine", "#", *rows("model test score label"), "a b ? tgt"], None, ":579: "),
    "swapped": (rows("test model score"), rows("model test label"), "swapped"),
    "other labels": (rows("model test score label", labels=LABELS[0][::-1]), rows("model test label"), "another label"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(metrics, name):
    with pytest.raises(UserError, match=REFUSED[name][2]):
        metrics(*REFUSED[name][:2])


@pytest.mark.parametrize(("name", "option"), [("distances", "--negate"), ("bob", "--columns=model,speaker,test,score")])
def test_the_option_that_a_refusal_names_gives_the_true_eer(metrics, name, option):
    assert metrics(REFUSED[name][0], None, option).eer.tolist() == pytest.approx([true_eer()])


def test_named_columns_of_a_trial_list(tmp_path):
    path = put(tmp_path / "trials", rows("test bit model label mic", labels="01"))
    with pytest.raises(UserError, match="fit two layouts"):
        read_trials(path)
    trials = read_trials(path, columns=Columns(["test", "-", "model", "label", "mic"]))
    assert (trials.target == TARGET).all() and trials.pair(1) == "spk00 utt-001"
    assert list(trials.conditions) == ["mic=mic0", "mic=mic1", "mic=mic2"]
