#!/usr/bin/env bash
# Karam's experiments on NIST SRE 2006 and 2008. See README.md here, or --help.
here=$(dirname "${BASH_SOURCE[0]}")
exec "$here/../../run.sh" --recipe "$here" "$@"
