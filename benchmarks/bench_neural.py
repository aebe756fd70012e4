#!/usr/bin/env python3
"""Extraction by a network beside sherpa-onnx, with the same model, audio and cores. It also compares the embeddings.

MODEL must have sherpa-onnx's metadata. DATA is a data dir whose wav.scp names files at the model's rate. sherpa-onnx is
timed both with one process for each core and with one thread for each core, and the faster counts. Both sides start
new interpreters.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import _environment  # noqa: F401
import numpy as np
import sherpa_onnx
import soundfile
from measuring import compare, watch

from vcsvm.arrays import Array
from vcsvm.errors import run_program
from vcsvm.io.ark import read_matrix
from vcsvm.io.text import read_table
from vcsvm.jobs.machine import cores
from vcsvm.recipes import root


def by_sherpa(model: Path, threads: int, files: dict[str, str]) -> dict[str, Array]:
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(model), num_threads=threads)
    extractor, embeddings = sherpa_onnx.SpeakerEmbeddingExtractor(config), {}
    for utterance, file in files.items():
        samples, rate = soundfile.read(file, dtype="float32")
        stream = extractor.create_stream()
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        embeddings[utterance] = np.array(extractor.compute(stream))
    return embeddings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("data", type=Path, metavar="DATA")
    options = parser.parse_args()
    files, theirs = read_table(options.data / "wav.scp"), {}

    def peer(processes: int) -> float:
        started = time.perf_counter()
        shares = [dict(list(files.items())[n::processes]) for n in range(processes)]
        with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
            for part in pool.map(partial(by_sherpa, options.model, cores() // processes), shares):
                theirs.update(part)
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        command = root() / "steps/extract_vectors.py", "--force", options.model, options.data, out
        hours = sum(soundfile.info(file).duration for file in files.values()) / 3600
        compare(f"{hours:.2f} h of audio", lambda: watch(*command)[0], lambda: min(peer(1), peer(cores())), 2)
        ours = read_matrix(read_table(out / "vector.scp"), list(theirs), "")
    other = np.stack(list(theirs.values()))
    cosines = np.vecdot(ours, other) / np.linalg.norm(ours, axis=1) / np.linalg.norm(other, axis=1)
    print(f"cosines between the two embeddings: lowest {cosines.min():.4f}, median {np.median(cosines):.4f}")


if __name__ == "__main__":
    run_program(main)
