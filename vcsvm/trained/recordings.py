"""One utterance as a trained system takes it: audio, features, or a vector."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from numbers import Integral, Real
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import DataDir
from vcsvm.data.samples import at_rate, cut_out
from vcsvm.errors import UserError
from vcsvm.io.ark import as_vector, read_all
from vcsvm.io.audio import decode
from vcsvm.io.sound import INT16_SCALE
from vcsvm.io.user_arrays import Bundle, is_from_numpy, numbers, read_numbers, reading

_LOUDEST = 8  # Floating-point samples above this are on some other scale.


@dataclass
class Recording:
    name: str  # For messages.
    samples: Callable[[Mfcc], Array] | None = None  # At that front end's rate, on the int16 scale.
    values: Array | None = None  # Features, or a vector.
    voiced: Array | None = None  # The decisions that came with the features.
    seed: str = ""  # Of the dither. In a data dir it is the id, as in the recipe; a file's name plays no part.
    may_be_crops: bool = False  # Whether several rows of embeddings are pieces of this one recording.
    known: dict[Any, Any] = field(default_factory=dict)  # What several parts of a system would compute alike.

    def remembered(self, key: object, compute: Callable[[], Any]) -> Any:
        if key not in self.known:
            self.known[key] = compute()
        return self.known[key]


def _sampler(name: str, channels: Array, rate: float, side: int | None) -> Callable[[Mfcc], Array]:
    """Streams at one rate share the resampling."""
    made: dict[object, Array] = {}

    def samples(options: Mfcc) -> Array:
        key = options.sample_frequency, options.channel
        if key not in made:
            try:
                made[key] = at_rate(name, channels, rate, side, options)
            except UserError as error:  # The recipe's cure is in mfcc.conf, which a trained system has no more.
                cause = str(error).rpartition("; ")[0] or error
                cure = (
                    "resample it"
                    if " Hz" in str(cause)[len(name) :]
                    else "choose one by --channel, or in a data dir by reco2file_and_channel"
                )
                raise UserError(f"{cause}; {cure}") from error
        return made[key]

    return samples


def _decoding_on_first_use(entry: str, root: str, side: int | None) -> Callable[[Mfcc], Array]:
    """The samples of a wav.scp entry. So the thread that needs them decodes them, and no other does it again."""
    lock = Lock()

    @cache
    def sampler() -> Callable[[Mfcc], Array]:
        return _sampler(entry, *decode(entry, root), side)

    def samples(options: Mfcc) -> Array:
        with lock:
            return sampler()(options)

    return samples


def _on_int16_scale(samples: Array) -> Array:
    peak = np.abs(samples, dtype=np.float64).max(initial=0)
    if samples.dtype.kind == "f" and peak <= _LOUDEST:
        return samples.astype(np.float32) * INT16_SCALE
    if samples.dtype.kind == "i" and (peak <= INT16_SCALE or samples.dtype == np.int32):
        return samples.astype(np.float32) / (2 * INT16_SCALE if samples.dtype == np.int32 else 1)
    raise UserError(f"samples must be floats from -1 to 1, int16 or int32; these are {samples.dtype} up to {peak:g}")


def is_pair(source: Any) -> bool:
    """Whether it is (samples, rate), as soundfile and librosa return them."""
    return isinstance(source, tuple) and len(source) == 2 and np.ndim(source[0]) > 0 and np.ndim(source[1]) == 0


def _with_vad(name: str, arrays: Any) -> Recording:
    if not isinstance(arrays, Mapping) or not {"feats", "vad"} <= arrays.keys():
        raise UserError(f"{name}: must hold the arrays feats and vad")
    return Recording(name, values=numbers(arrays["feats"], name), voiced=np.ravel(arrays["vad"]) != 0)


def _is_text(path: Path) -> bool:
    """Whether it starts like a text of numbers."""
    with path.open("rb") as stream:
        start = stream.read(2048)
    is_printable = not re.search(rb"[\0-\x08\x0e-\x1f]", start)
    return is_printable and 4 * len(re.findall(rb"[0-9]", start)) > len(start)


def _from_file(path: Path, channel: int | None) -> Recording:
    """Its contents say whether it is audio or numbers."""
    if not path.is_file():
        raise UserError(f"{path}: " + ("is a folder; name the files in it" if path.is_dir() else "no such file"))
    if is_from_numpy(path):
        with reading(path) as arrays:
            if isinstance(arrays, Bundle) and "vad" in arrays:
                return _with_vad(str(path), arrays)
    elif not _is_text(path):
        return Recording(str(path), _sampler(str(path), *decode(str(path), "", is_file=True), channel))
    return Recording(str(path), values=read_numbers(path), may_be_crops=True)


def recording_of(source: Any, rate: float | None = None, channel: int | None = None) -> Recording:
    """From a path, from samples with their rate, or from an array without one. A path is never a command."""
    if not isinstance(rate, Real | None) or not isinstance(channel, Integral | None):
        raise UserError(f"expected numbers as the rate and the channel, got {rate!r} and {channel!r}")
    if isinstance(source, Mapping):
        return _with_vad("the mapping", source)
    if isinstance(source, str | os.PathLike):
        return _from_file(Path(source), channel)
    source, rate = source if is_pair(source) else (source, rate)
    if rate is None:
        return Recording("the array", values=numbers(source, "the array"))
    samples = np.asarray(source)
    if samples.ndim not in (1, 2) or not samples.size or samples.shape[-1] > len(samples) or not 0 < rate < np.inf:
        raise UserError(
            f"expected samples of shape (n,) or (n, channels) and their rate, got {samples.shape} at {rate}"
        )
    return Recording(
        "the audio", _sampler("the audio", _on_int16_scale(samples).reshape(len(samples), -1), rate, channel)
    )


def recordings_in(data: DataDir, kind: str, utterances: Sequence[str]) -> Iterator[Recording]:
    """`kind` is speech or vectors. Neighbours that are cut from one recording share its decoding."""
    table = data.required(kind)
    if table.kind != "audio":
        decisions = data.vad if kind == "speech" else None
        voiced = read_all({u: decisions.entries[u] for u in utterances} if decisions else {}, data.root)
        for name, values in read_all({u: table.entries[u] for u in utterances}, data.root):
            is_speech = next(voiced)[1].ravel() != 0 if decisions else None
            yield Recording(name, values=as_vector(name, values) if kind == "vectors" else values, voiced=is_speech)
        return
    for (audio, side), names in groupby(utterances, lambda utterance: table.entries[utterance][:2]):
        whole = _decoding_on_first_use(audio, data.root, side)
        for name in names:

            def samples(options: Mfcc, whole: Any = whole, name: str = name) -> Array:
                return cut_out(whole(options), table.entries[name], options.sample_frequency, name)

            yield Recording(name, samples, seed=name)
