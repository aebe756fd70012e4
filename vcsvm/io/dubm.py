"""Kaldi's diagonal GMM files, such as final.dubm."""

import io
import re
from pathlib import Path

import numpy as np

from vcsvm.errors import UserError
from vcsvm.gmm.model import DiagGmm
from vcsvm.io.ark import BINARY, binary_form, read_binary, read_text
from vcsvm.io.files import writing

_TOKEN = re.compile(rb"\s*(<[^<>\s]+>)\s?")
_PARTS = (b"<WEIGHTS>", b"<MEANS_INVVARS>", b"<INV_VARS>")


def read_dubm(path: Path) -> DiagGmm:
    """Read a binary or text model."""
    try:
        data = path.read_bytes()
        binary = data.startswith(BINARY)
        token = _TOKEN.match(data, len(BINARY) if binary else 0)
        if token and token[1].startswith(b"<FullGMM"):
            raise ValueError("it has full covariances; convert it with Kaldi's fgmm-global-to-gmm")
        if not token or not token[1].startswith(b"<DiagGMM"):
            raise ValueError("it does not start with <DiagGMM>")
        stream, parts = io.BytesIO(data), {}
        stream.seek(token.end())
        while (token := _TOKEN.match(data, stream.tell())) and token[1] in (b"<GCONSTS>", *_PARTS):
            stream.seek(token.end())
            parts[token[1]] = np.asarray(read_binary(stream) if binary else read_text(stream), np.float64)
        if not token or not parts.keys() >= set(_PARTS):
            raise ValueError("it is truncated")
        weights, scaled_means, precisions = (parts[name] for name in _PARTS)
        if precisions.ndim != 2 or scaled_means.shape != precisions.shape or weights.shape != precisions.shape[:1]:
            raise ValueError("the shapes of its parts differ")
        finite = all(np.isfinite(parts[name]).all() for name in _PARTS)
        if not finite or precisions.min() <= 0 or weights.min() < 0 or weights.max() == 0:
            raise ValueError("it has weights or variances that are not positive numbers")
    except (ValueError, OSError) as error:
        raise UserError(f"{path} cannot be read as a Kaldi diagonal GMM: {error}") from error
    return DiagGmm(np.maximum(weights, 1e-30), scaled_means / precisions, 1 / precisions)


def write_dubm(path: Path, gmm: DiagGmm) -> None:
    values = (gmm.log_constants(), gmm.weights, gmm.means / gmm.variances, 1 / gmm.variances)
    with writing(path) as stream:
        stream.write(BINARY + b"<DiagGMM> ")
        for name, part in zip((b"<GCONSTS>", *_PARTS), values, strict=True):
            stream.write(name + b" " + binary_form(part))
        stream.write(b"</DiagGMM> ")
