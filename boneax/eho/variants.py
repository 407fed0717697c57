"""Variants by name, and the check that a herd suits one."""

import math
from dataclasses import replace
from numbers import Real

from jaxtyping import PRNGKeyArray, ScalarLike

from boneax.eho import draws
from boneax.eho.herd import Herd, Positions, Variant
from boneax.eho.ours import adaptive
from boneax.eho.paper import published
from boneax.eho.strategies import from_evosax


def _anywhere(key: PRNGKeyArray, herd: Herd) -> tuple[Positions, None]:
    fraction = draws.uniform(key, *herd.position.shape)
    return herd.lower[None] + (herd.upper - herd.lower)[None] * fraction, None


VARIANTS = {"adaptive": adaptive(), "published": published(), "random": Variant(_anywhere)}


def get_variant(
    variant: str | Variant, *, alpha: ScalarLike | None = None, beta: ScalarLike | None = None
) -> Variant:
    """The variant that a name stands for, or the one given, with another α or β if wanted."""
    if isinstance(variant, str) and variant.startswith("evosax:"):
        variant = from_evosax(variant.removeprefix("evosax:"))
    elif isinstance(variant, str):
        variant = VARIANTS.get(variant, variant)
    if not isinstance(variant, Variant):
        raise ValueError(
            f"{variant!r} is not an EHO variant: use {', '.join(VARIANTS)}, evosax:NAME or an eho.Variant."
        )
    alpha, beta = variant.alpha if alpha is None else alpha, variant.beta if beta is None else beta
    for name, value in {"α": alpha, "β": beta}.items():
        if isinstance(value, Real) and not 0 <= float(value) < math.inf:
            raise ValueError(f"EHO's {name} is {value}: use a finite number, 0 or more.")
    return replace(variant, alpha=alpha, beta=beta)


def check_herd(clans: int, clan_size: int, elites: int, variant: str | Variant = "adaptive") -> None:
    """Raise ValueError if the herd does not suit its elites or its variant. Traces no search."""
    variant = get_variant(variant)
    smallest_clan = variant.smallest_clan
    if clans < 1:
        raise ValueError(f"A herd cannot have {clans} clans: use 1 or more.")
    if clan_size < smallest_clan:
        raise ValueError(
            f"A clan of {clan_size} is too small for this variant: use clans of {smallest_clan} or more."
        )
    if not 0 <= elites < clans * clan_size:
        raise ValueError(
            f"A herd of {clans} × {clan_size} elephants cannot keep {elites} elites: "
            f"use 0 to {clans * clan_size - 1} elites, or a larger herd."
        )
    variant.check_size(clans * clan_size)
