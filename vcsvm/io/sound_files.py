"""The formats that libsndfile decodes: WAV, FLAC, Ogg, MP3, SPHERE and their like.

Errors are ValueError, with the end of a sentence about the file.
"""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

import numpy as np
import soundfile

from vcsvm.arrays import Array
from vcsvm.io import containers
from vcsvm.io.sound import INT16_SCALE, Sound

# The formats that can be checked for truncation.
_FORMATS = ("WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG", "MP3")
_NO_LENGTH = 2**62  # libsndfile gives more frames than this if the file does not say.
_HEADROOM = 8  # Floating-point samples may pass full scale, but not by more than this factor.


class _Forward(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, which corrupts an MP3 and fails in a streamed FLAC."""

    def seekable(self) -> bool:
        return False


def _through_pipe(data: bytes, stack: ExitStack) -> int:
    """A descriptor to read `data` from. Given a file, libsndfile would guess an MP3's length and stop there."""
    reading, feeding = os.pipe()

    def feed() -> None:
        with suppress(BrokenPipeError), open(feeding, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=feed, daemon=True).start()
    stack.callback(os.close, reading)
    return reading


def _scale_of_floats(file: soundfile.SoundFile, block_size: int) -> int:
    """Return the factor that brings a file's floats to the int16 scale. Kaldi's and kaldiio's are on it already."""
    peak, energy = 0.0, 0.0
    while len(block := file.read(block_size, "float64")):
        peak = max(peak, np.abs(block).max())
        energy += np.square(block).sum()
    file.seek(0)
    if np.isfinite(peak) and peak > _HEADROOM * INT16_SCALE:
        raise ValueError(f"has floating-point samples of up to {peak:g}; scale them to lie between -1 and 1")
    is_int16_scale = peak > _HEADROOM and energy > file.frames * file.channels
    return 1 if is_int16_scale else INT16_SCALE


def _blocks(file: soundfile.SoundFile, block_size: int) -> Iterator[Array]:
    """Read in blocks, so that a false length in the header wastes no memory. Stop at the length: a tag may follow."""
    is_exact = file.subtype in ("PCM_16", "ULAW", "ALAW")
    scale = _scale_of_floats(file, block_size) if file.subtype in ("FLOAT", "DOUBLE") else INT16_SCALE
    remaining = file.frames
    while True:
        wanted = min(block_size, remaining)
        block = file.read(wanted, "int16" if is_exact else "float32", always_2d=True).astype(np.float32, copy=False)
        if len(block) < wanted and file.format in ("FLAC", "MP3") and file.frames < _NO_LENGTH:
            raise ValueError(containers.TRUNCATED)
        if not is_exact:
            block *= scale
        yield block
        remaining -= len(block)
        if len(block) < wanted or not remaining:
            return


@contextmanager
def opened(stream: BinaryIO, head: bytes, block_size: int) -> Iterator[Sound]:
    """`head` is the start of the stream."""
    if head.startswith(b"OggS"):
        containers.check_ogg(stream)
    stream.seek(0)
    with ExitStack() as stack:
        try:
            file = stack.enter_context(_Forward(stream.name if isinstance(stream, io.FileIO) else stream))
        except soundfile.LibsndfileError as error:
            raise ValueError(
                f"cannot be decoded: {error.error_string.rstrip('.')}. If it is whole but has no header or another "
                f"format, {containers.CONVERT}"
            ) from error
        if file.format not in _FORMATS:
            raise ValueError(f"is in the format {file.format}, which is not read; {containers.CONVERT}")
        if file.format == "NIST":
            containers.check_sphere(head, file.frames, file.channels)
        try:
            if file.format == "MP3":
                stream.seek(0)
                frames = _through_pipe(containers.mp3_frames(stream.read()), stack)
                file = stack.enter_context(_Forward(frames, closefd=False))
            seconds = file.frames / file.samplerate if file.frames < _NO_LENGTH else None
            yield Sound(file.samplerate, file.channels, seconds, _blocks(file, block_size))
        except soundfile.LibsndfileError as error:
            raise ValueError(f"is truncated or damaged ({error.error_string.rstrip('.')}); copy it again") from error
