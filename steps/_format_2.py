"""In experiments of format 2, a point had a digest of its method's code among its options.

These are the digests of the methods as they were shipped. A point with another was scored by edited code.
"""

SHIPPED_METHODS = {
    "none": "0dc81cb6d16484d8",
    "cosine": "1458091a2871917e",
    "plda": "86ea8c4ff2bc9e0d",
    "nap": "7705a6ce2ad83dca",
    "vcsvm-equal": "2a34a653311fc1f9",
    "vcsvm-weighted": "094df85d9aa0ef18",
    "cosine-vcsvm": "c3f675dc0d0581d3",
    "wccn": "74b3ceb204dca946",
    "vcsvm-speaker": "698e175fd93c89db",
    "vcsvm-combined": "f425bf968390a1e2",
    "cosine-combined": "6e4bf0d0efeaa7ec",
    "vcsvm-graded": "6ae05b7d4f9e3870",
    "cosine-graded": "c151341b3bbd192f",
}
