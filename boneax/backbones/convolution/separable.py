"""Depthwise convolution on a CPU: a sum of shifted slices, with a gradient rule of its own."""

import math
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from boneax.backbones.convolution.definition import Kernel, Maps, Pair, native, pad, padded_by

UNROLLED_IMAGES = 16
UNROLLED_ROWS = 5  # larger depthwise kernels loop over their rows, so that 11×11 compiles as 11 slices


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def depthwise(x: Maps, kernel: Kernel, stride: int, padding: Pair) -> Maps:
    return lax.platform_dependent(
        cpu=lambda: _shifted_sum(padded_by(x, padding), kernel, stride),
        default=lambda: native(x, kernel, stride, padding),
    )


def _forward(x: Maps, kernel: Kernel, stride: int, padding: Pair) -> tuple[Maps, tuple]:
    return depthwise(x, kernel, stride, padding), (x, kernel)


def _backward(stride: int, padding: Pair, saved: tuple, gradient: Maps) -> tuple[Maps, Kernel]:
    x, kernel = saved
    return lax.platform_dependent(
        cpu=lambda: (
            _input_gradient(gradient, kernel, x.shape, stride, padding),
            _kernel_gradient(gradient, padded_by(x, padding), kernel.shape, stride),
        ),
        default=lambda: jax.vjp(partial(native, stride=stride, padding=padding), x, kernel)[1](gradient),
    )


depthwise.defvjp(_forward, _backward)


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
    return _shifted_sum(pad(gradient, spread(0), spread(1)), flipped, 1)


def _kernel_gradient(gradient: Maps, padded: Maps, shape: tuple, stride: int) -> Kernel:
    """For each tap, the sum of the gradient times the slice that the tap saw."""
    rows, columns = shape[:2]
    down, across = padded.shape[1] - rows + 1, padded.shape[2] - columns + 1

    parts = math.gcd(len(gradient), UNROLLED_IMAGES)
    share = len(gradient) // parts

    def at_tap(tap: Array) -> Array:
        def of_part(first: int) -> Maps:
            start, size = (np.int32(first), tap[0], tap[1], np.int32(0)), (share, down, across, shape[3])
            seen = lax.dynamic_slice(padded, start, size, allow_negative_indices=False)
            return seen[:, ::stride, ::stride] * gradient[first : first + share]

        # XLA copies a slice before it reduces it, but reads one in place to add it to another.
        products = reduce(lax.add, map(of_part, range(0, len(gradient), share)))
        return lax.optimization_barrier(products).sum((0, 1, 2))

    return lax.map(at_tap, np.array(list(np.ndindex(rows, columns)), np.int32)).reshape(shape)
