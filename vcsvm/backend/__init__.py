"""From vectors to scores: subspaces, kernels, SVMs and the baselines."""
