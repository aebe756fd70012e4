"""The `vcsvm` command."""

import argparse
import shutil
import sys
from pathlib import Path

import vcsvm
from vcsvm.errors import UserError, run_program
from vcsvm.io.files import new_directory

_PARTS = ("run.sh", "path.sh", "cmd.sh", "README.md", "conf", "docs", "egs", "local", "steps", "utils")


def init(target: Path) -> None:
    """Lay out a recipe directory that uses this interpreter."""
    package = Path(vcsvm.__file__).parent
    source = package / "template" if (package / "template").is_dir() else package.parent  # A wheel, or a checkout.
    with new_directory(target) as folder:
        for name in _PARTS:
            if (source / name).is_dir():
                ignore = shutil.ignore_patterns("__pycache__", "data", "exp", "download")
                shutil.copytree(source / name, folder / name, ignore=ignore, copy_function=shutil.copyfile)
            elif (source / name).is_file():
                shutil.copyfile(source / name, folder / name)
            else:
                raise UserError(f"{source / name} is missing; install vcsvm again")
        for path in filter(Path.is_file, folder.rglob("*")):
            if path.read_bytes().startswith(b"#!"):
                path.chmod(path.stat().st_mode | 0o111)
        (folder / ".interpreter").write_text(sys.executable + "\n", encoding="utf-8")
    print(f"{target} is ready. Try: {target / 'run.sh'}")


def main() -> None:
    parser = argparse.ArgumentParser("vcsvm", description="SVM speaker verification recipes.")
    parser.add_argument("--version", action="version", version=vcsvm.__version__)
    command = parser.add_subparsers(required=True).add_parser("init", help="lay out a recipe directory")
    command.add_argument("directory", type=Path, help="new, or empty")
    run_program(lambda: init(parser.parse_args().directory))
