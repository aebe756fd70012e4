#!/usr/bin/env python3
"""Train the back end: the preparation of vectors, the nuisance subspace U and the speaker subspace V.

OUT also holds the impostors and the cohort. All directions are kept, so no change of corank comes back here; but of
more than 6,000 long vectors, only those that the sweep asks for.
"""

import argparse
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
import numpy as np

from vcsvm.arrays import encode, row_blocks
from vcsvm.backend.axes import ALL
from vcsvm.backend.background import Background
from vcsvm.backend.form import Form, form_of, is_small
from vcsvm.conf.options import stamped
from vcsvm.conf.schema import Run, Subspace, Svm, Sweep
from vcsvm.conf.sweep import pinned_points, swept_points
from vcsvm.data.datadir import require_all
from vcsvm.dirs.data import InputDir, table_text
from vcsvm.dirs.models import check_same_space, conf_files
from vcsvm.errors import UserError
from vcsvm.io import npy
from vcsvm.io.ark import read_matrix
from vcsvm.io.files import digest, write_json, write_lines
from vcsvm.io.matrix_file import MatrixFile
from vcsvm.io.output import Output, read_stamp
from vcsvm.progress import say
from vcsvm.step import Step, path

_ASKED = "what the sweep asks for"


def dimension_of(entries: Mapping[str, str], root: str) -> int:
    return read_matrix(entries, [min(entries)], root).shape[1]


def store(folder: Path, back_end: Any, utterances: list[str]) -> None:
    arrays = dict(back_end.arrays)
    if back_end.form.large:  # Its vectors are in their file already.
        del arrays["vectors"]
    factors = back_end.factors(back_end.gram) if back_end.form.long else {}
    npy.save(folder, **arrays, **factors)
    write_json(folder / "info.json", back_end.info)
    write_lines(folder / "utterances", utterances)


def estimate(
    folder: Path, _: str, root: str, sets: list[Any], roles: dict[str, int], options: Any, form: Any, **labels: Any
) -> Any:
    """Train and store the back end. Returns the dimension, and the ranks of U and V.

    `sets` has the scp entries of each directory, and `roles` has the number of each role's set.
    """
    ends = np.cumsum([0, *map(len, sets)]).tolist()
    rows = [slice(start, stop) for start, stop in pairwise(ends)]
    shape = ends[-1], dimension_of(sets[0], root)
    form = Form(*form) if form else None
    vectors = MatrixFile.create(folder / "vectors.npy", shape) if form and form.large else np.empty(shape, np.float32)
    for entries, part in zip(sets, rows, strict=True):
        utterances, of_set = list(entries), vectors[part]
        for block in row_blocks(of_set):
            of_set[block] = read_matrix(entries, utterances[block], root, np.empty(of_set[block].shape, np.float32))
    people, channels = encode(labels["people"]), encode(labels["channels"])
    back_end = Background.fit(vectors, people, options, {role: rows[n] for role, n in roles.items()}, channels, form)
    store(folder, back_end, [utterance for entries in sets for utterance in entries])
    return vectors.shape[1], *back_end.subspaces.overlap.shape


class TrainSubspaces(Step):
    inputs: ClassVar = {"vectors": "a data dir with vector.scp and utt2spk"}
    keys: ClassVar = {Subspace: ("criterion",), Svm: ("center", "length_norm")}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        for name, what in (("impostors", "negative examples"), ("cohort", "cohort of score normalisation")):
            parser.add_argument(f"--{name}", type=path, default="", metavar="DIR", help=f"the {what}, if not VECTORS")
        about = "take nothing but the dimension from VECTORS; that leaves the method cosine, without centring"
        parser.add_argument("--untrained", action="store_true", help=about)

    @cached_property
    def roles(self) -> dict[str, InputDir]:
        given = {"impostors": self.arguments.impostors, "subspace": "", "cohort": self.arguments.cohort}
        opened = {folder: self.data_dir(folder) for folder in {self.arguments.vectors, *filter(None, given.values())}}
        return {role: opened[folder or self.arguments.vectors] for role, folder in given.items()}

    @property
    def system(self) -> str:
        return self.roles["subspace"].about.get("system", "vectors")

    @cached_property
    def form(self) -> Form | None:
        """None for a background so small that its dimension need not be read to tell."""
        run, sweep, svm = self.get(Run), self.get(Sweep), self.get(Svm)
        count = sum(len(data.utt2spk or data.vectors.entries) for data in dict.fromkeys(self.roles.values()))
        memory = run.max_memory_gb * 1e9
        if is_small(count, memory):
            return None
        dimension = dimension_of(self.roles["subspace"].vectors.entries, self.arguments.root)
        swept = swept_points(sweep, svm, self.system, run.max_points, short=False)
        return form_of(count, dimension, [*swept, *pinned_points(sweep, svm)], memory)

    def plan(self) -> Output:
        train = self.roles["subspace"]
        subspace = self.get(Subspace)
        inputs: dict[str, str] = {}
        if self.arguments.untrained:
            about = self.about(train.settings | self.texts(Subspace, Svm), system=self.system, labelled=False)
            return Output(self.out, 1, {}, {"dimension": train.identity("vectors")}, about, {"utt2spk": b""})
        for role, data in self.roles.items():
            check_same_space(data, train.about, train.path)
            inputs |= {f"{role} vectors": data.identity("vectors"), f"{role} utt2spk": data.speakers}
        if subspace.criterion == "channel-pairs":
            inputs["utt2chan"] = digest(train.utt2chan)
        options = stamped(self.get(Svm), "center", "length_norm") | stamped(subspace, "criterion")
        # An output that has all directions serves any sweep.
        has_all = Output(self.out, 1, options, inputs, code=self.code).fits(read_stamp(self.out))
        if (self.arguments.force or not has_all) and self.form and self.form.corank < ALL:
            options[_ASKED] = f"corank {self.form.corank}"
            if self.form.has_v:
                options[_ASKED] += " and V"
        settings = train.settings | self.texts(Subspace, Svm)
        about = self.about(settings, system=self.system, space=train.about.get("space"), labelled=bool(train.utt2spk))
        directories = dict.fromkeys(self.roles.values())
        people = {u: person for data in directories for u in data.utt2spk if (person := data.person(u))}
        return Output(self.out, 1, options, inputs, about, conf_files(settings) | {"utt2spk": table_text(people)})

    def _make_untrained(self, folder: Path) -> None:
        if self.get(Svm).center:
            raise UserError("--untrained has no mean to subtract; give --center=false")
        entries = self.roles["subspace"].vectors.entries
        store(folder, Background.untrained(dimension_of(entries, self.arguments.root)), [])

    def make(self, folder: Path) -> None:
        if self.arguments.untrained:
            self._make_untrained(folder)
            return
        directories = list(dict.fromkeys(self.roles.values()))
        train = self.roles["subspace"]
        sets = []
        for data in directories:
            # The mean vector of a speaker is no utterance.
            entries = {u: e for u, e in data.vectors.entries.items() if u in data.utt2spk or u not in data.spk2utt}
            require_all(entries, data.utt2spk or entries, data.path / "utt2spk", "vectors have no speaker", "add them")
            sets.append(entries)
        options = vars(self.get(Subspace)) | vars(self.get(Svm))
        labelled = options["criterion"] == "channel-pairs"
        channels = train.channels(sets[directories.index(train)], "--criterion=channel-pairs") if labelled else {}
        # An utterance without a label is a speaker of its own.
        people = [
            data.person(u) or f"{u} alone" for data, entries in zip(directories, sets, strict=True) for u in entries
        ]
        work: dict[str, Any] = {
            "roles": {role: directories.index(data) for role, data in self.roles.items()},
            "options": options,
            "form": self.form if _ASKED in self.output.options else None,
        }
        work |= {"root": self.arguments.root, "sets": sets, "people": people, "channels": [*channels.values()]}
        dimension, u_rank, v_rank = self.launcher.run_one(f"{self.system} subspaces", estimate, folder, **work)
        say(f"{self.system}: dimension {dimension}; U has up to {u_rank} directions, V {v_rank}")


if __name__ == "__main__":
    TrainSubspaces.main()
