"""Each family against what timm and transformers gave for the same seeded weights."""

import functools
import json

import jax
import numpy as np
import pytest

from boneax import backbones
from boneax.backbones import catalogue, checkpoints, dinov2, layers, vgg
from tests.backbones import reference

blueprint = functools.cache(layers.blueprint)


def torch_shape(name, shape):
    if name.endswith(".weight") and len(shape) > 1 and name != vgg.DENSE_WEIGHT:
        return (shape[-1], shape[-2], *shape[:-2])
    return shape


def seeded(case):
    config = reference.DINOV2_CONFIGS.get(case, {})
    name = "dinov2" if config else case
    entry = catalogue.entry(name)
    network = dinov2.DINOv2(dinov2.Config(**config)) if config else entry.network
    arrays = {
        key: checkpoints.from_torch(key, reference.tensor(key, torch_shape(key, tensor.shape)))
        for key, tensor in blueprint(network).items()
    }
    description = {"name": name, "architecture": config, "normalisation": entry.normalisation._asdict()}
    return backbones.restore(description | {"depths": 0}, arrays)


@pytest.mark.parametrize("case", reference.SIZES)
def test_features_match_pytorch(case):
    expected = np.array(json.loads(reference.EXPECTED.read_text())[case])
    found = reference.summary(seeded(case).features(reference.images(reference.SIZES[case])))
    tolerance = 1e-4 * np.abs(expected).max()
    assert np.abs(expected[0] - expected[1]).max() > 100 * tolerance, "the image must reach the features"
    np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("name", backbones.NAMES)
def test_the_catalogue_knows_each_layout(name):
    entry = catalogue.entry(name)
    assert hex(catalogue.layout(blueprint(entry.network))) == hex(entry.layout)


def test_vgg_pools_in_overlapping_windows_as_pytorch_does():
    windows = [np.flatnonzero(row).tolist() for row in vgg._averaging(9)]
    assert windows == [[0, 1], [1, 2], [2, 3], [3, 4, 5], [5, 6], [6, 7], [7, 8]]


def test_dinov2_features_depend_on_its_feature_map():
    backbone, images = seeded("dinov2_registers"), reference.images((28, 42))
    nothing = np.zeros((2, 2, 3, backbone.width), np.float32)
    gradient = jax.jit(jax.grad(lambda change: backbone.apply(images, change)["features"][:, 0].sum()))
    assert np.abs(gradient(nothing)).max(axis=-1).min() > 0


@pytest.mark.parametrize("name", ["mixnet_tiny", "resnet50"])
def test_bfloat16_features_are_rounded_and_near(name):
    images = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)
    exact, rounded = (backbones.load(name, "none", precision=one) for one in ("float32", "bfloat16"))
    expected = exact.features(images)
    assert 1e-5 < np.abs(rounded.features(images) - expected).max() / np.abs(expected).max() < 2e-2
    assert backbones.restore(rounded.description, rounded.arrays).precision == "bfloat16"
