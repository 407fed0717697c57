"""Matrix products of places by channels, which is what most layers come to."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

CHUNK = 1024  # places, at most


def summed_over_places(x: Float[Array, "places inputs"], y: Float[Array, "places outputs"]) -> Array:
    """xᵀy. On a CPU one long sum runs at half speed, so it is cut into chunks that stay in cache."""
    chunk = max(size for size in range(1, CHUNK + 1) if len(x) % size == 0)
    if not CHUNK // 8 < chunk < len(x) // 4:
        return x.T @ y
    parts = jnp.einsum("cpi,cpo->cio", x.reshape(-1, chunk, x.shape[1]), y.reshape(-1, chunk, y.shape[1]))
    return lax.optimization_barrier(parts).sum(axis=0)


def product(x: Float[Array, "*places inputs"], weight: Float[Array, "inputs outputs"]) -> Array:
    """x @ weight, with the operands in the weight's precision and the sums in x's."""
    flat = x.reshape(-1, x.shape[-1])
    if weight.dtype == x.dtype:
        flat = _product(flat, weight)
    else:
        flat = jnp.matmul(flat.astype(weight.dtype), weight, preferred_element_type=x.dtype)
    return flat.reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def _product(x: Array, weight: Array) -> Array:
    return x @ weight


def _backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, weight = saved
    by_weight = lax.platform_dependent(x, gradient, cpu=summed_over_places, default=lambda x, g: x.T @ g)
    return gradient @ weight.T, by_weight


_product.defvjp(lambda x, weight: (x @ weight, (x, weight)), _backward)
