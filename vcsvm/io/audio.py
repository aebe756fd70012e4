"""wav.scp entries: audio files, or commands that write one."""

import io
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.io import containers, sound_files
from vcsvm.io.files import writing
from vcsvm.io.pipes import is_pipe, run_pipe
from vcsvm.io.scp import missing_file
from vcsvm.io.sound import INT16_SCALE, Sound

MAX_OVERSHOOT = 0.5  # Seconds that a segment may run past its recording, as in Kaldi.
_PIPE_SLACK = 2304  # Bytes. A program that streams may misjudge the length of its input by an MP3 frame.
_BLOCK = 1 << 22


class AudioInfo(NamedTuple):
    rate: int
    channels: int
    seconds: float


def audio_file(entry: str, root: str) -> tuple[str, int | None]:
    """The file that an entry names, and the offset if it points into an ark."""
    path = os.path.join(root, entry)
    in_ark = None if os.path.isfile(path) else re.fullmatch(r"(.*):([0-9]{1,18})", path)
    offset = None
    if in_ark:
        path, offset = in_ark[1], int(in_ark[2])
    if not os.path.isfile(path):
        raise UserError(missing_file(path, entry, root))
    return path, offset


def _stream(entry: str, root: str, stack: ExitStack, is_file: bool) -> BinaryIO:
    if is_pipe(entry) and not is_file:
        return containers.with_true_length(io.BytesIO(run_pipe(entry, root)), _PIPE_SLACK)
    path, offset = audio_file(entry, root)
    stream = stack.enter_context(open(path, "rb", buffering=0))  # noqa: SIM115
    return containers.with_true_length(stream if offset is None else io.BytesIO(containers.wav_in_ark(stream, offset)))


def _ask_for_sph2pipe(entry: str, root: str) -> UserError:
    path = "FILE" if is_pipe(entry) else shlex.quote(os.path.join(root, entry))
    return UserError(
        f"{entry} is shorten-compressed μ-law SPHERE; in wav.scp, decode it with: "
        f"sph2pipe -f wav -p -c 1 {path} |   (-c 2 for side B)"
    )


@contextmanager
def _opened(entry: str, root: str, is_file: bool = False) -> Iterator[Sound]:
    """The contents decide which library decodes it, whatever the name says."""
    try:
        with ExitStack() as stack:
            stream = _stream(entry, root, stack, is_file)
            head = stream.read(1024)
            format_name = containers.ffmpeg_format(stream)
            if format_name == "nistsphere" and b"ulaw" in head:
                raise _ask_for_sph2pipe(entry, root)
            if format_name:
                from vcsvm.io import phone_files  # Loads FFmpeg.

                yield stack.enter_context(phone_files.opened(stream, format_name, _BLOCK))
            else:
                yield stack.enter_context(sound_files.opened(stream, head, _BLOCK))
    except ValueError as error:
        raise UserError(f"{entry} {error}") from error


def audio_info(entry: str, root: str) -> AudioInfo:
    with _opened(entry, root) as sound:
        seconds = sum(map(len, sound.blocks)) / sound.rate if sound.seconds is None else sound.seconds
        return AudioInfo(sound.rate, sound.channels, seconds)


def decode_blocks(entry: str, root: str, is_file: bool = False) -> Iterator[tuple[Array, int]]:
    """Yield (frames, channels) samples in float32 on the int16 scale, each block with the rate.

    If `is_file`, an entry that ends in | is still a file's name, and not a command.
    """
    with _opened(entry, root, is_file) as sound:
        for block in sound.blocks:
            if not np.isfinite(block).all():
                raise ValueError("holds NaN or infinity; convert it again")
            yield block, sound.rate


def decode(entry: str, root: str, is_file: bool = False) -> tuple[Array, int]:
    """As `decode_blocks`, but return the whole recording as one block."""
    blocks, rates = zip(*decode_blocks(entry, root, is_file), strict=True)
    return np.concatenate(blocks), rates[0]


def check_rate(entry: str, rate: float, wanted: float, allow_downsample: bool, allow_upsample: bool) -> None:
    if rate < wanted and not allow_upsample:
        raise UserError(
            f"{entry} is at {rate:g} Hz, below --sample-frequency={wanted:g}; "
            "lower that in mfcc.conf, or set --allow-upsample=true"
        )
    if rate > wanted and not allow_downsample:
        raise UserError(f"{entry} is at {rate:g} Hz, not {wanted:g}; set --allow-downsample=true in mfcc.conf")


def check_segment(start: float, end: float, seconds: float) -> None:
    if end > seconds + MAX_OVERSHOOT + 1e-6 or start > seconds:
        raise UserError(f"the segment from {start:g} to {end:g} s runs past its audio of {seconds:g} s; mend segments")


def write_wav(path: Path, samples: Array, rate: int) -> None:
    """Write samples in [-1, 1] as 16-bit WAV."""
    scaled = samples * INT16_SCALE
    pcm = np.clip(np.rint(scaled, out=scaled), -INT16_SCALE, INT16_SCALE - 1, out=scaled).astype(np.int16)
    encoded = io.BytesIO()
    soundfile.write(encoded, pcm, rate, format="WAV")
    with writing(path) as stream:
        stream.write(encoded.getvalue())
