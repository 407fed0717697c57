"""Any evosax strategy as a variant, inside the same box and at the same number of evaluations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from boneax.eho.herd import Herd, Position, Positions, Scores, Variant

# Settings that did better than evosax's own on the test functions, so that a comparison is fair.
SETTINGS: dict[str, dict[str, Any]] = {
    "PSO": {"inertia_coeff": 0.8, "cognitive_coeff": 2.0, "social_coeff": 1.5},
    "DifferentialEvolution": {
        "crossover_rate": 0.7,
        "differential_weight_min": 0.5,
        "differential_weight_max": 1.0,
    },
}
_TRIAL_DIMENSION = 32  # a herd's size is checked before the box is known


class _Memory(NamedTuple):
    """The strategy works on (position - origin) / unit, where its usual step of 1 spans the first herd."""

    origin: Position
    unit: Position
    state: Any
    asked: Positions


def from_evosax(strategy: str | Callable[..., Any], **settings: Any) -> Variant:
    """Adapt an evosax strategy: its class, the name of that, or a `functools.partial` of it.

    `settings` replace fields of its `default_params`.
    """
    try:
        from evosax import algorithms
    except ImportError as error:
        raise ValueError("This variant needs evosax: install it with `pip install evosax`.") from error
    known = {
        kind.__name__: kind
        for family in (algorithms.population_based_algorithms, algorithms.distribution_based_algorithms)
        for kind in family.values()
    }
    if isinstance(strategy, str) and strategy not in known:
        raise ValueError(f"evosax has no strategy {strategy!r}: use one of {', '.join(sorted(known))}.")
    kind = known[strategy] if isinstance(strategy, str) else strategy
    return _adapt(kind, **(SETTINGS.get(getattr(kind, "__name__", ""), {}) | settings))


@contextmanager
def _evosax_arithmetic() -> Iterator:
    """evosax broadcasts across ranks, and its covariance updates need more than a GPU's TF32."""
    with jax.numpy_rank_promotion("allow"), jax.default_matmul_precision("highest"):
        yield


@cache  # equal strategies give equal variants, which share a compiled search
def _adapt(kind: Callable[..., Any], **settings: Any) -> Variant:
    from evosax.algorithms.population_based.base import PopulationBasedAlgorithm

    def build(size: int, dimension: int) -> tuple[Any, Any]:
        try:
            with jax.ensure_compile_time_eval():  # some strategies read the arrays that they set up
                strategy = kind(population_size=size, solution=jnp.zeros(dimension))
                defaults = strategy.default_params
        except (AssertionError, TypeError) as error:
            raise ValueError(
                f"evosax refused a herd of {size} ({str(error).rstrip('.')}): "
                "change the herd, or give from_evosax a functools.partial with the missing arguments."
            ) from error
        return strategy, defaults.replace(**settings)

    @cache
    @_evosax_arithmetic()
    def check_size(size: int) -> None:
        build(size, dimension=_TRIAL_DIMENSION)

    @_evosax_arithmetic()
    def init(key: PRNGKeyArray, herd: Herd) -> _Memory:
        strategy, params = build(*herd.position.shape)
        origin = herd.position[0]
        unit = (herd.position - origin).std(axis=0)
        first = (herd.position - origin) / jnp.where(unit > 0, unit, 1)
        if isinstance(strategy, PopulationBasedAlgorithm):
            return _Memory(origin, unit, strategy.init(key, first, herd.fitness, params), first)
        return _Memory(origin, unit, strategy.init(key, first[0], params), first)

    @_evosax_arithmetic()
    def ask(key: PRNGKeyArray, herd: Herd) -> tuple[Positions, _Memory]:
        strategy, params = build(*herd.position.shape)
        origin, unit, state, _ = herd.memory
        asked, state = strategy.ask(key, state, params)
        # A pinned coordinate is left free: clipping it would make a covariance singular.
        lower = jnp.where(unit > 0, (herd.lower - origin) / unit, -jnp.inf)
        upper = jnp.where(unit > 0, (herd.upper - origin) / unit, jnp.inf)
        asked = jnp.clip(asked, lower, upper)
        return origin + unit * asked, _Memory(origin, unit, state, asked)

    @_evosax_arithmetic()
    def tell(key: PRNGKeyArray, herd: Herd, position: Positions, fitness: Scores) -> Herd:
        strategy, params = build(*herd.position.shape)
        if not isinstance(strategy, PopulationBasedAlgorithm):  # some average their scores, so no infinities
            worst = jnp.max(fitness, where=fitness < jnp.inf, initial=0)
            fitness = jnp.where(fitness < jnp.inf, fitness, 2 * worst + 1)
        state, _ = strategy.tell(key, herd.memory.asked, fitness, herd.memory.state, params)
        return herd.replace(memory=herd.memory._replace(state=state))

    return Variant(ask, tell, init, check_size=check_size)
