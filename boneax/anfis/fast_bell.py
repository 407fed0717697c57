"""The logarithm of a product of bells, at float32's precision, for the herd's inner loop. No gradient.

With t = log₂ |z|^2b, a bell is −log₂ μ = max(t, 0) + log₂(1 + 2^−|t|). Each bracket lies in [1, 2], so
a block of them shares one logarithm and can't overflow. XLA's own log and exp spend half their time
on infinities and subnormals, which can't occur here.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.lax import bitcast_convert_type
from jaxtyping import Array

NEAREST = 1e-18
"""|z| is held above this, which keeps log |z| and its gradient finite on a centre."""
_MANTISSA_BITS = 23
_ROOT_HALF = int(np.float32(0.5**0.5).view(np.int32))


def _polynomial(function: Callable, low: float, high: float, degree: int) -> Callable[[Array], Array]:
    fitted = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    highest_first: list[Any] = fitted.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
    return lambda u: reduce(lambda total, coefficient: total * u + coefficient, highest_first)


_log2_over_u = _polynomial(lambda u: np.log2(1 + u) / u, 0.5**0.5 - 1, 2**0.5 - 1, 6)
_exp2_near_zero = _polynomial(np.exp2, -1, 0, 5)


def _log2(x: Array) -> Array:
    """The exponent's bits, plus a polynomial of the mantissa scaled into [√½, √2)."""
    bits = bitcast_convert_type(x, jnp.int32) - _ROOT_HALF
    u = bitcast_convert_type((bits & (2**_MANTISSA_BITS - 1)) + _ROOT_HALF, jnp.float32) - 1
    return (bits >> _MANTISSA_BITS).astype(jnp.float32) + u * _log2_over_u(u)


def _exp2(t: Array) -> Array:
    """For t from −126 to 0: the whole part goes straight into the exponent's bits."""
    whole = t.astype(jnp.int32)
    bits = bitcast_convert_type(_exp2_near_zero(t - whole.astype(jnp.float32)), jnp.int32)
    return bitcast_convert_type(bits + (whole << _MANTISSA_BITS), jnp.float32)


def log_product(sets: Sequence[Mapping[str, Array]], xs: Sequence[Array]) -> Array:
    """For up to 127 inputs."""

    def power(bell: Mapping[str, Array], x: Array) -> Array:
        z = ((x - bell["c"]) * (1 / bell["a"])).astype(jnp.float32)
        return (2 * bell["b"]).astype(jnp.float32) * _log2(jnp.maximum(jnp.abs(z), NEAREST))

    powers = list(map(power, sets, xs))
    tails = [_exp2(jnp.maximum(-jnp.abs(t), -30)) for t in powers]
    brackets = reduce(lambda product, tail: product + product * tail, tails[1:], 1 + tails[0])
    # Operands are computed in order. With every t before any bracket, a CPU has short chains to overlap.
    return -float(np.log(2)) * (reduce(jnp.add, [jnp.maximum(t, 0) for t in powers]) + _log2(brackets))
