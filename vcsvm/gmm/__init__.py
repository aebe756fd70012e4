"""Gaussian mixtures, and what is built on their statistics."""
