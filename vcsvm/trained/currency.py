"""Before an export: whether the experiment is up to date, by the rule of reruns.py."""

import os
from functools import partial
from pathlib import Path

from vcsvm.edits import Edits
from vcsvm.errors import UserError
from vcsvm.experiment import FILE, FORMAT, Experiment
from vcsvm.origin import Wiring
from vcsvm.plan import plan_of
from vcsvm.recipes import scripts_home
from vcsvm.reruns import Checker, OutOfDate, require_consistent
from vcsvm.script import Script
from vcsvm.step import Step

_AS_IS = "To export it with the settings and the code that it was made with, give --as-is"


def _recipe_directory(exp: Path, experiment: Experiment) -> Path | None:
    """Where its run.sh and conf/ are, if they are still there. Format 2 did not record that."""
    places = [Path(experiment.script).parent] if experiment.script else []
    places += [*exp.parents, Path(experiment.workdir)]
    for place in places:
        if (place / "path.sh").is_file() and (place / "utils/experiment.sh").is_file():
            return place.resolve()
    return None


def home_of_steps(experiment: Experiment) -> Path:
    """The recipe directory whose steps apply: its own, with the user's edits, unless that is gone or is an old one."""
    return Path(experiment.script).parent if os.path.isfile(experiment.script) else scripts_home()


def _checker(exp: Path) -> Checker | None:
    """None if the experiment has been parted from its data or its settings."""
    experiment = Experiment.read(exp)
    recipe = _recipe_directory(exp, experiment) if (exp / FILE).exists() else None
    if not recipe or not all(os.path.isdir(folder) for folder in (experiment.data, experiment.conf) if folder):
        return None
    os.environ["VCSVM_ROOT"] = str(recipe)
    home = recipe if experiment.vcsvm_format == FORMAT else scripts_home()  # An earlier format's steps are old too.
    script = home / Path(experiment.script or "run.sh").name
    if not script.is_file():
        return None
    plan = {}
    if experiment.vcsvm_format == FORMAT:
        experiment.require_prepared()
        plan = plan_of(exp, experiment)
    return Checker(Wiring(exp, experiment, plan, Script(script)), partial(Step.named, home=home))


def require_current(exp: Path, as_is: bool) -> Edits | None:
    """Stop if the report of `exp`, or anything behind it, is out of date.

    If it is taken `as_is`, only its outputs have to belong together. Then this returns the edits that made them.
    """
    exp = Path(os.path.abspath(exp))
    try:
        checker = None if as_is else _checker(exp)
        if checker:
            checker.require([exp / "report"])
            return None
    except UserError as error:
        try:
            require_consistent(exp / "report")
        except OutOfDate:
            raise error from None
        raise UserError(*error.messages[:-1], f"{error.messages[-1]}. {_AS_IS}") from error
    return require_consistent(exp / "report")
