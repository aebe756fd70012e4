#!/usr/bin/env bash
# The experiments behind the verdicts of RESULTS.md: every fold of both conditions, with the papers' settings and ours.
# usage: egs/librispeech/local/run_folds.sh [OPTION...]    The options go to run.sh, as --corpus DIR does.
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
[[ " $* " != *" --help "* ]] || { sed -n '2,3s/^# //p' "$0"; exit; }

# Only what the claims need, on a grid that reaches from nearly no compensation to nearly NAP.
methods=none,nap,vcsvm-equal,vcsvm-weighted
sweep=(
  --systems "gsv,factors,gmm" --set report.fuse= --set report.figures=false --set "sweep.xi=0.1,0.3,1,3,10,22,100,1000"
  --set "sweep_factors.methods=$methods"
  --set "sweep_gsv.methods=$methods,vcsvm-speaker,vcsvm-combined:xi=3/22/100/1000:gamma=0.3/1/3"
)
for condition in clean telephone; do
  for fold in 1 2 3; do
    run=("$recipe/run.sh" --condition "$condition" --fold "$fold" "${sweep[@]}" "$@")
    "${run[@]}" --exp "$recipe/exp/folds/paper_${condition}_$fold" --conf "$recipe/../../conf/paper"
    "${run[@]}" --exp "$recipe/exp/folds/ours_${condition}_$fold"
  done
done
