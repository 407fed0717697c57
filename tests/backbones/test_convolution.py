from functools import partial

import jax
import numpy as np
import pytest
from jax import lax

from boneax.backbones.convolution import convolve, products, suits_winograd, winograd_kernel


def plain(x, kernel, stride, padding):
    groups = x.shape[3] // kernel.shape[2]
    sides = [(side, side) for side in padding]
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (stride, stride), sides, None, None, layout, groups)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@partial(jax.jit, static_argnums=0)
def output_and_gradients(function, *inputs):
    output, pull_back = jax.vjp(function, *inputs)
    return output, *pull_back(normal(*output.shape))


def assert_agree(fast, slow, *inputs):
    with jax.default_matmul_precision("highest"):
        pairs = zip(output_and_gradients(fast, *inputs), output_and_gradients(slow, *inputs), strict=True)
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, atol=3e-5 * np.abs(expected).max(), strict=True)


@pytest.mark.parametrize(
    ("size", "kernel", "stride", "padding"),
    [
        ((9, 8), (3, 3, 1, 5), 1, (1, 1)),
        ((9, 8), (3, 3, 1, 5), 2, (1, 1)),
        ((8, 11), (5, 5, 1, 5), 2, (2, 2)),
        ((8, 11), (3, 5, 1, 5), 2, (0, 1)),
        ((2, 3), (7, 7, 1, 5), 1, (3, 3)),
        ((14, 13), (11, 11, 1, 5), 2, (5, 5)),
        ((9, 8), (1, 1, 5, 7), 1, (0, 0)),
        ((9, 8), (1, 1, 5, 7), 2, (0, 0)),
        ((9, 8), (1, 7, 5, 7), 1, (0, 3)),
        ((9, 8), (3, 3, 5, 2), 1, (1, 1)),
        ((9, 8), (5, 3, 5, 2), 1, (0, 1)),
        ((10, 9), (7, 7, 5, 7), 2, (3, 3)),
        ((7, 9), (3, 3, 64, 66), 1, (0, 1)),
        ((6, 5), (3, 3, 128, 130), 1, (1, 1)),
    ],
)
def test_outputs_and_gradients_match_the_plain_convolution(size, kernel, stride, padding):
    options = {"stride": stride, "padding": padding}
    assert_agree(
        partial(convolve, **options),
        partial(plain, **options),
        normal(2, *size, max(5, kernel[2])),
        normal(*kernel),
    )


@pytest.mark.parametrize(
    ("size", "stride", "padding"),
    [
        ((8, 8), 1, (1, 1)),
        ((7, 14), 1, (1, 1)),
        ((1, 2), 1, (1, 1)),
        ((9, 6), 1, (0, 0)),
        ((8, 8), 2, (1, 1)),
    ],
)
def test_winograd_matches_the_plain_convolution(size, stride, padding):
    kernel = normal(3, 3, 6, 4)
    options = {"kernel": kernel, "stride": stride, "padding": padding}
    fast = partial(convolve, transformed=winograd_kernel(kernel), **options)
    assert_agree(fast, partial(plain, **options), normal(2, *size, 6))


def test_winograd_is_for_wide_3x3_kernels():
    assert suits_winograd((3, 3, 256, 512))
    assert not any(map(suits_winograd, [(3, 3, 64, 512), (3, 3, 1, 512), (1, 1, 512, 512), (512,)]))


@pytest.mark.parametrize(("platform", "is_native"), [("cpu", False), ("cuda", True)])
def test_only_a_gpu_gets_the_native_convolution(platform, is_native):
    wide = normal(3, 3, 4, 4)
    depthwise = jax.grad(lambda x: convolve(x, normal(3, 3, 1, 4), 1, (1, 1)).sum())
    winograd = partial(convolve, kernel=wide, stride=1, padding=(1, 1), transformed=winograd_kernel(wide))
    for function in (depthwise, winograd):
        program = jax.jit(function).trace(normal(1, 8, 8, 4)).lower(lowering_platforms=(platform,)).as_text()
        assert ("stablehlo.convolution" in program) == is_native


def test_a_long_sum_over_places_is_the_same_in_chunks():
    x, y = np.random.default_rng(0).normal(size=(2, 4900, 6)).astype(np.float32)
    np.testing.assert_allclose(jax.jit(products.summed_over_places)(x, y), x.T @ y, atol=1e-3)


@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [
        ((1, 1, 5, 7), 2, (0, 0)),
        ((3, 5, 6, 2), 1, (1, 0)),
        ((3, 3, 128, 4), 2, (1, 1)),
        ((3, 3, 3, 8), 1, (1, 1)),
    ],
)
def test_a_bfloat16_kernel_gives_the_plain_convolution_of_rounded_operands(kernel, stride, padding):
    x, kernel = (normal(*shape).astype("bfloat16") for shape in ((2, 9, 8, kernel[2]), kernel))
    x = x.astype(np.float32)
    expected = plain(x, kernel.astype(np.float32), stride, padding)
    np.testing.assert_allclose(convolve(x, kernel, stride, padding), expected, atol=1e-4, strict=True)
