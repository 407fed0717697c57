"""The default variant: a herd that is indifferent to the origin and learns its steps as it goes.

Every move is built from differences between elephants, so it shrinks as the herd gathers and does not change
when the problem is shifted or a coordinate is rescaled. Only the order of fitness values counts.
"""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import jax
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

JITTER = 0.25  # how far a follower's α and share may lie from the herd's
SMALLEST_ALPHA = 0.05
LEARNING_RATE = 0.2  # of the herd's α and share
DRIFT = 2.0  # how far a follower goes along the heading, in units of its α
TURNING_RATE = 0.5  # of the heading
RIVALS = 25  # a trial is ranked against about this many others, which spares a sort


def follow_with_difference(key: PRNGKeyArray, elephant: Position, clan: Clan, herd: Herd) -> Position:
    """For Eq. 6: x + α (x_best - x + x_a - x_b), where a and b are any two elephants of the herd."""
    one, other = herd.position[draws.integers(key, len(herd.position), 2)]
    return elephant + herd.alpha * (clan[0] - elephant + (one - other))


def step_to_centre(key: PRNGKeyArray, clan: Clan, herd: Herd) -> Position:
    """For Eq. 7 and 8: x_best + β (x_centre - x_best)."""
    return clan[0] + herd.beta * (clan - clan[:1]).mean(axis=0)


def leave_along_one_axis(key: PRNGKeyArray, clan: Clan, herd: Herd) -> Position:
    """For Eq. 9: leave the matriarch along one coordinate, at any scale from the clan's to the box's."""
    dimension = clan.shape[1]
    axis, scale, side = draws.uniform(key, 3)
    axis = (axis * dimension).astype(int)
    far = (herd.upper - herd.lower)[axis]
    near = jnp.maximum(abs(clan[-1, axis] - clan[0, axis]), 1e-7 * far)
    leap = (2 * side - 1) * near ** (scale**2) * far ** (1 - scale**2)
    return clan[0] + jnp.where(jnp.arange(dimension) == axis, leap, 0)


def accept_no_worse(key: PRNGKeyArray, old: Scores, new: Scores, herd: Herd) -> Bool[Array, " elephant"]:
    """Ties stand too, so that the herd can cross the plateaus of an error rate."""
    return new <= old


class Gait(NamedTuple):
    """How the followers move: one value for the herd, or one for each elephant."""

    alpha: Float[Array, "..."]
    share: Float[Array, "..."]  # of the coordinates that take the clan update


class Memory(NamedTuple):
    usual: Gait
    tried: Gait
    heading: Position  # from the worse trials towards the better ones


def _followers(herd: Herd) -> Bool[Array, " elephant"]:
    """Neither the best nor the worst of a clan."""
    rank = jnp.arange(len(herd.fitness))
    return (rank >= herd.clans) & (rank < len(rank) - herd.clans)


def _init(key: PRNGKeyArray, herd: Herd) -> Memory:
    untried = jnp.zeros_like(herd.fitness)
    usual = Gait(herd.alpha, jnp.full_like(herd.alpha, 0.5))
    return Memory(usual, Gait(untried, untried), jnp.zeros_like(herd.lower))


def _ask(operators: Operators, key: PRNGKeyArray, herd: Herd) -> tuple[Positions, Memory]:
    gait_key, move_key, share_key, axis_key = draws.split(key, 4)
    size, dimension = herd.position.shape
    usual, _, heading = herd.memory

    jitter = JITTER * (2 * draws.uniform(gait_key, 2, size) - 1)
    tried = Gait(
        jnp.clip(usual.alpha + jitter[0], SMALLEST_ALPHA, 1), jnp.clip(usual.share + jitter[1], 0, 1)
    )
    tried = jax.lax.optimization_barrier(tried)  # or XLA draws it again for every coordinate
    moved = move(operators, move_key, herd, tried.alpha)

    # A follower takes its update in a share of the coordinates, at least one, and drifts along the heading.
    taken = draws.uniform(share_key, size, dimension) < tried.share[:, None]
    taken |= jnp.arange(dimension)[None] == draws.integers(axis_key, dimension, size, 1)
    followed = jnp.where(taken, moved, herd.position) + DRIFT * tried.alpha[:, None] * heading[None]
    moved = jnp.where(_followers(herd)[:, None], followed, moved)

    # Whoever would leave the box goes halfway to its wall: clipping would pile the herd up there.
    wall = jnp.clip(moved, herd.lower[None], herd.upper[None])
    return jnp.where(wall == moved, moved, (herd.position + wall) / 2), Memory(usual, tried, heading)


def _learn_gait(usual: Gait, tried: Gait, improved: Bool[Array, " elephant"]) -> Gait:
    """Move towards the gaits that worked. Short steps work more often but gain less, so α weights itself."""

    def towards(usual: Float[Array, ""], tried: Scores, weight: Scores) -> Float[Array, ""]:
        return usual + LEARNING_RATE * jnp.sum(weight * (tried - usual)) / jnp.maximum(weight.sum(), 1e-9)

    won = improved.astype(tried.alpha.dtype)
    return Gait(towards(usual.alpha, tried.alpha, won * tried.alpha), towards(usual.share, tried.share, won))


def _downhill(position: Positions, fitness: Scores) -> Position:
    """The centre of the better trials less that of the worse, weighted by rank: failures teach too."""
    rivals = fitness[:: max(1, len(fitness) // RIVALS)]
    beaten = (fitness[None] < rivals[:, None]).astype(fitness.dtype).mean(axis=0)
    weight = (beaten - beaten.mean()) * (8 / len(fitness))  # the positive weights add up to about 1
    return jnp.sum(weight[:, None] * (position - position[:1]), axis=0)


def _tell(operators: Operators, key: PRNGKeyArray, herd: Herd, position: Positions, fitness: Scores) -> Herd:
    usual, tried, heading = herd.memory
    followers = slice(herd.clans, -herd.clans)
    usual = _learn_gait(usual, tried, (fitness < herd.fitness) & _followers(herd))
    heading += TURNING_RATE * (_downhill(position[followers], fitness[followers]) - heading)

    # Elitism: whatever the acceptance says, an elite takes no step for the worse.
    protected = (jnp.arange(len(fitness)) < herd.elites) & (fitness > herd.fitness)
    accepted = operators.acceptance(key, herd.fitness, fitness, herd) & ~protected
    return accept(herd, accepted, position, fitness).replace(memory=Memory(usual, tried, heading)).ranked()


@cache  # equal operators give equal variants, which share a compiled search
def _assemble(operators: Operators) -> Variant:
    return Variant(partial(_ask, operators), partial(_tell, operators), _init, smallest_clan=SMALLEST_CLAN)


def adaptive(
    *,
    alpha: ScalarLike = 0.5,
    beta: ScalarLike = 0.5,
    clan_update: ClanUpdate = follow_with_difference,
    matriarch: ClanOperator = step_to_centre,
    separation: ClanOperator = leave_along_one_axis,
    acceptance: Acceptance = accept_no_worse,
) -> Variant:
    """Our EHO, with any of its operators replaced. `alpha` is only the first α: the herd learns the rest."""
    operators = Operators(clan_update, matriarch, separation, acceptance)
    return replace(_assemble(operators), alpha=alpha, beta=beta)
