"""A digest of code, so that editing a method redoes its scores. Comments, docstrings and layout do not count."""

import ast
import inspect
import sys
import textwrap
from functools import cache
from typing import Any

from vcsvm.backend.back_end import TrialVectors
from vcsvm.backend.methods import Method
from vcsvm.backend.score_norm import score_trials
from vcsvm.backend.scorers import SCORERS
from vcsvm.io.files import digest


@cache
def _parsed(definition: Any) -> tuple[str, list[Any]]:
    """The code of a function or a class with its constants, and the package's definitions that it names."""
    tree, scope = ast.parse(textwrap.dedent(inspect.getsource(definition))), vars(sys.modules[definition.__module__])
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.body, node.decorator_list = node.body[ast.get_docstring(node) is not None :], []
    names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & scope.keys())
    constants = [f"{name}={scope[name]!r}" for name in names if isinstance(scope[name], int | float | str | tuple)]
    callables = [
        inspect.unwrap(scope[name]) for name in names if inspect.isroutine(scope[name]) or inspect.isclass(scope[name])
    ]
    ours = [other for other in callables if str(other.__module__).startswith(("vcsvm.", definition.__module__))]
    return "\n".join([ast.unparse(tree), *constants]), ours


def code_digest(*definitions: Any) -> str:
    """Of these functions and classes, and of all in the package that they lead to."""
    found = list(definitions)
    for definition in found:
        found += [other for other in _parsed(definition)[1] if other not in found]
    return digest(sorted(_parsed(definition)[0] for definition in found))


def method_digest(method: Method) -> str:
    return code_digest(method.kernel, SCORERS[method.scorer], TrialVectors.kernel, score_trials)
