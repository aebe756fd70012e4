#!/usr/bin/env bash
# The test command. Its arguments go to pytest. VCSVM_TEST_DATA names the folder of public test data; tests that
# need it, or Kaldi, or Slurm, say so when they are skipped.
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
OPENBLAS_NUM_THREADS=1 exec python -m pytest --numprocesses=auto --maxprocesses=8 --dist=loadfile "$@"
