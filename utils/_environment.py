"""Imported first by every program here: if path.sh has not been sourced, start the program again under it."""

import importlib.util
import os
import sys
from pathlib import Path

# Other folders link to this file, or hold a copy after `vcsvm init`.
_ROOT = str(next(folder for folder in Path(__file__).resolve().parents if (folder / "path.sh").exists()))

if os.environ.get("VCSVM_ROOT") != _ROOT or not all(map(importlib.util.find_spec, ("vcsvm", "kaldiio"))):
    if os.environ.get("VCSVM_RESTARTED") == sys.argv[0]:
        sys.exit(f"error: {sys.executable} lacks vcsvm's packages; install them with: pip install {_ROOT}")
    os.environ["VCSVM_RESTARTED"] = sys.argv[0]
    if "--job" in sys.argv:  # A command from a log names the interpreter that ran it.
        os.environ.setdefault("VCSVM_PYTHON", sys.executable)
    os.execvp("bash", ["bash", "-c", '. "$0/path.sh" && exec python "$@"', _ROOT, *sys.argv])
os.environ.pop("VCSVM_RESTARTED", None)
