"""Membership functions, as logarithms: a product of hundreds of them underflows, a sum does not."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from boneax.anfis import fast_bell
from boneax.errors import UsageError
from boneax.settings.plugins import resolve

Sets = dict[str, Array]
"""The parameters of many fuzzy sets: equally shaped arrays, by name."""

FLOOR = 1e-6
"""The membership outside a bounded support, so that a row beyond every rule still has an output."""


def _box(free: Sets) -> tuple[Sets, Sets]:
    return {name: value - 1 for name, value in free.items()}, {
        name: value + 1 for name, value in free.items()
    }


class Membership(NamedTuple):
    """A family of fuzzy sets. Trainers move only free parameters, so none can make a negative width."""

    log_value: Callable[[Sets, Array], Array]
    """(parameters, x) → log μ(x), elementwise."""
    init: Callable[[Array, Array], Sets]
    """(centres, half-widths) → free parameters."""
    constrain: Callable[[Sets], Sets]
    """Free parameters, any real numbers → parameters."""
    box: Callable[[Sets], tuple[Sets, Sets]] = _box
    """Free parameters → the lower and upper corners of EHO's search around them."""
    log_product: Callable[[Sequence[Sets], Sequence[Array]], Array] | None = None
    """Optional: the sum of several `log_value`s, computed faster."""


def _positive(free: Array) -> Array:
    return jnp.exp(jnp.clip(free, -15, 15))


def _constrain(free: Sets) -> Sets:
    """`log_a` becomes a positive `a`; other parameters are free as they stand."""
    return {
        name.removeprefix("log_"): _positive(value) if name.startswith("log_") else value
        for name, value in free.items()
    }


def _centre_and_width(centres: Array, widths: Array) -> Sets:
    return {"c": centres, "log_a": jnp.log(widths)}


def _distance(sets: Sets, x: Array) -> Array:
    return (x - sets["c"]) * (1 / sets["a"])


@cache
def from_shape(log_shape: Callable[[Array], Array]) -> Membership:
    """A family with a centre c and a width a, from its shape: log μ as a function of z = (x − c) / a.

    >>> laplace = from_shape(lambda z: -jnp.abs(z))
    """
    return Membership(lambda sets, x: log_shape(_distance(sets, x)), _centre_and_width, _constrain)


def _log_bell(sets: Sets, x: Array) -> Array:
    """Eq. 4: μ = 1 / (1 + |(x − c) / a|^2b), without the power, which overflows far from a centre."""
    z = jnp.maximum(jnp.abs(_distance(sets, x)), fast_bell.NEAREST)
    return -jax.nn.softplus(2 * sets["b"] * jnp.log(z))


def _log_trapezoid(sets: Sets, x: Array) -> Array:
    """1 within `top` of c, falling to 0 over a further `left` or `right`. A triangle has no `top`."""
    offset, top = x - sets["c"], sets.get("top", 0.0)
    sides = jnp.minimum(1 + (offset + top) / sets["left"], 1 - (offset - top) / sets["right"])
    return jnp.log(jnp.clip(sides, FLOOR, 1))


def _triangle(centres: Array, widths: Array) -> Sets:
    return {"c": centres, "log_left": jnp.log(2 * widths), "log_right": jnp.log(2 * widths)}


def _log_sigmoid(sets: Sets, x: Array) -> Array:
    """μ = 1 / (1 + exp(−slope · (x − c)))."""
    return jax.nn.log_sigmoid(sets["slope"] * (x - sets["c"]))


def _facing_sigmoids(centres: Array, widths: Array) -> Sets:
    """Sets above an input's middle rise, and those below it fall."""
    side = jnp.where(centres >= centres.mean(axis=0, keepdims=True), 1.0, -1.0)
    return {"c": centres - side * widths, "slope": 2 * side / widths}


bell = Membership(
    _log_bell,
    lambda centres, widths: _centre_and_width(centres, widths) | {"log_b": jnp.zeros_like(centres)},
    _constrain,
    log_product=fast_bell.log_product,
)
# Like the bell, it is ½ at one width from its centre.
gaussian = from_shape(lambda z: -np.log(2.0).item() * jnp.minimum(jnp.abs(z), 1e15) ** 2)
triangular = Membership(_log_trapezoid, _triangle, _constrain)
trapezoidal = Membership(
    _log_trapezoid,
    lambda centres, widths: _triangle(centres, 0.8 * widths) | {"log_top": jnp.log(0.2 * widths)},
    _constrain,
)
sigmoid = Membership(_log_sigmoid, _facing_sigmoids, _constrain)

BUILT_IN: Mapping[str, Membership] = {
    "bell": bell,
    "gaussian": gaussian,
    "triangular": triangular,
    "trapezoidal": trapezoidal,
    "sigmoid": sigmoid,
}


def get(membership: Any) -> Membership:
    """From a built-in name, `module:name`, a `Membership`, or a function for `from_shape`."""
    found = resolve("membership", membership, BUILT_IN)
    if isinstance(found, Membership):
        return found
    with jax.ensure_compile_time_eval():
        is_logarithm = callable(found) and bool(jnp.all(found(jnp.linspace(-3.0, 3.0, 13)) <= 1e-6))
    if not is_logarithm:
        raise UsageError(
            "--membership must be a Membership, or a function of z that returns log μ (0 or less)."
        )
    return from_shape(found)
