"""Depthwise convolution on a CPU: a sum of shifted slices, with a gradient rule of its own."""

import math
from functools import partial, reduce

import jax
import numpy as np
from jax import Array, lax

from boneax.backbones.convolution.definition import Kernel, Maps, Pair, native, pad, padded_by

UNROLLED_IMAGES = 16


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

    def product(row: int, column: int) -> Maps:
        ends = (batch, height - rows + 1 + row, width - columns + 1 + column, channels)
        shifted = lax.slice(padded, (0, row, column, 0), ends, (1, stride, stride, 1))
        return lax.mul(shifted, lax.slice(kernel, (row, column, 0, 0), (row + 1, column + 1, 1, channels)))

    # A sum for each row, which a CPU overlaps. In a single sum each addition waits for the last.
    by_row = [reduce(lax.add, map(partial(product, row), range(columns))) for row in range(rows)]
    return reduce(lax.add, by_row)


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
