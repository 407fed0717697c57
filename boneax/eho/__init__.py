"""Elephant Herding Optimization as pure functions, over arrays or any pytree."""

from boneax.eho.herd import Herd, Variant
from boneax.eho.ours import adaptive
from boneax.eho.paper import published
from boneax.eho.search import Optimizer, Result, State, minimize, optimizer
from boneax.eho.strategies import from_evosax
from boneax.eho.variants import VARIANTS, check_herd, get_variant

__all__ = [
    "VARIANTS",
    "Herd",
    "Optimizer",
    "Result",
    "State",
    "Variant",
    "adaptive",
    "check_herd",
    "from_evosax",
    "get_variant",
    "minimize",
    "optimizer",
    "published",
]
