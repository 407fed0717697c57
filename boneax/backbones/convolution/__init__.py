"""Every convolution of every backbone, and all that makes it fast.

`native` is the definition, and is what a GPU runs. On a CPU 1×1 layers are matrix products, and
depthwise layers, wide 3×3 layers and the kernels' gradients each have a faster form.
"""

from functools import partial

import jax
from jax import Array, lax

from boneax.backbones.convolution.definition import Kernel, Maps, Pair, native, padded_by
from boneax.backbones.convolution.full import dense, reduced
from boneax.backbones.convolution.products import product
from boneax.backbones.convolution.separable import depthwise
from boneax.backbones.convolution.tiled import suits_winograd, winograd, winograd_kernel

__all__ = ["Maps", "Pair", "convolve", "native", "padded_by", "product", "suits_winograd", "winograd_kernel"]


@partial(jax.jit, static_argnames=("stride", "padding"))  # layers of one shape are traced once
def convolve(x: Maps, kernel: Kernel, stride: int, padding: Pair, transformed: Array | None = None) -> Maps:
    """`native`, by the fastest route. `transformed` is `winograd_kernel(kernel)`, for frozen layers."""
    rows, columns, inputs, _ = kernel.shape
    if inputs == 1 and kernel.shape[3] == x.shape[3]:
        return depthwise(x, kernel, stride, padding)
    if (rows, columns) == (1, 1) and padding == (0, 0):
        return product(x[:, ::stride, ::stride], kernel[0, 0])
    direct = partial(dense if kernel.dtype == x.dtype else reduced, x, kernel, stride, padding)
    if transformed is not None and stride == 1:
        return lax.platform_dependent(cpu=lambda: winograd(x, transformed, padding), default=direct)
    return direct()
