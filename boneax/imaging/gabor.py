"""The Gabor bank (BOIC Eq. 1-3), and the colour image that its responses make."""

from typing import NamedTuple

import cv2
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, Real

LUMA = (0.299, 0.587, 0.114)


class Bank(NamedTuple):
    """One filter an entry. Everything here is differentiable."""

    wavelength: Float[Array, " filters"]  # δ
    orientation: Float[Array, " filters"]  # θ
    phase: Float[Array, " filters"]  # ψ
    sigma: Float[Array, " filters"]  # σ
    aspect: Float[Array, " filters"]  # γ


def bank(
    wavelengths: ArrayLike | tuple[float, ...] = (4.0, 8.0),
    orientations: int = 4,
    *,
    angle: ArrayLike = 0.0,
    phase: ArrayLike = 0.0,
    sigma: ArrayLike = 0.4,
    aspect: ArrayLike = 0.75,
) -> Bank:
    """Every wavelength at evenly spread orientations. `sigma` is a share of the wavelength."""
    angles = angle + jnp.pi * jnp.arange(orientations) / orientations
    theta, delta = (grid.ravel() for grid in jnp.meshgrid(angles, jnp.asarray(wavelengths, float)))
    return Bank(delta, theta, jnp.full_like(delta, phase), delta * sigma, jnp.full_like(delta, aspect))


def kernels(filters: Bank, size: int = 15) -> Complex[Array, "filters size size"]:
    """Eq. 1-3, with a across and b down.

    >>> kernels(bank((4.0,), 2), size=5).shape
    (2, 5, 5)
    """
    b, a = jnp.indices((size, size)) - size // 2

    def kernel(delta: Array, theta: Array, psi: Array, sigma: Array, gamma: Array) -> Array:
        a_turned = a * jnp.cos(theta) + b * jnp.sin(theta)  # Eq. 2
        b_turned = -a * jnp.sin(theta) + b * jnp.cos(theta)  # Eq. 3
        envelope = jnp.exp(-(a_turned**2 + gamma**2 * b_turned**2) / (2 * sigma**2))
        return envelope * jnp.exp(1j * (2 * jnp.pi * a_turned / delta + psi))  # Eq. 1

    return jax.vmap(kernel)(*filters)


def responses(
    weights: Complex[Array, "filters size size"], grey: Real[Array, "height width"]
) -> Complex[Array, "filters height width"]:
    """The image correlated with each kernel, its border mirrored, as `cv2.filter2D` does it."""
    (height, width), reach = grey.shape, weights.shape[1] // 2
    padded = jnp.pad(grey.astype(float), reach, mode="reflect")
    # Fourier across and a plain sum down: a CPU is slow to transform columns.
    length = cv2.getOptimalDFTSize(padded.shape[1])
    image, kernel = jnp.fft.fft(padded, length)[None], jnp.fft.fft(weights[:, :, ::-1], length)[:, :, None]
    # In real arithmetic, which XLA vectorises.
    a, b, c, d = jax.lax.optimization_barrier((image.real, image.imag, kernel.real, kernel.imag))
    rows = [(a[:, i : i + height], b[:, i : i + height], c[:, i], d[:, i]) for i in range(weights.shape[1])]
    spectrum = jax.lax.complex(
        sum(a * c - b * d for a, b, c, d in rows), sum(a * d + b * c for a, b, c, d in rows)
    )
    return jnp.fft.ifft(spectrum)[:, :, 2 * reach : 2 * reach + width]


def enhance(
    filters: Bank, image: Real[Array, "height width 3"], *, size: int = 15, gain: ArrayLike = 1.0
) -> Float[Array, "height width 3"]:
    """Add to each pixel the real response of the filters that have the most energy there.

    Oriented structure grows and noise, which favours no filter, hardly does. All three channels gain the
    same amount, so the colour differences that a stain makes are kept. Pixels run from 0 to 255.
    """
    weights = kernels(filters, size)
    weights = weights / jnp.abs(weights).sum(axis=(1, 2), keepdims=True)
    # With its mean taken out under the envelope, a filter leaves a flat region as it is.
    weights = weights - jnp.abs(weights) * weights.sum(axis=(1, 2), keepdims=True)
    response = responses(weights, jnp.matmul(image.astype(float), jnp.array(LUMA), precision="highest"))
    # Python's sums, which XLA fuses into one pass.
    energies = [one.real**2 + one.imag**2 for one in response]
    detail = sum(e * one.real for e, one in zip(energies, response, strict=True)) / (sum(energies) + 1e-3)
    return jnp.clip(image + gain * jax.lax.optimization_barrier(detail)[..., None], 0, 255)
