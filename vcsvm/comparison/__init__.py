"""Finished experiments side by side, for utils/compare_experiments.py."""
