#!/usr/bin/env bash
# The experiments behind the verdicts of RESULTS.md: every fold of both conditions, with the papers' settings and ours.
# usage: egs/librispeech/local/run_folds.sh [OPTION...]    The options go to run.sh, as --corpus DIR does.
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
[[ " $* " != *" --help "* ]] || { sed -n '2,3s/^# //p' "$0"; exit; }

# Only what the claims need, on a grid that reaches from nearly no compensation to nearly NAP.
methods=none,nap,vcsvm-equal,vcsvm-weighted
sweep=(
  --systems "gsv,factors,gmm" --set sets.eval=eval --set report.fuse= --set report.figures=false
  --set "sweep.xi=0.3,1,3,10,22,100,1000" --set "sweep_factors.methods=$methods"
  --set "sweep_gsv.methods=$methods,vcsvm-speaker,vcsvm-combined:corank=64/256:xi=10/100:gamma=0.3/1/3"
)
enrolment=(--systems gsv --set sweep_gsv.methods=none --set "sets.eval=eval,eval_1utt,eval_3utt,eval_8utt")

for condition in clean telephone; do
  for fold in 1 2 3; do
    for settings in paper ours; do
      exp=$recipe/exp/folds/${settings}_${condition}_$fold conf=''
      [[ $settings == ours ]] || conf=$recipe/../../conf/paper
      "$recipe/run.sh" --exp "$exp" --condition "$condition" --fold "$fold" --conf "$conf" "${sweep[@]}" "$@"
      "$recipe/run.sh" --exp "${exp}_enrolment" --reuse "$exp" "${enrolment[@]}" "$@"
    done
  done
done
