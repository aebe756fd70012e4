# shellcheck shell=bash
# Source this file; `python` then has every dependency. On first use it builds .venv, unless
# VCSVM_PYTHON names an interpreter of your own that has the packages of pyproject.toml.

VCSVM_ROOT=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd -P)

_vcsvm_build_venv() {
  local venv=$VCSVM_ROOT/.venv python
  cmp -s "$VCSVM_ROOT/pyproject.toml" "$venv/built-from.toml" && return 0
  if [[ -n ${VCSVM_JOB_THREADS:-}${SLURM_JOB_ID:-}${SGE_TASK_ID:-}${PBS_JOBID:-} ]]; then
    echo "error: $venv is not built, and a job must not build it; run '. ./path.sh' once outside the queue" >&2
    return 1
  fi
  # Not simply python3, which may be a version for which cvxopt has no build yet.
  python=python$(<"$VCSVM_ROOT/.python-version")
  if ! python=$(cd "$VCSVM_ROOT" && "$python" -c 'import sys; print(sys.executable)'); then
    echo "error: vcsvm needs python$(<"$VCSVM_ROOT/.python-version") on PATH; install it, or set VCSVM_PYTHON" >&2
    return 1
  fi
  echo "Installing the Python packages into $venv; this happens once." >&2
  # The lock keeps two first runs from installing over each other.
  "$python" - "$VCSVM_ROOT" >&2 <<'PYTHON'
import contextlib, fcntl, pathlib, shutil, subprocess, sys, tomllib
project = (pathlib.Path(sys.argv[1]) / "pyproject.toml").read_bytes()
venv = pathlib.Path(sys.argv[1]) / ".venv"
venv.mkdir(exist_ok=True)
lock = open(venv / "lock", "w")
with contextlib.suppress(OSError):  # Some file systems have no locks.
    fcntl.flock(lock, fcntl.LOCK_EX)
if not (venv / "lib/python{}.{}".format(*sys.version_info)).exists():  # Another version of Python built it.
    for name in ("bin", "lib"):
        shutil.rmtree(venv / name, ignore_errors=True)
packages = tomllib.loads(project.decode())["project"]["dependencies"]
install = [venv / "bin/python", "-m", "pip", "install", "-q", *packages]
if not sys.dont_write_bytecode:  # Python then compiles each module on first use, and most are never used.
    install.append("--no-compile")
for command in ([sys.executable, "-m", "venv", venv], install):
    if subprocess.call(command):
        sys.exit("error: the install failed; mend the cause and run again, or set VCSVM_PYTHON")
(venv / "built-from.toml").write_bytes(project)
PYTHON
}

# An earlier `. path.sh` must not make `python` or `python3` mean the wrapper in utils/bin.
PATH=${PATH//"$VCSVM_ROOT/utils/bin:$VCSVM_ROOT/utils:"/}
if [[ -n ${VCSVM_PYTHON:-} ]]; then
  VCSVM_INTERPRETER=$("$VCSVM_PYTHON" -c 'import sys; print(sys.executable)') || return 1
elif [[ -f $VCSVM_ROOT/.interpreter ]]; then # Written by `vcsvm init`.
  VCSVM_INTERPRETER=$(<"$VCSVM_ROOT/.interpreter")
else
  _vcsvm_build_venv || return 1
  VCSVM_INTERPRETER=$VCSVM_ROOT/.venv/bin/python
fi
if [[ -d $VCSVM_ROOT/vcsvm && :${PYTHONPATH:-}: != *":$VCSVM_ROOT:"* ]]; then
  export PYTHONPATH=$VCSVM_ROOT${PYTHONPATH:+:$PYTHONPATH}
fi
# Ids and paths are UTF-8, whatever the locale.
export VCSVM_ROOT VCSVM_INTERPRETER PYTHONUTF8=1 PATH=$VCSVM_ROOT/utils/bin:$VCSVM_ROOT/utils:$PATH
# An idle thread of OpenBLAS spins for a tenth of a second by default, and takes that time from the jobs beside it.
export OPENBLAS_THREAD_TIMEOUT=${OPENBLAS_THREAD_TIMEOUT:-16}
# pyarrow's own allocator keeps what it has freed, which adds a fifth to the memory for a long list of trials.
export ARROW_DEFAULT_MEMORY_POOL=${ARROW_DEFAULT_MEMORY_POOL:-system}
