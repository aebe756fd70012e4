"""The work of each stage of run.sh."""
