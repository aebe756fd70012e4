#!/usr/bin/env python3
"""Time and peak memory at the sizes of NIST and VoxCeleb, and how they grow. All data is simulated."""

import argparse
import itertools
import tempfile
from pathlib import Path

import _environment  # noqa: F401
import soundfile
from generated_data import many_supervectors, nist_size, voxceleb_size
from measuring import LIKE_KALDI, conf_folder, recipe, watch

from vcsvm.data.writing import write_data_dir
from vcsvm.errors import run_program
from vcsvm.io.text import read_table
from vcsvm.recipes import root

# 1 + 4 + 2 * 4 * 6 = 53 points.
NIST_SWEEP = "--methods=none,nap,vcsvm-equal,vcsvm-weighted --corank=32,64,128,256"


def report(name: str, measured: tuple[float, float]) -> None:
    print(f"{name}: {measured[0]:.1f} s, {measured[1]:.2f} GB", flush=True)


def back_end(folder: Path, sweep: str) -> None:
    options = "--data", folder / "data", "--exp", folder / "exp", "--conf", conf_folder(folder / "conf", sweep=sweep)
    report("stages 1-5", recipe(*options, "--stop-stage", 5))
    report("stages 6-9", recipe(*options, "--stage", 6))
    print((folder / "exp/report/summary.txt").read_text())


def audio(folder: Path, data: Path, count: int) -> None:
    """Stages 2-4 on `count` utterances of the data's train, repeated if need be. dev is ten others."""
    audio_of = read_table(data / "train/wav.scp")
    names = {"train": [f"u{n:06d}" for n in range(count)], "dev": [f"d{n}" for n in range(10)]}
    for name, utterances in names.items():
        write_data_dir(folder / "data" / name, {"wav.scp": dict(zip(utterances, itertools.cycle(audio_of.values())))})
    options = "--data", folder / "data", "--exp", folder / "exp", "--conf", conf_folder(folder / "conf", **LIKE_KALDI)
    for stage in (2, 3, 4):
        report(f"stage {stage}, {count} utterances", recipe(*options, "--stage", stage, "--stop-stage", stage))


def long_recording(folder: Path, data: Path, hours: float) -> None:
    """Stages 2-4 on one recording, joined from the data's train: whole, and as segments of 10 s."""
    files = itertools.cycle(read_table(data / "train/wav.scp").values())
    with soundfile.SoundFile(folder / "long.wav", "w", 8000, 1) as sound:
        while sound.frames < 8000 * 3600 * hours:
            sound.write(soundfile.read(next(files), dtype="int16")[0])
    segments = {f"u{n:05d}": f"long {10 * n} {10 * n + 10}" for n in range(int(360 * hours))}
    for name, tables in {"whole": {}, "segments": {"segments": segments}}.items():
        write_data_dir(own := folder / name, {"wav.scp": {"long": str(folder / "long.wav")}, **tables})
        calls = {"make_mfcc": (own, own / "mfcc"), "compute_vad": (own / "mfcc", own / "vad")}
        calls |= {"train_ubm": (own / "vad", own / "ubm")}
        for step, places in (*calls.items(), ("extract_vectors", (own / "ubm", own / "vad", own / "vectors"))):
            report(f"{hours:g} h, {name}: {step}", watch(root() / f"steps/{step}.py", *places))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("nist", "large", "voxceleb", "million", "audio", "long", "cohort"))
    parser.add_argument("--share", type=float, default=1.0, help="of the full size")
    parser.add_argument(
        "--input", type=Path, help="nist: sre06_key.tsv.gz of davidavdav/ROC; audio, long: LibriSpeech's data"
    )
    options = parser.parse_args()
    if options.work in ("nist", "audio", "long") and not options.input:
        parser.error(f"{options.work} needs --input")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.work == "nist":
            nist_size(folder / "data", options.input, options.share)
            back_end(folder, NIST_SWEEP)
        elif options.work == "audio":
            audio(folder, options.input, round(6000 * options.share))
        elif options.work == "long":
            long_recording(folder, options.input, 10 * options.share)
        elif options.work == "cohort":
            voxceleb_size(folder / "data", round(50_000 * options.share), options.share / 10)
            conf_folder(folder / "conf", svm="--score-norm=zt --cohort-size=0")
            back_end(folder, "--methods=cosine")
        elif options.work == "large":
            many_supervectors(folder / "data", round(40_000 * options.share))
            back_end(folder, "--methods=vcsvm-weighted --corank=256 --xi=3,22")
        else:
            impostors = 150_000 if options.work == "voxceleb" else 1_000_000
            voxceleb_size(folder / "data", round(impostors * options.share), options.share)
            back_end(folder, "--methods=vcsvm-weighted --corank=64 --xi=3")


if __name__ == "__main__":
    run_program(main)
