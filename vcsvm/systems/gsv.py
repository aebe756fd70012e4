"""The GMM supervector."""

from vcsvm.systems import System

SYSTEM = System()
