"""The axes of a sweep that vcsvm knows by name, and how their values are written."""

AXES = ("corank", "xi", "gamma", "alpha", "lda")  # The lists of sweep.conf.
SCORING_AXES = ("c", "impostor_c", "score_norm")  # The lists of svm.conf.
ALL = 2**31 - 1  # The corank that keeps every direction of U.
NORMS = ("none", "z", "t", "zt", "s", "as")


def spelt(value: object) -> str:
    return "all" if value == ALL else str(value).removesuffix(".0")
