# shellcheck shell=bash
# Read the plan of the experiment that run.sh is running. utils/experiment.sh lists its names.

read_args() { # NAME [SET]: puts its words into ${args[@]}
  mapfile -t args <"${VCSVM_EXP:?this is for run.sh, after open_experiment}/.plan/$1${2:+/$2}"
}

plan() { # NAME [SET]: prints its words
  local args
  read_args "$@" && printf '%s\n' "${args[*]}"
}
