"""EHO as published: Eq. 6-9 of the BOIC paper, with the settings of Wang's own code."""

from dataclasses import replace
from functools import cache

import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray, ScalarLike

from boneax.eho import draws
from boneax.eho.herd import Herd, Position, Positions, Scores, Variant
from boneax.eho.operators import (
    SMALLEST_CLAN,
    Acceptance,
    Clan,
    ClanOperator,
    ClanUpdate,
    Operators,
    accept,
    move,
)


def follow_matriarch(key: PRNGKeyArray, elephant: Position, clan: Clan, herd: Herd) -> Position:
    """Eq. 6: x + α (x_best - x) r, with one r for each coordinate."""
    return elephant + herd.alpha * (clan[0] - elephant) * draws.uniform(key, len(elephant))


def scale_centre(key: PRNGKeyArray, clan: Clan, herd: Herd) -> Position:
    """Eq. 7 and 8: β x_centre, which pulls the matriarch to the origin."""
    return herd.beta * clan.mean(axis=0)


def leave_for_anywhere(key: PRNGKeyArray, clan: Clan, herd: Herd) -> Position:
    """Eq. 9: x_min + (x_max - x_min + 1) rand. The `+ 1` overshoots the box, and is clipped."""
    return herd.lower + (herd.upper - herd.lower + 1) * draws.uniform(key, len(herd.lower))


def accept_all(key: PRNGKeyArray, old: Scores, new: Scores, herd: Herd) -> Bool[Array, " elephant"]:
    return jnp.ones(new.shape, bool)


def restore_elites(before: Herd, after: Herd) -> Herd:
    """Elitism: the best of the ranked herd `before` take the places of the worst of `after`."""
    survivors = len(after.fitness) - after.elites
    after = after.ranked()
    return after.replace(
        position=jnp.concatenate([after.position[:survivors], before.position[: after.elites]]),
        fitness=jnp.concatenate([after.fitness[:survivors], before.fitness[: after.elites]]),
    ).ranked()


@cache  # equal operators give equal variants, which share a compiled search
def _assemble(operators: Operators) -> Variant:
    def ask(key: PRNGKeyArray, herd: Herd) -> tuple[Positions, None]:
        return move(operators, key, herd, jnp.full_like(herd.fitness, herd.alpha)), None

    def tell(key: PRNGKeyArray, herd: Herd, position: Positions, fitness: Scores) -> Herd:
        accepted = operators.acceptance(key, herd.fitness, fitness, herd)
        return restore_elites(herd, accept(herd, accepted, position, fitness))

    return Variant(ask, tell, smallest_clan=SMALLEST_CLAN)


def published(
    *,
    alpha: ScalarLike = 0.5,
    beta: ScalarLike = 0.1,
    clan_update: ClanUpdate = follow_matriarch,
    matriarch: ClanOperator = scale_centre,
    separation: ClanOperator = leave_for_anywhere,
    acceptance: Acceptance = accept_all,
) -> Variant:
    """The paper's EHO, with any of its operators replaced."""
    operators = Operators(clan_update, matriarch, separation, acceptance)
    return replace(_assemble(operators), alpha=alpha, beta=beta)
