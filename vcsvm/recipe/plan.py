"""Every output of an experiment, and what each one depends on.

The number after the stage is the step's version. Raise it when, and only when, its results change.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from vcsvm.backend.methods import Point
from vcsvm.conf.options import as_text
from vcsvm.conf.schema import Factors, Features, Gmm, Ivector, Map, Mfcc, Subspace, Svm, Sweep, Ubm, Vad
from vcsvm.data.datadir import DataDir
from vcsvm.data.trial_set import TrialSet
from vcsvm.io.files import digest, signature
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.output import Output

F = TypeVar("F", bound=Callable[..., Any])


def _once(method: F) -> F:
    """Digests of large tables are worth keeping."""

    @wraps(method)
    def remembered(plan: "Plan", *arguments: Any) -> Any:
        key = method.__name__, *(a if isinstance(a, str) else id(a) for a in arguments)
        if key not in plan.known:
            plan.known[key] = method(plan, *arguments)
        return plan.known[key]

    return cast(F, remembered)


def score_norm_of(point: Point, options: Svm) -> str:
    own = point.scorer != "svm" and options.baseline_score_norm != "same"
    return options.baseline_score_norm if own else options.score_norm


class Plan:
    def __init__(self, experiment: Experiment) -> None:
        self.exp, self.roles, self.get = experiment.path, experiment.roles, experiment.settings.get
        self.known: dict[object, Any] = {}

    @_once
    def mfcc(self, data: DataDir) -> Output:
        options = as_text(self.get(Mfcc)) if data.speech.kind == "audio" else {}
        name = "audio" if data.speech.kind == "audio" else "features"
        return Output(self.exp / "mfcc" / data.name, 2, 1, options, {name: data.speech.fingerprint})

    @_once
    def vad(self, data: DataDir) -> Output:
        inputs: dict[str, Output | str] = {"features": self.mfcc(data)}
        inputs |= {"vad.scp": data.vad.fingerprint} if data.vad else {}
        return Output(self.exp / "vad" / data.name, 2, 1, {} if data.vad else as_text(self.get(Vad)), inputs)

    @_once
    def mapping(self) -> Output | None:
        if not self.get(Features).feature_mapping:
            return None
        options = as_text(self.get(Features)) | as_text(self.get(Ubm)) | as_text(self.get(Map))
        for unused in ("--norm", "--norm-window", "--num-gauss", "--ubm-file"):
            del options[unused]
        inputs: dict[str, Output | str] = {"VAD": self.vad(self.roles.ubm), "utt2chan": digest(self.roles.ubm.utt2chan)}
        return Output(self.exp / "mapping", 3, 1, options, inputs)

    @_once
    def ubm(self) -> Output:
        options, mapping = self.get(Ubm), self.mapping()
        inputs: dict[str, Output | str] = {"VAD": self.vad(self.roles.ubm)}
        inputs |= {"feature mapping": mapping} if mapping else {}
        if options.ubm_file:
            inputs["UBM file"] = digest(signature(self.roles.resolve(options.ubm_file)))
        own = as_text(options, "ubm_file") if options.ubm_file else as_text(options)
        return Output(self.exp / "ubm", 3, 1, as_text(self.get(Features)) | own, inputs)

    @_once
    def speakers(self, data: DataDir) -> str:
        return digest([data.utt2spk, data.model2spk])

    @_once
    def extractor(self, system: str) -> Output:
        inputs: dict[str, Output | str] = {"statistics": self.vectors("gsv", self.roles.subspace)}
        inputs |= {"utt2spk": self.speakers(self.roles.subspace)} if system == "factors" else {}
        options = self.get(Factors) if system == "factors" else self.get(Ivector)
        return Output(self.exp / system / "extractor", 5, 1, as_text(options), inputs)

    @_once
    def vectors(self, system: str, data: DataDir) -> Output:
        path = self.exp / system / "vectors" / data.name
        if system == "vectors":
            return Output(path, 4, 1, {}, {"vectors": data.vectors.fingerprint})
        if system == "gsv":
            return Output(path, 4, 1, as_text(self.get(Map)), {"UBM": self.ubm(), "VAD": self.vad(data)})
        return Output(path, 5, 1, {}, {"extractor": self.extractor(system), "statistics": self.vectors("gsv", data)})

    @_once
    def background(self, system: str) -> Output:
        subspace = self.get(Subspace, system)
        options = as_text(self.get(Svm, system), "center", "length_norm") | as_text(subspace, "criterion")
        inputs: dict[str, Output | str] = {}
        for role in ("impostors", "subspace", "cohort"):
            data = getattr(self.roles, role)
            inputs |= {f"{role} vectors": self.vectors(system, data), f"{role} utt2spk": self.speakers(data)}
        if subspace.criterion == "channel-pairs":
            inputs["utt2chan"] = digest(self.roles.subspace.utt2chan)
        return Output(self.exp / system / "subspaces", 6, 1, options, inputs)

    def _stage(self, trial_set: TrialSet) -> int:
        return 7 if trial_set is self.roles.dev else 8

    @_once
    def _trial_inputs(self, system: str, trial_set: TrialSet) -> dict[str, Output | str]:
        trials = trial_set.trials
        pairs = digest([trials.models, trials.tests, trials.model.tobytes().hex(), trials.test.tobytes().hex()])
        return {
            "enrolment vectors": self.vectors(system, trial_set.enrol_data),
            "test vectors": self.vectors(system, trial_set.data),
            "models": digest(trial_set.enrolments),
            "trials": pairs,
        }

    @_once
    def products(self, system: str, trial_set: TrialSet) -> Output:
        """What all sweep points share on one set."""
        inputs = {"subspaces": self.background(system), **self._trial_inputs(system, trial_set)}
        return Output(self.exp / system / "products" / trial_set.name, self._stage(trial_set), 1, {}, inputs)

    def _point_options(self, system: str, point: Point) -> dict[str, str]:
        svm = self.get(Svm, system)
        options = {"point": point.name, "--score-norm": score_norm_of(point, svm)}
        if point.scorer == "svm":
            options |= as_text(svm, "c", "renorm")
        if options["--score-norm"] != "none":
            options |= as_text(svm, "cohort_size", "cohort_top", "cohort_folds")
        if point.gamma is not None:
            options |= as_text(self.get(Subspace, system), "speaker_rank")
        if point.method == "vcsvm-combined":
            options |= as_text(self.get(Sweep, system), "combined_weighting")
        return options

    def scores(self, system: str, trial_set: TrialSet, point: Point) -> Output:
        path, stage = self.exp / system / "scores" / trial_set.name / point.name, self._stage(trial_set)
        if system != "gmm":
            return Output(path, stage, 1, self._point_options(system, point), {"set": self.products(system, trial_set)})
        cohort: dict[str, Output | str] = {
            "cohort": self.vectors("gsv", self.roles.cohort),
            "cohort utt2spk": self.speakers(self.roles.cohort),
        }
        return Output(path, stage, 1, as_text(self.get(Gmm)), cohort | self._trial_inputs("gsv", trial_set))
