#!/usr/bin/env bash
# Kaldi's i-vector/PLDA recipe on our data directories: the peer for accuracy and for end-to-end time.
# usage: [SETTING=VALUE...] benchmarks/kaldi_ivector.sh DATA OUT [WORK]
# Kaldi's programs must be on PATH, and paths must be free of spaces. Two jobs run, on one thread each.
# Writes OUT/{train,dev,eval}.ivector.scp, OUT/scores/{dev,eval}.ldaN for each LDA size (0 is none), and OUT/seconds,
# the time to the first scores. Runs on the same DATA that share WORK share its features, UBMs and alignments.
#
# The settings are below. Their defaults are those of Kaldi's sre08 recipe, but for the two sizes. conda-forge's build
# has no fgmm programs, so frames are aligned by the diagonal UBM, once for all passes. Both save Kaldi time.
set -euo pipefail
: "${num_gauss:=512}" "${ivector_dim:=200}" "${posterior_scale:=1}"
: "${cmn_window:=300}" "${delta_window:=3}" "${vad_threshold:=5.5}"
[[ $# -ge 2 ]] || { sed -n '2,6s/^# //p' "$0" >&2; exit 2; }
data=$1 out=$2
feats=${3:-$out}/cmn$cmn_window-delta$delta_window-vad$vad_threshold
ubm=$feats/ubm$num_gauss
export LC_ALL=C OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
mkdir -p "$out/scores" "$ubm"
exec 2>"$out/log"

both() { "$@" 0 & local first=$!; "$@" 1; wait "$first"; }

features() {
  local part=$feats/$1.$2
  sort "$data/$1/wav.scp" | awk -v job="$2" 'NR % 2 == job' >"$part.wav.scp"
  compute-mfcc-feats --sample-frequency=8000 --frame-length=20 --high-freq=3700 --num-ceps=20 \
    "scp:$part.wav.scp" "ark:$part.raw.ark"
  compute-vad "--vad-energy-threshold=$vad_threshold" --vad-energy-mean-scale=0.5 "ark:$part.raw.ark" "ark:$part.vad.ark"
  add-deltas "--delta-window=$delta_window" --delta-order=2 "ark:$part.raw.ark" ark:- |
    apply-cmvn-sliding --norm-vars=false --center=true "--cmn-window=$cmn_window" ark:- ark:- |
    select-voiced-frames ark:- "ark,s,cs:$part.vad.ark" "ark:$part.ark"
  rm "$part.raw.ark"
}
subsample() {
  subsample-feats --n=5 "ark:$feats/train.$1.ark" "ark:$ubm/sub.$1.ark"
  gmm-gselect --n=30 "$ubm/final.dubm" "ark:$ubm/sub.$1.ark" "ark:$ubm/gselect.$1"
}
ubm_stats() {
  gmm-global-acc-stats "--gselect=ark,s,cs:$ubm/gselect.$1" "$ubm/final.dubm" "ark:$ubm/sub.$1.ark" "$ubm/acc.$1"
}
align() { gmm-global-get-post --n=20 --min-post=0.025 "$ubm/final.dubm" "ark:$feats/$1.$2.ark" "ark:$ubm/$1.$2.post"; }
posteriors() { echo "ark,s,cs:scale-post ark:$ubm/$1.$2.post $posterior_scale ark:- |"; }
extractor_stats() {
  ivector-extractor-acc-stats --num-threads=1 "$out/final.ie" \
    "ark:$feats/train.$1.ark" "$(posteriors train "$1")" "$out/acc.$1"
}
extract() {
  ivector-extract "$out/final.ie" "ark:$feats/$1.$2.ark" "$(posteriors "$1" "$2")" \
    "ark,scp:$out/$1.$2.ivector.ark,$out/$1.$2.ivector.scp"
}
score() {
  local lda=$1 set project=(copy-vector)
  if ((lda)); then
    ivector-compute-lda --total-covariance-factor=0.0 --dim="$lda" \
      "ark:ivector-subtract-global-mean $out/mean.vec scp:$out/train.ivector.scp ark:- |" \
      "ark:$data/train/utt2spk" "$out/lda.mat"
    project=(ivector-transform "$out/lda.mat")
  fi
  for set in train dev eval; do
    ivector-subtract-global-mean "$out/mean.vec" "scp:$out/$set.ivector.scp" ark:- |
      "${project[@]}" ark:- ark:- | ivector-normalize-length ark:- "ark:$out/$set.unit.ark"
  done
  ivector-compute-plda "ark:$data/train/spk2utt" "ark:$out/train.unit.ark" "$out/plda"
  for set in dev eval; do
    ivector-plda-scoring "$out/plda" "ark:$out/$set.unit.ark" "ark:$out/$set.unit.ark" \
      "cut -d' ' -f1,2 $data/$set/trials |" "$out/scores/$set.lda$lda"
  done
}

if [[ ! -e $feats/whole ]]; then
  for set in train dev eval; do both features "$set"; done
  touch "$feats/whole"
fi
if [[ ! -e $ubm/whole ]]; then
  gmm-global-init-from-feats --num-threads=2 --num-frames=500000 "--num-gauss=$num_gauss" \
    --num-gauss-init=$((num_gauss / 2)) --num-iters=20 --min-gaussian-weight=0.0001 \
    "ark:cat $feats/train.0.ark $feats/train.1.ark |" "$ubm/final.dubm"
  both subsample
  for _ in 1 2 3 4; do
    both ubm_stats
    gmm-global-est --remove-low-count-gaussians=false --min-gaussian-weight=0.0001 "$ubm/final.dubm" \
      "gmm-global-sum-accs - $ubm/acc.0 $ubm/acc.1 |" "$ubm/final.dubm"
  done
  for set in train dev eval; do both align "$set"; done
  rm "$ubm"/{sub,gselect,acc}.*
  touch "$ubm/whole"
fi
ivector-extractor-init "--ivector-dim=$ivector_dim" --use-weights=false \
  "gmm-global-to-fgmm $ubm/final.dubm - |" "$out/final.ie"
for _ in 1 2 3 4 5; do
  both extractor_stats
  ivector-extractor-sum-accs "$out/acc.0" "$out/acc.1" "$out/acc"
  ivector-extractor-est --num-threads=2 "$out/final.ie" "$out/acc" "$out/final.ie"
done
rm "$out"/acc*
for set in train dev eval; do
  both extract "$set"
  sort "$out/$set".[01].ivector.scp >"$out/$set.ivector.scp"
done
ivector-mean "scp:$out/train.ivector.scp" "$out/mean.vec"
score 0
echo "$SECONDS" >"$out/seconds"
for lda in 50 70 90; do score "$lda"; done
