"""Standard test functions, each scaled to the box ±100, with its minimum of 0 at the origin."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

Point = Float[Array, " dimension"]
Value = Float[Array, ""]

BOUND = 100.0
LARGEST_SHIFT = 80.0


def _one_minus_cos(angle: Point) -> Point:
    """1 - cos, in the form that stays exact near the optimum in float32."""
    return 2 * jnp.sin(angle / 2) ** 2


def sphere(x: Point) -> Value:
    return jnp.sum(x**2)


def ellipsoid(x: Point) -> Value:
    return jnp.sum(jnp.logspace(0, 6, len(x)) * x**2)


def bent_cigar(x: Point) -> Value:
    return x[0] ** 2 + 1e6 * jnp.sum(x[1:] ** 2)


def discus(x: Point) -> Value:
    return 1e6 * x[0] ** 2 + jnp.sum(x[1:] ** 2)


def schwefel_1_2(x: Point) -> Value:
    return jnp.sum(jnp.cumsum(x) ** 2)


def step(x: Point) -> Value:
    """Flat nearly everywhere, like an error rate."""
    return jnp.sum(jnp.floor(x + 0.5) ** 2)


def rosenbrock(x: Point) -> Value:
    z = 0.02048 * x + 1
    return jnp.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (z[:-1] - 1) ** 2)


def ackley(x: Point) -> Value:
    z = 0.32 * x
    ripple = jnp.mean(_one_minus_cos(2 * jnp.pi * z))
    return -20 * jnp.expm1(-0.2 * jnp.sqrt(jnp.mean(z**2))) - jnp.e * jnp.expm1(-ripple)


def rastrigin(x: Point) -> Value:
    z = 0.0512 * x
    return jnp.sum(z**2 + 10 * _one_minus_cos(2 * jnp.pi * z))


def griewank(x: Point) -> Value:
    z = 6 * x
    return jnp.sum(z**2) / 4000 + (1 - jnp.prod(jnp.cos(z / jnp.sqrt(jnp.arange(1, len(z) + 1)))))


def levy(x: Point) -> Value:
    w = 0.1 * x / 4  # the usual w, less 1
    middle = jnp.sum(w[:-1] ** 2 * (1 + 10 * jnp.sin(jnp.pi * w[:-1] + 1) ** 2))
    return jnp.sin(jnp.pi * w[0]) ** 2 + middle + w[-1] ** 2 * (1 + jnp.sin(2 * jnp.pi * w[-1]) ** 2)


def salomon(x: Point) -> Value:
    radius = jnp.sqrt(jnp.sum(x**2))
    return _one_minus_cos(2 * jnp.pi * radius) + 0.1 * radius


FUNCTIONS: dict[str, Callable[[Point], Value]] = {
    function.__name__: function
    for function in (
        *(sphere, ellipsoid, bent_cigar, discus, schwefel_1_2, step),
        *(rosenbrock, ackley, rastrigin, griewank, levy, salomon),
    )
}


class Placement(NamedTuple):
    """Where a function lies in the box: `function(placement.apply(x))` has its minimum at `shift`."""

    shift: Point
    rotation: Float[Array, "dimension dimension"] | None

    def apply(self, x: Point) -> Point:
        moved = x - self.shift
        return moved if self.rotation is None else jnp.matmul(self.rotation, moved, precision="highest")


def place(key: PRNGKeyArray, dimension: int, *, shifted: bool = True, rotated: bool = True) -> Placement:
    """A random optimum within ±80, and a random rotation about it."""
    shift_key, rotation_key = jax.random.split(key)
    reach = LARGEST_SHIFT if shifted else 0.0
    shift = jax.random.uniform(shift_key, (dimension,), minval=-reach, maxval=reach)
    return Placement(shift, jax.random.orthogonal(rotation_key, dimension) if rotated else None)
