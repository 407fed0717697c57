"""The four operators of a herd, and how they are spread over clans and elephants."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from boneax.eho import draws
from boneax.eho.herd import Herd, Position, Positions, Scores

Clan = Float[Array, "member dimension"]  # best first: clan[0] is the matriarch, clan[-1] the worst

ClanUpdate = Callable[[PRNGKeyArray, Position, Clan, Herd], Position]
ClanOperator = Callable[[PRNGKeyArray, Clan, Herd], Position]
Acceptance = Callable[[PRNGKeyArray, Scores, Scores, Herd], Bool[Array, " elephant"]]

SMALLEST_CLAN = 3  # a matriarch, a follower and one who leaves


class Operators(NamedTuple):
    clan_update: ClanUpdate  # (key, elephant, clan, herd) -> where a follower goes
    matriarch: ClanOperator  # (key, clan, herd) -> where the best of the clan goes
    separation: ClanOperator  # (key, clan, herd) -> where the worst of the clan goes
    acceptance: Acceptance  # (key, old fitness, new fitness, herd) -> which moves stand


def move(operators: Operators, key: PRNGKeyArray, herd: Herd, alpha: Scores) -> Positions:
    """New positions for a ranked herd, in its order. Each follower sees its own `alpha` as `herd.alpha`.

    Clans are dealt like cards: the elephant of rank i joins clan i mod `herd.clans`.
    """
    dimension = herd.position.shape[1]
    dealt = herd.position.reshape(-1, herd.clans, dimension)  # member, clan, dimension
    keys = draws.split(key, *dealt.shape[:2])

    def follow(key: PRNGKeyArray, elephant: Position, clan: Clan, alpha: Float[Array, ""]) -> Position:
        return operators.clan_update(key, elephant, clan, herd.replace(alpha=alpha))

    follow_all = jax.vmap(jax.vmap(follow, in_axes=(0, 0, 1, 0)), in_axes=(0, 0, None, 0))
    followers = follow_all(keys[1:-1], dealt[1:-1], dealt, alpha.reshape(keys.shape)[1:-1])
    matriarchs = jax.vmap(operators.matriarch, in_axes=(0, 1, None))(keys[0], dealt, herd)
    leavers = jax.vmap(operators.separation, in_axes=(0, 1, None))(keys[-1], dealt, herd)
    # Without the barriers XLA fuses all three into one loop that branches, and so is not vectorised.
    parts = jax.lax.optimization_barrier((matriarchs, followers.reshape(-1, dimension), leavers))
    return jax.lax.optimization_barrier(jnp.concatenate(parts))


def accept(herd: Herd, accepted: Bool[Array, " elephant"], position: Positions, fitness: Scores) -> Herd:
    """The herd after the accepted moves, not yet ranked."""
    return herd.replace(
        position=jnp.where(accepted[:, None], position, herd.position),
        fitness=jnp.where(accepted, fitness, herd.fitness),
    )
