"""A digest of code, so that editing a method redoes its scores. Comments, docstrings and layout do not count."""

import ast
import inspect
import json
import sys
import textwrap
from contextlib import suppress
from functools import cache
from typing import Any

from vcsvm.backend.back_end import BackEnd
from vcsvm.backend.methods import Method
from vcsvm.backend.score_norm import score_trials
from vcsvm.backend.scorers import SCORERS
from vcsvm.backend.trial_vectors import TrialVectors
from vcsvm.io.files import digest


def _named(tree: ast.AST, scope: dict[str, Any]) -> dict[str, Any]:
    """What the code names: of its module, of the modules that it imports itself, and as MODULE.NAME."""
    scope, nodes = dict(scope), list(ast.walk(tree))
    for node in nodes:
        if isinstance(node, ast.ImportFrom | ast.Import) and "vcsvm" in ast.unparse(node):
            exec(ast.unparse(node), scope)
    found = {node.id: scope[node.id] for node in nodes if isinstance(node, ast.Name) and node.id in scope}
    for node in (node for node in reversed(nodes) if isinstance(node, ast.Attribute)):
        if inspect.ismodule(module := found.get(ast.unparse(node.value))) and module.__name__.startswith("vcsvm"):
            found[ast.unparse(node)] = getattr(module, node.attr, None)
    return dict(sorted(found.items()))


def _without_docstrings(tree: ast.AST) -> ast.AST:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef):
            node.body = node.body[ast.get_docstring(node, clean=False) is not None :]
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.decorator_list = []
    return tree


def _constant(value: object) -> str:
    """Empty for all but plain data and compiled loops."""
    with suppress(TypeError, AttributeError):
        return json.dumps(value, default=lambda v: sorted(v) if isinstance(v, set | frozenset) else v.tolist())
    return ""


@cache
def _module_tree(name: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[name]))


def _tree(definition: Any) -> ast.AST:
    """inspect would read the whole file again for each definition."""
    node: Any = _module_tree(definition.__module__)
    for name in definition.__qualname__.split("."):
        if not (found := [child for child in node.body if getattr(child, "name", "") == name]):
            return ast.parse(textwrap.dedent(inspect.getsource(definition)))
        node = found[-1]
    return node


@cache
def _parsed(definition: Any) -> tuple[str, list[Any]]:
    """The code of a function or a class with its constants, and the package's definitions that it names."""
    tree = _without_docstrings(_tree(definition))
    named = _named(tree, vars(sys.modules[definition.__module__]))
    constants = [f"{name}={text}" for name, value in named.items() if (text := _constant(value))]
    callables = [inspect.unwrap(v) for v in named.values() if inspect.isroutine(v) or inspect.isclass(v)]
    ours = [other for other in callables if str(other.__module__).startswith(("vcsvm.", definition.__module__))]
    return "\n".join([ast.unparse(tree), *constants]), ours


def code_digest(*definitions: Any) -> str:
    """Of these functions and classes, and of all in the package that they lead to."""
    found = list(definitions)
    for definition in found:
        found += [other for other in _parsed(definition)[1] if other not in found]
    return digest(sorted(_parsed(definition)[0] for definition in found))


@cache
def method_digest(method: Method) -> str:
    # A method that is reached through `self` is not found by its name.
    kernel = TrialVectors.kernel, TrialVectors._factors, vars(TrialVectors)["_plain"].func
    return code_digest(method.kernel, SCORERS[method.scorer], BackEnd.metric, *kernel, score_trials)
