"""What phones and browsers record, and shorten-compressed SPHERE. PyAV decodes them.

Errors are ValueError, with the end of a sentence about the file.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from vcsvm.arrays import Array
from vcsvm.io import containers
from vcsvm.io.sound import INT16_SCALE, Sound

_GUESSED_LENGTH = "aac", "amr"  # These state none, and FFmpeg estimates one from the bit rate.
_SLACK = 0.25  # Seconds by which the stated length may exceed the audio: an encoder's delay and its last frame.
_LOST_SHARE = 0.01  # A recorded call may have lost some packets.


def _frames(container: InputContainer, stated_seconds: float | None) -> Iterator[av.AudioFrame]:
    """Yield the first audio stream's frames. FFmpeg stops without an error where a file is cut between two packets."""
    audio = container.streams.audio[0]
    first = None
    decoded_seconds, last_end, span = 0.0, 0.0, 0.0
    for packet in container.demux():  # A video may go on after its sound.
        if packet.pts is not None and packet.time_base:
            last_end = max(last_end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream_index != audio.index:
            continue
        for frame in audio.decode(packet):
            if first is None:
                first = frame
            if (frame.sample_rate, frame.layout.name) != (first.sample_rate, first.layout.name):
                raise ValueError(f"changes its sample rate or its channels midway; {containers.CONVERT}")
            if frame.time is not None and first.time is not None:
                span = frame.time - first.time
            decoded_seconds += frame.samples / frame.sample_rate
            yield frame
    if stated_seconds and max(decoded_seconds, last_end) < stated_seconds - _SLACK:
        raise ValueError(containers.TRUNCATED)
    if span - decoded_seconds > _SLACK + _LOST_SHARE * span:
        raise ValueError(f"is damaged: {span - decoded_seconds:.1f} s are missing within it; copy it again")


def _blocks(frames: Iterator[av.AudioFrame], block_size: int) -> Iterator[Array]:
    to_floats = av.AudioResampler(format="fltp")
    parts: list[Array] = []
    count = 0
    for frame in frames:
        for converted in to_floats.resample(frame):
            if count >= block_size:
                yield INT16_SCALE * np.hstack(parts).T
                parts, count = [], 0
            parts.append(converted.to_ndarray())
            count += converted.samples
    yield INT16_SCALE * np.hstack(parts).T


@contextmanager
def opened(stream: BinaryIO, format_name: str, block_size: int) -> Iterator[Sound]:
    """FFmpeg is told the format. So it never takes a file for a playlist, and opens no other file or address."""
    stream.seek(0)
    try:
        with av.open(stream, "r", format=format_name) as container:
            if not container.streams.audio:
                raise ValueError("has no sound track")
            seconds = None
            if container.duration and format_name not in _GUESSED_LENGTH:
                seconds = container.duration / av.time_base
            frames = _frames(container, seconds)
            if (first := next(frames, None)) is None:
                raise ValueError(containers.TRUNCATED)
            blocks = _blocks(chain([first], frames), block_size)
            yield Sound(first.sample_rate, first.layout.nb_channels, seconds, blocks)
    except av.error.DecoderNotFoundError as error:
        raise ValueError(f"has a codec that is not read; {containers.CONVERT}") from error
    except av.FFmpegError as error:
        raise ValueError(f"is truncated or damaged ({error.strerror}); copy it again") from error
