"""The settings of this recipe's conf/ that an experiment of format 1 keeps: each as it was then, and as it is now."""

_METHODS = "none,nap,vcsvm-equal,vcsvm-weighted,wccn,vcsvm-speaker,vcsvm-combined,cosine,cosine-vcsvm"
_SHORT_PARTS = "factors:vcsvm-weighted,ivector:plda"
CHANGED = {
    "map": {"relevance_factor": ("4", "2")},
    "gmm": {"relevance_factor": ("0", "2"), "score_norm": ("auto", "as"), "top_gaussians": ("5", "10")},
    "sweep_gsv": {"methods": (_METHODS, f"{_METHODS},cosine-combined")},
    "report": {
        "fuse": (
            f"gsv:cosine-vcsvm,gsv:cosine,{_SHORT_PARTS}",
            f"gsv:vcsvm-combined,gsv:cosine-combined,{_SHORT_PARTS}",
        )
    },
}
