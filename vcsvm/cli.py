"""The `vcsvm` command."""

import argparse
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import vcsvm
from vcsvm.conf.options import positive
from vcsvm.errors import UserError, run_program
from vcsvm.io.files import new_directory
from vcsvm.jobs.machine import cores

_PARTS = ("run.sh", "path.sh", "cmd.sh", "README.md", "conf", "docs", "egs", "local", "steps", "utils")
_RECORDING = "audio, or for a system of embeddings a vector as .npy, .npz or text"
_POSITIONAL_HELP = {
    "directory": "new, or empty",
    "exp": "a finished experiment",
    "system": "the directory of a trained system",
    "data": "a Kaldi data dir",
    "trials": "`model test` on each line; labels are not needed",
    "out": "the file to write",
    "speakers": "a store of enrolled speakers, which is made on first use",
    "name": "the speaker's",
    "file": _RECORDING,
    "files": _RECORDING,
}


def init(target: Path) -> None:
    """Lay out a recipe directory that uses this interpreter."""
    from vcsvm.recipes import scripts_home

    source = scripts_home()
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("vcsvm", description="SVM speaker verification: recipes, and trained systems.")
    parser.add_argument("--version", action="version", version=vcsvm.__version__)
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")

    def command(name: str, about: str, *positionals: str) -> Callable[..., object]:
        add = commands.add_parser(name, help=about, description=about, allow_abbrev=False).add_argument
        for positional in positionals:
            kind = str if positional == "name" else Path
            add(
                positional,
                type=kind,
                metavar=positional.upper().replace("FILES", "FILE"),
                nargs="+" if positional == "files" else None,
                help=_POSITIONAL_HELP[positional],
            )
        if "speakers" in positionals:
            add("--channel", type=int, choices=range(8), metavar="N", help="of audio whose channels differ, from 0")
        return add

    command("init", "lay out a recipe directory", "directory")
    add = command("export", "write an experiment's best system on dev into a new directory", "exp", "system")
    add("--system", dest="of_system", default="", metavar="S", help="such as gsv, or fusion")
    add("--method", default="", metavar="M", help="at its tuned point; or a point of dev, as in nap:corank=16")
    add("--as-is", action="store_true", help="even if its settings, its data or the code have changed since it was run")
    add("--exact", action="store_true", help="do not round the vectors of a large system to make it smaller")
    add = command("score", "write `model test llr` for each trial", "system", "data", "trials", "out")
    add("--enroll", type=Path, metavar="DIR", help="holds the enrolment (default: DATA_enroll if it exists, else DATA)")
    add("--model2utt", type=Path, metavar="FILE", help="the models (default: that of DATA)")
    add("--scp", type=Path, metavar="FILE", help="to read in place of DATA's own; the enrolment's has the same name")
    add("--columns", default="", metavar="LIST", help="what the columns of TRIALS are, as in model,test,-")
    add("--nj", type=positive, default=cores(), metavar="N", help="threads (default: one for each core)")
    add = command("enrol", "add a speaker to a store", "system", "speakers", "name", "files")
    add("--replace", action="store_true", help="if the store has that name already")
    command("verify", "print the LLR, and accept or reject", "system", "speakers", "name", "file")
    add = command("identify", "print the best names with their LLRs, or none of them", "system", "speakers", "files")
    add("--top", type=positive, default=5, metavar="N", help="names for one file, at most (default: %(default)s)")
    return parser


def main() -> None:
    def run() -> None:
        words = sys.argv[1:]
        if words[:1] == ["enroll"]:
            words[0] = "enrol"
        options = _parser().parse_args(words)
        if options.command == "init":
            init(options.directory)
            return
        from vcsvm.trained import commands

        warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
        getattr(commands, options.command)(options)

    run_program(run)
