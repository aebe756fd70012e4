"""Stage 6: prepare the background vectors, and estimate U and V from them.

All directions are kept, so no change of corank comes back to this stage. The background's rows are
the impostors, then the subspace set and the cohort where those are other directories. Long vectors
are stored as their Gram matrix with their factors x and y; short ones as they are.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, encode
from vcsvm.backend import subspace
from vcsvm.backend.preparation import Preparation, inner_products, is_long
from vcsvm.backend.subspace import Subspaces
from vcsvm.conf.schema import Subspace, Svm
from vcsvm.data.datadir import DataDir
from vcsvm.io import npy
from vcsvm.io.files import read_json, write_json, write_lines
from vcsvm.jobs.progress import Progress, say
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan
from vcsvm.stages.vectors import open_vectors


@dataclass(frozen=True)
class Background:
    """This stage's output, opened."""

    folder: Path

    @cached_property
    def info(self) -> dict[str, Any]:
        return read_json(self.folder / "info.json")

    def rows(self, role: str) -> slice:
        return slice(*self.info["rows"][role])

    def __getitem__(self, name: str) -> Array:
        return npy.load(self.folder, name)

    @property
    def subspaces(self) -> Subspaces:
        """Explicit for short vectors; for long ones, coefficients on the rows of the subspace set."""
        return Subspaces(self["u"], self["eigenvalues"], self["v"], self["overlap"])

    @property
    def preparation(self) -> Preparation:
        return Preparation(self["mean"], self.info["scale"])


def raw_background(plan: Plan, system: str) -> tuple[Array, dict[DataDir, slice], list[str]]:
    """The vectors of all background directories, the rows of each, and the utterance of each row."""
    archives = {data: open_vectors(plan, system, data) for data in plan.roles.background}
    utterances = [utterance for archive in archives.values() for utterance in archive.entries]
    matrix, rows, start = np.empty((len(utterances), archives[plan.roles.impostors].width()), np.float32), {}, 0
    for data, archive in archives.items():
        rows[data] = slice(start, start := start + len(archive.entries))
        archive.matrix(list(archive.entries), out=matrix[rows[data]])
    return matrix, rows, utterances


def _estimate(plan: Plan, system: str, folder: Path) -> None:
    roles, svm, criterion = plan.roles, plan.get(Svm, system), plan.get(Subspace, system).criterion
    vectors, rows, utterances = raw_background(plan, system)
    preparation = Preparation.fit(vectors[rows[roles.impostors]], svm.center, svm.length_norm)
    preparation.apply_in_place(vectors)
    # An utterance without a label is a speaker of its own.
    people = encode([data.person(utt) or (utt,) for data, part in rows.items() for utt in utterances[part]])
    own, long = rows[roles.subspace], is_long(*vectors.shape)
    speakers = groups = encode(people[own].tolist())
    if criterion == "channel-pairs":
        groups = encode([roles.subspace.utt2chan.get(utterance) for utterance in utterances[own]])
    places = {role: rows[getattr(roles, role)] for role in ("impostors", "subspace", "cohort")}
    info = {"long": long, "dimension": vectors.shape[1], "scale": preparation.scale}
    write_json(folder / "info.json", info | {"rows": {role: (part.start, part.stop) for role, part in places.items()}})
    if long:
        gram = inner_products(vectors, vectors)
        del vectors
        found = subspace.from_gram(gram[own, own], speakers, groups, criterion)
        factors = found.mapped(gram[:, own])
        npy.save(folder, gram=gram, x=factors.u, y=factors.v)
    else:
        found = subspace.from_vectors(vectors[own], speakers, groups, criterion)
        npy.save(folder, vectors=vectors)
    npy.save(folder, u=found.u, eigenvalues=found.eigenvalues, v=found.v, overlap=found.overlap)
    npy.save(folder, mean=preparation.mean, people=people)
    write_lines(folder / "utterances", utterances)


def train_subspaces(experiment: Experiment) -> None:
    plan = Plan(experiment)
    if not experiment.vector_systems:
        say("not needed for gmm")
    for system in experiment.vector_systems:
        output = plan.background(system)
        if output.is_current():
            say(f"{system}: up to date")
            continue
        with Progress(f"{system} subspaces", 1), output.building() as folder:
            _estimate(plan, system, folder)
        background = Background(output.path)
        ranks = background["overlap"].shape
        say(f"{system}: dimension {background.info['dimension']}; U has up to {ranks[0]} directions, V {ranks[1]}")
