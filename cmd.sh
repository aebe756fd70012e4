# shellcheck shell=bash
# The launcher of all parallel jobs; run.sh's --cmd overrides it. See docs/cluster.md.
export cmd="utils/run.py"
# export cmd="utils/slurm.py --mem 4G --max-jobs-run 50"
