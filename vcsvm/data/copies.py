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

_SAMPLE = 1 << 15
_WHOLE = 0.0, math.inf


@cache
def _sound(entry: str, root: str) -> Hashable:
    """What copies of an audio file share: the size, and bytes from the middle. None for one that is only silence."""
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
    """The utterances of one input, each with the marks by which a copy can be told, and the span that it covers.

    Entries of arks are told by their values if the input has been scanned and `by_value` is set; else by their place.
    """

    def __init__(self, data: DataDir, table: Input, by_value: bool = True) -> None:
        self.data, self.table, self._values = data, table, dict(table.values) if by_value else {}
        self._real = cache(lambda source: os.path.realpath(os.path.join(table.root, source)))

    def look_at(self, utterances: Iterable[str]) -> None:
        """Read the values of these entries, if the input has not been scanned."""
        if self.table.kind != "audio" and not self.table.values:
            entries = {u: self.table.entries[u] for u in utterances if u in self.table.entries}
            scan_arks(part := dataclasses.replace(self.table, entries=entries, values={}), Problems())
            self._values |= {utterance: value for utterance, value in part.values.items() if value is not None}

    def marks(self, utterance: str, tied: bool) -> Iterator[tuple[Hashable, float, float]]:
        if utterance not in self.table.entries:
            return
        entry = self.table.entries[utterance]
        if self.table.kind == "audio":
            if (
                sound := (self.table.root, entry.audio)
                if is_pipe(entry.audio)
                else _sound(entry.audio, self.table.root)
            ):
                yield (sound, entry.side or 0), entry.start, entry.end if entry.end >= 0 else math.inf
        elif self.table.values.get(utterance, True) is not None:
            source, *part = parse_entry(entry)
            yield (self._real(source), *part), *_WHOLE
            if utterance in self._values:
                yield self._values[utterance], *_WHOLE
        if tied:
            yield self.data.utt2uniq.get(utterance, utterance), *_WHOLE


def copies(
    first: Recordings, these: Collection[str], second: Recordings, those: Collection[str]
) -> dict[str, list[str]]:
    """For each of `these` that has any, the ones among `those` that are the same recording.

    Segments count if they share more than half of the shorter one. utt2uniq may name an utterance of the other side.
    """
    index: dict[Hashable, list[tuple[str, float, float]]] = defaultdict(list)
    tied, found = bool(first.data.utt2uniq or second.data.utt2uniq), {}
    if first.data is not second.data and (namesakes := set(these).intersection(those)):
        first.look_at(namesakes)
        second.look_at(namesakes)
    for other in those:
        for mark, start, end in second.marks(other, tied):
            index[mark].append((other, start, end))
    for utterance in these:
        same = {
            other: None
            for mark, start, end in first.marks(utterance, tied)
            for other, begins, ends in index.get(mark, ())
            if 2 * (min(end, ends) - max(start, begins)) >= min(end - start, ends - begins) > 0
        }
        if same:
            found[utterance] = list(same)
    return found
