"""Both ways with Kaldi's own programs. docs/contributing.md says how to get them."""

import os
import shutil
import subprocess

import kaldiio
import numpy as np
import pytest
from helpers import all_scores, assert_same_scores, lines, put, results, run, table

from vcsvm.features.transforms import add_deltas, normalise_sliding
from vcsvm.features.vad import energy_vad

pytestmark = pytest.mark.skipif(not shutil.which("ivector-extract"), reason="Kaldi's programs are not on PATH")
SETS = ("train", "dev", "eval")


def kaldi(command, cwd):
    done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_deltas_sliding_mean_and_vad_equal_kaldis(spoken, tmp_path):
    short = dict(kaldiio.load_scp(str(spoken.exp / "mfcc/dev/feats.scp")).items())
    features = short | {"long": np.vstack([*short.values()]), "tiny": next(iter(short.values()))[:3]}
    kaldiio.save_ark(str(tmp_path / "in.ark"), features)
    everything = lambda x: np.arange(len(x))  # noqa: E731
    for program, ours in {
        "add-deltas --delta-window=3": lambda x: add_deltas(x, 2, 3),
        "add-deltas --delta-order=1": lambda x: add_deltas(x, 1, 2),
        "apply-cmvn-sliding --center=true --cmn-window=300": lambda x: normalise_sliding(x, 300, False, everything(x)),
        "apply-cmvn-sliding --center=true --cmn-window=101 --norm-vars=true": lambda x: normalise_sliding(
            x, 101, True, everything(x)
        ),
        "compute-vad --vad-energy-threshold=9": lambda x: energy_vad(x[:, 0], 9, 0.5, 0, 0.6),
        "compute-vad --vad-energy-threshold=9 --vad-frames-context=2": lambda x: energy_vad(x[:, 0], 9, 0.5, 2, 0.6),
    }.items():
        kaldi(f"{program} ark:in.ark ark:out.ark", tmp_path)
        for key, theirs in kaldiio.load_ark(str(tmp_path / "out.ark")):
            assert np.abs(ours(features[key]) - theirs).max() < 1e-3, program


def test_kaldi_reads_what_we_write(audio, tmp_path):
    audio.run()
    for program, scp in (
        ("copy-feats", "mfcc/dev/feats.scp"),
        ("copy-vector", "vad/dev/vad.scp"),
        ("copy-vector", "gsv/vectors/dev/vector.scp"),
    ):
        kaldi(f"{program} scp:{scp} ark:{tmp_path}/copy.ark", audio.exp)
        copy, ours = dict(kaldiio.load_ark(str(tmp_path / "copy.ark"))), kaldiio.load_scp(str(audio.exp / scp))
        assert len(copy) == 24 and all((copy[key] == ours[key]).all() for key in copy)
    assert kaldi("gmm-global-info ubm/final.dubm", audio.exp).split() == [
        "number",
        "of",
        "gaussians",
        "32",
        "feature",
        "dimension",
        "60",
    ]
    row = results(audio.exp).iloc[0]
    theirs = kaldi(f"paste -d' ' {row.scores} {audio.data}/dev/trials | cut -d' ' -f3,6 | compute-eer -", audio.exp)
    assert float(theirs) == pytest.approx(row.eer, abs=100 / row.n_target)  # Kaldi does not interpolate.


def test_we_read_what_kaldi_writes(audio, tmp_path):
    frames = "ark,s,cs:add-deltas --delta-window=3 scp:{0}/feats.scp ark:- | apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- | select-voiced-frames ark:- scp,s,cs:{0}/vad.scp ark:- |"  # noqa: E501
    for name in SETS:
        mfcc = f"compute-mfcc-feats --sample-frequency=8000 --num-ceps=20 scp:{name}/wav.scp ark:-"
        kaldi(f"{mfcc} | copy-feats --compress=true ark:- ark,scp:{name}.ark,{name}/feats.scp", audio.data)
        kaldi(
            f"compute-vad --vad-energy-threshold=5.5 scp:{name}/feats.scp ark,t,scp:{name}.vad,{name}/vad.scp",
            audio.data,
        )
    train = frames.format("train")
    posteriors = 'gmm-global-get-post --n=10 final.dubm "{0}" ark:-'
    kaldi(
        f"""gmm-global-init-from-feats --num-gauss=16 --num-iters=5 "{train}" final.dubm
        gmm-global-copy --binary=false final.dubm text.dubm
        ivector-extractor-init --ivector-dim=10 --use-weights=false "gmm-global-to-fgmm final.dubm - |" 0.ie
        {posteriors.format(train)} | ivector-extractor-acc-stats 0.ie "{train}" ark,s,cs:- acc
        ivector-extractor-est 0.ie acc 1.ie""",
        audio.data,
    )
    for name in SETS:
        own = frames.format(name)
        kaldi(
            f'{posteriors.format(own)} | ivector-extract 1.ie "{own}" ark,s,cs:- '
            f"ark,t,scp:{name}.iv,{name}/ivector.scp",
            audio.data,
        )
    theirs = kaldi(f'gmm-global-get-frame-likes --average=true final.dubm "{train}" ark,t:-', audio.data)
    scores = []
    for model in ("final.dubm", "text.dubm"):
        audio.set(ubm=f"--ubm-file={model} --subsample=1", features="--norm-window=300")
        audio.run("--systems", "gsv,vectors", "--stop-stage", 8, cwd=audio.data)
        scores.append(all_scores(audio.exp))
    assert_same_scores(*scores)
    counts = np.array([*map(int, table(audio.exp / "vad/train/utt2speech_frames").values())])
    expected = np.average([float(line.split()[1]) for line in theirs.splitlines()], weights=counts)
    assert float(lines(audio.exp / "ubm/likelihood.txt")[0]) == pytest.approx(expected, abs=1e-3)


# Stands in for Grid Engine: it runs the tasks of `qsub ... -t A:B SCRIPT` at once, with a bare environment.
QSUB = """#!/bin/bash
while [[ $1 != -t ]]; do shift; done
for task in $(seq "${2%:*}" "${2#*:}"); do env -i PATH=/usr/bin:/bin SGE_TASK_ID=$task bash "${@: -1}"; done
echo 'Your job-array 1.1-1:1 ("job") has been submitted'"""


@pytest.mark.parametrize("name", ["run.pl", "slurm.pl", "queue.pl"])
def test_kaldis_launchers(vectors, tmp_path, monkeypatch, name):
    if not shutil.which(name) or (name == "slurm.pl" and "SLURM_CONF" not in os.environ):
        pytest.skip(f"{name} is not on PATH, or has no Slurm")
    put(
        vectors.conf / "slurm.conf",
        ["command sbatch --export=PATH --ntasks-per-node=1", "option mem=* --mem-per-cpu $0"],
    )
    put(tmp_path / "bin/qsub", [QSUB]).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    vectors.run("--stop-stage", 7)
    exp = tmp_path / "MYJOB é"
    run("--data", vectors.data, "--conf", vectors.conf, "--exp", exp, "--cmd", f"{name} --mem 1G", "--stop-stage", 7)
    assert_same_scores(all_scores(exp), all_scores(vectors.exp))
