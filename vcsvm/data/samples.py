"""From the entries of wav.scp to the samples that the front end gets."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.errors import UserError
from vcsvm.features.mfcc import MfccExtractor
from vcsvm.io.audio import check_rate, check_segment, decode, pick_channel, resample


def mfcc_extractor(options: Mfcc) -> MfccExtractor:
    extractor = MfccExtractor.of(options)
    if not extractor.filters.any(axis=0).all():
        raise UserError(f"mfcc.conf: --num-mel-bins={options.num_mel_bins} leaves a filter empty; lower it")
    return extractor


def at_rate(entry: str, channels: Array, rate: float, side: int | None, options: Mfcc) -> Array:
    """One of the (frames, channels), at the front end's rate."""
    check_rate(entry, rate, options.sample_frequency, options.allow_downsample, options.allow_upsample)
    return resample(pick_channel(entry, channels, side, options.channel), rate, options.sample_frequency)


def cut_out(samples: Array, cut: Cut, rate: float, utterance: str) -> Array:
    with _naming(utterance):
        check_segment(cut.start, cut.end, len(samples) / rate)
    return samples[round(cut.start * rate) : None if cut.end < 0 else round(cut.end * rate)]


@contextmanager
def _naming(utterance: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{utterance}: {error}") from error


def utterance_samples(cuts: Mapping[str, Cut], root: str, options: Mfcc) -> Iterator[tuple[str, Array]]:
    """Segments of one recording come together, so each recording is decoded once."""
    loaded, samples = None, np.zeros(0)
    for utterance, cut in cuts.items():
        if loaded != (cut.audio, cut.side):
            with _naming(utterance):
                samples, loaded = at_rate(cut.audio, *decode(cut.audio, root), cut.side, options), cut[:2]
        yield utterance, cut_out(samples, cut, options.sample_frequency, utterance)
