"""Where the report says that the errors are, and the calibration plots."""

import os
import pty
import re
import subprocess
from collections import Counter
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import ROOT, SMALL, call, put, results, run, score_file, table, write_conf, write_vector_dir
from llreval.bayes_error_rate import fast_Bayes_error_rate
from llreval.pav_rocch import PAV, ROCCH
from sklearn.metrics import roc_curve

from vcsvm.dirs.data import InputDir
from vcsvm.dirs.heard import heard_behind
from vcsvm.evaluation.calibration_curves import LOG_ODDS, CalibrationCurves
from vcsvm.evaluation.errors import culprits, eer_threshold, rates_in_bins
from vcsvm.features.snr import length_and_snr
from vcsvm.report.calibration_figures import tippett_figure

RNG = np.random.default_rng(0)
TARGET = np.arange(3000) < 500
LLRS = np.round(RNG.normal(size=3000) * 3 + 6 * TARGET - 2, 1) + 0.03  # With ties, and none on a threshold.


def read_tsv(path):
    return pd.read_csv(path, sep="\t", dtype={"speaker": str}, keep_default_na=False)


def test_the_threshold_is_where_the_two_error_rates_meet():
    p_fa, p_hit, thresholds = roc_curve(TARGET, LLRS, drop_intermediate=False)
    assert eer_threshold(LLRS, TARGET) == thresholds[np.abs(1 - p_hit - p_fa).argmin()]


def test_the_bayes_errors_are_those_of_llreval():
    curves, prior = CalibrationCurves.of(LLRS, TARGET), 1 / (1 + np.exp(-LOG_ODDS))
    guessing, labels = np.minimum(prior, 1 - prior), TARGET.astype(int)
    assert curves.actual * guessing == pytest.approx(fast_Bayes_error_rate(LLRS, labels, LOG_ODDS))
    assert curves.minimum * guessing == pytest.approx(ROCCH(PAV(LLRS, labels)).Bayes_error_rate(LOG_ODDS))


def test_the_tippett_plot_has_decimal_logarithms_and_the_shares_on_each_side():
    _, same, different = tippett_figure({"a": CalibrationCurves.of(LLRS, TARGET)}, "").axes[0].lines
    assert np.interp(1, *same.get_data()) == pytest.approx(np.mean(np.exp(LLRS[TARGET]) <= 10), abs=0.01)
    assert np.interp(-1, *different.get_data()) == pytest.approx(np.mean(np.exp(LLRS[~TARGET]) > 0.1), abs=0.01)


def test_speakers_are_blamed_only_beyond_their_share_of_the_trials():
    speaker = np.repeat(np.arange(20), 50)
    assert culprits([speaker, speaker], np.arange(1000) % 25 == 0) is None
    assert culprits([speaker, speaker], np.arange(1000) < 2) is None
    assert culprits([speaker, speaker], (np.arange(1000) % 100 == 0) | (speaker == 7)) == ([7], 50, 0.05)
    frequent = np.where(speaker < 14, 0, speaker)
    assert culprits([frequent, frequent], np.arange(1000) % 25 == 0) is None


@pytest.mark.parametrize(("speakers", "errors"), [(36, 5), (36, 10), (12, 6)])
def test_errors_that_fall_at_random_are_hardly_ever_blamed_on_anybody(speakers, errors):
    rng = np.random.default_rng(0)
    sides = rng.integers(speakers, size=(2, 2000))
    assert sum(bool(culprits(sides, rng.permutation(2000) < errors)) for _ in range(300)) <= 6


def test_rates_in_bins_of_equal_size():
    values, target = np.repeat([1.0, 2.0], 8), np.arange(16) % 2 == 0
    assert rates_in_bins(values, target, np.isin(np.arange(16), [0, 2, 9]), bins=2) == [[1, 50, 0], [2, 0, 25]]


def test_length_and_snr_of_bursts_in_noise():
    bursts = np.tile(np.repeat([1000.0, 0.0], 8000), 3) * RNG.normal(size=48000)
    samples = np.append(bursts + RNG.normal(0, 10, 48000), np.zeros(16000))
    assert length_and_snr(np.split(samples, 2), 8000) == pytest.approx((3, 40), rel=0.03)


def test_the_report_names_the_speaker_or_the_session_that_holds_most_misses(vectors):
    """A name that a spreadsheet or a page would run stays text."""
    odd, rng = "=<b>ann", np.random.default_rng(1)
    voices = rng.normal(size=(20, 30))
    utt2spk = {f"u{s:02d}-{n}": odd if s == 3 else f"s{s}" for s in range(20) for n in range(9)}
    values = np.repeat(voices, 9, axis=0) + 0.2 * rng.normal(size=(180, 30))
    values[30:36] = rng.normal(size=(6, 30)) - voices[3]  # Its later utterances are like nobody's.
    folder = vectors.data / "eval"
    (folder / "spk2gender").unlink()
    write_vector_dir(folder, values.astype(np.float32), utt2spk)
    put(folder / "utt2session", (f"{u} {u[:3]}-{'early' if u[-1] < '3' else 'late'}" for u in utt2spk))
    pairs = [(m, t) for m in utt2spk for t in utt2spk if m[-1] in "01" and t[-1] > "2"]
    put(folder / "trials", (f"{m} {t} {'non' * (m[:3] != t[:3])}target" for m, t in pairs))
    vectors.set(sweep="--methods=none")
    said = vectors.run()
    report = vectors.exp / "report"
    assert f"On eval, 12 of the 12 misses at the EER involve speaker {odd}, though only 5% of the target" in said
    assert odd not in (report / "report.html").read_text()

    scores = score_file(vectors.exp / "vectors/scores/eval/none/scores")
    errors = read_tsv(report / "errors.tsv").query("set == 'eval'")
    threshold = errors.threshold.iloc[0] - 1e-6
    alarms = Counter(utt2spk[m] for (m, t), score in scores.items() if m[:3] != t[:3] and score >= threshold)
    speakers = read_tsv(report / "speakers.tsv").query("set == 'eval'")
    assert speakers.iloc[0][["speaker", "misses", "n_target", "n_nontarget"]].tolist() == [f"'{odd}", 12, 12, 228]
    assert +Counter(dict(zip(speakers.speaker.str.lstrip("'"), speakers.false_alarms, strict=True))) == alarms
    eer = results(vectors.exp).query("set == 'eval'").eer.item()
    assert 100 * speakers.false_alarms.sum() / speakers.n_nontarget.sum() == pytest.approx(eer, abs=0.05)
    worst_miss = min((score, pair) for pair, score in scores.items() if pair[0][:3] == pair[1][:3])
    assert errors.iloc[0][["error", "model", "test"]].tolist() == ["miss", *worst_miss[1]]

    # With three sessions, of which only one is odd, that one is named.
    values[30:33] = values[27:30] + 0.1
    write_vector_dir(folder, values.astype(np.float32), utt2spk)
    vectors.run()
    put(folder / "utt2session", (f"{u} {u[:3]}-{int(u[-1]) // 3}" for u in utt2spk))
    assert f"6 of the 6 misses at the EER involve session u03-2 of speaker {odd}," in vectors.run()


def test_the_commands_beside_a_users_own_vectors_are_not_run(vectors, tmp_path):
    for name, utterances in vectors.vectors.items():
        put(vectors.data / name / "wav.scp", (f"{u} touch {tmp_path}/ran {u} |" for u in utterances))
    vectors.set(report="--figures=true", sweep="--methods=none")
    vectors.run("--systems", "vectors")
    assert not (tmp_path / "ran").exists() and (vectors.exp / "report/tippett_eval.png").exists()


def test_the_page_links_to_the_audio_and_embeds_it_only_if_asked(spoken, tmp_path):
    conf = write_conf(tmp_path / "conf", SMALL, report="--figures=true")
    words = (
        "--exp",
        tmp_path / "exp",
        "--conf",
        conf,
        "--set",
        "sweep.methods=nap:corank=12",
        "--set",
        "svm.center=false",
    )
    run("--reuse", spoken.exp, *words)
    report = tmp_path / "exp/report"
    page, files = (report / "report.html").read_text(), table(spoken.data / "eval/wav.scp")
    links = re.findall(r'<a href="(\./[^"]+)">([^<]+)</a>', page)
    assert links and all((report / unquote(url)).samefile(files[name]) for url, name in links)
    assert "<audio" not in page and "data:audio" not in page
    for name in ("det", "errors_eval", "spectrograms_eval", "tippett_eval", "bayes_error_eval"):
        assert f"File: {name}.pdf" in page and (report / f"{name}.png").exists()
    errors = read_tsv(report / "errors.tsv").query("set == 'eval'")
    assert errors.test_audio.tolist() == [files[test] for test in errors.test]
    run(*words, "--stage", 9, "--set", "report.embed-audio=true")
    assert (report / "report.html").read_text().count('<audio controls src="data:audio/wav;base64,') == len(links)


def test_the_speech_that_is_marked_is_what_the_vad_took(spoken):
    heard = heard_behind(InputDir(spoken.exp / "gsv/vectors/dev", ""))
    utterance, frames = next(iter(table(spoken.exp / "vad/dev/utt2speech_frames").items()))
    stretches = heard.speech(utterance)
    assert sum(end - start for start, end in stretches) == pytest.approx(int(frames) / 100)
    samples, rate = soundfile.read(heard.file(utterance))
    marked = np.concatenate([samples[round(start * rate) : round(end * rate)] for start, end in stretches])
    assert marked @ marked > 0.95 * samples @ samples


def test_the_tools_on_a_score_file(tmp_path):
    labels = np.where(TARGET, "target", "nontarget")
    scores = put(
        tmp_path / "llrs", (f"m t{n} {llr} {label}" for n, (llr, label) in enumerate(zip(LLRS, labels, strict=True)))
    )
    for plot, words in (("tippett", "likelihood ratio"), ("bayes-error", "normalised Bayes error")):
        call("utils/plot_calibration.py", plot, "--labelled", "mine", scores, tmp_path / f"{plot}.svg")
        assert words in (tmp_path / f"{plot}.svg").read_text()

    exact = call("utils/compute_metrics.py", scores).splitlines()[1].split("\t")
    ours, terminal = pty.openpty()
    subprocess.run([ROOT / "utils/compute_metrics.py", scores], stdout=terminal, check=True)
    shown = os.read(ours, 4096).decode().splitlines()[1].split()
    assert shown[:3] == ["all", f"{float(exact[1]):.2f}", f"{float(exact[2]):.3f}"] and len(exact[4]) > 10
