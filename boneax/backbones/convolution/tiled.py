"""Winograd F(4×4, 3×3), from Lavin and Gray 2016: Y = Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for each 6×6 tile d.

Each two-sided product is one product with a Kronecker square, on flattened tiles.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from boneax.backbones.convolution.definition import Kernel, Maps, Pair, pad

WINOGRAD_CHANNELS = 128  # in narrower layers the transforms cost more than they save


def _two_sided(matrix: list[list[float]]) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


_B_T = _two_sided(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_G = _two_sided(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_A_T = _two_sided([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def suits_winograd(shape: tuple[int, ...], channels: int = WINOGRAD_CHANNELS) -> bool:
    return len(shape) == 4 and shape[:2] == (3, 3) and min(shape[2:]) >= channels


@jax.jit
def winograd_kernel(kernel: Kernel) -> Float[Array, "36 inputs outputs"]:
    return jnp.matmul(_G, kernel.reshape(9, -1)).reshape(36, *kernel.shape[2:])


def winograd(x: Maps, transformed: Array, padding: Pair) -> Maps:
    batch, channels = x.shape[0], x.shape[3]
    height, width = (x.shape[axis + 1] + 2 * padding[axis] - 2 for axis in (0, 1))
    down, across = -(-height // 4), -(-width // 4)
    x = pad(x, (padding[0], padding[0] + -height % 4, 0), (padding[1], padding[1] + -width % 4, 0))
    i, j, image, row, column = np.ogrid[:6, :6, :batch, :down, :across]
    pixels = ((image * x.shape[1] + 4 * row + i) * x.shape[2] + 4 * column + j).ravel()
    tiles = jnp.matmul(_B_T, x.reshape(-1, channels).at[pixels].get(mode="promise_in_bounds").reshape(36, -1))
    products = tiles.reshape(36, -1, channels) @ transformed
    y = jnp.matmul(_A_T, products.reshape(36, -1)).reshape(4, 4, batch, down, across, -1)
    return y.transpose(2, 3, 0, 4, 1, 5).reshape(batch, 4 * down, 4 * across, -1)[:, :height, :width]
