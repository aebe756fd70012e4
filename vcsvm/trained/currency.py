"""Before an export: whether the experiment is up to date, by the rule of reruns.py."""

import os
from functools import partial
from pathlib import Path

from vcsvm.dirs.data import moved
from vcsvm.dirs.records import record_of
from vcsvm.edits import Edits
from vcsvm.errors import UserError
from vcsvm.experiment import FILE, FORMAT, Experiment
from vcsvm.jobs.tasks import import_file
from vcsvm.origin import Wiring
from vcsvm.plan import plan_of
from vcsvm.recipes import scripts_home
from vcsvm.reruns import Checker, OutOfDate, require_consistent
from vcsvm.script import Script
from vcsvm.step import Step

_AS_IS = "To export it with the settings that it was made with, give --as-is"


def _script(exp: Path, experiment: Experiment) -> Path:
    """Its run.sh, which may have been moved or copied along with it."""
    report = record_of(exp / "report")
    return Path(moved(experiment.script, report, exp / "report") if report else experiment.script)


def _recipe_directory(exp: Path, experiment: Experiment) -> Path | None:
    """Where its conf/ is, if that is still there. Format 2 did not record it."""
    places = [_script(exp, experiment).parent] if experiment.script else [*exp.parents, Path(experiment.workdir)]
    for place in places:
        if (place / "path.sh").is_file() and (place / "utils/experiment.sh").is_file():
            return place.resolve()
    return None


def home_of_steps(exp: Path) -> Path:
    """The recipe directory whose steps apply: its own, with the user's edits, unless that is gone or is an old one."""
    exp = Path(os.path.abspath(exp))
    experiment = Experiment.read(exp)
    script = _script(exp, experiment)
    return (
        script.parent.resolve() if experiment.vcsvm_format == FORMAT and script.is_file() else scripts_home().resolve()
    )


def _checker(exp: Path) -> Checker | None:
    """None if the experiment has been parted from its data or its settings."""
    experiment = Experiment.read(exp)
    recipe = _recipe_directory(exp, experiment) if (exp / FILE).exists() else None
    if not recipe or not all(os.path.isdir(folder) for folder in (experiment.data, experiment.conf) if folder):
        return None
    home = home_of_steps(exp)
    os.environ["VCSVM_ROOT"] = str(home)
    import_file(home / "steps" / "_environment.py")  # In any other environment it would start the program again.
    os.environ["VCSVM_ROOT"] = str(recipe)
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
    except ImportError as error:
        raise UserError(f"{exp} was run with the steps of another version of vcsvm ({error}). {_AS_IS}") from error
    except UserError as error:
        try:
            require_consistent(exp / "report")
        except OutOfDate:
            raise error from None
        raise UserError(*error.messages[:-1], f"{error.messages[-1]}. {_AS_IS}") from error
    return require_consistent(exp / "report")
