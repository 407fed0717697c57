"""Haematoxylin and eosin: mapping an image's stains to a reference, and changing them at random.

Macenko et al. 2009, A method for normalizing histology slides for quantitative analysis.
Reinhard et al. 2001, Color transfer between images.
Tellez et al. 2018, Whole-slide mitosis detection in H&E breast histology, for the jitter.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

from boneax.settings.stain import Stain

SAMPLE_SIDE = 64  # Estimates come from a grid of at most 64 × 64 pixels.
GLASS = 0.15  # A pixel is tissue if its optical density passes this in some channel.
LEAST_TISSUE = 0.02  # of the sample
LEAST_ANGLE = np.radians(8)  # Two stains closer than this are one stain and noise.
MOST_GAIN = 2.0  # Unbounded, a tile without nuclei would be given some.

_RGB_TO_LMS = np.array([[0.3811, 0.5783, 0.0402], [0.1967, 0.7244, 0.0782], [0.0241, 0.1288, 0.8444]])
_LOG_LMS_TO_LAB = np.array([[1, 1, 1], [1, 1, -2], [1, -1, 0]]) / np.sqrt([[3], [6], [2]])
_RUIFROK = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])  # Ruifrok and Johnston's H and E

Pixels = Float[Array, "pixels 3"]


def normalise(config: Stain, image: UInt8[Array, "height width 3"]) -> UInt8[Array, "height width 3"]:
    """The image in the reference's stains. One whose own can't be estimated comes back unchanged."""
    if config.method == "none":
        return image
    light = (jnp.asarray(image, jnp.float32) + 1) / 256
    rows, columns = (-(-side // SAMPLE_SIDE) for side in image.shape[:2])
    sample = light[::rows, ::columns].reshape(-1, 3)
    is_tissue = -jnp.log(sample.min(axis=1)) > GLASS
    method = {"macenko": _macenko, "reinhard": _reinhard}[config.method]
    mapped, is_sound = method(config, light.reshape(-1, 3), sample, is_tissue)
    # Glass keeps its colour, by degrees so that no contour shows.
    share = jnp.clip(-jnp.log(light.min(axis=2, keepdims=True)) / (GLASS / 2) - 1, 0, 1)
    mapped = light + share * (mapped.reshape(image.shape) - light)
    mapped = jnp.clip(jnp.rint(256 * mapped - 1), 0, 255).astype(jnp.uint8)
    return jnp.where(is_sound & (is_tissue.mean() >= LEAST_TISSUE), mapped, image)


def jitter(key: PRNGKeyArray, image: Float[Array, "height width 3"]) -> Float[Array, "height width 3"]:
    """Each stain of an image from 0 to 1 grows stronger or weaker by up to 25%. Glass stays white."""
    changes = jax.random.uniform(key, (2, 1), minval=-0.25, maxval=0.25)
    density = -jnp.log((255 * jnp.clip(image, 0, 1) + 1) / 256)
    added = _times(density, _times(np.linalg.pinv(_RUIFROK), changes * _RUIFROK))
    return (256 * jnp.exp(-density - added) - 1) / 255


def _macenko(config: Stain, light: Pixels, sample: Pixels, is_tissue: Array) -> tuple[Pixels, Array]:
    """Density = amounts × stains. The stains are the extreme directions in the densities' main plane."""
    density = -jnp.log(sample)
    tissue = jnp.where(is_tissue[:, None], density, 0)
    # About zero, not about the mean: both stains' directions pass through the origin.
    second, first = jnp.linalg.eigh(_times(tissue.T, tissue))[1].T[1:]
    plane = jnp.stack([first * jnp.sign(first.sum()), second])
    along, across = _times(density, plane.T).T
    angles = jnp.nanpercentile(jnp.where(is_tissue, jnp.arctan2(across, along), jnp.nan), jnp.array([1, 99]))
    stains = _times(jnp.stack([jnp.cos(angles), jnp.sin(angles)], axis=1), plane)
    stains = jnp.where(stains[0, 0] > stains[1, 0], stains, stains[::-1])  # Haematoxylin absorbs more red.
    unmix = _times(stains.T, jnp.linalg.inv(_times(stains, stains.T)))
    strengths = jnp.nanpercentile(jnp.where(is_tissue[:, None], _times(density, unmix), jnp.nan), 99, axis=0)
    reference = np.array([config.haematoxylin, config.eosin])
    reference = reference / np.linalg.norm(reference, axis=1, keepdims=True)
    remix = _gain(config.strengths, strengths)[:, None] * reference
    return jnp.exp(_times(jnp.log(light), _times(unmix, remix))), angles[1] - angles[0] >= LEAST_ANGLE


def _reinhard(config: Stain, light: Pixels, sample: Pixels, is_tissue: Array) -> tuple[Pixels, Array]:
    """The tissue gets the reference's mean and deviation along each axis of lαβ."""
    mean = _lab(sample).mean(axis=0, where=is_tissue[:, None], keepdims=True)
    gain = _gain(config.deviations, _lab(sample).std(axis=0, where=is_tissue[:, None]))
    lab = (_lab(light) - mean) * gain[None] + jnp.array([config.means])
    mapped = _times(10 ** _times(lab, _LOG_LMS_TO_LAB), np.linalg.inv(_RGB_TO_LMS).T)
    colour = jnp.ptp(jnp.log(sample), axis=1).mean(where=is_tissue)
    return mapped, colour > GLASS / 3  # A grey image has no stain.


def _lab(light: Pixels) -> Pixels:
    return _times(jnp.log10(_times(light, _RGB_TO_LMS.T)), _LOG_LMS_TO_LAB.T)


def _gain(wanted: tuple[float, ...], found: Array) -> Array:
    return jnp.clip(jnp.array(wanted) / jnp.maximum(found, 1e-6), 1 / MOST_GAIN, MOST_GAIN)


def _times(left: Array | np.ndarray, right: Array | np.ndarray) -> Array:
    return jnp.matmul(left, right, precision="highest")
