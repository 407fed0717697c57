"""Every convolution of every backbone, and all that makes it fast.

`native` is the definition, and is what a GPU runs. On a CPU three kinds of layer have a faster form:
1×1 (a matrix product), depthwise (a sum of shifted slices) and wide 3×3 (Winograd's algorithm).
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

Maps = Float[Array, "batch height width channels"]
Kernel = Float[Array, "rows columns inputs outputs"]
Pair = tuple[int, int]

WINOGRAD_CHANNELS = 128  # in narrower layers the transforms cost more than they save
UNROLLED_ROWS = 5  # larger depthwise kernels loop over their rows, so that 11×11 compiles as 11 slices


def native(x: Maps, kernel: Kernel, stride: int, padding: Pair) -> Maps:
    """Cross-correlation with zeros on both sides of each axis, as `torch.nn.Conv2d`."""
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        [(side, side) for side in padding],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


@partial(jax.jit, static_argnames=("stride", "padding"))  # layers of one shape are traced once
def convolve(x: Maps, kernel: Kernel, stride: int, padding: Pair, transformed: Array | None = None) -> Maps:
    """`native`, by the fastest route. `transformed` is `winograd_kernel(kernel)`, for frozen layers."""
    rows, columns, inputs, _ = kernel.shape
    if inputs == 1 and kernel.shape[3] == x.shape[3]:
        return _depthwise(x, kernel, stride, padding)
    if (rows, columns) == (1, 1) and padding == (0, 0):
        x = x[:, ::stride, ::stride]
        return (x.reshape(-1, inputs) @ kernel[0, 0]).reshape(*x.shape[:3], -1)
    if transformed is not None and stride == 1:
        return lax.platform_dependent(
            cpu=lambda: _winograd(x, transformed, padding), default=lambda: native(x, kernel, 1, padding)
        )
    return native(x, kernel, stride, padding)


# Depthwise


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _depthwise(x: Maps, kernel: Kernel, stride: int, padding: Pair) -> Maps:
    return lax.platform_dependent(
        cpu=lambda: _shifted_sum(_padded(x, padding), kernel, stride),
        default=lambda: native(x, kernel, stride, padding),
    )


def _depthwise_forward(x: Maps, kernel: Kernel, stride: int, padding: Pair) -> tuple[Maps, tuple]:
    return _depthwise(x, kernel, stride, padding), (x, kernel)


def _depthwise_backward(stride: int, padding: Pair, saved: tuple, gradient: Maps) -> tuple[Maps, Kernel]:
    x, kernel = saved
    return lax.platform_dependent(
        cpu=lambda: (
            _input_gradient(gradient, kernel, x.shape, stride, padding),
            _kernel_gradient(gradient, _padded(x, padding), kernel.shape, stride),
        ),
        default=lambda: jax.vjp(partial(native, stride=stride, padding=padding), x, kernel)[1](gradient),
    )


_depthwise.defvjp(_depthwise_forward, _depthwise_backward)


def _padded(x: Maps, padding: Pair) -> Maps:
    return _pad(x, *((side, side, 0) for side in padding))


def _pad(x: Maps, rows: tuple[int, int, int], columns: tuple[int, int, int]) -> Maps:
    # Without the barrier XLA fuses the padding into every slice, and tests the bounds at each tap.
    return lax.optimization_barrier(lax.pad(x, x.dtype.type(0), [(0, 0, 0), rows, columns, (0, 0, 0)]))


def _shifted_sum(padded: Maps, kernel: Kernel, stride: int) -> Maps:
    rows, columns = kernel.shape[:2]
    batch, height, width, channels = padded.shape
    down, across = height - rows + 1, width - columns + 1
    shape = (batch, -(-down // stride), -(-across // stride), channels)

    def add_row(row: int | Array, total: Maps) -> Maps:
        band = _window(padded, row, down, axis=1)
        taps = _window(kernel, row, 1, axis=0)
        for column in range(columns):
            shifted = lax.slice(band, (0, 0, column, 0), (batch, down, column + across, channels), steps)
            total = lax.add(total, lax.mul(shifted, lax.slice_in_dim(taps, column, column + 1, axis=1)))
        return total

    steps = (1, stride, stride, 1)
    total = jnp.zeros(shape, padded.dtype)
    if rows > UNROLLED_ROWS:
        return lax.fori_loop(0, rows, add_row, total)
    for row in range(rows):
        total = add_row(row, total)
    return total


def _window(x: Array, start: int | Array, size: int, axis: int) -> Array:
    if isinstance(start, int):
        return lax.slice_in_dim(x, start, start + size, axis=axis)
    return lax.dynamic_slice_in_dim(x, start, size, axis, allow_negative_indices=False)


def _input_gradient(gradient: Maps, kernel: Kernel, shape: tuple, stride: int, padding: Pair) -> Maps:
    """The gradient, spread out by the stride, convolved with the flipped kernel."""

    def spread(axis: int) -> tuple[int, int, int]:
        covered = (gradient.shape[axis + 1] - 1) * stride + 1
        return kernel.shape[axis] - 1 - padding[axis], shape[axis + 1] + padding[axis] - covered, stride - 1

    flipped = lax.optimization_barrier(lax.rev(kernel, (0, 1)))
    return _shifted_sum(_pad(gradient, spread(0), spread(1)), flipped, 1)


def _kernel_gradient(gradient: Maps, padded: Maps, shape: tuple, stride: int) -> Kernel:
    """For each tap, the sum of the gradient times the slice that the tap saw."""
    rows, columns = shape[:2]
    down, across = padded.shape[1] - rows + 1, padded.shape[2] - columns + 1

    def at_tap(tap: Array) -> Array:
        seen = _window(_window(padded, tap[0], down, axis=1), tap[1], across, axis=2)
        return (seen[:, ::stride, ::stride] * gradient).sum((0, 1, 2))

    return lax.map(at_tap, np.array(list(np.ndindex(rows, columns)), np.int32)).reshape(shape)


# Winograd F(4×4, 3×3), from Lavin and Gray 2016: Y = Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for each 6×6 tile d.
# Each two-sided product is one product with a Kronecker square, on flattened tiles.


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


def suits_winograd(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[:2] == (3, 3) and min(shape[2:]) >= WINOGRAD_CHANNELS


def winograd_kernel(kernel: Kernel) -> Float[np.ndarray, "36 inputs outputs"]:
    return (_G @ np.asarray(kernel).reshape(9, -1)).reshape(36, *kernel.shape[2:])


def _winograd(x: Maps, transformed: Array, padding: Pair) -> Maps:
    batch, channels = x.shape[0], x.shape[3]
    height, width = (x.shape[axis + 1] + 2 * padding[axis] - 2 for axis in (0, 1))
    down, across = -(-height // 4), -(-width // 4)
    x = _pad(x, (padding[0], padding[0] + -height % 4, 0), (padding[1], padding[1] + -width % 4, 0))
    i, j, image, row, column = np.ogrid[:6, :6, :batch, :down, :across]
    pixels = ((image * x.shape[1] + 4 * row + i) * x.shape[2] + 4 * column + j).ravel()
    tiles = jnp.matmul(_B_T, x.reshape(-1, channels).at[pixels].get(mode="promise_in_bounds").reshape(36, -1))
    products = tiles.reshape(36, -1, channels) @ transformed
    y = jnp.matmul(_A_T, products.reshape(36, -1)).reshape(4, 4, batch, down, across, -1)
    return y.transpose(2, 3, 0, 4, 1, 5).reshape(batch, 4 * down, 4 * across, -1)[:, :height, :width]
