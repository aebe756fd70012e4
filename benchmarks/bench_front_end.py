#!/usr/bin/env python3
"""MFCCs and the UBM's E-step beside Kaldi's programs, which must be on PATH. One thread each."""

import argparse
import dataclasses
import tempfile
from functools import partial
from pathlib import Path

import _environment  # noqa: F401
import numpy as np
from measuring import compare, job_seconds, program_seconds

from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import DataDir
from vcsvm.errors import run_program
from vcsvm.features.front_end import FrontEnd
from vcsvm.gmm import em
from vcsvm.io.ark import read_all, writing_ark
from vcsvm.io.dubm import write_dubm
from vcsvm.io.files import read_json
from vcsvm.io.npy import save_bundle
from vcsvm.io.text import write_table
from vcsvm.jobs.tasks import Task

UTTERANCES = 240  # Two hours of 30 s each.


def mfcc(data: DataDir, folder: Path) -> dict[str, str]:
    cuts = dict(list(data.speech.entries.items())[:UTTERANCES])
    write_table(folder / "wav.scp", {utterance: cut.audio for utterance, cut in cuts.items()})
    for options in (Mfcc(), Mfcc(dither=0.0)):
        task = Task(folder, "mfcc", {"root": data.root, "options": dataclasses.asdict(options), "cuts": cuts})
        flags = [f"{name}={value}" for name, value in stamped(options).items()]
        kaldi = partial(
            program_seconds, "compute-mfcc-feats", *flags, f"scp:{folder}/wav.scp", f"ark:{folder}/kaldi.ark"
        )
        compare(
            f"MFCC, dither {options.dither:g}",
            partial(job_seconds, "make_mfcc", [data.path], "__main__.compute_mfcc", [task]),
            kaldi,
        )
    return read_json(task.receipt)["feats"]


def e_step(cepstra: dict[str, str], folder: Path) -> None:
    front_end = FrontEnd(drop_c0=True, rasta=False, delta_order=1, delta_window=2, norm="mean-variance", norm_window=0)
    with writing_ark(folder / "frames.ark") as ark:
        for utterance, features in read_all(cepstra, folder):
            ark.write(utterance, front_end(features, np.ones(len(features), bool)))
    sample = np.vstack([frames[::10] for _, frames in read_all(ark.entries, folder)])
    for size in (512, 2048):
        gmm = em.grow(sample, size, em.variance_floor(sample, 0.001), seed=0)
        write_dubm(folder / "ubm", gmm)
        save_bundle(folder / "ubm.npz", **dataclasses.asdict(gmm))
        task = Task(
            folder,
            "stats",
            {"model": folder / "ubm.npz", "sample": {u: f"{folder}/{e}" for u, e in ark.entries.items()}},
        )
        kaldi = partial(
            program_seconds, "gmm-global-acc-stats", folder / "ubm", f"ark:{folder}/frames.ark", folder / "acc"
        )
        compare(
            f"E-step, 38 dimensions, {size} Gaussians",
            partial(job_seconds, "train_ubm", [folder], "_gmm_training.accumulate", [task]),
            kaldi,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a train directory of egs/librispeech")
    with tempfile.TemporaryDirectory() as folder:
        e_step(mfcc(DataDir(parser.parse_args().data, str(Path.cwd())), Path(folder)), Path(folder))


if __name__ == "__main__":
    run_program(main)
