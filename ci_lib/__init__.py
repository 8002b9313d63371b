"""Complexity Induction (Abramov, arXiv:2608.21464), reproduced. See docs/api.md.

The files beside this one are the paper: names, shapes, data, distortions, model, training, heads,
methods, metrics and stats, best read in that order. The machinery is in the subpackages.
"""

from importlib import import_module
from typing import Any

__version__ = "0.5.0"

# Imported on first use, so that `--help` and `load_results` do not wait for PyTorch.
_PUBLIC = {
    "errors": ["Problem"],
    "names": ["grid", "hold_out", "similarity", "words"],
    "shapes": ["HOLDOUTS", "Shapes"],
    "data": ["Dataset", "Source", "Split"],
    "distortions": ["Targets", "additive_labels", "mixed_labels", "similarity_matrix"],
    "heads": ["Head"],
    "methods": ["FACTORED", "METHODS", "RELIABLE", "Method"],
    "factored.estimators": ["CompositionalClassifier", "LeaveCombinationsOut"],
    "experiments.evaluation": ["evaluate"],
    "experiments.plans": ["SCALES", "Run", "plan"],
    "experiments.outcomes": ["execute"],
    "experiments.sweeps": ["sweep"],
    "experiments.networks": ["load_network"],
    "experiments.frames": ["load_results", "tidy"],
    "report.comparisons": ["compare"],
    "photos.columns": ["class_name"],
    "photos.source": ["read_photos"],
    "photos.models": ["load_model"],
    "photos.fitting": ["fit"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ci_lib' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
