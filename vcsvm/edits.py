"""Which of the code that a program can run differs from what was shipped.

A new version of vcsvm is no edit, so only code that differs from shipped.json counts. Comments, docstrings and the
declarations of options do not count. What a program can run is found by following its imports.
"""

import ast
import hashlib
import io
import json
import re
import tokenize
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
SHIPPED = PACKAGE / "shipped.json"  # utils/write_shipped.py writes it.

Edits = dict[str, str]  # For each file that differs from what was shipped, a digest of its code.

# These read the names of the methods, and open stored back ends. That does not make every step that reads a conf file
# or a model depend on the methods. A step that does run a back end imports it by another way.
_ONLY_NAME_BACK_ENDS = ("vcsvm/conf/", "vcsvm/dirs/", "vcsvm/systems/gmm.py")
_BACK_ENDS = ("vcsvm/backend/methods.py", "vcsvm/backend/points.py", "vcsvm/backend/back_end.py")


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def shipped() -> dict[str, list[str]]:
    """For each file, the checksums of its text and of its code."""
    return json.loads(SHIPPED.read_bytes())


def name_of(file: Path, root: Path) -> str:
    """The name of a file of the package, or of one in the recipe directory `root`."""
    in_package = file.is_relative_to(PACKAGE) and not file.is_relative_to(PACKAGE / "template")
    if in_package:
        return f"vcsvm/{file.relative_to(PACKAGE)}"
    return str(file.relative_to(root)) if file.is_relative_to(root) else file.name


def source_files(folder: Path) -> list[Path]:
    """The Python files in a folder. For the package, also those of its subpackages, and the report's templates."""
    if folder != PACKAGE:
        return list(folder.glob("[!.]*.py"))
    return [*folder.glob("[!.]*.py"), *folder.glob("*/[!.]*.py"), *folder.glob("report/templates/[!.]*")]


def _is_no_code(statement: ast.AST) -> bool:
    """A docstring, or the declaration of an option. The value of an option is in the stamp anyway."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    if isinstance(statement, ast.AnnAssign) and isinstance(statement.value, ast.Call):
        return ast.unparse(statement.value.func) == "option"
    return False


def code_checksum(text: str, suffix: str = ".py") -> str:
    """Of Python source, without its comments, docstrings and blank lines. It is the same in every version of Python."""
    if suffix != ".py":
        return checksum(text)
    lines = [bytearray(line.encode()) for line in text.split("\n")]  # ast counts columns in bytes.
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            del lines[row - 1][len(lines[row - 1].decode()[:column].encode()) :]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.stmt) and _is_no_code(node):
            for row in range(node.lineno, (node.end_lineno or 0) + 1):
                start = node.col_offset if row == node.lineno else 0
                stop = node.end_col_offset if row == node.end_lineno else None
                lines[row - 1][start:stop] = b" " * len(lines[row - 1][start:stop])
    return checksum("\n".join(line.decode().rstrip() for line in lines if line.strip()))


@cache
def _edit_of(file: Path, root: Path) -> str:
    """The checksum of a file's code, or nothing if it is as shipped."""
    text = file.read_text(encoding="utf-8")
    shipped_text, shipped_code = shipped().get(name_of(file, root), ("", ""))
    if checksum(text) == shipped_text:
        return ""
    try:
        code = code_checksum(text, file.suffix)
    except SyntaxError, tokenize.TokenError:  # Python says so to the program that imports it.
        return checksum(text)
    return "" if code == shipped_code else code


def _import_statements(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Also those inside functions, but not those that are only for type checkers."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING":
            continue
        elif not isinstance(child, ast.expr):
            yield from _import_statements(child)


@cache
def _imported_by(file: Path, root: Path) -> list[Path]:
    """The files of the package, of the recipe directory and beside this file that it imports."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError, OSError:
        return []
    files = []
    for statement in _import_statements(tree):
        modules = [alias.name for alias in statement.names]
        folders = [file.parent, root]
        if isinstance(statement, ast.ImportFrom):
            parent = statement.module or ""
            modules = [parent, *(f"{parent}.{name}" for name in modules)]
            folders = [file.parents[statement.level - 1]] if statement.level else folders
        for module in modules:
            for folder in [PACKAGE.parent] if module.split(".")[0] == "vcsvm" else folders:
                place = folder.joinpath(*module.split("."))
                candidates = place.with_suffix(".py"), place / "__init__.py", place.parent / "__init__.py"
                files += [path for path in candidates if path.is_file()]
    return files


def reachable(scripts: Iterable[Path], root: Path) -> list[Path]:
    """These files, and all that they import, directly or not."""
    files = list(scripts)
    for file in files:
        only_names = name_of(file, root).startswith(_ONLY_NAME_BACK_ENDS)
        for imported in _imported_by(file, root):
            if imported not in files and not (only_names and name_of(imported, root) in _BACK_ENDS):
                files.append(imported)
    return files


@cache
def _is_untouched(folder: Path, root: Path) -> bool:
    return not any(_edit_of(file, root) for file in source_files(folder))


def edits_behind(scripts: Iterable[Path], root: Path) -> Edits:
    """Those in these files, and in all that they import. `root` is the recipe directory."""
    scripts, root = [script.parent.resolve() / script.name for script in scripts], root.resolve()
    folders = {
        script.parent
        for script in scripts
        if not script.is_relative_to(PACKAGE) or script.is_relative_to(root / "steps")
    }
    if all(_is_untouched(folder, root) for folder in (PACKAGE, *folders)):
        return {}  # The usual case, which needs no parsing.
    edits = {name_of(file, root): _edit_of(file, root) for file in reachable(scripts, root)}
    return {name: edit for name, edit in sorted(edits.items()) if edit}


def words_in_edited(scripts: Iterable[Path], root: Path) -> set[str]:
    """The words of the files that `edits_behind` names."""
    scripts, root = [script.parent.resolve() / script.name for script in scripts], root.resolve()
    texts = [file.read_text(encoding="utf-8") for file in reachable(scripts, root) if _edit_of(file, root)]
    return set(re.findall(r"\w+", " ".join(texts)))


def of_files(edits: Edits) -> Edits:
    """Without the conf keys that a step adds, as in `svm.conf --renorm`."""
    return {name: edit for name, edit in edits.items() if " --" not in name}


@cache
def release_checksum() -> str:
    """Of all the code that was shipped. For what is kept only to save time, and so must not outlive a version."""
    return checksum(SHIPPED.read_text(encoding="utf-8"))


def changed_files(then: Edits, now: Edits) -> list[str]:
    return sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
