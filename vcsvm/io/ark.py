"""Kaldi matrices and vectors in ark and scp files. The only module that imports kaldiio.

kaldiio decodes and writes the binary forms, but it only ever sees an object whose type and length
were checked here: left alone, it unpickles PKL entries, shortens truncated ones, reads a failed
pipe as empty, and takes a text vector for integers if its first number has no point.
"""

import io
import math
import os
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import kaldiio
import numpy as np
from kaldiio.matio import read_matrix_or_vector

from vcsvm.arrays import Array, single_precision
from vcsvm.errors import UserError
from vcsvm.io.files import writing
from vcsvm.io.pipes import is_pipe, run_pipe
from vcsvm.io.scp import missing_file, parse_entry

_TYPE = re.compile(rb"([FD][MV]|CM[23]?) ")
_ITEM_BYTES = {b"FM": 4, b"FV": 4, b"DM": 8, b"DV": 8, b"CM": 1, b"CM2": 2, b"CM3": 1}
_TEXT_NUMBER = re.compile(rb"(?:[-+0-9.eE\s]|inf|nan)*", re.IGNORECASE)
BINARY = b"\0B"


def _binary_header(stream: BinaryIO) -> tuple[tuple[int, ...], int]:
    """The shape and the length in bytes of the object at the stream's position, just after the binary mark."""
    start = stream.tell()
    head = stream.read(24)
    left = stream.seek(0, os.SEEK_END) - start
    stream.seek(start)
    match = _TYPE.match(head)
    if not match:
        raise ValueError(f"holds {head[:4]!r}, which is not a Kaldi float matrix or vector")
    kind, position = match[1], match.end()
    if kind.startswith(b"C"):  # Compressed: the lowest value and the range, then rows and columns.
        layout = "<8xii"
    elif kind.endswith(b"M"):  # Each size has its own length before it, in one byte.
        layout = "<bibi"
    else:
        layout = "<bi"
    if len(head) < position + struct.calcsize(layout):
        raise ValueError("is truncated inside a header; write the ark again")
    shape = struct.unpack_from(layout, head, position)
    if not kind.startswith(b"C"):
        if set(shape[::2]) != {4}:
            raise ValueError("has a damaged header")
        shape = shape[1::2]
    if min(shape) < 0 or (min(shape) == 0 and max(shape) > 2**20):
        raise ValueError(f"has a damaged header, which gives the shape {shape}")
    size = position + struct.calcsize(layout) + math.prod(shape) * _ITEM_BYTES[kind]
    if kind == b"CM":
        size += 8 * shape[1]  # Each column has a header of four quantiles.
    if size > left:
        raise ValueError(f"is truncated: the header claims {size} bytes, but {left} are left; write the ark again")
    return shape, size


def read_binary(stream: BinaryIO) -> Array:
    """The binary matrix or vector at the stream's position, just after the binary mark."""
    shape, size = _binary_header(stream)
    data = stream.read(size if 0 in shape else 3)
    if 0 in shape:
        return np.zeros(shape, np.float32)
    if data.startswith(b"F"):  # Through kaldiio, there would be three copies of a long recording's features.
        stream.read(5 * len(shape))
        return np.frombuffer(stream.read(4 * math.prod(shape)), "<f4").reshape(shape)
    data += stream.read(size - 3)
    with np.errstate(all="ignore"):
        if data.startswith((b"CM2", b"CM3")):  # kaldiio rounds these in float32, by up to 0.004 on int16 values.
            lowest, span = struct.unpack_from("<ff", data, 4)
            kind = np.dtype("<u2" if data[2:3] == b"2" else "u1")
            return (lowest + span / np.iinfo(kind).max * np.frombuffer(data, kind, offset=20)).reshape(shape)
        return read_matrix_or_vector(io.BytesIO(BINARY + data))


def read_text(stream: BinaryIO) -> Array:
    """The `[ ... ]` at the stream's position. A matrix has a line break inside."""
    lines = []
    for line in stream:
        body, closed, rest = line.partition(b"]")
        lines.append(body)
        if closed:
            stream.seek(-len(rest), os.SEEK_CUR)
            break
    else:
        raise ValueError("is truncated: a '[' has no ']'; write the ark again")
    before, _, text = b"".join(lines).partition(b"[")
    if before.strip() or not _TEXT_NUMBER.fullmatch(text):
        raise ValueError("holds something other than numbers between '[' and ']'")
    rows = [line.split() for line in text.splitlines() if line.strip()]
    if len({len(row) for row in rows}) > 1:
        raise ValueError("has rows of different lengths")
    values = np.array([[float(word) for word in row] for row in rows], ndmin=2)
    return values if b"\n" in text and rows else values[0]


def _is_binary(stream: BinaryIO, whole_file: bool) -> bool:
    """Step over the binary mark if there is one; refuse whatever is neither binary nor bracketed text."""
    head = stream.read(256)
    binary = head.startswith(BINARY)
    stream.seek(-len(head), os.SEEK_CUR)
    if binary:
        stream.seek(len(BINARY), os.SEEK_CUR)
    if binary or head.lstrip().startswith(b"["):
        return binary
    if not head:
        raise ValueError("is truncated: it ends before this entry; write the ark again")
    if whole_file and re.match(rb"\S+ \s*(\0B|\[)", head):
        raise ValueError("is a whole ark; an scp entry needs FILE:OFFSET, as `copy-feats ark:IN ark,scp:A,S` writes")
    raise ValueError(f"holds {head[:4]!r}, which is not a Kaldi float matrix or vector")


def _slices(ranges: str | None, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Kaldi's inclusive ranges. As in Kaldi, the last row may lie up to three past the end."""
    parts = [] if ranges is None else ranges.replace(" ", "").split(",")
    cuts = [slice(0, size) for size in shape]
    for axis, part in enumerate(parts):
        if part in ("", ":") and axis < len(shape):
            continue
        match = re.fullmatch(r"([0-9]{1,18}):([0-9]{1,18})", part)
        first, last = (int(match[1]), int(match[2])) if match else (1, 0)
        overshoot = 3 if axis == 0 else 0
        if axis >= len(shape) or first > last or first >= shape[axis] or last >= shape[axis] + overshoot:
            raise ValueError(f"has the shape {shape}, which the range [{ranges}] does not fit")
        cuts[axis] = slice(first, min(last + 1, shape[axis]))
    return tuple(cuts)


class ArkReader:
    """Reads scp entries, with one file open at a time. Relative paths start at `root`."""

    def __init__(self, root: str | Path) -> None:
        self.root = str(root)
        self._source: str | None = None
        self._stream: BinaryIO = io.BytesIO()

    def __enter__(self) -> ArkReader:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    @contextmanager
    def _at(self, key: str, entry: str) -> Iterator[tuple[BinaryIO, bool, str | None]]:
        """Yield a stream at the entry's object, whether that is binary, and the entry's ranges."""
        try:
            source, offset, ranges = parse_entry(entry)
            if is_pipe(source):
                stream = io.BytesIO(run_pipe(source, self.root))
                yield stream, _is_binary(stream, whole_file=True), ranges
                return
            if source != self._source:
                if not os.path.isfile(path := os.path.join(self.root, source)):
                    raise UserError(missing_file(path, entry, self.root))
                self._stream.close()
                self._stream, self._source = open(path, "rb"), source  # noqa: SIM115 - closed above or on exit
            self._stream.seek(offset or 0)
            yield self._stream, _is_binary(self._stream, whole_file=not offset), ranges
        except UserError as error:
            raise UserError(f"{key}: {error}") from error
        except (ValueError, OSError) as error:
            raise UserError(f"{key}: {entry} {error}") from error

    def holds_audio(self, entry: str) -> bool:
        source, offset, _ = parse_entry(entry)
        with suppress(OSError), open(os.path.join(self.root, source), "rb") as stream:
            return os.pread(stream.fileno(), 4, offset or 0) == b"RIFF"
        return False

    def shape(self, key: str, entry: str) -> tuple[int, ...]:
        """The shape of an entry. A binary one is checked for type and length without being read."""
        with self._at(key, entry) as (stream, binary, ranges):
            shape = _binary_header(stream)[0] if binary else read_text(stream).shape
            return tuple(cut.stop - cut.start for cut in _slices(ranges, shape))

    def read(self, key: str, entry: str) -> Array:
        """An entry, as finite float32."""
        with self._at(key, entry) as (stream, binary, ranges):
            values = read_binary(stream) if binary else read_text(stream)
            if ranges is not None:
                values = values[_slices(ranges, values.shape)]
            return single_precision(values)


def read_all(entries: Mapping[str, str], root: str | Path) -> Iterator[tuple[str, Array]]:
    with ArkReader(root) as reader:
        for key, entry in entries.items():
            yield key, reader.read(key, entry)


def as_vector(key: str, values: Array) -> Array:
    """Some extractors store an embedding as a matrix of one row."""
    if not values.size or (values.ndim == 2 and len(values) != 1):
        raise UserError(f"{key}: has the shape {values.shape}, but a vector is needed")
    return values.ravel()


def read_matrix(entries: Mapping[str, str], keys: Sequence[str], root: str | Path, out: Array | None = None) -> Array:
    """The vectors of `keys` as the rows of one float32 matrix."""
    with ArkReader(root) as reader:
        for row, key in enumerate(keys):
            vector = as_vector(key, reader.read(key, entries[key]))
            if out is None:
                out = np.empty((len(keys), len(vector)), np.float32)
            if len(vector) != out.shape[1]:
                raise UserError(f"{key}: has dimension {len(vector)}, but {out.shape[1]} is expected")
            out[row] = vector
    return np.empty((0, 0), np.float32) if out is None else out


def index_ark(path: Path) -> Iterator[tuple[str, str]]:
    """The key and the scp entry of each object in an ark."""
    with open(path, "rb") as stream:
        while (head := stream.read(4096)).strip():
            start = stream.tell() - len(head)
            key = re.match(rb"\s*(\S+) ", head)
            try:
                if not key:
                    raise ValueError("has no key where one should be")
                name = key[1].decode()
                offset = stream.seek(start + key.end())
                if _is_binary(stream, whole_file=False):
                    stream.seek(_binary_header(stream)[1], os.SEEK_CUR)
                else:
                    read_text(stream)
            except ValueError as error:
                raise UserError(f"{path}: at byte {start} it {error}") from error
            yield name, f"{path.absolute()}:{offset}"


class ArkWriter:
    """Appends float32 matrices or vectors to a binary ark, and keeps the offset of each."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name
        self.entries: dict[str, str] = {}

    def write(self, key: str, values: Array) -> None:
        self.entries[key] = f"{self._name}:{self._stream.tell() + len(key.encode()) + 1}"
        if values.ndim == 2 and not values.size:
            values = np.zeros((0, 0))  # Kaldi's only empty matrix.
        kaldiio.save_ark(self._stream, {key: np.ascontiguousarray(values, np.float32)})


@contextmanager
def writing_ark(path: Path) -> Iterator[ArkWriter]:
    """An ark that appears when the block ends. The writer's `entries` are relative to its folder."""
    with writing(path) as stream:
        yield ArkWriter(stream, path.name)


def binary_form(values: Array) -> bytes:
    """A float32 matrix or vector as Kaldi embeds it in a binary model file."""
    stream = io.BytesIO()
    kaldiio.save_mat(stream, np.ascontiguousarray(values, np.float32))
    return stream.getvalue().removeprefix(BINARY)
