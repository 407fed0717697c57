"""Variants side by side on test functions, over many seeds."""

from collections.abc import Mapping, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from boneax.eho.functions import BOUND, FUNCTIONS, Placement, Point, Value, place
from boneax.eho.herd import Variant
from boneax.eho.search import minimize
from boneax.eho.variants import check_herd

SOLVED = 1e-8  # below this float32 rounding decides, so tables should count all such results as equal


def run_study(
    key: PRNGKeyArray,
    variants: Mapping[str, str | Variant],
    functions: Sequence[str] = tuple(FUNCTIONS),
    *,
    seeds: int = 11,
    dimension: int = 30,
    shifted: bool = True,
    rotated: bool = True,
    clans: int = 5,
    clan_size: int = 20,
    elites: int = 2,
    generations: int = 300,
) -> dict[str, Float[Array, "function seed generation"]]:
    """The best fitness so far after each generation, under each variant's label.

    A seed fixes the shift, the rotation and the first herd for all variants and functions, so results are
    paired by seed. Each variant compiles one program, for all the functions and seeds.
    """
    if unknown := [name for name in functions if name not in FUNCTIONS]:
        raise ValueError(f"There is no test function {unknown[0]!r}: choose from {', '.join(FUNCTIONS)}.")
    if not functions or min(seeds, generations) < 1 or dimension < 2:
        raise ValueError(
            "The study is too small: give at least 1 function, 1 seed, 1 generation, 2 dimensions."
        )
    for variant in variants.values():
        check_herd(clans, clan_size, elites, variant)

    place_keys, search_keys = jax.random.split(key, (2, seeds))
    placements = jax.vmap(partial(place, dimension=dimension, shifted=shifted, rotated=rotated))(place_keys)

    def fitness(x: Point, function: Int[Array, ""], placement: Placement) -> Value:
        return jax.lax.switch(function, [FUNCTIONS[name] for name in functions], placement.apply(x))

    def histories(variant: str | Variant, function: Int[Array, ""]) -> Float[Array, "seed generation"]:
        def history(key: PRNGKeyArray, placement: Placement) -> Float[Array, " generation"]:
            return minimize(
                fitness,
                key,
                lower=-BOUND,
                upper=jnp.full(dimension, BOUND),
                clans=clans,
                clan_size=clan_size,
                elites=elites,
                generations=generations,
                variant=variant,
                args=(function, placement),
            ).history

        return jax.vmap(history)(search_keys, placements)

    # Functions go in turn: under a vmap the switch would compute all of them for each.
    return {
        label: jax.lax.map(partial(histories, variant), jnp.arange(len(functions)))
        for label, variant in variants.items()
    }
