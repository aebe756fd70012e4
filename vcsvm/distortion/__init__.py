"""Simulated rooms, noises, lines and recorders. Samples are one channel of floats from -1 to 1."""
