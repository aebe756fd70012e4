#!/usr/bin/env bash
# Kaldi's i-vector/PLDA recipe on our data directories: the peer for accuracy and for end-to-end time.
# usage: benchmarks/kaldi_ivector.sh DATA OUT [MFCC_CONF [VAD_CONF [DELTA_ORDER]]]
# Kaldi's programs must be on PATH, and paths must be free of spaces. Two jobs run, on one thread each.
# Writes OUT/scores/{dev,eval}.ldaN for each LDA size (0 is none) and OUT/seconds, the time to the first of them.
#
# Settings are those of Kaldi's sre08 recipe, at 512 Gaussians and 200 dimensions. conda-forge's build has no
# fgmm programs, so frames are aligned by the diagonal UBM, once for all passes. Both save Kaldi time.
set -euo pipefail
[[ $# -ge 2 ]] || { sed -n '2,5s/^# //p' "$0" >&2; exit 2; }
data=$1 out=$2 mfcc_conf=${3:-$2/mfcc.conf} vad_conf=${4:-$2/vad.conf} delta_order=${5:-2}
export LC_ALL=C OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
mkdir -p "$out/scores"
exec 2>"$out/log"
printf '%s\n' --sample-frequency=8000 --frame-length=20 --high-freq=3700 --num-ceps=20 >"$out/mfcc.conf"
printf '%s\n' --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 >"$out/vad.conf"

both() { "$@" 0 & local first=$!; "$@" 1; wait "$first"; }

features() {
  local part=$out/$1.$2
  sort "$data/$1/wav.scp" | awk -v job="$2" 'NR % 2 == job' >"$part.wav.scp"
  compute-mfcc-feats --config="$mfcc_conf" "scp:$part.wav.scp" "ark,scp:$part.raw.ark,$part.raw.scp"
  compute-vad --config="$vad_conf" "ark:$part.raw.ark" "ark,scp:$part.vad.ark,$part.vad.scp"
  add-deltas --delta-window=3 --delta-order="$delta_order" "ark:$part.raw.ark" ark:- |
    apply-cmvn-sliding --norm-vars=false --center=true --cmn-window=300 ark:- ark:- |
    select-voiced-frames ark:- "ark,s,cs:$part.vad.ark" "ark:$part.ark"
}
subsample() {
  subsample-feats --n=5 "ark:$out/train.$1.ark" "ark:$out/sub.$1.ark"
  gmm-gselect --n=30 "$out/final.dubm" "ark:$out/sub.$1.ark" "ark:$out/gselect.$1"
}
ubm_stats() {
  gmm-global-acc-stats "--gselect=ark,s,cs:$out/gselect.$1" "$out/final.dubm" "ark:$out/sub.$1.ark" "$out/acc.$1"
}
align() { gmm-global-get-post --n=20 --min-post=0.025 "$out/final.dubm" "ark:$out/$1.$2.ark" "ark:$out/$1.$2.post"; }
extractor_stats() {
  ivector-extractor-acc-stats --num-threads=1 "$out/final.ie" \
    "ark:$out/train.$1.ark" "ark,s,cs:$out/train.$1.post" "$out/acc.$1"
}
extract() {
  ivector-extract "$out/final.ie" "ark:$out/$1.$2.ark" "ark,s,cs:$out/$1.$2.post" \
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

for set in train dev eval; do both features "$set"; done
gmm-global-init-from-feats --num-threads=2 --num-frames=500000 --num-gauss=512 --num-gauss-init=256 \
  --num-iters=20 --min-gaussian-weight=0.0001 "ark:cat $out/train.0.ark $out/train.1.ark |" "$out/final.dubm"
both subsample
for _ in 1 2 3 4; do
  both ubm_stats
  gmm-global-est --remove-low-count-gaussians=false --min-gaussian-weight=0.0001 "$out/final.dubm" \
    "gmm-global-sum-accs - $out/acc.0 $out/acc.1 |" "$out/final.dubm"
done
for set in train dev eval; do both align "$set"; done
ivector-extractor-init --ivector-dim=200 --use-weights=false "gmm-global-to-fgmm $out/final.dubm - |" "$out/final.ie"
for _ in 1 2 3 4 5; do
  both extractor_stats
  ivector-extractor-sum-accs "$out/acc.0" "$out/acc.1" "$out/acc"
  ivector-extractor-est --num-threads=2 "$out/final.ie" "$out/acc" "$out/final.ie"
done
for set in train dev eval; do
  both extract "$set"
  sort "$out/$set".[01].ivector.scp >"$out/$set.ivector.scp"
done
ivector-mean "scp:$out/train.ivector.scp" "$out/mean.vec"
score 0
echo "$SECONDS" >"$out/seconds"
for lda in 50 70 90 120 150; do score "$lda"; done
