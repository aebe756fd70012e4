"""The edits of vcsvm that a trained system's LLRs depend on."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vcsvm.edits import PACKAGE, Edits, edits_behind, name_of, reachable


def _scripts(parts: Iterable[Mapping[str, Any]]) -> list[Path]:
    extractors = [part["source"]["system"] for part in parts if "system" in part["source"]]
    return [PACKAGE / "trained" / "system.py", *(PACKAGE / "systems" / f"{name}.py" for name in extractors)]


def present_edits(parts: Iterable[Mapping[str, Any]]) -> Edits:
    """`parts` are those of system.json."""
    return edits_behind(_scripts(parts), PACKAGE.parent)


def edits_that_apply(parts: Iterable[Mapping[str, Any]], of_experiment: Edits) -> Edits:
    """Of the edits that an experiment was made with, those in code that its system runs too."""
    names = {name_of(file, PACKAGE.parent) for file in reachable(_scripts(parts), PACKAGE.parent)}
    return {name: edit for name, edit in of_experiment.items() if name in names}
