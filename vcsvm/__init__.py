"""SVM speaker verification with NAP and the variability compensated SVM. `Backend` is the API on arrays."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vcsvm.api import Backend, Models

__all__ = ["Backend", "Models"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Load the API on first use, since launchers and jobs import this package and must start fast."""
    if name not in __all__:
        raise AttributeError(f"module 'vcsvm' has no attribute '{name}'")
    from vcsvm import api

    return getattr(api, name)
