"""What a convolution is. The faster forms are tested against it."""

from jax import Array, lax
from jaxtyping import Float

Maps = Float[Array, "batch height width channels"]
Kernel = Float[Array, "rows columns inputs outputs"]
Pair = tuple[int, int]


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


def padded_by(x: Maps, padding: Pair) -> Maps:
    return pad(x, *((side, side, 0) for side in padding))


def pad(x: Maps, rows: tuple[int, int, int], columns: tuple[int, int, int]) -> Maps:
    # Without the barrier XLA fuses the padding into every slice, and tests the bounds at each tap.
    return lax.optimization_barrier(lax.pad(x, x.dtype.type(0), [(0, 0, 0), rows, columns, (0, 0, 0)]))
