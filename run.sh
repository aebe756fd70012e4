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
#   --systems LIST   any of gsv,factors,ivector,vectors,gmm
#   --stage N        the first stage to run
#   --stop-stage N   the last one
#   --force          redo those stages even if they are up to date
#   --nj N           parallel jobs (default: one for each core)
#   --cmd CMD        their launcher, such as utils/slurm.py (default: that of cmd.sh)
#
# An experiment remembers --data, --conf, --set and --systems. A rerun redoes only what is out of date.
set -euo pipefail

# Sets $exp, $data and ${opts[@]}, locks the experiment, and goes to this directory. See there for `stage` and `locate`.
. "$(dirname "${BASH_SOURCE[0]}")/utils/experiment.sh" "$@"

if stage 0 "prepare data"; then
  if $prepares_data; then
    steps/prepare_data.py "${opts[@]}" "${recipe_opts[@]}" "$data"
  fi
fi

if stage 1 "check data and conf"; then
  steps/check_data.py "${opts[@]}" --systems "$systems" "$data"
fi

# Names the sets and the systems. It stops if an output of a stage before --stage is out of date.
open_experiment

if stage 2 "augmentation, MFCC and VAD"; then
  if [[ $augmented_set ]]; then
    steps/augment_data_dir.py "${opts[@]}" "${augment_args[@]}" "$exp/augmented/$augmented_set"
  fi
  if [[ $scene_set ]]; then
    steps/make_scenes.py "${opts[@]}" "${scene_args[@]}" "$exp/augmented/$scene_set"
  fi
  for set in $audio_sets; do
    locate "$set"
    if [[ $speech ]]; then
      steps/detect_speech.py "${opts[@]}" "${dir_opts[@]}" "$dir" "$speech"
    fi
    steps/make_mfcc.py "${opts[@]}" "${dir_opts[@]}" --speech "$speech" "$dir" "$exp/mfcc/$set"
  done
  for set in $feature_sets; do
    locate "$set"
    steps/copy_feats.py "${opts[@]}" "${dir_opts[@]}" "$dir" "$exp/mfcc/$set"
  done
  for set in $audio_sets $feature_sets; do
    steps/compute_vad.py "${opts[@]}" "$exp/mfcc/$set" "$exp/vad/$set"
  done
fi

if stage 3 "UBM"; then
  if $feature_mapping; then
    steps/train_mapping.py "${opts[@]}" "$exp/vad/$ubm_set" "$exp/mapping"
  fi
  if [[ $speech_sets ]]; then
    steps/train_ubm.py "${opts[@]}" --mapping "$exp/mapping" "$exp/vad/$ubm_set" "$exp/ubm"
  fi
fi

extract_stream() { # NAME: stages 2 to 4 for one more front end
  local own=$exp/streams/$1 set
  locate_stream "$1"
  for set in $audio_sets $feature_sets; do
    locate "$set"
    local step=make_mfcc
    [[ " $audio_sets " == *" $set "* ]] || step=copy_feats
    "steps/$step.py" "${stream_opts[@]}" "${dir_opts[@]}" ${speech:+"--speech=$speech"} "$dir" "$own/mfcc/$set"
    steps/compute_vad.py "${stream_opts[@]}" "$own/mfcc/$set" "$own/vad/$set"
  done
  if $stream_mapping; then steps/train_mapping.py "${stream_opts[@]}" "$own/vad/$ubm_set" "$own/mapping"; fi
  steps/train_ubm.py "${stream_opts[@]}" --mapping "$own/mapping" "$own/vad/$ubm_set" "$own/ubm"
  for set in $speech_sets; do
    steps/extract_vectors.py "${stream_opts[@]}" "$own/ubm" "$own/vad/$set" "$own/vectors/$set"
  done
}

if stage 4 "statistics and supervectors"; then
  for set in $speech_sets; do
    steps/extract_vectors.py "${opts[@]}" "$exp/ubm" "$exp/vad/$set" "$exp/gsv/vectors/$set"
  done
  parts=("$exp/gsv/vectors")
  for stream in $streams; do
    extract_stream "$stream"
    parts+=("$exp/streams/$stream/vectors")
  done
  centres=("${parts[@]/%//"$impostor_set"}")
  for set in ${streams:+$speech_sets}; do
    steps/join_vectors.py "${opts[@]}" "${centres[@]/#/--centre=}" "${parts[@]/%//"$set"}" "$exp/gsv/joined/$set"
  done
  for set in $embedding_sets; do
    locate "$set"
    steps/copy_vectors.py "${opts[@]}" "${dir_opts[@]}" "$dir" "$exp/vectors/vectors/$set"
  done
fi

# A directory of supervectors is a feature directory too, and has the statistics that factors are made from.
if stage 5 "factor analysis"; then
  for system in $factor_systems; do
    steps/train_factors.py "${opts[@]}" --system "$system" \
      "$exp/ubm" "$exp/gsv/vectors/$subspace_set" "$exp/$system/extractor"
    for set in $speech_sets; do
      steps/extract_vectors.py "${opts[@]}" "$exp/$system/extractor" "$exp/gsv/vectors/$set" "$exp/$system/vectors/$set"
    done
  done
fi

vectors_of() { # SYSTEM
  vectors=$exp/$1/vectors
  if [[ $1 == gsv && $streams ]]; then vectors=$exp/gsv/joined; fi
}

if stage 6 "subspaces U and V"; then
  for system in $vector_systems; do
    vectors_of "$system"
    steps/train_subspaces.py "${opts[@]}" --impostors "$vectors/$impostor_set" --cohort "$vectors/$cohort_set" \
      ${untrained:+"$untrained"} "$vectors/$subspace_set" "$exp/$system/subspaces"
  done
fi

score() { # SYSTEM SET OUT [OPTION...]
  vectors_of "$1"
  locate "$2"
  if [[ " $vector_systems " == *" $1 "* ]]; then
    steps/score_trials.py "${opts[@]}" "${trial_opts[@]}" "${@:4}" --enroll "$vectors/$enroll" \
      "$exp/$1/subspaces" "$vectors/$tests" "$trials" "$3"
  else
    steps/score_gmm.py "${opts[@]}" "${trial_opts[@]}" "${@:4}" --enroll "$exp/gsv/vectors/$enroll" \
      --cohort "$exp/gsv/vectors/$cohort_set" "$exp/ubm" "$exp/gsv/vectors/$tests" "$trials" "$3"
  fi
}

if stage 7 "sweep on dev"; then
  for system in ${dev_set:+$systems}; do
    score "$system" "$dev_set" "$exp/$system/scores/$dev_set"
  done
fi

if stage 8 "score eval"; then
  for system in $systems; do
    scores=$exp/$system/scores points='' score_dirs=("$exp/$system/scores/$dev_set")
    if [[ " $vector_systems " == *" $system "* ]]; then
      points=pinned
      if [[ $dev_set ]]; then
        steps/tune_points.py "${opts[@]}" "$scores/$dev_set" "$exp/$system/tuning"
        points=$(<"$exp/$system/tuning/points")
      fi
      points=--points=$points
    fi
    for set in $eval_sets; do
      score "$system" "$set" "$scores/$set" ${points:+"$points"}
      score_dirs+=("$scores/$set")
    done
    if [[ $scene_set ]]; then
      score "$system" "$scene_set" "$scores/$scene_set" ${points:+"$points"}
      score_dirs+=("$scores/$scene_set")
    fi
    # Scores shift with the number of enrolment utterances, so calibration needs dev with other numbers too.
    if [[ $dev_set ]] && utils/enrolments_differ.py "${score_dirs[@]}"; then
      score "$system" "$dev_set" "$exp/$system/varied" ${points:+"$points"} --vary-enrolment
    fi
  done
  if [[ $scene_set ]]; then # All systems have the same trials, so the last one's will do.
    steps/compare_recordings.py "${opts[@]}" "${score_dirs[@]}" "$exp/quality"
  fi
fi

if stage 9 "calibration, tables, figures and report"; then
  score_dirs=() report_opts=(--description "$data/description.txt")
  [[ $dev_set ]] || report_opts+=(--no-dev)
  if $prepares_data; then report_opts+=(--across-sessions); fi
  for system in $systems; do
    for set in $dev_set $eval_sets; do score_dirs+=("$exp/$system/scores/$set"); done
    report_opts+=(--varied "$exp/$system/varied")
    [[ ! $scene_set ]] || report_opts+=(--scenes "$exp/$system/scores/$scene_set" --quality "$exp/quality")
  done
  steps/make_report.py "${opts[@]}" "${report_opts[@]}" "${score_dirs[@]}" "$exp/report"
fi
