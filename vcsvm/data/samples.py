"""From the entries of wav.scp to the samples that the front end gets."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc
from vcsvm.data.channels import channel_with_the_voice, named_channel
from vcsvm.data.datadir import Cut, by_recording
from vcsvm.errors import UserError
from vcsvm.features.mfcc import MfccExtractor
from vcsvm.features.resampling import resample, resampled
from vcsvm.io.audio import check_rate, check_segment, decode_blocks


def mfcc_extractor(options: Mfcc) -> MfccExtractor:
    extractor = MfccExtractor.of(options)
    if not extractor.filters.any(axis=0).all():
        raise UserError(f"mfcc.conf: --num-mel-bins={options.num_mel_bins} leaves a filter empty; lower it")
    return extractor


def at_rate(entry: str, samples: Array, rate: float, side: int | None, options: Mfcc) -> Array:
    """One channel of the (frames, channels) samples, at the front end's rate."""
    check_rate(entry, rate, options.sample_frequency, options.allow_downsample, options.allow_upsample)
    channel = named_channel(entry, samples.shape[1], side, options.channel)
    if channel is None:
        channel = channel_with_the_voice(entry, [samples], rate)
    return resample(samples[:, channel], rate, options.sample_frequency)


class _Recording:
    """Samples that are read once, and kept only as long as a segment may want them."""

    def __init__(self, pieces: Iterable[Array], rate: float) -> None:
        self._unread = iter(pieces)
        self._rate = rate
        self._read = 0  # The number of samples read so far.
        self._held: list[tuple[int, Array]] = []  # Each piece with the index of its first sample.

    def _pieces(self, keep_from: float) -> Iterator[tuple[int, Array]]:
        yield from self._held
        for piece in self._unread:
            self._held = [(start, samples) for start, samples in self._held if start + len(samples) > keep_from]
            self._held.append((self._read, piece))
            self._read += len(piece)
            yield self._held[-1]

    def cut_out(self, cut: Cut, utterance: str, next_start: float = math.inf) -> Iterator[Array]:
        """Yield the samples of `cut` in pieces. No later cut may start before `next_start` seconds."""
        start = round(cut.start * self._rate)
        end = None if cut.end < 0 else round(cut.end * self._rate)
        with _naming(utterance):
            for at, piece in self._pieces(next_start * self._rate - 1):
                yield piece[max(0, start - at) : None if end is None else max(0, end - at)]
                if end is not None and end < at + len(piece) and next_start < math.inf:
                    return  # The last cut reads on, so that damage anywhere is seen.
            check_segment(cut.start, cut.end, self._read / self._rate)


def cut_out(samples: Array, cut: Cut, rate: float, utterance: str) -> Array:
    (piece,) = _Recording([samples], rate).cut_out(cut, utterance)
    return piece


@contextmanager
def _naming(utterance: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{utterance}: {error}") from error


def _decoded(entry: str, side: int | None, root: str, options: Mfcc) -> Iterator[Array]:
    """Yield one channel of a wav.scp entry in pieces, at the front end's rate."""
    decoding = decode_blocks(entry, root)
    first, rate = next(decoding)
    check_rate(entry, rate, options.sample_frequency, options.allow_downsample, options.allow_upsample)
    blocks: Iterable[Array] = chain([first], (block for block, _ in decoding))
    channel = named_channel(entry, first.shape[1], side, options.channel)
    if channel is None:  # The choice needs the whole recording. One that is longer than a block is decoded twice.
        start = list(islice(blocks, 2))
        channel = channel_with_the_voice(entry, chain(start, blocks), rate)
        blocks = start if len(start) == 1 else (block for block, _ in decode_blocks(entry, root))
    yield from resampled((block[:, channel] for block in blocks), rate, options.sample_frequency)


def utterance_samples(cuts: Mapping[str, Cut], root: str, options: Mfcc) -> Iterator[tuple[str, Iterator[Array]]]:
    """Each utterance's samples in pieces, which must be used before the next one's. A recording is decoded once."""
    for utterances in by_recording(cuts):
        audio, side, *_ = cuts[utterances[0]]
        recording = _Recording(_decoded(audio, side, root, options), options.sample_frequency)
        starts = [*(cuts[utterance].start for utterance in utterances[1:]), math.inf]
        for utterance, next_start in zip(utterances, starts, strict=True):
            yield utterance, recording.cut_out(cuts[utterance], utterance, next_start)
