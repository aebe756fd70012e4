"""Which data directory plays which role, as sets.conf says."""

import os
import re
from functools import cached_property
from pathlib import Path

from vcsvm.conf.schema import OneSet, Run, Sets
from vcsvm.conf.settings import Settings
from vcsvm.data.datadir import DataDir
from vcsvm.data.trial_set import TrialSet
from vcsvm.errors import UserError

_PLAIN_NAME = re.compile(r"\w[\w.+-]*")


class Roles:
    def __init__(self, data: Path, workdir: str, settings: Settings) -> None:
        self._data, self._workdir, self._settings = data, workdir, settings
        self._opened: dict[object, DataDir] = {}
        self._names = settings.get(Sets)
        self.ubm = self._directory(self._names.ubm)
        self.subspace = self._directory(self._names.subspace)
        self.impostors = self._directory(self._names.impostors)
        self.cohort = self._directory(self._names.cohort)
        self.dev = self._trial_set(self._names.dev)
        optional = self._names.eval == Sets().eval and settings.one_set("eval") == OneSet()
        names = () if optional and not os.path.lexists(data / "eval") else self._names.eval
        self.evals = [self._trial_set(name) for name in names if name != self._names.dev]

    def _directory(self, name: str, default_dir: str = "", default_root: str = "") -> DataDir:
        """Sets that read the same files share one DataDir, and so their features."""
        if not _PLAIN_NAME.fullmatch(name):
            raise UserError(f"sets.conf: '{name}' cannot name a set; use a plain name, and give the path in --NAME.dir")
        options = self._settings.one_set(name)
        path = Path(os.path.normpath(self._data / (options.dir or default_dir or name)))
        root = options.root or default_root
        identity = path, str(self._data / root) if root else self._workdir, tuple(self._data / s for s in options.scp)
        if any(data.name == name and known != identity for known, data in self._opened.items()):
            raise UserError(f"sets.conf: {name} would have two different roots; give it one with --{name}.root")
        return self._opened.setdefault(identity, DataDir(path, identity[1], name, identity[2]))

    def _trial_set(self, name: str) -> TrialSet:
        options, data = self._settings.one_set(name), self._directory(name)
        default = f"{name}_enroll"
        enroll, beside = None, TrialSet.in_directory(data)
        if _PLAIN_NAME.fullmatch(options.enroll):
            enroll = self._directory(options.enroll, default_root=options.root)
        elif options.enroll or os.path.lexists(self._data / default) or self._settings.one_set(default) != OneSet():
            enroll = self._directory(default, options.enroll, options.root)
        elif beside.enroll_dir:
            enroll = self._directory(default, str(beside.enroll_dir.path), options.root)
        trials = self._data / options.trials if options.trials else beside.trials_file
        models = self._data / options.model2utt if options.model2utt else beside.model2utt_file
        return TrialSet(
            name, data, trials, enroll, models, options.conditions, options.note, options.columns, options.as_is
        )

    def default_systems(self) -> list[str]:
        return list(self._settings.get(Run).systems) or [
            "vectors" if self.impostors.scps.keys() == {"vectors"} else "gsv"
        ]

    @property
    def trial_sets(self) -> list[TrialSet]:
        return [self.dev, *self.evals]

    @property
    def background(self) -> list[DataDir]:
        """The directories behind the back end, impostors first."""
        return list(dict.fromkeys([self.impostors, self.subspace, self.cohort]))

    @cached_property
    def scored(self) -> list[DataDir]:
        """All directories whose utterances become vectors."""
        return list(dict.fromkeys(self.background + [d for s in self.trial_sets for d in (s.enrol_data, s.data)]))

    def needed_by(self, kind: str) -> list[DataDir]:
        return self.scored if kind == "vectors" else list(dict.fromkeys([self.ubm, *self.scored]))
