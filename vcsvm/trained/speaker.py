"""An enrolled speaker, and its file."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.tuned import Enrolled
from vcsvm.errors import InputError
from vcsvm.evaluation.conditions import Profiles
from vcsvm.io import npy
from vcsvm.io.files import writing

_CHECKSUM = "crc32"


@dataclass(frozen=True, eq=False)
class Speaker:
    """What `System.enrol` returns. Inside the package it may hold several."""

    system: str  # The identity of the system that enrolled it.
    sizes: Array  # (models,): how many recordings each has.
    parts: list[Enrolled]
    profiles: Profiles | None = None  # If the system was calibrated in scenes. Format 1 had none.

    def take(self, chosen: Array) -> Speaker:
        return Speaker.of(self.system, [values[chosen] for values in self.arrays])

    @property
    def arrays(self) -> list[Array]:
        return [self.sizes, *(values for part in self.parts for values in part), *(self.profiles or ())]

    @classmethod
    def of(cls, system: str, arrays: list[Array]) -> Speaker:
        """The sizes come first, then three arrays for each part, and then the two of any profiles."""
        end = len(arrays) - (len(arrays) - 1) % 3
        parts = [Enrolled(*arrays[n : n + 3]) for n in range(1, end, 3)]
        return cls(system, arrays[0], parts, Profiles(*arrays[end:]) if arrays[end:] else None)

    @classmethod
    def stacked(cls, speakers: Iterable[tuple[str, Speaker]], count: int) -> tuple[list[str], Speaker]:
        """The names of `count` single speakers, and their models in one Speaker. They are read one at a time."""
        if not count:
            raise InputError("there are no speakers; enrol some first")
        names: list[str] = []
        arrays: list[Array] = []
        system = ""
        for name, speaker in speakers:
            arrays = arrays or [np.empty((count, *part.shape[1:]), part.dtype) for part in speaker.arrays]
            system = system or speaker.system
            if speaker.system != system:
                raise InputError(f"{name} and {names[0]} were enrolled by different systems")
            for whole, part in zip(arrays, speaker.arrays, strict=True):
                whole[len(names)] = part[0]
            names.append(name)
        return names, cls.of(system, arrays)


def _checksum(columns: list[Array]) -> int:
    return zlib.crc32(b"".join(column.tobytes() for column in columns))


def write_speaker(file: Path, name: str, speaker: Speaker) -> None:
    """A .npy file of one record: a checksum, the name, the system's identity, and the speaker's arrays."""
    columns = [np.array([name]), np.array([speaker.system]), *speaker.arrays]
    fields = [(_CHECKSUM, np.uint32, ()), *(("", column.dtype, column.shape[1:]) for column in columns)]
    record = np.array([(_checksum(columns), *(column[0] for column in columns))], fields)
    with writing(file, sync=True) as stream:
        npy.write_array(stream, record)


def _is_plausible(speaker: Speaker) -> bool:
    """For format 1, which has no checksum. A file whose end is lost reads as zeros there, and so has no deviation."""
    if not speaker.parts or speaker.sizes.min() < 1:
        return False
    deviations = [part.moments[0, 1] for part in speaker.parts]
    return min(deviations) > 0 and all(np.isfinite(values).all() for values in speaker.arrays)


def read_speaker(file: Path) -> tuple[str, Speaker]:
    """The name and the speaker. Raises InputError if the file is damaged."""
    try:
        record = np.load(file, allow_pickle=False)
        columns = [record[field] for field in record.dtype.names if field != _CHECKSUM]
        name, system, *arrays = columns
        speaker = Speaker.of(str(system[0]), arrays)
        has_checksum = _CHECKSUM in record.dtype.names
        is_whole = record[_CHECKSUM][0] == _checksum(columns) if has_checksum else _is_plausible(speaker)
    except (ValueError, TypeError, IndexError, EOFError, SyntaxError, TokenError) as error:
        raise InputError(f"{file} is damaged; restore it from a copy, or remove it and enrol again") from error
    if not is_whole:
        raise InputError(f"{file} is damaged; restore it from a copy, or enrol {str(name[0])!r} again with --replace")
    return str(name[0]), speaker
