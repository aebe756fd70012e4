#!/usr/bin/env bash
# Stages 2 to 4 of run.sh for one more front end, which has its settings in streams/NAME of a conf folder.
#
# usage, in run.sh: steps/extract_stream.sh [options of the steps] NAME OUT
set -euo pipefail
if (($# < 2)); then
  sed -n '2,4s/^# \?//p' "$0"
  exit
fi
. utils/plan.sh
stream=${*: -2:1} out=${*: -1}
opts=("${@:1:$#-2}" --stream "$stream")
ubm_set=$(plan ubm_set)

for set in $(plan audio_sets); do
  read_args audio_of "$set"
  steps/make_mfcc.py "${opts[@]}" --decoded "${out%/*}/.decoded" "${args[@]}" "$out/mfcc/$set"
done
for set in $(plan feature_sets); do
  read_args data_of "$set"
  steps/copy_feats.py "${opts[@]}" "${args[@]}" "$out/mfcc/$set"
done
for set in $(plan audio_sets) $(plan feature_sets); do
  steps/compute_vad.py "${opts[@]}" "$out/mfcc/$set" "$out/vad/$set"
done

if [[ $(plan feature_mapping_of "$stream") ]]; then
  steps/train_mapping.py "${opts[@]}" "$out/vad/$ubm_set" "$out/mapping"
fi
steps/train_ubm.py "${opts[@]}" --mapping "$out/mapping" "$out/vad/$ubm_set" "$out/ubm"

for set in $(plan speech_sets); do
  steps/extract_vectors.py "${opts[@]}" "$out/ubm" "$out/vad/$set" "$out/vectors/$set"
done
