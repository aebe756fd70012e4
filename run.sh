#!/usr/bin/env bash
# SVM speaker verification, from Kaldi data directories to EER tables and DET curves.
# With no options it runs on simulated voices. Each step runs alone too, and has --help.
#
# usage: ./run.sh [options]
#   --data DIR       holds the Kaldi data directories train, dev and eval
#   --exp DIR        where all results go (default: in the recipe's exp/)
#   --conf DIR       overrides conf/ key by key
#   --set F.KEY=V    overrides one key of a conf file, as in ubm.num-gauss=512; may be repeated
#   --reuse EXP      takes from that experiment all that fits; a new one also starts from its options
#   --systems LIST   any of gsv,factors,ivector,neural,vectors,gmm
#   --stage N        the first stage to run
#   --stop-stage N   the last one
#   --force          redo those stages even if they are up to date
#   --nj N           parallel jobs (default: one for each core)
#   --cmd CMD        their launcher, such as utils/slurm.py (default: that of cmd.sh)
#
# An experiment remembers --data, --conf, --set and --systems. A rerun redoes only what is out of date.
set -euo pipefail

# Sets $exp, $data and ${opts[@]}, locks the experiment, and goes to this directory. See there for `stage` and `plan`.
. "$(dirname "${BASH_SOURCE[0]}")/utils/experiment.sh" "$@"

if stage 0 "prepare data"; then
  if ((${#recipe_opts[@]})); then
    steps/prepare_data.py "${opts[@]}" "${recipe_opts[@]}" "$data"
  fi
fi

# If nothing has changed since the last run of all stages, this prints its results.
exit_if_finished

if stage 1 "check data and conf"; then
  steps/check_data.py "${opts[@]}" --systems "$systems" "$data"
fi

# Writes the plan, from the data and the settings. From here on, a step stops if one of its inputs is out of date.
open_experiment
systems=$(plan systems)
ubm_set=$(plan ubm_set)
subspace_set=$(plan subspace_set)
impostor_set=$(plan impostor_set)
cohort_set=$(plan cohort_set)
dev_set=$(plan dev_set)
eval_sets=$(plan eval_sets)

if stage 2 "augmentation, MFCC and VAD"; then
  for set in $(plan augmented_sets); do
    read_args source_of "$set"
    steps/augment_data_dir.py "${opts[@]}" "${args[@]}" "$exp/augmented/$set"
  done
  for set in $(plan scene_sets); do
    read_args source_of "$set"
    steps/make_scenes.py "${opts[@]}" "${args[@]}" "$exp/augmented/$set"
  done
  for set in $(plan detected_sets); do
    read_args data_of "$set"
    steps/detect_speech.py "${opts[@]}" "${args[@]}" "$exp/speech/$set"
  done
  for set in $(plan audio_sets); do
    read_args audio_of "$set"
    steps/make_mfcc.py "${opts[@]}" "${args[@]}" "$exp/mfcc/$set"
  done
  for set in $(plan feature_sets); do
    read_args data_of "$set"
    steps/copy_feats.py "${opts[@]}" "${args[@]}" "$exp/mfcc/$set"
  done
  for set in $(plan audio_sets) $(plan feature_sets); do
    steps/compute_vad.py "${opts[@]}" "$exp/mfcc/$set" "$exp/vad/$set"
  done
fi

if stage 3 "UBM"; then
  if [[ $(plan feature_mapping) ]]; then
    steps/train_mapping.py "${opts[@]}" "$exp/vad/$ubm_set" "$exp/mapping"
  fi
  if [[ $(plan speech_sets) ]]; then
    steps/train_ubm.py "${opts[@]}" --mapping "$exp/mapping" "$exp/vad/$ubm_set" "$exp/ubm"
  fi
fi

join_streams() { # SET
  local stream centre centres parts=("$exp/gsv/vectors/$1")
  centre=$(plan centre_set)
  centres=(--centre "$exp/gsv/vectors/$centre")
  for stream in $(plan streams); do
    centres+=(--centre "$exp/streams/$stream/vectors/$centre")
    parts+=("$exp/streams/$stream/vectors/$1")
  done
  steps/join_vectors.py "${opts[@]}" "${centres[@]}" "${parts[@]}" "$exp/gsv/joined/$1"
}

if stage 4 "supervectors and embeddings"; then
  for set in $(plan speech_sets); do
    steps/extract_vectors.py "${opts[@]}" "$exp/ubm" "$exp/vad/$set" "$exp/gsv/vectors/$set"
  done
  rm -rf "$exp/streams/.decoded" # An interrupted run may have left it.
  if [[ $(plan streams) ]]; then
    for stream in $(plan streams); do
      steps/extract_stream.sh "${opts[@]}" "$stream" "$exp/streams/$stream"
    done
    rm -rf "$exp/streams/.decoded" # The first stream kept the decoded audio for the others.
    for set in $(plan speech_sets); do
      join_streams "$set"
    done
  fi
  for set in $(plan neural_sets); do
    read_args embeddings_of "$set"
    steps/extract_embeddings.py "${opts[@]}" "${args[@]}" "$exp/neural/vectors/$set"
  done
  for set in $(plan embedding_sets); do
    read_args data_of "$set"
    steps/copy_vectors.py "${opts[@]}" "${args[@]}" "$exp/vectors/vectors/$set"
  done
fi

# A directory of supervectors is a feature directory too, and has the statistics that factors are made from.
if stage 5 "factor analysis"; then
  for system in $(plan factor_systems); do
    steps/train_factors.py "${opts[@]}" --system "$system" \
      "$exp/ubm" "$exp/gsv/vectors/$subspace_set" "$exp/$system/extractor"
    for set in $(plan speech_sets); do
      steps/extract_vectors.py "${opts[@]}" "$exp/$system/extractor" "$exp/gsv/vectors/$set" "$exp/$system/vectors/$set"
    done
  done
fi

if stage 6 "subspaces U and V"; then
  for system in $(plan vector_systems); do
    vectors=$(plan vectors_of "$system")
    read_args subspace_options
    steps/train_subspaces.py "${opts[@]}" "${args[@]}" --impostors "$vectors/$impostor_set" \
      --cohort "$vectors/$cohort_set" "$vectors/$subspace_set" "$exp/$system/subspaces"
  done
fi

has_vectors() { # SYSTEM
  [[ " $(plan vector_systems) " == *" $1 "* ]]
}

score() { # SYSTEM SET OUT [OPTION...]
  local system=$1 set=$2 out=$3 trials tests enroll vectors
  shift 3
  trials=$(plan trials_of "$set") tests=$(plan tests_of "$set") enroll=$(plan enroll_of "$set")
  read_args trial_options_of "$set"
  if has_vectors "$system"; then
    vectors=$(plan vectors_of "$system")
    steps/score_trials.py "${opts[@]}" "${args[@]}" "$@" --enroll "$vectors/$enroll" \
      "$exp/$system/subspaces" "$vectors/$tests" "$trials" "$out"
  else
    steps/score_gmm.py "${opts[@]}" "${args[@]}" "$@" --enroll "$exp/gsv/vectors/$enroll" \
      --cohort "$exp/gsv/vectors/$cohort_set" "$exp/ubm" "$exp/gsv/vectors/$tests" "$trials" "$out"
  fi
}

if stage 7 "sweep on dev"; then
  if [[ $dev_set ]]; then
    for system in $systems; do
      score "$system" "$dev_set" "$exp/$system/scores/$dev_set"
    done
  fi
fi

if stage 8 "score eval"; then
  for system in $systems; do
    points=()
    if has_vectors "$system" && [[ $dev_set ]]; then
      steps/tune_points.py "${opts[@]}" "$exp/$system/scores/$dev_set" "$exp/$system/tuning"
      points=(--tuning "$exp/$system/tuning")
    elif has_vectors "$system"; then
      points=(--points pinned)
    fi
    score_dirs=("$exp/$system/scores/$dev_set")
    for set in $eval_sets $(plan scene_sets); do
      score "$system" "$set" "$exp/$system/scores/$set" "${points[@]}"
      score_dirs+=("$exp/$system/scores/$set")
    done
    # Scores shift with the number of enrolment utterances, so calibration needs dev with other numbers too.
    if [[ $dev_set ]] && utils/enrolments_differ.py "${score_dirs[@]}"; then
      score "$system" "$dev_set" "$exp/$system/varied" "${points[@]}" --vary-enrolment
    fi
    if [[ $system == "$(plan compared_system)" ]]; then
      steps/compare_recordings.py "${opts[@]}" "${score_dirs[@]}" "$exp/quality"
    fi
  done
fi

if stage 9 "calibration, tables, figures and report"; then
  read_args report_options
  score_dirs=()
  for system in $systems; do
    for set in $dev_set $eval_sets; do
      score_dirs+=("$exp/$system/scores/$set")
    done
    args+=(--varied "$exp/$system/varied")
    for set in $(plan scene_sets); do
      args+=(--scenes "$exp/$system/scores/$set" --quality "$exp/quality")
    done
  done
  steps/make_report.py "${opts[@]}" "${args[@]}" "${score_dirs[@]}" "$exp/report"
fi
