# shellcheck shell=bash
# shellcheck disable=SC2034  # The variables are for run.sh.
# Sourced by run.sh with its arguments. It locks the experiment, goes to the recipe's directory, and sets:
#   $exp, $data         absolute paths
#   ${opts[@]}          the options that every step takes
#   ${recipe_opts[@]}   those of stage 0; empty if you bring your own data
#   $systems            as they were given
#
# `open_experiment` writes the plan: one file in $exp/.plan for each of the names below. `plan NAME` prints one, with
# blanks between its words. `read_args NAME` puts its words into ${args[@]}, which is safe for any path.
#   systems                          and of those, vector_systems and factor_systems
#   ubm_set, subspace_set, impostor_set, cohort_set, dev_set, eval_sets
#                                    the roles of sets.conf. Without a dev, dev_set is empty
#   audio_sets, feature_sets         the data dirs that have audio, and those that bring their own features
#   speech_sets, embedding_sets      those that get supervectors, and those that bring their own vectors
#   neural_sets                      those that get embeddings from the network
#   augmented_sets, scene_sets       the set that gets distorted copies, and dev in simulated scenes
#   detected_sets                    those that the speech detector works on
#   compared_system                  with scenes, the system on whose trials the recordings are compared
#   streams                          the further front ends. They are centred on the mean of centre_set
#   feature_mapping                  `true`, or empty. For a stream it is `feature_mapping_of STREAM`
#   data_of SET                      its data dir, after the options that it is read with
#   audio_of SET                     the same for make_mfcc.py, with the speech detector's output
#   embeddings_of SET                the same for extract_embeddings.py, with the network too
#   source_of SET                    the arguments of the step that distorts it
#   vectors_of SYSTEM                the directory with its vectors of each set
#   trials_of SET                    its trial list, which is read with `trial_options_of SET`
#   tests_of SET, enroll_of SET      the names of the data dirs that hold the two sides of its trials
#   subspace_options, report_options

_root=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
_script=$_root/$(basename "${BASH_SOURCE[1]}")
if [[ " $* " == *" --help "* || " $* " == *" -h "* ]]; then
  sed -n '2,/^[^#]/s/^# \?//p' "$_script"
  printf '\nstages:\n'
  sed -n 's/^if stage \([0-9]*\) "\(.*\)".*/  \1 \2/p' "$_script"
  [[ ${1:-} == --recipe ]] || set -- --recipe "$_root"
  for source in "$2"/local/prepare_*.py; do
    source=${source##*/prepare_}
    printf '\noptions of stage 0, also in conf/%s:\n' "${source%.py}.conf"
    sed 's/^/  /' "$2/conf/${source%.py}.conf"
  done
  exit 0
fi

. "$_root/path.sh"
. "$_root/cmd.sh"
. "$_root/utils/plan.sh"
export VCSVM_RUN_PID=$$ # A step ends when this shell does, even by SIGKILL.
unset VCSVM_EXP VCSVM_STAGE

# Each value comes on a line of its own, and an empty line ends a list.
_values=$(python "$_root/utils/read_run_options.py" --script "$_script" --cmd "$cmd" "$@")
exp='' data='' systems='' opts=() recipe_opts=()
{
  for _name in exp data systems _first_stage _last_stage _experiment; do IFS='' read -r "${_name?}"; done
  while IFS='' read -r _word && [[ $_word ]]; do opts+=("$_word"); done
  while IFS='' read -r _word && [[ $_word ]]; do recipe_opts+=("$_word"); done
  cat # What to tell the user.
} <<<"$_values"
cd "$_root" || exit

# The steps inherit the descriptor, so the lock lasts until the last of them is gone.
mkdir -p "${exp:?}"
exec 9>>"$exp/.lock"
_lock_status=0
flock --wait 2 9 2>/dev/null || _lock_status=$?
if ((_lock_status == 1)); then
  echo "error: another run is using $exp; wait for it, or choose another directory" >&2
  exit 1
elif ((_lock_status != 0)); then
  echo "warning: flock does not work in $exp, so nothing stops a second run there; start only one at a time" >&2
fi

exit_if_finished() {
  if ((${_first_stage:?} <= 1 && ${_last_stage:?} >= 9)) && [[ ${opts[-1]} != --force && -f $exp/.plan/.whole_run ]]; then
    if python utils/is_finished.py "$exp" "${_experiment:?}"; then
      exit 0
    fi
  fi
}

open_experiment() {
  python utils/open_experiment.py "$exp" "${_first_stage:?}" "${_last_stage:?}" "${_experiment:?}" "${opts[@]}"
  ((_last_stage > 0)) || exit 0
  export VCSVM_EXP=$exp
}

_running_stage=''
_end_stage() { # A later run can then tell the user which stage was never finished.
  if [[ $_running_stage && -f $exp/.plan/digest_of/$_running_stage ]]; then
    mkdir -p "$exp/.finished"
    cp "$exp/.plan/digest_of/$_running_stage" "$exp/.finished/"
  fi
  _running_stage=''
}

# `stage N TITLE` is true if stage N is to run. With --reuse, and in an upgrade, it is also true for stages that are
# left out. Their steps then take what is there, and compute nothing.
stage() {
  _end_stage
  if [[ -e $exp/.upgrading && ${VCSVM_EXP:-} && $1 == "$(plan last_stage)" ]]; then
    rm "$exp/.upgrading"
  fi
  export VCSVM_STAGE=$1
  if ((_first_stage <= $1 && $1 <= _last_stage)); then
    echo "stage $1: $2"
    _running_stage=${VCSVM_EXP:+$1}
  elif ! [[ ${VCSVM_EXP:-} && " $(plan stages_to_pass) " == *" $1 "* ]]; then
    unset VCSVM_STAGE
    return 1
  fi
}
