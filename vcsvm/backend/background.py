"""What stage 6 learns: the preparation of the vectors, and U and V. It also holds the prepared vectors.

Its rows are the impostors, and then the subspace set and the cohort where those are other vectors.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from vcsvm.arrays import Array, encode
from vcsvm.backend import scatter
from vcsvm.backend.form import Form, is_long
from vcsvm.backend.preparation import Preparation, inner_products
from vcsvm.backend.subspace import Speakers, Subspaces

_STORED = "u", "eigenvalues", "v", "overlap"


@dataclass
class Background:
    """`info` and `arrays` are all that there is to store.

    For long vectors, `u` and `v` are coefficients on the rows of the subspace set; `gram` holds the inner products
    of the background, and `x` and `y` its factors.
    """

    info: dict[str, Any]
    arrays: dict[str, Array]

    @classmethod
    def fit(
        cls,
        vectors: Array,
        people: Array,
        options: Mapping[str, Any],
        rows: Mapping[str, slice] | None = None,
        channels: Array | None = None,
        form: Form | None = None,
    ) -> Self:
        """From (n, dimension) float32 vectors, which are prepared in place, and a speaker's number for each.

        `rows` are those of the impostors, the subspace set and the cohort; by default each has all. Without a `form`,
        all directions are found.
        """
        preparation = Preparation.fit(
            vectors[rows["impostors"]] if rows else vectors, options["center"], options["length_norm"]
        )
        background = cls.of(preparation, preparation.apply_in_place(vectors), rows)
        form = form or background.form
        background.info |= form._asdict()
        training, criterion = background.rows("subspace"), options["criterion"]
        speakers = encode(people[training].tolist())
        groups = channels if criterion == "channel-pairs" and channels is not None else speakers
        if form.long:
            subspaces = scatter.from_gram(background.gram[training, training], speakers, groups, criterion, form.corank)
        elif form.large:
            labels = speakers if form.has_v else None
            subspaces = scatter.from_many_vectors(vectors[training], labels, groups, criterion, form.corank)
        else:
            subspaces = scatter.from_vectors(vectors[training], speakers, groups, criterion)
        background.arrays |= {"people": people, **{name: getattr(subspaces, name) for name in _STORED}}
        return background

    @classmethod
    def of(cls, preparation: Preparation, vectors: Array, rows: Mapping[str, slice] | None = None) -> Self:
        """A background without subspaces, from prepared vectors."""
        rows = rows or dict.fromkeys(("impostors", "subspace", "cohort"), slice(0, len(vectors)))
        info = {"long": is_long(*vectors.shape), "dimension": vectors.shape[1], "scale": preparation.scale}
        places = {role: (part.start, part.stop) for role, part in rows.items()}
        return cls(info | {"rows": places}, {"vectors": vectors, "mean": preparation.mean})

    @classmethod
    def untrained(cls, dimension: int) -> Self:
        """It has no vectors, and so supports the cosine alone."""
        background = cls.of(Preparation(np.zeros(dimension), 0.0), np.zeros((0, dimension), np.float32))
        background.info["long"] = False
        background.arrays |= {"people": np.zeros(0), "eigenvalues": np.zeros(0), "overlap": np.zeros((0, 0))}
        background.arrays |= {"u": np.zeros((dimension, 0)), "v": np.zeros((dimension, 0))}
        return background

    def rows(self, role: str) -> slice:
        return slice(*self.info["rows"][role])

    @property
    def form(self) -> Form:
        return Form(**{name: self.info[name] for name in Form._fields if name in self.info})

    @property
    def vectors(self) -> Array:
        return self.arrays["vectors"]

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.arrays["mean"], self.info["scale"])

    @property
    def subspaces(self) -> Subspaces:
        return Subspaces(**{name: self.arrays[name] for name in _STORED}, speakers=lambda: self._speakers)

    @cached_property
    def _speakers(self) -> Speakers:
        rows = self.rows("subspace")
        speakers = encode(self.arrays["people"][rows].tolist())
        means = scatter.group_means(self.gram[rows, rows] if self.form.long else self.vectors[rows], speakers)
        return Speakers(
            (means @ self.arrays["v"]).var(axis=0, ddof=1), len(means), len(speakers), self.info["dimension"]
        )

    @property
    def gram(self) -> Array:
        if "gram" not in self.arrays:
            self.arrays["gram"] = inner_products(self.vectors, self.vectors, width=4096)
        return self.arrays["gram"]

    def factors(self, products: Array) -> dict[str, Array]:
        """x and y of long vectors, from their (background, n) inner products."""
        subspaces = self.subspaces.mapped(products[self.rows("subspace")].T)
        return {"x": subspaces.u, "y": subspaces.v}
