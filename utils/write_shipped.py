#!/usr/bin/env python3
"""Write vcsvm/shipped.json, which says what code counts as unedited. Run it for a commit to vcsvm itself.

After that, the edits that you have made no longer make anything out of date.
"""

import argparse
import json
import sys

import _environment  # noqa: F401

from vcsvm.edits import PACKAGE, SHIPPED, checksum, code_checksum, name_of, source_files
from vcsvm.recipes import root
from vcsvm.script import Script


def shipped_text() -> str:
    checksums = Script(root() / "run.sh").checksums()
    for folder in (PACKAGE, root() / "steps", root() / "local", *root().glob("egs/*/local")):
        for file in source_files(folder):
            text = file.read_text(encoding="utf-8")
            checksums[name_of(file, root())] = [checksum(text), code_checksum(text, file.suffix)]
    lines = [f" {json.dumps(name)}: {json.dumps(checksums[name])}" for name in sorted(checksums)]
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether the file is up to date")
    if not parser.parse_args().check:
        SHIPPED.write_text(shipped_text(), encoding="utf-8")
    elif SHIPPED.read_text(encoding="utf-8") != shipped_text():
        sys.exit(f"error: {SHIPPED} is out of date; run utils/write_shipped.py")
