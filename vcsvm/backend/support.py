"""Why a background cannot support a sweep point. Such points are left out, with the first reason."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from vcsvm.backend.axes import ALL, NORMS
from vcsvm.backend.background import Background
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point


def _lacking(background: Background, point: Point, options: Mapping[str, Any]) -> Iterator[str]:
    """The reasons that come from what the back end was not trained with, or did not keep."""
    form = background.form
    if not len(background.vectors) and point.method != "cosine":
        yield "without training vectors there is only the method cosine"
    if options.get("score_norm") in NORMS[1:]:
        speakers = len(np.unique(background.arrays["people"][background.rows("cohort")]))
        if min(speakers, options["cohort_size"] or 3) < 3:
            yield "score normalisation needs a cohort of at least three speakers; see --cohort-size"
    if point.scorer == "plda" and form.long:
        yield "plda needs short vectors, and these have more dimensions than there are utterances"
    if point.corank_used == ALL and form.corank < ALL:
        cure = "raise --max-memory-gb, or use vcsvm-weighted with a high corank"
        yield f"{point.method} needs every direction of U; for so many long vectors, {cure}"
    if point.corank_used > form.corank or (point.uses_v and not form.has_v):
        yield "the back end has only the directions that its sweep asked for; train it with this one in sweep.conf"


def _beyond_the_rank(background: Background, point: Point, options: Mapping[str, Any]) -> Iterator[str]:
    method, dimension = METHODS[point.method], background.info["dimension"]
    rank, speakers = background.subspaces.overlap.shape
    if point.corank == ALL and rank == dimension and point.xi in (None, np.inf):
        yield "corank all leaves nothing of the vectors once U is removed"
    if point.corank and dimension <= point.corank < ALL:
        yield f"corank {point.corank} is not below the dimension, {dimension}"
    if point.corank and rank < point.corank < ALL:
        yield f"corank {point.corank} is above the rank of the scatter, {rank}"
    if method.whitens and options["criterion"] != "within-speaker":
        yield f"{point.method} needs --criterion=within-speaker"
    if method.whitens and (not speakers or (point.xi == np.inf and rank < dimension)):
        yield f"{point.method} needs several speakers, and for ξ = ∞ a within-speaker scatter of full rank"
    if not rank and method.needs_labels and (point.xi is not None or point.gamma is None):
        yield "the within-speaker scatter is zero"
    if (point.lda or 0) > min(rank, speakers):
        yield f"LDA size {point.lda} is above the rank of the data, {min(rank, speakers)}"


def why_unsupported(background: Background, point: Point, options: Mapping[str, Any]) -> Iterator[str]:
    yield from _lacking(background, point, options)
    yield from _beyond_the_rank(background, point, options)
    if point.gamma and point.uses_v:
        kept = background.subspaces.cut(point.corank or 0, options["speaker_rank"] or None)
        if not background.subspaces.overlap.shape[1]:
            yield "the speaker subspace V is empty"
        if len(kept.overlap) + kept.outside_u().shape[1] >= background.info["dimension"]:
            used = f"U of corank {point.corank} and V leave" if point.corank else "V leaves"
            yield f"{used} no complement for gamma to act on; lower --speaker-rank in subspace.conf"
