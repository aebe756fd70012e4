"""Whether the outputs of the stages that a run leaves out are up to date. Each step is asked about its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from _distortions import AUGMENTED, SPEECH

from vcsvm.dirs.data import moved
from vcsvm.dirs.scores import INDEX
from vcsvm.errors import UserError
from vcsvm.experiment import Experiment
from vcsvm.io.output import read_stamp, read_versioned
from vcsvm.step import Step

Call = tuple[int, str, list[Any]]  # A stage, a step, and its arguments with the output last.


@dataclass
class EarlierStages:
    exp: Path
    experiment: Experiment
    sets: dict[str, list[str]]  # The variables of run.sh,
    located: dict[str, dict[str, Any]]  # and what its `locate`
    streams: dict[str, dict[str, Any]]  # and `locate_stream` set.
    arguments: dict[str, list[str]]  # Its augment_args and scene_args.
    reuse: list[str]  # The --reuse options.

    def _front_end(self, home: Path, vectors: Path, mapping: bool, options: list[str]) -> Iterator[Call]:
        sets, at, ubm = self.sets, self.located, self.sets["ubm_set"][0]
        for step, names in (("make_mfcc", sets["audio_sets"]), ("copy_feats", sets["feature_sets"])):
            for name in names:
                speech = [f"--speech={at[name]['speech']}"] if at[name]["speech"] else []
                yield 2, step, [*options, *at[name]["dir_opts"], *speech, at[name]["dir"], home / "mfcc" / name]
                yield 2, "compute_vad", [*options, home / "mfcc" / name, home / "vad" / name]
        if mapping:
            yield 3, "train_mapping", [*options, home / "vad" / ubm, home / "mapping"]
        if sets["speech_sets"]:
            yield 3, "train_ubm", [*options, "--mapping", home / "mapping", home / "vad" / ubm, home / "ubm"]
        for name in sets["speech_sets"]:
            yield 4, "extract_vectors", [*options, home / "ubm", home / "vad" / name, vectors / name]

    def _vectors_of(self, system: str) -> Path:
        return self.exp / system / ("joined" if system == "gsv" and self.streams else "vectors")

    def calls(self) -> Iterator[Call]:
        """Those of run.sh as it comes. Where a user has edited it, `step` follows what was really run."""
        exp, sets, at, gsv = self.exp, self.sets, self.located, self.exp / "gsv/vectors"
        subspace, impostors, cohort = (sets[f"{role}_set"][0] for role in ("subspace", "impostor", "cohort"))
        for name in sets["augmented_set"]:
            yield 2, "augment_data_dir", [*self.arguments["augment_args"], exp / AUGMENTED / name]
        for name in sets["scene_set"]:
            yield 2, "make_scenes", [*self.arguments["scene_args"], exp / AUGMENTED / name]
        for name in sets["audio_sets"]:
            if at[name]["speech"]:
                yield 2, "detect_speech", [*at[name]["dir_opts"], at[name]["dir"], Path(at[name]["speech"])]
        yield from self._front_end(exp, gsv, sets["feature_mapping"] == ["true"], [])
        parts = [gsv]
        for name, stream in self.streams.items():
            parts.append(exp / "streams" / name / "vectors")
            calls = self._front_end(parts[-1].parent, parts[-1], stream["stream_mapping"], stream["stream_opts"])
            yield from ((4, step, words) for _, step, words in calls)
        for name in sets["speech_sets"] * bool(self.streams):
            centres = [f"--centre={part / impostors}" for part in parts]
            yield 4, "join_vectors", [*centres, *(part / name for part in parts), exp / "gsv/joined" / name]
        for name in sets["embedding_sets"]:
            yield 4, "copy_vectors", [*at[name]["dir_opts"], at[name]["dir"], exp / "vectors/vectors" / name]
        for own in (exp / system for system in sets["factor_systems"]):
            yield 5, "train_factors", ["--system", own.name, exp / "ubm", gsv / subspace, own / "extractor"]
            for name in sets["speech_sets"]:
                yield 5, "extract_vectors", [own / "extractor", gsv / name, own / "vectors" / name]
        for own in map(self._vectors_of, sets["vector_systems"]):
            others = "--impostors", own / impostors, "--cohort", own / cohort, *sets["untrained"]
            yield 6, "train_subspaces", [*others, own / subspace, own.parent / "subspaces"]
        for name, system in product(sets["dev_set"] + sets["eval_sets"] + sets["scene_set"], sets["systems"]):
            model: list[Any] = [exp / system / "subspaces"]
            own, step = self._vectors_of(system), "score_trials"
            if system not in sets["vector_systems"]:
                own, step, model = gsv, "score_gmm", ["--cohort", gsv / cohort, exp / "ubm"]
            words = [*at[name]["trial_opts"], "--enroll", own / at[name]["enroll"], *model, own / at[name]["tests"]]
            yield 7 + (name not in sets["dev_set"]), step, [*words, at[name]["trials"], exp / system / "scores" / name]

    def step(self, name: str, words: list[Any]) -> tuple[Step, bool]:
        """The step that makes an output, and whether it was last run with arguments of the user's own."""
        common = [f"--root={self.experiment.workdir}", *(f"--conf={layer}" for layer in self.experiment.layers[1:])]
        kind, out = Step.named(name), words[-1]
        arguments = kind.parse([*common, *self.reuse, *map(str, words)])
        about = read_stamp(out).get("about") or read_versioned(out / INDEX)
        own = {f"key.{key}": text for key, text in about.get("given", {}).items()}
        for key, was in about.get("arguments", {}).items() if about.get("step") == name else ():
            if (
                isinstance(was, str)
                and was.startswith("/")
                and Path(was).is_relative_to(old := self._was_at(about, out))
            ):
                was = str(self.exp / Path(was).relative_to(old))
            if key == "points" or (isinstance(was, str) and self._is_rewired(was, getattr(arguments, key))):
                own[key] = was and moved(was, about, out)
        vars(arguments).update(own)
        return kind(arguments), bool(own.keys() - {"points"})

    def _was_at(self, about: dict[str, Any], out: Path) -> Path:
        """Where the experiment lay when an output was made."""
        return Path(about["place"]).parents[len(out.relative_to(self.exp).parts) - 1]

    def _is_rewired(self, was: str, usual: str) -> bool:
        """Another data dir of the user's, or another set in the same place, comes from the options and sets.conf."""
        inside = [bool(path) and Path(path).is_relative_to(self.exp) for path in (was, usual)]
        if was == usual or {Path(was).parent.name, Path(usual).parent.name} == {"joined", "vectors"}:
            return False
        if {Path(was).parent, Path(usual).parent} & {self.exp / AUGMENTED, self.exp / SPEECH}:
            return False  # augment.conf and speech.conf decide on those.
        return (
            any(inside)
            and not Path(usual).is_relative_to(self.experiment.data)
            and Path(was).parent != Path(usual).parent
        )

    def require(self, first_stage: int, last_stage: int) -> None:
        """Stop at the first output that is out of date. The others get their labels brought up to date."""
        used = {self.located[name][side] for name in self.sets["dev_set"] for side in ("tests", "enroll")}
        used.update(*(self.sets[f"{role}_set"] for role in ("ubm", "subspace", "impostor", "cohort")))
        spare = self.located.keys() - used - {*self.sets["dev_set"]} if last_stage < 8 else set()
        steps = [
            (n, *self.step(name, words))
            for n, name, words in self.calls()
            if n < first_stage and words[-1].name not in spare
        ]
        for stage, step, _ in sorted(steps, key=lambda found: found[0]):
            if self.reuse and stage < 8 and step.staleness():
                step.reuse()
            if not step.out.exists() and any(edited for *_, edited in steps):
                continue
            # Which points eval needs, the report knows, if there is a dev.
            if (reason := step.staleness() if step.out.exists() else "it has not been made") and (
                stage < 8 or not step.out.exists() or not self.sets["dev_set"]
            ):
                raise UserError(f"{step.out} is out of date: {reason}. Run again with --stage {stage}")
