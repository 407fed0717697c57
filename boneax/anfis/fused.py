"""The five layers again, for a herd: the same numbers as `layers`, tested against it.

Rows lie on the last axis, where they vectorise. Inputs are joined a block at a time inside one
fused loop, so under `vmap` nothing of size elephants × rows × rules × inputs is ever stored.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from boneax.anfis import layers, memberships
from boneax.anfis.layers import FIRINGS, Config, Params
from boneax.anfis.memberships import Sets

BLOCK = 8
Block = tuple[Sets, Array | None, Array]


def _join_block(config: Config, block: Block) -> Float[Array, "rules rows"]:
    membership, join = memberships.get(config.membership), FIRINGS[config.firing].join
    block_sets, hedges, block_x = block
    sets = [{name: value[i][:, None] for name, value in block_sets.items()} for i in range(len(block_x))]
    xs = [column[None, :] for column in block_x]
    if hedges is None and join is jnp.add and membership.log_product:
        return membership.log_product(sets, xs)
    log_mu = list(map(membership.log_value, sets, xs))
    if hedges is not None:
        log_mu = [hedge[:, None] * value for hedge, value in zip(hedges, log_mu, strict=True)]
    return reduce(join, log_mu)


def strengths(config: Config, params: Params, x: Float[Array, "rows inputs"]) -> Float[Array, "rules rows"]:
    """Layers 1 to 3."""
    firing, (rows, inputs) = FIRINGS[config.firing], x.shape
    by_input = jax.tree.map(jnp.transpose, (layers.rule_sets(config, params), params.hedges, x))
    # The barrier keeps XLA from recomputing each set's parameters for every row.
    by_input = jax.lax.optimization_barrier(by_input)
    whole = inputs - inputs % BLOCK
    log_w = jnp.zeros((len(params.terms), rows), x.dtype)
    if whole:
        blocks = jax.tree.map(lambda leaf: leaf[:whole].reshape(-1, BLOCK, leaf.shape[1]), by_input)
        log_w, _ = jax.lax.scan(
            lambda w, block: (firing.join(w, _join_block(config, block)), None), log_w, blocks
        )
    if whole < inputs:
        log_w = firing.join(log_w, _join_block(config, jax.tree.map(lambda leaf: leaf[whole:], by_input)))
    return jax.vmap(partial(layers.normalise, params), 1, 1)(params.sharpness * firing.power(inputs) * log_w)


def outputs(
    params: Params, normalised: Float[Array, "rules rows"], x: Float[Array, "rows inputs"]
) -> Float[Array, "outputs rows"]:
    """Layers 4 and 5."""
    by_rule = jax.vmap(partial(layers.rule_outputs, params), 0, 2)(x)
    return jnp.sum(normalised[:, None, :] * by_rule, axis=0)
