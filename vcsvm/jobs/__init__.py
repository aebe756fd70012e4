"""Parallel work, through a launcher with Kaldi's call shape."""
