"""Work that is saved must change no result: a finished run, audio that is decoded once, and a rounded system."""

import subprocess

import kaldiio
import numpy as np
import pytest
import soundfile
from helpers import (
    ROOT,
    assert_same_scores,
    call,
    lines,
    put,
    score_file,
    table,
    vcsvm,
    write_conf,
    write_vector_data,
)

from vcsvm.backend.rounding import Unpacking, packed
from vcsvm.io.matrix_file import MatrixFile

FINISHED = "all stages are up to date"


def test_a_finished_run_only_prints_its_results(vectors):
    first, again = vectors.run(), vectors.run()
    assert FINISHED not in first and FINISHED in again and "stage 1" not in again
    assert again.split(FINISHED)[1] == first[first.index("\n\nEER in percent") :]
    assert "done in" in vectors.run("--force")
    vectors.run("--stage", 7)
    assert "stage 1" in vectors.run() and FINISHED in vectors.run()


def test_any_change_after_a_finished_run_is_seen(vectors):
    exp, data = vectors.exp, vectors.data
    by_hand = "--conf", vectors.conf, "--p-target=0.5"
    changes = {
        "a report's file": (exp / "report/results.tsv").unlink,
        "a copied table": (exp / "vectors/vectors/train/utt2spk").unlink,
        "a score file": (exp / "vectors/scores/eval/none/scores").unlink,
        "an ark": (data / "dev/v.ark").touch,
        "the trials": lambda: put(data / "eval/trials", lines(data / "eval/trials")[1:]),
        "a label": lambda: put(data / "eval/spk2gender", [f"eval{n:02d} f" for n in range(8)]),
        "a report by hand": lambda: call("steps/make_report.py", *by_hand, exp / "vectors/scores/dev", exp / "report"),
        "the sweep": lambda: vectors.set(sweep="--xi=3,5"),
    }
    vectors.run()
    for name, change in changes.items():
        change()
        assert FINISHED not in vectors.run(), name
        assert FINISHED in vectors.run(), name
    vectors.set(sweep="--xi=3,5", run="--max-points=1")
    assert "--max-points" in vectors.run(ok=False)


def test_an_edited_run_sh_always_goes_through_its_stages(own, vectors):
    script = own / "run.sh"
    script.write_text(script.read_text().replace("  steps/check_data.py", "  echo my own check\n  steps/check_data.py"))
    environment = {"PATH": "/usr/bin:/bin"}
    for _ in range(2):
        assert "my own check" in call(script, "--data", vectors.data, "--exp", vectors.exp, env=environment)


def test_streams_decode_the_audio_once_and_get_the_same_features(audio, tmp_path):
    log, entries = tmp_path / "decoded", {}
    for utterance, file in table(audio.data / "dev/wav.scp").items():
        samples, rate = soundfile.read(file)
        soundfile.write(tmp_path / f"{utterance}.flac", np.repeat(samples, 2), 2 * rate)
        entries[utterance] = (
            f"echo {utterance} | dd status=none oflag=append conv=notrunc of={log}; cat {tmp_path}/{utterance}.flac |"
        )
    put(audio.data / "dev/wav.scp", map(" ".join, entries.items()))
    for name, options in {"a": "--frame-length=30", "b": "--num-ceps=12", "c": "--frame-length=15"}.items():
        write_conf(audio.conf / "streams" / name, mfcc=options)
    audio.set(sets="--eval=", run="--streams=a,b,c")
    audio.run("--stop-stage", 3)
    log.unlink()
    audio.run("--stage", 4, "--stop-stage", 4)
    assert sorted(lines(log)) == sorted(entries) and not (audio.exp / "streams/.decoded").exists()

    call("steps/make_mfcc.py", "--num-ceps=12", audio.data / "dev", tmp_path / "direct")
    kept, direct = (
        kaldiio.load_scp(str(f / "feats.scp")) for f in (audio.exp / "streams/b/mfcc/dev", tmp_path / "direct")
    )
    assert kept.keys() == direct.keys() and all(np.array_equal(kept[key], direct[key]) for key in direct)


@pytest.mark.parametrize("method", ["cosine-vcsvm:score-norm=as", "nap:score-norm=zt", "vcsvm-weighted"])
def test_a_large_system_is_rounded_and_keeps_its_llrs(vectors, tmp_path, method):
    write_vector_data(vectors.data, dimension=6000)
    for name in ("train", "dev", "eval"):  # Noise, so that dev has errors.
        noisy = {
            key: values + np.random.default_rng(list(key.encode())).normal(0, 18, len(values)).astype(np.float32)
            for key, values in kaldiio.load_ark(str(vectors.data / name / "v.ark"))
        }
        kaldiio.save_ark(str(vectors.data / name / "v.ark"), noisy)
    vectors.set(sweep=f"--methods={method}")
    vectors.run()
    program = (
        "import sys; from vcsvm import cli; from vcsvm.trained import back_end; back_end.SMALL_BYTES = 0; cli.main()"
    )
    sizes = {}
    for name, options in {"rounded": [], "exact": ["--exact"]}.items():
        system = tmp_path / name
        subprocess.run(
            [ROOT / "utils/bin/python", "-P", "-c", program, "export", *options, vectors.exp, system], check=True
        )
        sizes[name] = sum(file.stat().st_size for file in (system / "part1").iterdir())
        vcsvm("score", system, vectors.data / "eval", vectors.data / "eval/trials", tmp_path / f"{name}.llrs")
    reported = score_file(vectors.exp / f"report/llr/vectors_eval_{method.split(':')[0]}")
    assert np.ptp([*reported.values()]) > 5
    assert_same_scores(score_file(tmp_path / "rounded.llrs"), reported, 0.02)
    assert_same_scores(score_file(tmp_path / "exact.llrs"), reported, 1e-3)
    assert sizes["rounded"] < 0.55 * sizes["exact"]


@pytest.mark.parametrize("bits", [10, 16])
def test_rounding_moves_no_value_by_more_than_half_a_step(bits):
    matrix = (np.random.default_rng(0).normal(size=(300, 21)) * np.arange(21)).astype(np.float32)
    stored = packed({"background": matrix, "directions": matrix}, bits)
    half_steps = np.abs(matrix).max(axis=0) / (2**bits - 2)
    assert (np.abs(Unpacking(stored)["background"] - matrix) <= 1.01 * half_steps).all()
    size = sum(values.nbytes for name, values in stored.items() if name.startswith("background"))
    assert size < 1.05 * matrix.size * bits / 8


def test_a_matrix_file_is_read_and_written_like_an_array(tmp_path):
    values = np.random.default_rng(0).normal(size=(50, 7)).astype(np.float32)
    matrix = MatrixFile.create(tmp_path / "matrix.npy", values.shape)
    matrix[:20], matrix[20:][:99] = values[:20], values[20:].astype(np.float64)
    assert np.array_equal(np.load(tmp_path / "matrix.npy"), values)
    part, rows = MatrixFile.open(tmp_path / "matrix.npy")[10:40], np.array([29, 0, 3, 3])
    assert np.array_equal(part[5:], values[15:40]) and np.array_equal(part[rows], values[10:40][rows])
    assert np.asarray(part[30:]).shape == (0, 7)


def test_scores_are_read_from_a_pipe_as_from_a_file(tmp_path):
    text = "".join(f"m{n % 7} t{n} {n % 5 + n % 3 / 2} {'non' * (n % 5 < 3)}target\n" for n in range(90))
    (tmp_path / "scores").write_text(text)
    from_file = call("utils/compute_metrics.py", tmp_path / "scores")
    assert call("utils/compute_metrics.py", "/dev/stdin", input=text) == from_file
