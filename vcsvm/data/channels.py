"""Which channel of a recording to take, where the user has named none. The sides of a call are never mixed.

One voice may be on both channels, or beside a channel that is dead or only hisses. Then the channel with the voice is
taken. If each channel has sounds of its own, the user must choose.
"""

from collections.abc import Iterable

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError

_FRAME = 0.1  # Seconds.
_ALIKE = 0.95  # Channels with a higher correlation hold the same sound.
_ABOVE_FLOOR_DB = 9  # A frame is active if it stands out so far from its channel's quiet frames,
_BELOW_LOUDEST_DB = 20  # and lies no further below the loud ones.
_ALONE_DB = 15  # A frame is on one channel alone if the other is so much quieter.
_TOGETHER = 0.7  # The correlation of the levels at two microphones that hear one voice.
_MOST_CLICK_FRAMES = 2  # A click is no second speaker.
_FAINT_DB = 15  # A hiss lies at least so far below the voice.
_DEAD_DB = 60  # A channel that is so much quieter than another is dead.


def _levels_and_products(blocks: Iterable[Array], rate: float) -> tuple[Array, Array]:
    """The (frames, channels) levels in dB, and the (channels, channels) inner products of the samples."""
    powers, products = [], []
    for block in blocks:
        if len(block):
            samples = block - block.mean(axis=0, dtype=np.float64)
            starts = np.arange(0, len(samples), max(1, round(_FRAME * rate)))
            powers.append(np.add.reduceat(samples**2, starts) / np.diff([*starts, len(samples)])[:, None])
            products.append(samples.T @ samples)
    if not powers:
        return np.zeros((1, 1)), np.zeros((1, 1))
    # The floor is one step of 16-bit audio, so that dither does not stand out from digital silence.
    return 10 * np.log10(np.vstack(powers) + 1), np.sum(products, axis=0)


def _follows(levels: Array, main_levels: Array) -> bool:
    """Whether a channel is loud when the main one is, and never by itself. Each is in dB below its loudest frame."""
    padded = np.pad(main_levels, 1, "edge")
    nearby = np.max([padded[:-2], main_levels, padded[2:]], axis=0)  # Sound reaches two microphones at other times.
    is_alone = (levels > -_BELOW_LOUDEST_DB) & (levels > nearby + _ALONE_DB)
    loudness = np.maximum([levels, main_levels], -_BELOW_LOUDEST_DB)
    return is_alone.sum() <= _MOST_CLICK_FRAMES and np.corrcoef(loudness)[0, 1] > _TOGETHER


def channel_with_the_voice(entry: str, blocks: Iterable[Array], rate: float) -> int:
    """Return the index of the channel to use. `blocks` are the whole recording, as (samples, channels) arrays."""
    levels, products = _levels_and_products(blocks, rate)
    loud, floor = levels.max(axis=0), np.quantile(levels, 0.1, axis=0)
    energy = products.diagonal()
    is_dead = (energy == 0) | (loud < loud.max() - _DEAD_DB) | (loud < 6)
    active = (levels > floor + _ABOVE_FLOOR_DB) & (levels > loud - _BELOW_LOUDEST_DB) & ~is_dead
    speaks = active.sum(axis=0) > _MOST_CLICK_FRAMES
    below_loudest = (levels - loud).T

    # Take the loudest channel with speech. Of two that are about equally loud, take the first.
    candidates = energy * speaks if speaks.any() else energy
    main = int(np.argmax(candidates >= candidates.max() / 2))
    for other in range(len(energy)):
        is_alike = abs(products[main, other]) >= _ALIKE * np.sqrt(energy[main] * energy[other])
        if other == main or is_dead[other] or is_alike:
            continue
        if speaks[other]:
            is_needless = _follows(below_loudest[other], below_loudest[main])
        else:  # Louder noise could hide a voice.
            is_needless = speaks[main] and loud[other] < loud[main] - _FAINT_DB
        if not is_needless:
            raise UserError(
                f"{entry} has {len(energy)} channels that differ; name the side in reco2file_and_channel, "
                "or set --channel in mfcc.conf"
            )
    return main


def named_channel(entry: str, channels: int, side: int | None, default: int) -> int | None:
    """Return the channel that the user chose, or None if there are several and none was chosen.

    `side` is from the data directory, and `default` from mfcc.conf.
    """
    if channels == 1:  # Also a side that a command has already taken out.
        return 0
    channel = default if side is None else side
    if channel >= channels:
        raise UserError(f"{entry} has {channels} channels, so there is no channel {channel} (counting from 0)")
    return channel if channel >= 0 else None
