#!/usr/bin/env bash
# VoxCeleb, from audio or from embeddings. See README.md here, or --help.
here=$(dirname "${BASH_SOURCE[0]}")
exec "$here/../../run.sh" --recipe "$here" "$@"
