"""The herd that a variant sees, and what a variant is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, ScalarLike

Position = Float[Array, " dimension"]
Positions = Float[Array, "elephant dimension"]
Scores = Float[Array, " elephant"]

_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Herd:
    """Elephants as flat vectors, whatever pytree the fitness takes. A fitness is never NaN here."""

    position: Positions
    fitness: Scores
    memory: Any  # the variant's own state
    lower: Position
    upper: Position
    alpha: Float[Array, ""]
    beta: Float[Array, ""]
    generation: Int[Array, ""]  # the one being made: 0 for the first herd
    clans: int = field(metadata=_STATIC)
    elites: int = field(metadata=_STATIC)

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def ranked(self) -> Self:
        """The same herd, best first. Ties keep their order."""
        fitness, order = jax.lax.platform_dependent(self.fitness, cuda=_rank_by_counting, default=_sort)
        return replace(self, position=self.position[order], fitness=fitness)


def _sort(fitness: Scores) -> tuple[Scores, Int[Array, " elephant"]]:
    return jax.lax.sort_key_val(fitness, jnp.arange(len(fitness)))


def _rank_by_counting(fitness: Scores) -> tuple[Scores, Int[Array, " elephant"]]:
    """`_sort` in a fixed number of kernels: a GPU's own sort launches more as the herd grows."""
    index = jnp.arange(len(fitness))
    own, other = fitness[:, None], fitness[None]
    rank = jnp.where(index[None] < index[:, None], other <= own, other < own).sum(axis=1)
    order = index.at[rank].set(index, unique_indices=True)
    return fitness[order], order


def _any_size(size: int) -> None:
    return None


def _no_memory(key: PRNGKeyArray, herd: Herd) -> None:
    return None


def _keep_herd(key: PRNGKeyArray, herd: Herd, position: Positions, fitness: Scores) -> Herd:
    return herd


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Variant:
    """A way of searching, as three pure functions.

    - `init(key, herd) -> memory` sees the first herd, scored and ranked, and returns any pytree.
    - `ask(key, herd) -> (position, memory)` proposes a position for every elephant.
    - `tell(key, herd, position, fitness) -> herd` gets them back, clipped to the box and scored.

    The search itself keeps the bounds and the best elephant so far. `alpha` and `beta` are traced, and reach
    the functions as `herd.alpha` and `herd.beta`. A clan needs `smallest_clan` elephants, and
    `check_size(elephants)` raises ValueError for a herd that the variant can't use for another reason.
    """

    ask: Callable[[PRNGKeyArray, Herd], tuple[Positions, Any]] = field(metadata=_STATIC)
    tell: Callable[[PRNGKeyArray, Herd, Positions, Scores], Herd] = field(
        default=_keep_herd, metadata=_STATIC
    )
    init: Callable[[PRNGKeyArray, Herd], Any] = field(default=_no_memory, metadata=_STATIC)
    alpha: ScalarLike = 0.5
    beta: ScalarLike = 0.1
    smallest_clan: int = field(default=1, metadata=_STATIC)
    check_size: Callable[[int], None] = field(default=_any_size, metadata=_STATIC)
