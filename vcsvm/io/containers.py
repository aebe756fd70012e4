"""What kind an audio file is, and whether it is whole. The decoders read what is there, without complaint.

Each check raises ValueError with the end of a sentence about the file.
"""

import io
import re
import struct
from typing import BinaryIO, NamedTuple

TRUNCATED = "is truncated: it ends before the audio that it announces does; copy it again"
CONVERT = "convert it in wav.scp with a command such as: ffmpeg -v error -i FILE -f wav - |"
_UNKNOWN = 0x7F000000  # Programs that stream put 0, or a number near 2^31 or above, for the length.
_MP3_SYNC = rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]"
# How the files begin that FFmpeg decodes, by its names for their formats.
_FFMPEG_FORMATS = {
    "mov": rb"....(ftyp|moov|mdat|wide|free)",  # Also .m4a, .mp4 and .3gp.
    "matroska": rb"\x1a\x45\xdf\xa3",  # Also .webm.
    "aac": rb"\xff[\xf0\xf1\xf8\xf9]",
    "amr": rb"#!AMR",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",  # .wma
    "caf": rb"caff.{4}desc.{16}(aac |alac|opus)",
    "nistsphere": rb"NIST_1A.*embedded-shorten",
}


class _Chunks(NamedTuple):
    first: int
    header: str  # A chunk's name and size, for struct.
    align: int
    counts_header: bool = False


_RIFF, _IFF = _Chunks(12, "<4sI", 2), _Chunks(12, ">4sI", 2)
_CHUNKED = {
    b"RIFF": _RIFF,
    b"RF64": _RIFF,
    b"RIFX": _IFF,
    b"FORM": _IFF,
    b"caff": _Chunks(8, ">4sQ", 1),
    b"riff": _Chunks(40, "<4s12xQ", 8, counts_header=True),
}


def _at(stream: BinaryIO, position: int, count: int) -> bytes:
    stream.seek(position)
    return stream.read(count)


def _id3_size(header: bytes) -> int:
    """Return the length in bytes of the ID3 tag that starts with this header of 10 bytes."""
    size = sum(byte << 7 * n for n, byte in enumerate(header[9:5:-1]))
    footer = 10 if header[5] & 0x10 else 0
    return 10 + size + footer


def ffmpeg_format(stream: BinaryIO) -> str:
    """Return FFmpeg's name of the file's format, or "" for a file that is left to libsndfile."""
    head = _at(stream, 0, 1024)
    if head.startswith(b"ID3") and len(head) > 10:
        head = _at(stream, _id3_size(head), 1024)
    return next((name for name, start in _FFMPEG_FORMATS.items() if re.match(start, head, re.DOTALL)), "")


def _stated_audio(stream: BinaryIO) -> tuple[int, int | None] | None:
    """Where the samples start and how many bytes the header gives them, which is None in a streamed file."""
    head = _at(stream, 0, 1024).ljust(32, b"\0")
    if head.startswith((b".snd", b"dns.")):
        start, size = struct.unpack_from(">II" if head.startswith(b".") else "<II", head, 4)
        return start, size if size < _UNKNOWN else None
    if not (form := _CHUNKED.get(head[:4])):
        return None
    position, length = form.first, struct.calcsize(form.header)
    while len(header := _at(stream, position, length)) == length:
        name, size = struct.unpack(form.header, header)
        if form.counts_header:
            size = max(0, size - length)
        position += length
        if name in (b"data", b"SSND"):
            is_rf64 = head.startswith(b"RF64")
            if is_rf64:
                size = struct.unpack_from("<Q", head, 28)[0]
            unknown = 1 << 62 if length > 8 or is_rf64 else _UNKNOWN  # The first is for sizes of 64 bits.
            return position, size if size < unknown else None
        position = min(position + size + -size % form.align, 1 << 62)
    return None


def _is_endless(stream: BinaryIO, size: int, total: int) -> bool:
    """Whether the header has the false length of many hours that sox writes when its own input was a streamed WAV."""
    head = _at(stream, 0, 32)
    return head[12:16] == b"fmt " and size > max(4 * total, 3600 * int.from_bytes(head[28:], "little"))


def with_true_length(stream: BinaryIO, slack: int = 0) -> BinaryIO:
    """Check that a WAV, AIFF, CAF or AU file is as long as its header states, and fill in a WAV's length of 0.

    A file from a pipe may be up to `slack` bytes shorter.
    """
    start, size = _stated_audio(stream) or (0, None)
    total = stream.seek(0, io.SEEK_END)
    if size == 0 and _at(stream, 0, 4) in (b"RIFF", b"RF64"):
        wav = _at(stream, 0, total)
        sizes = struct.pack("<I", total - 8), struct.pack("<I", total - start)
        return io.BytesIO(b"RIFF" + sizes[0] + wav[8 : start - 4] + sizes[1] + wav[start:])
    if size in (total, total - 8) and _at(stream, 0, 4) == b"RIFF":  # The recorder has counted the header too.
        size = total - start
    if size and start + size > total + slack and not (slack and _is_endless(stream, size, total)):
        raise ValueError(TRUNCATED)
    if size and total - start - size > 1024:
        after = _at(stream, start + size, 1024).lstrip(b"\0")
        if after and (after[:4] in _CHUNKED or not re.match(rb"[A-Za-z0-9_ ]{4}|ID3|TAG", after)):
            raise ValueError("goes on after the audio that its header states; mend the header, or join files with sox")
    stream.seek(0)
    return stream


def wav_in_ark(stream: BinaryIO, offset: int) -> bytes:
    """The WAV file that Kaldi's wav-copy has put at `offset`."""
    head = _at(stream, offset, 8)
    if len(head) < 8 or not head.startswith(b"RIFF"):
        raise ValueError(TRUNCATED if len(head) < 8 else "does not point at a WAV file in the ark")
    stated = struct.unpack("<4xI", head)[0]
    left = stream.seek(0, io.SEEK_END) - (offset + 8)
    return head + _at(stream, offset + 8, min(stated, left))


def check_sphere(head: bytes, frames: int, channels: int) -> None:
    claim = re.search(rb"sample_count -i (\d+)", head)
    if not claim:
        return
    stated = int(claim[1])
    if frames < stated and stated != frames * channels:  # Some corpora count the samples of both channels.
        raise ValueError(TRUNCATED)


def check_ogg(stream: BinaryIO) -> None:
    """The pages must follow each other up to one that marks the end (RFC 3533). libsndfile reads one stream only."""
    total = stream.seek(0, io.SEEK_END)
    position, expected, ended = 0, 0, False
    while len(page := _at(stream, position, 27 + 255)) > 27 and page.startswith(b"OggS"):
        flags, number, count = struct.unpack_from("<5xB12xI4xB", page)
        if flags & 2 and position:
            raise ValueError(f"holds several Ogg streams; {CONVERT}")
        if number != expected:
            raise ValueError("lacks some of its pages; copy it again")
        position += 27 + count + sum(page[27 : 27 + count])  # The header, the table of segments, and the segments.
        expected = number + 1
        ended = bool(flags & 4)
    if not ended or position > total:
        raise ValueError(TRUNCATED)


def mp3_frames(data: bytes) -> bytes:
    """An MP3 without its leading tags, and without a Xing frame that covers only the first of several joined files."""
    while data.startswith(b"ID3") and len(data) > 10:
        data = data[_id3_size(data) :].lstrip(b"\0")
    if xing := re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", data[:64], re.DOTALL):
        end = int.from_bytes(xing[1])
        if re.match(rb"(TAG.{125})?(ID3|" + _MP3_SYNC + rb")", data[end : end + 140], re.DOTALL):
            return data[: xing.start()] + bytes(4) + data[xing.start() + 4 :]
    return data
