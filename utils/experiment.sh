# shellcheck shell=bash
# shellcheck disable=SC2034  # The variables are for run.sh.
# Sourced by run.sh with its arguments. It sets:
#   $exp, $data      absolute paths
#   ${opts[@]}       the options that every step takes
#   $prepares_data   true if a recipe writes $data, with ${recipe_opts[@]}
# `stage N TITLE` is true if stage N is to run. After `open_experiment`, these hold names, separated by blanks:
#   $systems, and of those $vector_systems and $factor_systems; $feature_mapping is true or false
#   $ubm_set, $subspace_set, $impostor_set, $cohort_set, $dev_set, $eval_sets: the roles of sets.conf. Without a dev,
#     $dev_set is empty. Without a train, another set stands in for it, and $untrained is the option that says so
#   $audio_sets, $feature_sets: the directories that have audio, and those that bring their own features
#   $speech_sets, $embedding_sets: those that get supervectors, and those that bring their own vectors
#   $streams: the further front ends. `locate_stream NAME` sets ${stream_opts[@]}, and $stream_mapping to true or false
#   $augmented_set, $scene_set: the set that gets distorted copies, and dev in simulated scenes; either may be empty.
#     ${augment_args[@]} and ${scene_args[@]} are the options and inputs of the steps that make them
# `locate SET` sets $dir and ${dir_opts[@]} to where its data is, with any copies. $speech is where the speech detector
# writes, or empty if it is not used. For a set with trials it also sets $trials and ${trial_opts[@]}, and $tests and
# $enroll to the names of the directories that hold the two sides.

recipe_root=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
if [[ " $* " == *" --help "* || " $* " == *" -h "* ]]; then
  sed -n '2,/^[^#]/s/^# \?//p' "$recipe_root/run.sh"
  printf '\nstages:\n'
  sed -n 's/^if stage \([0-9]*\) "\(.*\)".*/  \1 \2/p' "$recipe_root/run.sh"
  [[ ${1:-} == --recipe ]] || set -- --recipe "$recipe_root"
  for source in "$2"/local/prepare_*.py; do
    source=${source##*/prepare_}
    printf '\noptions of stage 0, also in conf/%s:\n' "${source%.py}.conf"
    sed 's/^/  /' "$2/conf/${source%.py}.conf"
  done
  exit 0
fi

exp='' data='' systems='' stage='' stop_stage='' prepares_data='' opts=() recipe_opts=()
vector_systems='' factor_systems='' feature_mapping=''
ubm_set='' subspace_set='' impostor_set='' cohort_set='' dev_set='' eval_sets='' untrained=''
audio_sets='' feature_sets='' speech_sets='' embedding_sets='' streams='' stream_mapping='' stream_opts=()
augmented_set='' scene_set='' augment_args=() scene_args=()
dir='' speech='' trials='' tests='' enroll='' dir_opts=() trial_opts=()

. "$recipe_root/path.sh"
. "$recipe_root/cmd.sh"
export VCSVM_RUN_PID=$$ # A step ends when this shell does, even by SIGKILL.

# The tools print assignments in which every value is quoted.
assignments=$(python "$recipe_root/utils/read_run_options.py" --cmd "$cmd" "$@")
eval "$assignments"
cd "$recipe_root" || exit

# The steps inherit the descriptor, so the lock lasts until the last of them is gone.
mkdir -p "$exp"
exec 9>>"$exp/.lock"
lock_status=0
flock --wait 2 9 2>/dev/null || lock_status=$?
if ((lock_status == 1)); then
  echo "error: another run is using $exp; wait for it, or choose another directory" >&2
  exit 1
elif ((lock_status != 0)); then
  echo "warning: flock does not work in $exp, so nothing stops a second run there; start only one at a time" >&2
fi

stage() {
  ((stage <= $1 && $1 <= stop_stage)) && echo "stage $1: $2"
}

open_experiment() {
  assignments=$(python utils/open_experiment.py "$exp" "$stage" "$stop_stage" "${opts[@]}")
  eval "$assignments"
}
