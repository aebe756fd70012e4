#!/usr/bin/env bash
# The experiments behind the neural columns of RESULTS.md. Each recording goes through the network once for all folds.
# usage: egs/librispeech/local/run_neural_folds.sh MODEL [OPTION...]    The options go to run.sh, as --corpus DIR does.
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if (($# == 0)) || [[ " $* " == *" --help "* ]]; then
  sed -n '2,3s/^# //p' "$0"
  exit
fi
model=$1
shift

# The default sweep of the system, and the one further method that the claims need.
methods=$(sed -n 's/^--methods=//p' "$recipe/../../conf/sweep_neural.conf"),vcsvm-equal
options=(
  --systems neural --set "neural.model=$model" --set "sweep_neural.methods=$methods"
  --set sets.eval=eval --set report.fuse= --set report.figures=false
)

for condition in clean telephone; do
  earlier=()
  for fold in 1 2 3; do
    exp=$recipe/exp/folds/neural_${condition}_$fold
    "$recipe/run.sh" --exp "$exp" --condition "$condition" --fold "$fold" "${options[@]}" "${earlier[@]}" "$@"
    earlier+=(--reuse "$exp")
  done
done
