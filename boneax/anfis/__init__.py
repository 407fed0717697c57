"""The adaptive neuro-fuzzy inference system, as pure functions. `layers` has the equations."""

from boneax.anfis import losses, memberships
from boneax.anfis.layers import Config, Params, apply, strengths
from boneax.anfis.memberships import Membership
from boneax.anfis.search import size
from boneax.anfis.training import Fit, check, fit
from boneax.anfis.words import RuleBase
from boneax.settings.fuzzy import Herd

__all__ = [
    "Config",
    "Fit",
    "Herd",
    "Membership",
    "Params",
    "RuleBase",
    "apply",
    "check",
    "fit",
    "losses",
    "memberships",
    "size",
    "strengths",
]
