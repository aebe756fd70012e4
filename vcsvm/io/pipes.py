"""scp entries that end in `|`: the one place where input runs a command."""

import os
import shlex
import signal
import subprocess

from vcsvm.errors import UserError


def is_pipe(entry: str) -> bool:
    return entry.endswith("|")


def run_pipe(entry: str, root: str) -> bytes:
    """The output of the command, run by bash in `root`."""
    if not os.path.isdir(root):
        raise UserError(f"'{entry}' should run in {root}, which is not there; set --SET.root in sets.conf")
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", entry[:-1]], cwd=root, stdin=subprocess.DEVNULL, capture_output=True
    )
    # A producer that a later command cuts short, as `head` does, ends by SIGPIPE, and that is no failure.
    if done.returncode not in (0, 128 + signal.SIGPIPE) or not done.stdout:
        said = done.stderr.decode(errors="replace").strip()[-1000:]
        what = f"ended with status {done.returncode}" + ("" if done.returncode else " but wrote nothing")
        raise UserError(f"the command '{entry}' {what}" + (f": {said}" if said else ""))
    return done.stdout


def files_named(entry: str, root: str) -> list[str]:
    """The words of a command that are files: if one of them changes, so may its output."""
    try:
        words = shlex.split(entry[:-1])
    except ValueError:
        words = entry.split()
    # Kaldi's programs take their input as ark:FILE, FILE:OFFSET or --config=FILE.
    parts = {part for word in words for part in (word, *word.replace("=", ":").split(":"))}
    paths = (os.path.join(root, part) for part in sorted(parts))
    return [path for path in paths if os.path.isfile(path)]
