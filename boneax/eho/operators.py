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
    dealt = herd.position.reshape(-1, herd.clans, dimension)

    def move_clan(keys: PRNGKeyArray, clan: Clan, alpha: Float[Array, " member"]) -> Clan:
        def follow(key: PRNGKeyArray, elephant: Position, alpha: Float[Array, ""]) -> Position:
            return operators.clan_update(key, elephant, clan, herd.replace(alpha=alpha))

        return jnp.concatenate(
            [
                operators.matriarch(keys[0], clan, herd)[None],
                jax.vmap(follow)(keys[1:-1], clan[1:-1], alpha[1:-1]),
                operators.separation(keys[-1], clan, herd)[None],
            ]
        )

    keys = draws.split(key, *dealt.shape[:2])
    moved = jax.vmap(move_clan, in_axes=1, out_axes=1)(keys, dealt, alpha.reshape(dealt.shape[:2]))
    return moved.reshape(-1, dimension)


def accept(herd: Herd, accepted: Bool[Array, " elephant"], position: Positions, fitness: Scores) -> Herd:
    """The herd after the accepted moves, not yet ranked."""
    return herd.replace(
        position=jnp.where(accepted[:, None], position, herd.position),
        fitness=jnp.where(accepted, fitness, herd.fitness),
    )
