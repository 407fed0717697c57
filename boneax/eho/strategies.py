"""Any evosax strategy as a variant, inside the same box and at the same number of evaluations."""

from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from boneax.eho.herd import Herd, Position, Positions, Scores, Variant

# Textbook settings, where evosax's own defaults converge badly.
SETTINGS: dict[str, dict[str, Any]] = {
    "PSO": {"inertia_coeff": 0.7298, "cognitive_coeff": 1.49618, "social_coeff": 1.49618},
    "DifferentialEvolution": {"elitism": False, "differential_weight": 0.5},
}


class _Memory(NamedTuple):
    """The strategy works on (position - origin) / unit, where its usual step of 1 spans the first herd."""

    origin: Position
    unit: Position
    state: Any
    asked: Positions


def from_evosax(strategy: str | type, **settings: Any) -> Variant:
    """Adapt an evosax strategy, given as its class or the name of that. `settings` replace its params."""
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
    return _adapt(kind, **(SETTINGS.get(kind.__name__, {}) | settings))


@cache  # equal strategies give equal variants, which share a compiled search
def _adapt(kind: type, **settings: Any) -> Variant:
    from evosax.algorithms.population_based.base import PopulationBasedAlgorithm

    def build(herd: Herd) -> tuple[Any, Any]:
        strategy = kind(population_size=len(herd.fitness), solution=jnp.zeros_like(herd.lower))
        return strategy, strategy.default_params.replace(**settings)

    def init(key: PRNGKeyArray, herd: Herd) -> _Memory:
        strategy, params = build(herd)
        origin = herd.position[0]
        unit = (herd.position - origin[None]).std(axis=0)
        first = (herd.position - origin[None]) / jnp.where(unit > 0, unit, 1)[None]
        if isinstance(strategy, PopulationBasedAlgorithm):
            return _Memory(origin, unit, strategy.init(key, first, herd.fitness, params), first)
        return _Memory(origin, unit, strategy.init(key, first[0], params), first)

    def ask(key: PRNGKeyArray, herd: Herd) -> tuple[Positions, _Memory]:
        strategy, params = build(herd)
        origin, unit, state, _ = herd.memory
        asked, state = strategy.ask(key, state, params)
        # A pinned coordinate is left free: clipping it would make a covariance singular.
        lower = jnp.where(unit > 0, (herd.lower - origin) / unit, -jnp.inf)
        upper = jnp.where(unit > 0, (herd.upper - origin) / unit, jnp.inf)
        asked = jnp.clip(asked, lower[None], upper[None])
        return origin[None] + unit[None] * asked, _Memory(origin, unit, state, asked)

    def tell(key: PRNGKeyArray, herd: Herd, position: Positions, fitness: Scores) -> Herd:
        strategy, params = build(herd)
        state, _ = strategy.tell(key, herd.memory.asked, fitness, herd.memory.state, params)
        return herd.replace(memory=herd.memory._replace(state=state))

    return Variant(ask, tell, init)
