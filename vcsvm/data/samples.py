"""From the entries of wav.scp to the samples that the front end gets."""

from collections.abc import Iterator, Mapping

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


def utterance_samples(cuts: Mapping[str, Cut], root: str, options: Mfcc) -> Iterator[tuple[str, Array]]:
    """Segments of one recording come together, so each recording is decoded once."""
    loaded, samples, rate = None, np.zeros(0), options.sample_frequency
    for utterance, cut in cuts.items():
        try:
            if loaded != (cut.audio, cut.side):
                channels, found_rate = decode(cut.audio, root)
                check_rate(cut.audio, found_rate, rate, options.allow_downsample, options.allow_upsample)
                samples = resample(pick_channel(cut.audio, channels, cut.side, options.channel), found_rate, rate)
                loaded = cut.audio, cut.side
            check_segment(cut.start, cut.end, len(samples) / rate)
        except UserError as error:
            raise UserError(f"{utterance}: {error}") from error
        yield utterance, samples[round(cut.start * rate) : None if cut.end < 0 else round(cut.end * rate)]
