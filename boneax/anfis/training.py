"""Training from start to finish: place the rules, choose ridge and sharpness, then run each trainer."""

import itertools
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from boneax.anfis import gradient, layers, least_squares, losses, memberships, placement, rows, search
from boneax.anfis.gradient import Curves
from boneax.anfis.layers import Config, Params
from boneax.anfis.rows import Rows
from boneax.errors import UsageError

SCALED_SHARPNESS = (4.0, 8.0, 16.0, 32.0)
_CORE = ("membership", "placement", "rules", "grid_sets", "firing", "order", "hedges")
_DESCENTS = {
    "hybrid": jax.jit(gradient.hybrid, static_argnums=0),
    "gradient": jax.jit(gradient.plain, static_argnums=0),
}


class Fit(NamedTuple):
    params: Params
    curves: list[tuple[str, Curves]]
    """For each trainer, its losses and accuracies by epoch or generation."""
    held_out: Float[np.ndarray, "rows outputs"]
    """Outputs from consequents that did not see the row, where `is_held_out`."""
    is_held_out: Bool[np.ndarray, " rows"]


def check(config: Config, count: int, inputs: int) -> None:
    """Refuse settings that can't work on `count` rows of `inputs` inputs, before anything compiles."""
    memberships.get(config.membership)
    losses.get(config.fitness)
    gradient.optimizer(config)
    search.variant(config.herd)
    unknowns = placement.count_rules(config, inputs) * (config.order * inputs + 1)
    if min(count, unknowns) > least_squares.MAX_UNKNOWNS:
        raise UsageError(
            f"{unknowns:,} consequents on {count:,} rows is past the limit of "
            f"{least_squares.MAX_UNKNOWNS:,}: use fewer rules or inputs, or --anfis_order=0."
        )


@partial(jax.jit, static_argnums=1)
def _start(key: PRNGKeyArray, config: Config, data: Rows, candidates: Float[Array, "pairs 2"]) -> Params:
    params = placement.init(key, config, data)

    def candidate(pair: Array) -> Params:
        return params._replace(sharpness=pair[0], ridge=pair[1])

    def held_out_loss(pair: Array) -> Array:
        outputs = least_squares.held_out_outputs(config, candidate(pair), data)
        return losses.mean(losses.squared_error, outputs, data, data.weights)

    return candidate(candidates[jnp.nanargmin(jax.lax.map(held_out_loss, candidates))])


@partial(jax.jit, static_argnums=0)
def _solve_for_trainer(config: Config, params: Params, data: Rows) -> Params:
    return least_squares.refit(config, params, data, rows.FITTING)[0]


@partial(jax.jit, static_argnums=0)
def _finish(config: Config, params: Params, data: Rows) -> tuple[Params, Array]:
    return least_squares.refit(config, params, data, rows.ALL)[0], least_squares.held_out_outputs(
        config, params, data
    )


def _solves(trainer: str) -> bool:
    return search.SPACES[trainer].solves if trainer in search.SPACES else trainer != "gradient"


def fit(
    key: PRNGKeyArray,
    config: Config,
    x: Float[ArrayLike, "rows inputs"],
    targets: Float[ArrayLike, "rows outputs"],
    *,
    weights: Float[ArrayLike, " rows"] | None = None,
    inner: Int[np.ndarray, " rows"] | None = None,
) -> Fit:
    """Train on inputs of comparable scale, towards one-hot classes or real targets.

    `inner` gives each row's inner fold, below `INNER_FOLDS`; by default the rows are dealt in turn.

    >>> x = np.linspace(-2, 2, 200)[:, None]
    >>> config = Config(rules=4, trainer=("least_squares",))
    >>> params = fit(jax.random.key(0), config, x, np.sin(2 * x)).params
    >>> bool(jnp.abs(layers.apply(config, params, x) - np.sin(2 * x)).max() < 0.1)
    True
    """
    x, targets = np.asarray(x, np.float32), np.asarray(targets, np.float32)
    weights = np.ones(len(x)) if weights is None else np.asarray(weights)
    inner = np.arange(len(x)) % rows.INNER_FOLDS if inner is None else inner
    if not (np.isfinite(x).all() and np.isfinite(targets).all()):
        raise UsageError("ANFIS was given a NaN or an infinity: fill the gaps first.")
    check(config, *x.shape)
    data = rows.arrange(x, targets, weights, inner)
    sharpness = config.sharpness or (SCALED_SHARPNESS if config.firing == "scaled" else (1.0,))
    candidates = np.array(list(itertools.product(sharpness, config.ridge)), np.float32)
    # Settings that placement and least squares ignore must not compile them again.
    core = Config(**{name: getattr(config, name) for name in _CORE})
    params, curves, solved = _start(key, core, data, candidates), [], True

    for index, trainer in enumerate(config.trainer, start=1):
        if solved and not _solves(trainer):
            params = _solve_for_trainer(core, params, data)
        solved = _solves(trainer)
        if trainer in search.SPACES:
            space, step_key = search.SPACES[trainer], jax.random.fold_in(key, index)
            params, curve = search.run(space, step_key, config, params, data)
            curves.append((trainer, curve))
        elif trainer in _DESCENTS:
            params, curve = _DESCENTS[trainer](config, params, data)
            curves.append((trainer, jax.device_get(curve)))

    places = rows.places(inner)[0]
    if not solved:
        return Fit(params, curves, np.asarray(layers.apply(core, params, data.x))[places], inner == 0)
    params, held_out = _finish(core, params, data)
    return Fit(params, curves, np.asarray(held_out).T[places], np.ones(len(x), bool))
