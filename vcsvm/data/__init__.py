"""Kaldi data directories, and the roles that they play in an experiment."""
