"""The user's own embeddings."""

from vcsvm.systems import System

SYSTEM = System(reads="vectors")
