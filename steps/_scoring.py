"""What the steps that write a score dir have in common. Each point is an output of its own."""

import argparse
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from _trial_arguments import add_trial_arguments

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.data.contradictions import check_trials, named_in_trials, refuse_overlap
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.data import InputDir
from vcsvm.dirs.records import INDEX
from vcsvm.dirs.scores import SCORES, labels_digest, listed_trials, pairs_digest, sides_of, trial_set_of
from vcsvm.edits import release_checksum
from vcsvm.io import npy
from vcsvm.io.files import digest, write_json
from vcsvm.io.output import FORMAT, Output, identity, read_stamp, read_versioned
from vcsvm.io.reuse import Finished
from vcsvm.io.trials import write_scores
from vcsvm.progress import say
from vcsvm.step import Step


class ScoringStep(Step):
    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        add_trial_arguments(parser)
        about = "score trials made from the list's, with 1 to 16 enrolment utterances, for make_report.py --varied"
        parser.add_argument("--vary-enrolment", action="store_true", help=about)

    def request(self) -> dict[str, Any]:
        """The `settings`, the `model`'s identity, and all else that the scores depend on but the trials."""
        raise NotImplementedError

    def outputs(self) -> dict[Point, Output]:
        """The points that are to be scored."""
        raise NotImplementedError

    def about_point(self, point: Point) -> dict[str, Any]:
        """For set.json: whether it is `swept`, and its value on each scoring axis."""
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        """More for set.json."""
        return {}

    def score(self, outputs: Mapping[Point, Output]) -> None:
        """Score these points, and `store` each."""
        raise NotImplementedError

    @cached_property
    def sides(self) -> list[InputDir]:
        """The directories of the tests, and of the enrolment if that has its own."""
        sides = [self.data_dir(folder) for folder in dict.fromkeys(sides_of(vars(self.arguments)))]
        return sides[::-1] if self.arguments.vary_enrolment else sides

    @cached_property
    def trial_set(self) -> TrialSet:
        return trial_set_of(self.out.name, vars(self.arguments))

    @cached_property
    def _outputs(self) -> dict[Point, Output]:
        outputs = self.outputs()
        for output in outputs.values():
            output.code = self.code
        return outputs

    @cached_property
    def _request(self) -> dict[str, Any]:
        """The head of set.json. While its digest stays the same, the trials need not be read to check the points."""
        request = self.request()
        about = self.about(request["settings"], system=self.system, model=request["model"], code=self.code)
        everything = digest([request, about, labels_digest(about["arguments"]), release_checksum()])
        return {"vcsvm_format": FORMAT, **about, "request": everything}

    def _listed_points(self) -> list[list[Any]]:
        """The points that are up to date, as set.json lists them."""
        return [
            [point.json, {"identity": identity(read_stamp(output.path)), **self.about_point(point)}]
            for point, output in self._outputs.items()
            if not output.staleness()
        ]

    def _write_index(self) -> None:
        index = self._request | self.lineage() | self.facts()
        index |= {"points": self._listed_points(), "pairs": pairs_digest(self.trial_set)}
        index["sizes"] = sorted(set(self.trial_set.sizes.tolist()) - {0})
        if len(index["points"]) < len(self._outputs):
            index["request"] = ""
        write_json(self.out / INDEX, index)

    def _index_is_current(self) -> bool:
        index = read_versioned(self.out / INDEX)
        if index.get("request") != self._request["request"]:
            return False
        for values, about in index["points"]:
            folder = self.out / Point.from_json(values).name
            is_whole = (folder / SCORES).exists() and (folder / f"{SCORES}.npy").exists()
            if not is_whole or identity(read_stamp(folder)) != about["identity"]:
                return False
        return True

    def staleness(self) -> str | None:
        if self._index_is_current():
            return None
        self.check()
        for point, output in self._outputs.items():
            if reason := output.staleness():
                return f"{point.name}: {reason}"
        return None if self.out.is_dir() else "it has not been made"

    def refresh(self) -> None:
        index, lineage = read_versioned(self.out / INDEX), self.lineage()
        if not self._index_is_current():
            self._write_index()
        elif index | lineage != index:
            write_json(self.out / INDEX, index | lineage)

    def staleness_for_reader(self) -> str | None:
        if self._index_is_current():
            return None
        if reason := self.staleness():
            return reason
        listed = read_versioned(self.out / INDEX)["points"]
        was = [(Point.from_json(values), about) for values, about in listed]
        now = [(Point.from_json(values), about) for values, about in self._listed_points()]
        return None if was == now else "it has other points than the sweep has now"

    def check(self) -> None:
        """The trials must have data, and agree with it."""
        raise NotImplementedError

    def check_trials(self, kind: str, place: Path, background: Mapping[str, str | None]) -> None:
        """`background` has the utterances and the speakers that were trained on, none of which may be in the trials."""
        listed = listed_trials(self.out.name, vars(self.arguments)) if self.arguments.vary_enrolment else self.trial_set
        listed.check_ids(kind)
        check_trials(listed, kind)
        refuse_overlap(listed, place, named_in_trials(listed, background))
        if self.arguments.vary_enrolment:
            listed.require_labels("--vary-enrolment")

    def trial_inputs(self, sides: list[str]) -> dict[str, str]:
        """The stamp's inputs that stand for the trials. `sides` are the identities of the dirs in `self.sides`."""
        enrolment = sides[0 if self.trial_set.enrol_data is self.trial_set.data else -1]
        return {"enrolment vectors": enrolment, "test vectors": sides[0], **pairs_digest(self.trial_set)}

    def neighbours(self, name: str) -> list[Path]:
        """The folders of this name in the score dirs beside this one, and one level down. --force takes none."""
        if self.arguments.force:
            return []
        return sorted([*self.out.parent.glob(f"[!.]*/{name}"), *self.out.parent.glob(f"[!.]*/[!.]*/{name}")])

    def _missing(self) -> dict[Point, Output]:
        return {point: output for point, output in self._outputs.items() if self.arguments.force or output.staleness()}

    def reuse(self) -> bool:
        """Take points that were scored before, also from this directory.

        A point changes its name when a list of svm.conf gets or loses a second value.
        """
        finished = Finished([self.out, *self.arguments.reuse])
        taken = 0
        for output in self._missing().values():
            if finished.supply(output):
                taken += 1
        if not taken:
            return False
        say(f"{self.system} {self.out.name}: {taken} points taken from where they were scored before")
        self._write_index()
        return not self._missing()

    def work(self) -> None:
        if self.arguments.force:
            self.check()
        missing = self._missing()
        counts = f"{len(missing)} points to compute, {len(self._outputs) - len(missing)} up to date"
        say(f"{self.system} {self.out.name}: {counts}")
        if missing:
            if self.out.is_dir():  # So that set.json names no point that is being replaced.
                self._write_index()
            self.score(missing)
        self.out.mkdir(parents=True, exist_ok=True)
        self._write_index()

    def store(self, output: Output, folder: Path, scores: Array) -> None:
        """Write the scores as text for the user, and as an array in the order of the trials."""
        if not np.isfinite(scores).all():
            raise ArithmeticError(f"{output.path}: a score is not a number")
        write_scores(folder / SCORES, self.trial_set.trials, scores)
        npy.save(folder, scores=scores)
        output.commit(folder)
