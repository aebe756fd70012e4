#!/usr/bin/env bash
# SVM speaker verification, from data directories to EER tables and DET curves.
# With no options it runs on simulated voices. ./run.sh --help lists the options.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")

if [[ ${1:-} != --started ]]; then
  . "$here/path.sh"
  . "$here/cmd.sh"
  # This reads the options, locks the experiment, and comes back here with --started.
  exec python -P -m vcsvm.recipe.start "$0" --cmd "$cmd" "$@"
fi
exp=$2 stage=$3 stop_stage=$4 nj=$5 cmd=$6

run_stage() {
  local number=$1 step=$2 title=$3
  if ((stage <= number && number <= stop_stage)); then
    echo "stage $number: $title"
    python "$here/steps/$step" --nj "$nj" --cmd "$cmd" "$exp"
  fi
}

run_stage 0 prepare_data.py    "prepare data"
run_stage 1 check_data.py      "check data and conf"
run_stage 2 make_features.py   "MFCC and VAD"
run_stage 3 train_ubm.py       "UBM"
run_stage 4 extract_vectors.py "statistics and supervectors"
run_stage 5 train_factors.py   "factor analysis"
run_stage 6 train_subspaces.py "subspaces U and V"
run_stage 7 sweep_dev.py       "sweep on dev"
run_stage 8 score_eval.py      "score eval"
run_stage 9 make_report.py     "tables, figures and report"
