#!/usr/bin/env bash
# Campbell's experiment on NIST SRE 2005. See README.md here, or --help.
here=$(dirname "${BASH_SOURCE[0]}")
exec "$here/../../run.sh" --recipe "$here" "$@"
