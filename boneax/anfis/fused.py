"""The five layers again, for a herd: the same numbers as `layers`, tested against it.

Rows lie on the last axis, where they vectorise. Inputs are joined a block at a time inside one
fused loop, so under `vmap` nothing of size elephants × rows × rules × inputs is ever stored.
A CPU takes the blocks in turn. A GPU takes them all at once, as one broadcast and reduction.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from boneax.anfis import layers, memberships
from boneax.anfis.layers import FIRINGS, HIGHEST, Config, Params
from boneax.anfis.memberships import Sets

BLOCK = 16
GPU_BLOCK = 4  # enough to share a logarithm, in an expression short enough for XLA to keep whole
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


def _join_blocks(config: Config, log_w: Array, blocks: Block) -> Float[Array, "rules rows"]:
    def step(carry: tuple[Array, Block], following: Block) -> tuple[tuple[Array, Block], None]:
        log_w, block = carry
        return (FIRINGS[config.firing].join(log_w, _join_block(config, block)), following), None

    # Each block is carried into its step: sliced out there, it would keep XLA from vectorising the loop.
    first = jax.tree.map(lambda leaf: leaf[0], blocks)
    following = jax.tree.map(lambda leaf: jnp.roll(leaf, -1, axis=0), blocks)
    return jax.lax.scan(step, (log_w, first), following)[0][0]


def _in_blocks(by_input: Block, start: int, stop: int, size: int) -> Block:
    return jax.tree.map(lambda leaf: leaf[start:stop].reshape(-1, size, leaf.shape[1]), by_input)


def _join_in_turn(config: Config, by_input: Block) -> Float[Array, "rules rows"]:
    sets, _, x = by_input
    inputs, rows = x.shape
    log_w = jnp.zeros((jax.tree.leaves(sets)[0].shape[1], rows), x.dtype)
    size = inputs // -(-inputs // BLOCK)
    whole = inputs - inputs % size
    for start, stop, step in ((0, whole, size), (whole, inputs, 1)):
        if start < stop:
            log_w = _join_blocks(config, log_w, _in_blocks(by_input, start, stop, step))
    return log_w


def _join_at_once(config: Config, by_input: Block) -> Float[Array, "rules rows"]:
    inputs = len(by_input[2])
    size = max(size for size in range(1, GPU_BLOCK + 1) if inputs % size == 0)
    by_block = jax.vmap(partial(_join_block, config))(_in_blocks(by_input, 0, inputs, size))
    return FIRINGS[config.firing].join.reduce(by_block, axis=0).astype(by_input[2].dtype)


def strengths(config: Config, params: Params, x: Float[Array, "rows inputs"]) -> Float[Array, "rules rows"]:
    """Layers 1 to 3."""
    by_input = jax.tree.map(jnp.transpose, (layers.rule_sets(config, params), params.hedges, x))
    log_w = jax.lax.platform_dependent(
        by_input, cpu=partial(_join_in_turn, config), default=partial(_join_at_once, config)
    )
    return layers.normalise(params, params.sharpness * FIRINGS[config.firing].power(x.shape[1]) * log_w)


def outputs(
    params: Params, normalised: Float[Array, "rules rows"], x: Float[Array, "rows inputs"]
) -> Float[Array, "outputs rows"]:
    """Layers 4 and 5."""
    rules, columns, _ = params.consequents.shape
    consequents = params.consequents.transpose(2, 0, 1).reshape(-1, columns)
    by_rule = jnp.matmul(consequents, jnp.pad(x.T, ((0, 1), (0, 0)), constant_values=1), precision=HIGHEST)
    weighted = normalised[None] * by_rule.reshape(-1, rules, len(x))
    # XLA's reduction is several times slower than a few fused additions.
    return reduce(jnp.add, jnp.unstack(weighted, axis=1)) if rules <= BLOCK else weighted.sum(axis=1)
