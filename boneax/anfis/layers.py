"""The five layers of ANFIS (Jang 1993; BOIC §2.3), written for one row of inputs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from boneax.anfis import memberships
from boneax.anfis.memberships import Sets
from boneax.settings.fuzzy import Anfis as Config

HIGHEST = jax.lax.Precision.HIGHEST


class Params(NamedTuple):
    """A rule base. Pruning is by masks, so shapes stay fixed."""

    premises: Sets
    """The membership's free parameters, each (sets, inputs)."""
    terms: Int[Array, "rules inputs"]
    """Which set each rule uses on each input. A grid's rules share their sets."""
    hedges: Float[Array, "rules inputs"] | None
    """Exponents of the memberships: 2 is "very", ½ "somewhat", 0 drops the term. None is all ones."""
    sharpness: Float[Array, ""]
    kept_rules: Bool[Array, " rules"]
    kept_inputs: Bool[Array, " inputs"]
    """The inputs that consequents may use: none at zero order."""
    ridge: Float[Array, ""]
    consequents: Float[Array, "rules inputs+1 outputs"]
    """The slopes p, then the constant r."""


class Firing(NamedTuple):
    """A t-norm on logarithms, and the power of its result for a number of inputs."""

    join: Any  # a ufunc
    power: Callable[[int], float]


FIRINGS = {
    "product": Firing(jnp.add, lambda inputs: 1),
    "minimum": Firing(jnp.minimum, lambda inputs: 1),
    # Without the root, one rule takes all as inputs grow many (HTSK: Cui, Wu and Xu 2021).
    "scaled": Firing(jnp.add, lambda inputs: 1 / inputs),
}


def rule_sets(config: Config, params: Params) -> Sets:
    """The parameters of each rule's sets, each (rules, inputs)."""
    sets = memberships.get(config.membership).constrain(params.premises)
    return {
        name: jnp.take_along_axis(value, params.terms, axis=0, mode="clip") for name, value in sets.items()
    }


def log_memberships(
    config: Config, params: Params, x: Float[Array, " inputs"]
) -> Float[Array, "rules inputs"]:
    """Layer 1: log μ(x), raised to the hedges."""
    log_mu = memberships.get(config.membership).log_value(rule_sets(config, params), x[None, :])
    return log_mu if params.hedges is None else params.hedges * log_mu


def log_firing(
    config: Config, params: Params, log_mu: Float[Array, "rules inputs"]
) -> Float[Array, " rules"]:
    """Layer 2: log w, where w = Π μ."""
    firing = FIRINGS[config.firing]
    return params.sharpness * firing.power(log_mu.shape[1]) * firing.join.reduce(log_mu, axis=1)


def normalise(params: Params, log_w: Float[Array, "rules *rows"]) -> Float[Array, "rules *rows"]:
    """Layer 3: w̄ = w / Σ w."""
    kept = jnp.expand_dims(params.kept_rules, range(1, log_w.ndim))
    return jax.nn.softmax(jnp.where(kept, jnp.maximum(log_w, -1e30), -jnp.inf), axis=0)


def rule_outputs(params: Params, x: Float[Array, " inputs"]) -> Float[Array, "rules outputs"]:
    """Layer 4, before its weight: f = p·x + r (Eq. 5)."""
    slopes, constants = params.consequents[:, :-1], params.consequents[:, -1]
    return jnp.einsum("i,rio->ro", x, slopes, precision=HIGHEST) + constants


def strengths(config: Config, params: Params, x: Float[Array, " inputs"]) -> Float[Array, " rules"]:
    """Layers 1 to 3."""
    return normalise(params, log_firing(config, params, log_memberships(config, params, x)))


def output(config: Config, params: Params, x: Float[Array, " inputs"]) -> Float[Array, " outputs"]:
    """Layer 5: Σ w̄ f."""
    return jnp.sum(strengths(config, params, x)[:, None] * rule_outputs(params, x), axis=0)


@partial(jax.jit, static_argnums=0)
def apply(config: Config, params: Params, x: Float[Array, "rows inputs"]) -> Float[Array, "rows outputs"]:
    """`output` for every row, in blocks that bound the memory."""
    return jax.lax.map(partial(output, config, params), x, batch_size=max(1, 2**22 // params.terms.size))
