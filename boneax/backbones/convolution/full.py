"""Convolution over all channels, with a gradient rule that is faster on a CPU."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from boneax.backbones.convolution.definition import Kernel, Maps, Pair, native, padded_by
from boneax.backbones.convolution.products import summed_over_places
from boneax.backbones.convolution.tiled import suits_winograd, winograd, winograd_kernel

UNFOLDED_CHANNELS = 128  # with fewer inputs, unfolding costs more than bfloat16 saves
GRADIENT_CHANNELS = 64  # from here Winograd's tiles give the kernel's gradient faster than unfolding


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def dense(x: Maps, kernel: Kernel, stride: int, padding: Pair) -> Maps:
    if stride > 1 or not suits_winograd(kernel.shape):
        return native(x, kernel, stride, padding)
    return lax.platform_dependent(
        cpu=lambda: winograd(x, winograd_kernel(kernel), padding),
        default=lambda: native(x, kernel, 1, padding),
    )


def _backward(stride: int, padding: Pair, saved: tuple, gradient: Maps) -> tuple[Maps, Kernel]:
    """On a CPU, XLA's kernel gradient takes two or three times as long as one matrix product."""
    x, kernel = saved
    rows, columns, inputs, outputs = kernel.shape
    natively = partial(jax.vjp(partial(native, stride=stride, padding=padding), x, kernel)[1], gradient)

    def on_cpu() -> tuple[Maps, Kernel]:
        opposite = (rows - 1 - padding[0], columns - 1 - padding[1])
        if stride == 1 and suits_winograd(kernel.shape, GRADIENT_CHANNELS):
            (by_kernel,) = jax.vjp(lambda k: winograd(x, winograd_kernel(k), padding), kernel)[1](gradient)
        elif stride == 1 and outputs < inputs:  # unfold whichever side is narrower
            taps = summed_over_places(x.reshape(-1, inputs), _unfolded(gradient, rows, columns, 1, opposite))
            by_kernel = taps.reshape(inputs, rows, columns, outputs)[:, ::-1, ::-1].transpose(1, 2, 0, 3)
        else:
            taps = summed_over_places(
                _unfolded(x, rows, columns, stride, padding), gradient.reshape(-1, outputs)
            )
            by_kernel = taps.reshape(kernel.shape)
        if stride > 1:
            return natively()[0], by_kernel
        return dense(gradient, kernel[::-1, ::-1].swapaxes(2, 3), 1, opposite), by_kernel

    return lax.platform_dependent(cpu=on_cpu, default=natively)


dense.defvjp(lambda x, kernel, *layout: (dense(x, kernel, *layout), (x, kernel)), _backward)


def reduced(x: Maps, kernel: Kernel, stride: int, padding: Pair) -> Maps:
    """With the operands in the kernel's lower precision. A CPU has fast units for products alone."""
    rounded, (rows, columns, inputs, outputs) = x.astype(kernel.dtype), kernel.shape
    shape = jax.eval_shape(partial(native, stride=stride, padding=padding), rounded, kernel).shape
    multiply = partial(jnp.matmul, preferred_element_type=x.dtype)

    def unfolded() -> Maps:
        taps = _unfolded(rounded, rows, columns, stride, padding)
        return multiply(taps, kernel.reshape(-1, outputs)).reshape(shape)

    def shifted() -> Maps:
        """Every pixel times every tap, and then the sum of the taps' products, each moved to its place."""
        padded, taps = padded_by(rounded, padding), kernel.transpose(2, 0, 1, 3).reshape(inputs, -1)
        products = multiply(padded.reshape(-1, inputs), taps).reshape(*padded.shape[:3], -1)
        by_tap = jnp.split(lax.optimization_barrier(products), rows * columns, axis=3)
        places = zip(np.ndindex(rows, columns), by_tap, strict=True)
        return reduce(jnp.add, (tap[:, i : i + shape[1], j : j + shape[2]] for (i, j), tap in places))

    def unreduced() -> Maps:
        return native(x, kernel.astype(x.dtype), stride, padding)

    narrows = stride == 1 and outputs < inputs
    on_cpu = shifted if narrows else unfolded if inputs >= UNFOLDED_CHANNELS else unreduced
    return lax.platform_dependent(
        cpu=on_cpu, default=lambda: native(rounded, kernel, stride, padding).astype(x.dtype)
    )


def _unfolded(x: Maps, rows: int, columns: int, stride: int, padding: Pair) -> Float[Array, "places taps"]:
    """A row for each place of the kernel, with all the values under it."""
    x = padded_by(x, padding)
    batch, height, width, channels = x.shape
    image, top, left, row = jnp.ogrid[
        :batch, : height - rows + 1 : stride, : width - columns + 1 : stride, :rows
    ]
    starts = (((image * height + top + row) * width + left) * channels).ravel()
    run = partial(
        lax.dynamic_slice_in_dim, x.ravel(), slice_size=columns * channels, allow_negative_indices=False
    )
    return jax.vmap(run)(starts).reshape(-1, rows * columns * channels)
