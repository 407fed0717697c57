"""The default variant: a herd that is indifferent to the origin and learns its own step sizes."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, ScalarLike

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


def _difference(key: PRNGKeyArray, herd: Herd) -> Position:
    one, other = herd.position[draws.integers(key, len(herd.position), 2)]
    return one - other


def follow_with_difference(key: PRNGKeyArray, elephant: Position, clan: Clan, herd: Herd) -> Position:
    return elephant + herd.alpha * (clan[0] - elephant + _difference(key, herd))


def step_to_centre(key: PRNGKeyArray, clan: Clan, herd: Herd) -> Position:
    return clan[0] + herd.beta * (clan.mean(axis=0) - clan[0])


def leave_for_elite(key: PRNGKeyArray, clan: Clan, herd: Herd) -> Position:
    return clan[0] + 0.5 * _difference(key, herd)


def accept_no_worse(key: PRNGKeyArray, old: Scores, new: Scores, herd: Herd) -> Bool[Array, " elephant"]:
    return new <= old


class Memory(NamedTuple):
    typical: Float[Array, " 2"]
    tried: Float[Array, "2 elephant"]


@cache  # equal operators give equal variants, which share a compiled search
def _assemble(operators: Operators) -> Variant:
    def init(key: PRNGKeyArray, herd: Herd) -> Memory:
        return Memory(jnp.stack([herd.alpha, 0.5]), jnp.zeros((2, len(herd.fitness))))

    def ask(key: PRNGKeyArray, herd: Herd) -> tuple[Positions, Memory]:
        keys = draws.split(key, 3)
        noise = draws.uniform(keys[0], 2, len(herd.fitness)) - 0.5
        tried = jnp.clip(herd.memory.typical[:, None] + 0.5 * noise, 0.05, 1)
        moved = move(operators, keys[1], herd, tried[0])
        crossed = draws.uniform(keys[2], *moved.shape) < tried[1][:, None]
        return jnp.where(crossed, moved, herd.position), herd.memory._replace(tried=tried)

    def tell(key: PRNGKeyArray, herd: Herd, position: Positions, fitness: Scores) -> Herd:
        typical, tried = herd.memory
        won = (fitness < herd.fitness)[None] * tried
        typical += 0.1 * ((won * tried).sum(1) + 1e-6 * typical) / (won.sum(1) + 1e-6) - 0.1 * typical
        accepted = operators.acceptance(key, herd.fitness, fitness, herd)
        return accept(herd, accepted, position, fitness).replace(memory=Memory(typical, tried)).ranked()

    return Variant(ask, tell, init, smallest_clan=SMALLEST_CLAN)


def adaptive(
    *,
    alpha: ScalarLike = 0.5,
    beta: ScalarLike = 0.5,
    clan_update: ClanUpdate = follow_with_difference,
    matriarch: ClanOperator = step_to_centre,
    separation: ClanOperator = leave_for_elite,
    acceptance: Acceptance = accept_no_worse,
) -> Variant:
    """Our EHO, with any of its operators replaced."""
    operators = Operators(clan_update, matriarch, separation, acceptance)
    return replace(_assemble(operators), alpha=alpha, beta=beta)
