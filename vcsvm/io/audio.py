"""wav.scp entries: files that libsndfile decodes, or commands that write one."""

import io
import math
import os
import re
import shlex
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.io import containers
from vcsvm.io.files import writing
from vcsvm.io.pipes import is_pipe, run_pipe
from vcsvm.io.scp import missing_file

INT16_SCALE = 32768
MAX_OVERSHOOT = 0.5  # Seconds that a segment may run past its recording, as in Kaldi.
# Those that can be checked for truncation.
_FORMATS = ("WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG", "MP3")
_NO_LENGTH = 2**62  # libsndfile gives more frames than this if the file does not say.
_PIPE_SLACK = 2304  # Bytes. A program that streams may misjudge the length of its input by an MP3 frame.
_BLOCK = 1 << 22


class AudioInfo(NamedTuple):
    rate: int
    channels: int
    seconds: float


class _Forward(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, which corrupts an MP3 and fails in a streamed FLAC."""

    def seekable(self) -> bool:
        return False


def audio_file(entry: str, root: str) -> tuple[str, int | None]:
    """The file that an entry names, and the offset if it points into an ark."""
    path = os.path.join(root, entry)
    in_ark = None if os.path.isfile(path) else re.fullmatch(r"(.*):([0-9]{1,18})", path)
    path, offset = (in_ark[1], int(in_ark[2])) if in_ark else (path, None)
    if not os.path.isfile(path):
        raise UserError(missing_file(path, entry, root))
    return path, offset


def _stream(entry: str, root: str, stack: ExitStack, is_file: bool) -> BinaryIO:
    if is_pipe(entry) and not is_file:
        return containers.with_true_length(io.BytesIO(run_pipe(entry, root)), _PIPE_SLACK)
    path, offset = audio_file(entry, root)
    stream = stack.enter_context(open(path, "rb", buffering=0))  # noqa: SIM115
    return containers.with_true_length(stream if offset is None else io.BytesIO(containers.wav_in_ark(stream, offset)))


def _through_pipe(data: bytes, stack: ExitStack) -> int:
    """A descriptor to read `data` from. Given a file, libsndfile would guess an MP3's length and stop there."""
    reading, feeding = os.pipe()

    def feed() -> None:
        with suppress(BrokenPipeError), open(feeding, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=feed, daemon=True).start()
    stack.callback(os.close, reading)
    return reading


@contextmanager
def _opened(entry: str, root: str, is_file: bool = False) -> Iterator[soundfile.SoundFile]:
    head, sound = b"", None
    try:
        with ExitStack() as stack:
            stream = _stream(entry, root, stack, is_file)
            head = stream.read(1024)
            if head.startswith(b"OggS"):
                containers.check_ogg(stream)
            stream.seek(0)
            sound = stack.enter_context(_Forward(stream.name if isinstance(stream, io.FileIO) else stream))
            if sound.format not in _FORMATS:
                raise ValueError(f"is in the format {sound.format}, which is not read; {containers.CONVERT}")
            if sound.format == "NIST":
                containers.check_sphere(head, sound.frames, sound.channels)
            if sound.format == "MP3":
                stream.seek(0)
                frames = _through_pipe(containers.mp3_frames(stream.read()), stack)
                sound = stack.enter_context(_Forward(frames, closefd=False))
            yield sound
    except ValueError as error:
        raise UserError(f"{entry} {error}") from error
    except soundfile.LibsndfileError as error:
        if head.startswith(b"NIST_1A") and b"shorten" in head:
            path = "FILE" if is_pipe(entry) else shlex.quote(os.path.join(root, entry))
            raise UserError(
                f"{entry} is shorten-compressed SPHERE; in wav.scp, decode it with: "
                f"sph2pipe -f wav -p -c 1 {path} |   (-c 2 for side B)"
            ) from error
        reason = error.error_string.rstrip(".")
        if sound is not None:
            raise UserError(f"{entry} is truncated or damaged ({reason}); copy it again") from error
        raise UserError(
            f"cannot decode {entry}: {reason}. If it is whole but has no header or another format, {containers.CONVERT}"
        ) from error


def _blocks(sound: soundfile.SoundFile) -> Iterator[Array]:
    """At least one. A false length in the header allocates nothing."""
    exact, size, count = sound.subtype in ("PCM_16", "ULAW", "ALAW"), min(_BLOCK, sound.frames + 1), 0
    while True:
        block = sound.read(size, "int16" if exact else "float32", always_2d=True).astype(np.float32, copy=False)
        count += len(block)
        if len(block) < size and sound.format in ("FLAC", "MP3") and count < sound.frames < _NO_LENGTH:
            raise ValueError(containers.TRUNCATED)
        if not exact and not np.isfinite(np.multiply(block, INT16_SCALE, out=block)).all():
            raise ValueError("holds NaN or infinity; convert it again")
        yield block
        if len(block) < size:
            return


def audio_info(entry: str, root: str) -> AudioInfo:
    with _opened(entry, root) as sound:
        frames = sound.frames if sound.frames < _NO_LENGTH else sum(map(len, _blocks(sound)))
        return AudioInfo(sound.samplerate, sound.channels, frames / sound.samplerate)


def decode_blocks(entry: str, root: str, is_file: bool = False) -> Iterator[tuple[Array, int]]:
    """Samples (frames, channels) in float32 on the int16 scale, and their rate. If `is_file`, no | makes a command."""
    with _opened(entry, root, is_file) as sound:
        yield from ((block, sound.samplerate) for block in _blocks(sound))


def decode(entry: str, root: str, is_file: bool = False) -> tuple[Array, int]:
    """The same as one block."""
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


def pick_channel(entry: str, samples: Array, side: int | None, default: int) -> Array:
    """One channel: `side` from the data directory, else `default`. The sides of a call are never mixed."""
    channels = samples.shape[1]
    if channels == 1:  # Also a side that a command has already taken out.
        return samples[:, 0]
    channel = default if side is None else side
    if channel >= channels:
        raise UserError(f"{entry} has {channels} channels, so there is no channel {channel} (counting from 0)")
    if channel < 0 and (samples != samples[:, :1]).any():
        raise UserError(
            f"{entry} has {channels} channels that differ; name the side in reco2file_and_channel, "
            "or set --channel in mfcc.conf"
        )
    return samples[:, max(channel, 0)]


def resampled(pieces: Iterable[Array], rate: float, wanted: float) -> Iterator[Array]:
    """Of float32 samples. Together they are what librosa.resample gives, which takes a second to load."""
    if rate == wanted:
        yield from pieces
        return
    stream, taken, given = soxr.ResampleStream(rate, wanted, 1, quality="HQ"), 0, 0
    for piece in pieces:
        yield (found := stream.resample_chunk(np.ascontiguousarray(piece, np.float32)))
        taken, given = taken + len(piece), given + len(found)
    found, size = stream.resample_chunk(np.zeros(0, np.float32), last=True), math.ceil(taken * (wanted / rate)) - given
    yield np.pad(found, (0, max(0, size - len(found))))[:size]


def resample(samples: Array, rate: float, wanted: float) -> Array:
    return samples if rate == wanted else np.concatenate([*resampled([samples], rate, wanted)])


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
