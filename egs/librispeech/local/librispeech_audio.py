"""Cut chapters into utterances at 8 kHz, and send them down the simulated telephone channel."""

from pathlib import Path

import numpy as np
from telephone_channel import RATE, telephone_channel

from vcsvm.features.resampling import resample
from vcsvm.io.audio import decode, write_wav
from vcsvm.io.sound import INT16_SCALE


def render_chapter(
    folder: Path, _: str, seconds: float, telephone: bool, files: list[str], pieces: list[list[str]]
) -> dict[str, str]:
    """Write each piece once for each of its ids. Returns their channel labels."""
    decoded = [decode(path, "") for path in files]
    samples = resample(np.concatenate([audio[:, 0] for audio, _ in decoded]) / INT16_SCALE, decoded[0][1], RATE)
    length = round(seconds * RATE)
    labels = {}
    for number, utterances in enumerate(pieces):
        for utterance in utterances:
            piece = samples[number * length : (number + 1) * length]
            if telephone:
                piece, labels[utterance] = telephone_channel(piece, utterance)
            write_wav(folder / "wav" / f"{utterance}.wav", piece, RATE)
    return labels
