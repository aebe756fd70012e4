"""Which data directory plays which role, as sets.conf says."""

import os
import re
from functools import cached_property
from pathlib import Path

from vcsvm.backend.form import QUICK
from vcsvm.backend.points import Point
from vcsvm.conf.schema import Augment, OneSet, Run, Sets, Svm, Sweep
from vcsvm.conf.settings import Settings
from vcsvm.conf.sweep import pinned_points, scoring_of, swept_points
from vcsvm.data.datadir import DataDir
from vcsvm.data.trial_source import TrialSource
from vcsvm.errors import UserError
from vcsvm.systems import all_systems
from vcsvm.systems.neural import Neural

_PLAIN_NAME = re.compile(r"\w[\w.+-]*")


class Roles[T: TrialSource]:
    def __init__(self, data: Path, workdir: str, settings: Settings, kind: type[T]) -> None:
        """`kind` is TrialSet, unless the trials need not be read."""
        self._data, self._workdir, self._settings, self._kind = data, workdir, settings, kind
        self._opened: dict[object, DataDir] = {}
        self._names = settings.get(Sets)
        absent = [name for name in ("train", "dev", "eval") if self._is_absent(name)]
        evals = () if self._names.eval == Sets().eval and "eval" in absent else self._names.eval
        self.dev = None if evals and self._names.dev in ("", *absent) else self._trial_set(self._names.dev)
        self.evals = [self._trial_set(name) for name in evals if name != self._names.dev]
        training_sets = self._names.ubm, self._names.subspace, self._names.impostors, self._names.cohort
        has_no_train = set(training_sets) <= {"", *absent}
        self.untrained = has_no_train and (self._has_network or self._needs_no_training())
        if set(training_sets) <= set(absent) and not self.untrained:
            raise UserError(
                f"{data / training_sets[0]}: no such data directory; check --data and sets.conf. Only the system "
                "neural does without it, and the method cosine on your own vectors, with --center=false in svm.conf"
            )
        trained = [self.trial_sets[0].data if self.untrained else self._directory(name) for name in training_sets]
        self.ubm, self.subspace, self.impostors, self.cohort = trained

    @property
    def _has_network(self) -> bool:
        return self._settings.get(Neural).model is not None

    def _is_absent(self, name: str) -> bool:
        return self._settings.one_set(name) == OneSet() and not os.path.lexists(self._data / name)

    def points(self, system: str) -> list[Point]:
        """Return the swept and the pinned points of a system that has vectors."""
        sweep, svm = self._settings.get(Sweep, system), self._settings.get(Svm, system)
        limit = self._settings.get(Run).max_points
        short = all_systems()[system].short
        swept = swept_points(sweep, svm, system, limit, short) if self.dev else []
        return swept + pinned_points(sweep, svm)

    def _needs_no_training(self) -> bool:
        svm = self._settings.get(Svm, "vectors")
        asked = {(point.method, scoring_of(point, svm)["score_norm"]) for point in self.points("vectors")}
        return not svm.center and asked == {("cosine", "none")}

    def _directory(self, name: str, default_dir: str = "", default_root: str = "") -> DataDir:
        """Sets that read the same files share one DataDir, and so their features."""
        if not _PLAIN_NAME.fullmatch(name):
            raise UserError(f"sets.conf: '{name}' cannot name a set; use a plain name, and give the path in --NAME.dir")
        options = self._settings.one_set(name)
        path = Path(os.path.normpath(self._data / (options.dir or default_dir or name)))
        root = options.root or default_root
        root_path = str(self._data / root) if root else self._workdir
        scps = tuple(self._data / scp for scp in options.scp)
        identity = path, root_path, scps
        if any(data.name == name and known != identity for known, data in self._opened.items()):
            raise UserError(f"sets.conf: {name} would have two different roots; give it one with --{name}.root")
        return self._opened.setdefault(identity, DataDir(path, root_path, name, scps))

    def _trial_set(self, name: str) -> T:
        options, data = self._settings.one_set(name), self._directory(name)
        default = f"{name}_enroll"
        beside = self._kind.in_directory(data)  # The files under their default names.
        enroll = None
        if _PLAIN_NAME.fullmatch(options.enroll):
            enroll = self._directory(options.enroll, default_root=options.root)
        elif options.enroll or os.path.lexists(self._data / default) or self._settings.one_set(default) != OneSet():
            enroll = self._directory(default, options.enroll, options.root)
        elif beside.enroll_dir:
            enroll = self._directory(default, str(beside.enroll_dir.path), options.root)
        trials = self._data / options.trials if options.trials else beside.trials_file
        models = self._data / options.model2utt if options.model2utt else beside.model2utt_file
        return self._kind(
            name, data, trials, enroll, models, options.conditions, options.note, options.columns, options.as_is
        )

    def default_systems(self) -> list[str]:
        if systems := self._settings.get(Run).systems:
            return list(systems)
        if self._has_network:
            return ["neural"]
        if self.untrained or self.impostors.scps.keys() == {"vectors"}:
            return ["vectors"]
        return ["gsv"]

    @property
    def trial_sets(self) -> list[T]:
        return [self.dev, *self.evals] if self.dev else list(self.evals)

    @property
    def background(self) -> list[DataDir]:
        """The directories on which the back end is trained, impostors first."""
        return [] if self.untrained else list(dict.fromkeys([self.impostors, self.subspace, self.cohort]))

    @cached_property
    def scored(self) -> list[DataDir]:
        """All directories whose utterances become vectors."""
        return list(dict.fromkeys(self.background + [d for s in self.trial_sets for d in (s.enrol_data, s.data)]))

    @property
    def has_only_audio(self) -> bool:
        """Whether no set brings its own features. Only then is audio distorted, or speech detected in it."""
        return all("audio" in data.scps and "feats" not in data.scps for data in self.needed_by("speech"))

    @cached_property
    def copies(self) -> int:
        """How many distorted copies the subspace set gets. A background within QUICK utterances stays within."""
        wanted = self._settings.get(Augment).copies
        if not wanted or self.untrained or not self.has_only_audio:
            return 0
        count = sum(len(data.speech.entries) for data in self.background)
        room = QUICK - count if count <= QUICK else count // 10
        return min(wanted * len(self.subspace.speech.entries), room)

    def needed_by(self, kind: str) -> list[DataDir]:
        return self.scored if kind == "vectors" else list(dict.fromkeys([self.ubm, *self.scored]))
