"""SVM speaker verification with NAP and the variability compensated SVM. docs/api.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vcsvm.api import Backend, Models
    from vcsvm.metrics import act_dcf, cllr, det_curve, eer, min_cllr, min_dcf
    from vcsvm.trained.speakers import Speakers
    from vcsvm.trained.system import System

__all__ = ["Backend", "Models", "Speakers", "System", "act_dcf", "cllr", "det_curve", "eer", "min_cllr", "min_dcf"]
__version__ = "0.2.0"
_HOMES = {"Backend": "api", "Models": "api", "Speakers": "trained.speakers", "System": "trained.system"}


def __getattr__(name: str) -> Any:
    """Load the API on first use, since launchers and jobs import this package and must start fast."""
    if name not in __all__:
        raise AttributeError(f"module 'vcsvm' has no attribute '{name}'")
    return getattr(importlib.import_module(f"vcsvm.{_HOMES.get(name, 'metrics')}"), name)
