import cv2
import jax
import numpy as np
import pytest

from boneax.imaging import gabor
from boneax.imaging.augmentation import augmenter

BANK = gabor.bank((4.0, 7.0), 3, angle=0.2, phase=0.5, sigma=0.45, aspect=0.6)
IMAGE = np.random.default_rng(0).integers(60, 200, (37, 52, 3)).astype(np.float32)


def opencv_kernel(delta, theta, psi, sigma, gamma):
    """OpenCV gives the real part, turned by 180°. A quarter turn of the phase gives the imaginary part."""
    parts = [
        cv2.getGaborKernel((13, 13), sigma, theta, delta, gamma, phase) for phase in (psi, psi - np.pi / 2)
    ]
    return (parts[0] + 1j * parts[1])[::-1, ::-1]


def test_kernels_and_responses_are_opencvs():
    expected = np.array([opencv_kernel(*map(float, one)) for one in zip(*BANK, strict=True)])
    kernels = gabor.kernels(BANK, 13)
    np.testing.assert_allclose(kernels, expected, atol=1e-5)
    grey = np.float64(IMAGE[..., 0])
    filtered = [
        cv2.filter2D(grey, -1, k.real.copy()) + 1j * cv2.filter2D(grey, -1, k.imag.copy()) for k in expected
    ]
    np.testing.assert_allclose(jax.jit(gabor.responses)(kernels, IMAGE[..., 0]), filtered, atol=0.02)


def test_colour_and_flat_regions_are_kept():
    flat = np.broadcast_to(np.float32([200, 90, 170]), IMAGE.shape)
    textured, untouched = jax.jit(jax.vmap(gabor.enhance, (None, 0)))(BANK, np.stack([IMAGE, flat]))
    np.testing.assert_allclose(np.diff(textured, axis=2), np.diff(IMAGE, axis=2), atol=1e-3)
    np.testing.assert_allclose(untouched, flat, atol=0.01)


def test_stripes_grow_more_than_noise():
    stripes = np.broadcast_to(128 + 20 * np.sin(np.arange(52) * np.pi / 4)[None, :, None], IMAGE.shape)
    noise = np.random.default_rng(0).normal(128, 14, (37, 52, 1)).repeat(3, axis=2)
    growth = [jax.jit(gabor.enhance)(gabor.bank(), image).std() / image.std() for image in (stripes, noise)]
    assert growth[0] > 1.4 > 1.3 > growth[1]


def test_every_parameter_has_the_gradient_of_finite_differences():
    def contrast(filters):
        return gabor.enhance(filters, IMAGE.astype(float), size=9).var()

    with jax.enable_x64():
        filters = jax.tree.map(np.float64, BANK)
        gradient, compiled = jax.jit(jax.grad(contrast))(filters), jax.jit(contrast)
        for name, value in filters._asdict().items():
            above, below = (compiled(filters._replace(**{name: value + step})) for step in (1e-6, -1e-6))
            assert getattr(gradient, name).sum() == pytest.approx(float(above - below) / 2e-6, rel=1e-3), name


def test_each_image_is_augmented_on_its_own():
    changed = jax.jit(augmenter(("mirror",)))(jax.random.key(0), np.stack([IMAGE] * 16))
    mirrored = [np.allclose(image, IMAGE[:, ::-1], atol=1e-3) for image in changed]
    assert [np.allclose(image, IMAGE, atol=1e-3) for image in changed] == [not m for m in mirrored]
    assert 0 < sum(mirrored) < 16
