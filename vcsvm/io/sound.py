"""An audio file that is open, whichever library decodes it."""

from collections.abc import Iterator
from typing import NamedTuple

from vcsvm.arrays import Array

INT16_SCALE = 32768


class Sound(NamedTuple):
    rate: int
    channels: int
    seconds: float | None  # None if the file does not state its length.
    blocks: Iterator[Array]  # At least one, of shape (frames, channels), in float32 on the int16 scale.
