"""wav.scp entries: files that libsndfile decodes, or commands that write one."""

import io
import os
import re
import shlex
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.io.ark import missing_file
from vcsvm.io.files import writing
from vcsvm.io.pipes import is_pipe, run_pipe

INT16_SCALE = 32768
MAX_OVERSHOOT = 0.5  # Seconds that a segment may run past its recording, as in Kaldi.
_UNKNOWN_LENGTH = 0x7F000000  # Programs that stream WAV put a number near 2^31 or 2^32 for the length.
_BLOCK = 1 << 22


class AudioInfo(NamedTuple):
    rate: int
    channels: int
    seconds: float


def _with_true_length(wav: bytes) -> bytes:
    """A streamed WAV whose header gives its length as zero, mended."""
    position = 12
    while wav.startswith(b"RIFF") and position + 8 <= len(wav):
        name, size = struct.unpack_from("<4sI", wav, position)
        position += 8
        if name == b"data":
            if size:
                break
            sizes = struct.pack("<I", len(wav) - 8), struct.pack("<I", len(wav) - position)
            return b"RIFF" + sizes[0] + wav[8 : position - 4] + sizes[1] + wav[position:]
        position += size + size % 2
    return wav


def _sphere_header(path: str) -> bytes:
    with open(path, "rb") as stream:
        head = stream.read(1024)
    return head if head.startswith(b"NIST_1A") else b""


def _check_whole(sound: soundfile.SoundFile, path: str) -> None:
    """libsndfile reads a truncated WAV or SPHERE file as a shorter one."""
    if sound.format == "NIST":
        claim = re.search(rb"sample_count -i (\d+)", _sphere_header(path))
        # Some corpora count the samples of both channels.
        cut = claim is not None and sound.frames < int(claim[1]) != sound.frames * sound.channels
    else:
        sizes = re.search(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", sound.extra_info, re.MULTILINE)
        cut = sizes is not None and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_LENGTH
    if cut:
        raise UserError(f"{path} is truncated: its header claims more audio than it has; copy it again")


def _source(entry: str, root: str, path: str) -> str | io.BytesIO:
    if is_pipe(entry):
        return io.BytesIO(_with_true_length(run_pipe(entry, root)))
    with open(path, "rb") as stream:
        head = stream.read(1024)
        return path if _with_true_length(head) is head else io.BytesIO(_with_true_length(head + stream.read()))


@contextmanager
def _opened(entry: str, root: str) -> Iterator[soundfile.SoundFile]:
    piped, path = is_pipe(entry), os.path.join(root, entry)
    if not piped and not os.path.isfile(path):
        raise UserError(missing_file(path, entry, root))
    try:
        with soundfile.SoundFile(_source(entry, root, path)) as sound:
            if not piped:
                _check_whole(sound, path)
            yield sound
    except soundfile.LibsndfileError as error:
        if not piped and b"shorten" in _sphere_header(path):
            raise UserError(
                f"{path} is shorten-compressed SPHERE; in wav.scp, decode it with: "
                f"sph2pipe -f wav -p -c 1 {shlex.quote(path)} |   (-c 2 for side B)"
            ) from error
        raise UserError(
            f"cannot decode {entry}: {error.error_string.rstrip('.')}. If it is whole but in another format, "
            "convert it in wav.scp with a command such as: ffmpeg -v error -i FILE -f wav - |"
        ) from error


def audio_info(entry: str, root: str) -> AudioInfo:
    with _opened(entry, root) as sound:
        return AudioInfo(sound.samplerate, sound.channels, sound.frames / sound.samplerate)


def decode(entry: str, root: str) -> tuple[Array, int]:
    """Samples (frames, channels) in float32 on the int16 scale, and their rate."""
    with _opened(entry, root) as sound:
        # In blocks, so that a false length in the header allocates nothing.
        exact = sound.subtype in ("PCM_16", "ULAW", "ALAW")
        parts = [sound.read(_BLOCK, "int16" if exact else "float32", always_2d=True)]
        while len(parts[-1]) == _BLOCK:
            parts.append(sound.read(_BLOCK, parts[0].dtype.name, always_2d=True))
        samples = np.concatenate(parts, dtype=np.float32)
        slack = {"FLAC": 0, "MP3": 0.1 * sound.frames}.get(sound.format)  # An MP3's length can be an estimate.
        if slack is not None and len(samples) + slack < sound.frames < 2**62:
            raise UserError(f"{entry} is truncated: its header claims more audio than it has; copy it again")
        if not exact:
            samples *= INT16_SCALE
            if not np.isfinite(samples).all():
                raise UserError(f"{entry} holds NaN or infinity; convert it again")
        return samples, sound.samplerate


def check_rate(entry: str, rate: int, wanted: float, allow_downsample: bool) -> None:
    if rate < wanted:
        raise UserError(f"{entry} is at {rate} Hz, below --sample-frequency={wanted:g}; lower that in mfcc.conf")
    if rate > wanted and not allow_downsample:
        raise UserError(f"{entry} is at {rate} Hz, not {wanted:g}; set --allow-downsample=true in mfcc.conf")


def pick_channel(entry: str, samples: Array, side: int | None, default: int) -> Array:
    """One channel: `side` from reco2file_and_channel, else `default`. The sides of a call are never mixed."""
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


def resample(samples: Array, rate: float, wanted: float) -> Array:
    if rate == wanted or not len(samples):
        return samples
    import librosa  # It takes a second to load, and 8 kHz audio never needs it.

    return librosa.resample(np.ascontiguousarray(samples), orig_sr=rate, target_sr=wanted, res_type="soxr_hq")


def check_segment(start: float, end: float, seconds: float) -> None:
    if end > seconds + MAX_OVERSHOOT + 1e-6 or start > seconds:
        raise UserError(f"the segment from {start:g} to {end:g} s runs past its audio of {seconds:g} s; mend segments")


def write_wav(path: Path, samples: Array, rate: int) -> None:
    """Write samples in [-1, 1] as 16-bit WAV."""
    pcm = np.clip(np.rint(samples * INT16_SCALE), -INT16_SCALE, INT16_SCALE - 1).astype(np.int16)
    encoded = io.BytesIO()
    soundfile.write(encoded, pcm, rate, format="WAV")
    with writing(path) as stream:
        stream.write(encoded.getvalue())
