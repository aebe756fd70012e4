#!/usr/bin/env bash
# Speaker verification on LibriSpeech, clean or through a simulated telephone channel. See README.md here, or --help.
here=$(dirname "${BASH_SOURCE[0]}")
exec "$here/../../run.sh" --recipe "$here" "$@"
