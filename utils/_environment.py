"""Imported first by every program here: if path.sh has not been sourced, start the program again under it."""

import importlib.util
import os
import sys

_ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))

if os.environ.get("VCSVM_ROOT") != _ROOT or not all(map(importlib.util.find_spec, ("vcsvm", "kaldiio"))):
    if os.environ.get("VCSVM_RESTARTED") == sys.argv[0]:
        sys.exit(f"error: {sys.executable} lacks vcsvm's packages; install them with: pip install {_ROOT}")
    os.environ["VCSVM_RESTARTED"] = sys.argv[0]
    os.execvp("bash", ["bash", "-c", '. "$0/path.sh" && exec python "$@"', _ROOT, *sys.argv])
os.environ.pop("VCSVM_RESTARTED", None)
