"""Cheap random numbers for the operators, from ordinary JAX keys.

On a CPU each call of `jax.random` is a loop of its own that XLA cannot fuse. These draws hash a counter with
the key, so they melt into the arithmetic that uses them. An operator may as well use `jax.random`.

Keys and indices pass a barrier, or XLA would hash them again for every coordinate that they affect.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32


def _scramble(bits: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser: a bijection in which each input bit flips half of the output bits."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def _bits(key: PRNGKeyArray, shape: tuple[int, ...]) -> UInt32[Array, "*shape"]:
    words = jax.random.key_data(key)
    counter = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    return _scramble(_scramble(counter + words[0]) ^ words[1])


def split(key: PRNGKeyArray, *shape: int) -> PRNGKeyArray:
    """An array of new keys."""
    return jax.random.wrap_key_data(
        jax.lax.optimization_barrier(_bits(key, (*shape, 2))), impl="threefry2x32"
    )


def uniform(key: PRNGKeyArray, *shape: int) -> Float[Array, "*shape"]:
    """Uniform on [0, 1)."""
    return (_bits(key, shape) >> 8).astype(jnp.int32).astype(float) * 2.0**-24


def integers(key: PRNGKeyArray, below: int, *shape: int) -> Int[Array, "*shape"]:
    """Uniform on 0, 1, ..., below - 1."""
    return jax.lax.optimization_barrier((uniform(key, *shape) * below).astype(jnp.int32))
