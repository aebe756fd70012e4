"""Samples that are kept on disk, so that several front ends need not each decode and resample the audio."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.data.samples import utterance_samples
from vcsvm.io.ark import ArkReader, index_ark, writing_ark
from vcsvm.io.audio import audio_info


def _is_plain(cut: Cut, root: str, options: Mfcc) -> bool:
    """Whether it is a WAV file at the right rate, which is as quick to read as a copy would be."""
    return cut.audio.lower().endswith(".wav") and audio_info(cut.audio, root).rate == options.sample_frequency


def kept_samples(
    file: Path, cuts: Mapping[str, Cut], root: str, options: Mfcc
) -> Iterator[tuple[str, Iterator[Array]]]:
    """As `utterance_samples`, but from the ark `file`. The first call writes it, with an entry for each piece."""
    if not file.exists():
        if _is_plain(next(iter(cuts.values())), root, options):
            yield from utterance_samples(cuts, root, options)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        with writing_ark(file) as ark:
            for utterance, pieces in utterance_samples(cuts, root, options):
                for piece in pieces:
                    ark.write(utterance, piece)
    with ArkReader(root) as reader:
        for utterance, entries in groupby(index_ark(file), lambda pair: pair[0]):
            yield utterance, (reader.read(key, entry) for key, entry in entries)
