"""Where the rules start: on the centres of clusters, or on a grid."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from boneax.anfis import memberships
from boneax.anfis.layers import HIGHEST, Config, Params
from boneax.anfis.rows import Rows
from boneax.errors import UsageError
from boneax.settings.fuzzy import MAX_RULES

LLOYD_STEPS = 20


def count_rules(config: Config, inputs: int) -> int:
    if config.placement == "cluster":
        return config.rules
    if config.grid_sets**inputs > MAX_RULES:
        raise UsageError(
            f"A grid of {config.grid_sets} sets on {inputs} inputs has {config.grid_sets}^{inputs} rules, "
            f"over the limit of {MAX_RULES:,}: use fewer inputs, or --anfis_placement=cluster."
        )
    return config.grid_sets**inputs


def k_means(key: PRNGKeyArray, rows: Rows, count: int) -> Float[Array, "count inputs"]:
    """Weighted k-means from a k-means++ start."""
    x, weights = rows.x, rows.weights

    def seed(nearest: Array, draw: Array) -> tuple[Array, Array]:
        cumulative = jnp.cumsum(weights * jnp.clip(nearest, 1e-12, 1e12))
        centre = x[jnp.argmax(cumulative > draw * cumulative[-1])]
        return jnp.minimum(nearest, jnp.sum((x - centre[None, :]) ** 2, axis=1)), centre

    def improve(_: int, centres: Array) -> Array:
        distances = jnp.sum(centres**2, axis=1)[:, None] - 2 * jnp.matmul(centres, x.T, precision=HIGHEST)
        members = (
            jax.nn.one_hot(jnp.argmin(distances, axis=0), count, axis=0, dtype=x.dtype) * weights[None, :]
        )
        mass = members.sum(axis=1, keepdims=True)
        return jnp.where(mass > 0, jnp.matmul(members, x, precision=HIGHEST) / mass, centres)

    _, centres = jax.lax.scan(seed, jnp.full_like(weights, jnp.inf), jax.random.uniform(key, (count,)))
    return jax.lax.fori_loop(0, LLOYD_STEPS, improve, centres)


def _clustered(key: PRNGKeyArray, config: Config, rows: Rows) -> tuple[Array, Array, np.ndarray]:
    centres = k_means(key, rows, config.rules)
    share = (rows.weights / rows.weights.sum())[:, None]
    variances = jnp.sum(share * (rows.x - jnp.sum(share * rows.x, axis=0, keepdims=True)) ** 2, axis=0)
    # One width for all inputs keeps their relative scales; wide sets leave every row within reach.
    widths = jnp.full_like(centres, 2 * jnp.sqrt(variances.mean()))
    return centres, widths, np.indices(centres.shape)[0]


def _grid(config: Config, rows: Rows) -> tuple[Array, Array, np.ndarray]:
    inputs, real = rows.x.shape[1], rows.weights[:, None] > 0
    low = jnp.min(rows.x, axis=0, where=real, initial=jnp.inf)
    high = jnp.max(rows.x, axis=0, where=real, initial=-jnp.inf)
    centres = jnp.linspace(low, high, config.grid_sets)
    # Neighbouring sets cross at ½.
    widths = jnp.broadcast_to((high - low) / (2 * config.grid_sets - 2), centres.shape)
    return centres, widths, np.indices((config.grid_sets,) * inputs).reshape(inputs, -1).T


@partial(jax.jit, static_argnums=1)
def init(key: PRNGKeyArray, config: Config, rows: Rows) -> Params:
    """A rule base with its premises placed and its consequents zero."""
    inputs, outputs = rows.x.shape[1], rows.targets.shape[1]
    rules = count_rules(config, inputs)
    centres, widths, terms = (
        _grid(config, rows) if config.placement == "grid" else _clustered(key, config, rows)
    )
    return Params(
        premises=memberships.get(config.membership).init(centres, jnp.where(widths > 0, widths, 1)),
        terms=jnp.asarray(terms, jnp.int32),
        hedges=jnp.ones((rules, inputs), centres.dtype) if config.hedges else None,
        sharpness=jnp.float32(1),
        kept_rules=jnp.ones(rules, bool),
        kept_inputs=jnp.full(inputs, config.order == 1),
        ridge=jnp.float32(0.01),
        consequents=jnp.zeros((rules, inputs + 1, outputs), centres.dtype),
    )
