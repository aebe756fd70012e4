"""The front end that a network was trained with, from neural.conf and from what its file says."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from vcsvm.conf.options import parse_value
from vcsvm.conf.schema import Mfcc
from vcsvm.errors import UserError
from vcsvm.features.filter_bank import FilterBank
from vcsvm.systems.neural import USUAL_RATE, Neural

# For a file without metadata. These are 3D-Speaker's, in speakerlab/process/processor.py.
_USUAL: dict[str, Any] = {
    "sample_frequency": USUAL_RATE,
    "normalize_samples": True,
    "window_type": "povey",
    "snip_edges": True,
    "num_mel_bins": 80,
    "high_freq": 0.0,
}
# By the `framework` in the metadata of a sherpa-onnx file.
_OF_FRAMEWORK: dict[str, dict[str, Any]] = {
    # As sherpa-onnx runs it, by sherpa-onnx/csrc/features.h.
    "3d-speaker": {"snip_edges": False, "high_freq": -400.0},
    # As WeSpeaker trains it, by wespeaker/dataset/processor.py. sherpa-onnx has another window, and keeps the mean.
    "wespeaker": {"normalize_samples": False, "window_type": "hamming"},
}
_KEY_OF_METADATA = {"sample_rate": "sample_frequency", "normalize_samples": "normalize_samples"}


def completed(options: Neural, metadata: Mapping[str, str], bins: int | None) -> Neural:
    """Fill the empty keys. `bins` is the size that the network's input states, if it states one."""
    if metadata.get("framework") == "nemo":
        raise UserError("is a NeMo model, but expected one on Kaldi's filter banks, as of WeSpeaker and 3D-Speaker")
    values = _USUAL | _OF_FRAMEWORK.get(metadata.get("framework", ""), {})
    for name, key in _KEY_OF_METADATA.items():
        if metadata.get(name) and getattr(options, key) is None:
            try:
                values[key] = parse_value(Neural, key, metadata[name])
            except ValueError as error:
                raise UserError(f"has a bad {name} in its metadata: {error}") from error
    if bins:
        if options.num_mel_bins not in (None, bins):
            raise UserError(f"takes {bins} filters, but neural.conf has --num-mel-bins={options.num_mel_bins}")
        values["num_mel_bins"] = bins
    return dataclasses.replace(options, **{key: values[key] for key in values if getattr(options, key) is None})


def filter_bank(options: Neural) -> FilterBank:
    """From completed options. What they do not name is Kaldi's default, but there is no dither."""
    keys = {field.name for field in dataclasses.fields(FilterBank)} & vars(options).keys()
    try:
        bank = FilterBank.of(Mfcc(dither=0, num_ceps=1, **{key: getattr(options, key) for key in keys}))
    except ValueError as error:
        raise UserError(f"does not fit neural.conf: {error}") from error
    if not bank.filters.any(axis=0).all():
        raise UserError(
            f"takes {bank.num_mel_bins} values for each frame, which are too many for mel filters at "
            f"{bank.sample_frequency:g} Hz; check --sample-frequency and --frame-length in neural.conf"
        )
    return bank
