import jax
import numpy as np
import pytest

from boneax.errors import UsageError
from boneax.imaging import augmentation, stain
from boneax.settings.stain import Stain

normalise = jax.jit(stain.normalise, static_argnums=0)
METHODS = [Stain("macenko"), Stain("reinhard")]
RUIFROK = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
RANDOM = np.random.default_rng(0)
# Nuclei and stroma, each nearly of one stain, and mixtures.
AMOUNTS = (
    RANDOM.uniform(0.4, 1, (64, 64, 1))
    * np.array([[1.6, 0], [0, 0.9], [0.6, 0.5]])[RANDOM.choice(3, (64, 64))]
)


def stained(amounts, stains):
    return np.rint(256 * np.exp(-amounts @ stains) - 1).clip(0, 255).astype(np.uint8)


def test_macenko_recovers_the_amounts_whatever_the_stains():
    config = Stain("macenko")
    scale = np.array(config.strengths) / np.percentile(AMOUNTS, 99, axis=(0, 1))
    expected = stained(AMOUNTS * scale, np.array([config.haematoxylin, config.eosin]))
    for stains in (RUIFROK, 0.8 * np.array([[0.5, 0.75, 0.43], [0.15, 0.85, 0.5]])):
        difference = np.abs(np.asarray(normalise(config, stained(AMOUNTS, stains)), int) - expected)
        assert difference.mean() < 1.5 and difference.max() <= 6


def test_reinhard_gives_the_reference_statistics():
    def lab(image):
        to_lms = [[0.3811, 0.5783, 0.0402], [0.1967, 0.7244, 0.0782], [0.0241, 0.1288, 0.8444]]
        long, medium, short = np.log10(to_lms @ ((np.asarray(image).reshape(-1, 3).T + 1.0) / 256))
        return np.array(
            [(long + medium + short) / 3**0.5, (long + medium - 2 * short) / 6**0.5, (long - medium) / 2**0.5]
        )

    source, target = stained(AMOUNTS, RUIFROK), lab(stained(0.9 * AMOUNTS, RUIFROK + 0.1))
    config = Stain("reinhard", means=target.mean(axis=1).tolist(), deviations=target.std(axis=1).tolist())
    assert np.abs(lab(source).mean(axis=1) - config.means).max() > 0.02
    found = lab(normalise(config, source))
    np.testing.assert_allclose(found.mean(axis=1), config.means, atol=0.001)
    np.testing.assert_allclose(found.std(axis=1), config.deviations, rtol=0.01)


@pytest.mark.parametrize("config", METHODS)
def test_an_image_with_no_stains_to_estimate_is_unchanged(config):
    speck = np.full((64, 64, 3), 243, np.uint8)
    speck[:4, :4] = stained(AMOUNTS, RUIFROK)[:4, :4]
    grey = RANDOM.integers(0, 256, (64, 64, 1), np.uint8).repeat(3, axis=2)
    images = np.stack([np.full_like(speck, 255), np.zeros_like(speck), speck, grey])
    np.testing.assert_array_equal(jax.vmap(lambda image: normalise(config, image))(images), images)


@pytest.mark.parametrize("config", METHODS)
def test_glass_stays_glass_and_eosin_alone_gets_no_nuclei(config):
    image = stained(AMOUNTS, RUIFROK)
    image[:32] = 243
    assert (normalise(config, image)[:32] == 243).all()
    eosin = stained(AMOUNTS.sum(axis=2, keepdims=True) / 2, RUIFROK[1:])
    found = np.asarray(normalise(config, eosin), int)
    assert (found[..., 0] >= found[..., 2]).all() and found[..., 0].min() > 140


def test_jitter_scales_each_stain_alone():
    image = (256 * np.exp(-AMOUNTS @ RUIFROK) - 1) / 255
    gains = []
    for seed in range(4):
        density = -np.log((255 * np.asarray(stain.jitter(jax.random.key(seed), image)) + 1) / 256)
        amounts = np.linalg.lstsq(RUIFROK.T, density.reshape(-1, 3).T)[0].T.reshape(AMOUNTS.shape)
        gains.append(amounts.sum(axis=(0, 1)) / AMOUNTS.sum(axis=(0, 1)))
        np.testing.assert_allclose(amounts, AMOUNTS * gains[-1], atol=1e-4)
    assert 0.1 < np.abs(np.array(gains) - 1).max() <= 0.25 and np.ptp(gains, axis=1).min() > 0


def test_mirror_flip_and_transpose_give_eight_orientations():
    square = np.arange(12.0).reshape(2, 2, 3)
    changed = augmentation.augmenter(("mirror", "flip", "transpose"))(
        jax.random.key(0), np.stack([square] * 99)
    )
    expected = {tuple(np.rot90(side, turns).flat) for side in (square, square[::-1]) for turns in range(4)}
    assert {tuple(image.flat) for image in np.rint(np.asarray(changed))} == expected


@pytest.mark.parametrize("flags", [{"eosin": (1.0, 2.0)}, {"eosin": Stain().haematoxylin}])
def test_a_reference_that_cannot_work_is_refused(flags):
    with pytest.raises(UsageError, match="--stain_eosin"):
        Stain(**flags)
