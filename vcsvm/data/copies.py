"""Utterances that are one recording under different ids."""

import dataclasses
import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache

import numpy as np

from vcsvm.data.datadir import DataDir, Input
from vcsvm.data.scan import scan_arks
from vcsvm.errors import Problems, UserError
from vcsvm.io.audio import audio_file, decode
from vcsvm.io.pipes import is_pipe
from vcsvm.io.scp import parse_entry

_SAMPLE = 1 << 15  # Bytes of an audio file that are compared.
_WHOLE = 0.0, math.inf  # The start and the end of a whole recording.


@cache
def _sound(entry: str, root: str) -> Hashable:
    """Return a key that copies of an audio file share: the size, and bytes from the middle. None for pure silence."""
    with suppress(UserError):  # The scan reports it.
        path, offset = audio_file(entry, root)
        if offset is not None:
            return os.path.realpath(path), offset
        with open(path, "rb") as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(size // 2)
            sample = stream.read(_SAMPLE)
        if len(sample) == _SAMPLE and np.count_nonzero(np.bincount(np.frombuffer(sample, "u1"))) > 64:
            return size, hash(sample)
        samples = decode(entry, root)[0]
        return hashlib.sha256(samples.tobytes()).digest() if (samples != samples[:1]).any() else None
    return None


class Recordings:
    """The utterances of one input, for finding copies among them.

    Entries of arks are compared by their values if the input has been scanned and `by_value` is set. Else they are
    compared by their file and offset.
    """

    def __init__(self, data: DataDir, table: Input, by_value: bool = True) -> None:
        self.data, self.table = data, table
        self._values = dict(table.values) if by_value else {}
        self._real = cache(lambda source: os.path.realpath(os.path.join(table.root, source)))

    def look_at(self, utterances: Iterable[str]) -> None:
        """Read the values of these entries, if the input has not been scanned."""
        if self.table.kind != "audio" and not self.table.values:
            entries = {u: self.table.entries[u] for u in utterances if u in self.table.entries}
            part = dataclasses.replace(self.table, entries=entries, values={})
            scan_arks(part, Problems())
            self._values |= {utterance: value for utterance, value in part.values.items() if value is not None}

    def marks(self, utterance: str, use_utt2uniq: bool) -> Iterator[tuple[Hashable, float, float]]:
        """Yield (key, start, end). Two utterances with an equal key are from one recording."""
        if utterance not in self.table.entries:
            return
        entry = self.table.entries[utterance]
        if self.table.kind == "audio":
            sound = (self.table.root, entry.audio) if is_pipe(entry.audio) else _sound(entry.audio, self.table.root)
            if sound:
                end = entry.end if entry.end >= 0 else math.inf
                yield (sound, entry.side or 0), entry.start, end
        elif self.table.values.get(utterance, True) is not None:
            source, *part = parse_entry(entry)
            yield (self._real(source), *part), *_WHOLE
            if utterance in self._values:
                yield self._values[utterance], *_WHOLE
        if use_utt2uniq:
            yield self.data.utt2uniq.get(utterance, utterance), *_WHOLE


def copies(
    first: Recordings, these: Collection[str], second: Recordings, those: Collection[str]
) -> dict[str, list[str]]:
    """For each of `these` that has any, the ones among `those` that are the same recording.

    Segments count if they share more than half of the shorter one. utt2uniq may name an utterance of the other side.
    """
    index: dict[Hashable, list[tuple[str, float, float]]] = defaultdict(list)
    use_utt2uniq = bool(first.data.utt2uniq or second.data.utt2uniq)
    if first.data is not second.data and (namesakes := set(these).intersection(those)):
        first.look_at(namesakes)
        second.look_at(namesakes)
    for other in those:
        for mark, start, end in second.marks(other, use_utt2uniq):
            index[mark].append((other, start, end))
    copies_of = {}
    for utterance in these:
        same = []
        for mark, start, end in first.marks(utterance, use_utt2uniq):
            for other, other_start, other_end in index.get(mark, ()):
                overlap = min(end, other_end) - max(start, other_start)
                shorter = min(end - start, other_end - other_start)
                if shorter > 0 and 2 * overlap >= shorter:
                    same.append(other)
        if same:
            copies_of[utterance] = list(dict.fromkeys(same))
    return copies_of
