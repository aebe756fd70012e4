#!/usr/bin/env bash
# The test command. With --quick as the first argument, it tests only the numerics, the file formats and small runs of the
# recipe. Other arguments go to pytest. VCSVM_TEST_DATA names the folder of public test data; tests that need it, or
# Kaldi, or Slurm, say so when they are skipped.
set -euo pipefail
CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/.."
. ./path.sh
if ! python -c 'import huggingface_hub, hypothesis, kaldi_native_fbank, llreval, onnx, onnxruntime, pytest, sklearn, xdist' 2>/dev/null; then
  if [[ -n ${VCSVM_PYTHON:-} ]]; then
    echo "error: the tests need more packages: $VCSVM_PYTHON -m pip install -r $PWD/tests/requirements.txt" >&2
    exit 1
  fi
  python -m pip install -q -r tests/requirements.txt
fi
if [[ ${1:-} == --quick ]]; then
  shift
  set -- tests/test_{svm,soft_margin,gmm,features,metrics,calibration,score_norm,api}.py \
    tests/test_{audio,formats,score_files,data_tools,sweep_axes,streams}.py "$@"
fi
# Some tests mostly wait, so there is one more worker than there are cores.
OPENBLAS_NUM_THREADS=1 exec python -m pytest --numprocesses=$(($(nproc) + 1)) --maxprocesses=8 --dist=loadfile "$@"
