"""Training in bfloat16, and the batches in which images reach a device."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from boneax import backbones
from boneax.backbones import backbone as backbone_module
from boneax.backbones import catalogue, finetune, layers
from tests.devices.job import IMAGES, LABELS, small_backbone

KEY = jax.random.key(0)
WEIGHTS = np.ones(3, np.float32)


@pytest.fixture(scope="module")
def small():
    return small_backbone()


@pytest.fixture
def batches_seen(monkeypatch):
    """The images of each call to the compiled network, whose features here are an image's first values."""
    seen = []

    def features(weights, images, mesh):
        seen.append(images)
        return np.asarray(images, np.float32).reshape(len(images), -1)[:, :6]

    monkeypatch.setattr(backbone_module, "_features", features)
    return seen


def test_steps_in_bfloat16_track_float32_and_keep_the_state_in_float32(small):
    def trained(dtype):
        state, losses = finetune.start(KEY, small, 3), []
        images = np.uint8(IMAGES // 2 + 100 * np.eye(3)[LABELS][:, None, None])
        batch = finetune.Batch(images, np.int32(LABELS), np.ones(len(LABELS), np.float32))
        for number in range(12):
            state, totals = finetune.step(small, state, batch, 0.03, WEIGHTS, KEY, number, dtype=dtype)
            losses.append(float(totals[0]))
        return state, losses

    (full, expected), (half, found) = trained(jnp.float32), trained(jnp.bfloat16)
    assert expected[-1] < expected[0] / 2
    assert found != expected
    np.testing.assert_allclose(found, expected, atol=0.02 * expected[0])
    assert {leaf.dtype.name for leaf in jax.tree.leaves(half[:3])} == {"float32"}
    for name, statistic in full.batch_stats.items():
        np.testing.assert_allclose(half.batch_stats[name], statistic, rtol=0.05, atol=0.02)


def step_for_cuda(name, monkeypatch, dtype=None):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    entry = catalogue.entry(name)
    shapes = {
        key: jax.ShapeDtypeStruct(t.shape, np.float32) for key, t in layers.blueprint(entry.network).items()
    }
    statistics = {key: shapes.pop(key) for key in list(shapes) if key.endswith(layers.STATISTICS)}
    backbone = backbones.Backbone(name, entry.network, entry.normalisation, shapes, statistics)
    state = jax.eval_shape(lambda backbone: finetune.start(KEY, backbone, 3), backbone)
    batch = finetune.Batch(np.zeros((5, 32, 32, 3), np.uint8), np.zeros(5, np.int32), np.ones(5, np.float32))
    traced = finetune.step.trace(backbone, state, batch, 0.1, WEIGHTS, KEY, 0, dtype=dtype)
    return traced.lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize("name", ["mixnet_tiny", "vgg16"])
def test_for_cuda_a_step_convolves_in_bfloat16(name, monkeypatch):
    text = step_for_cuda(name, monkeypatch)
    assert set(re.findall(r"stablehlo\.convolution.*x(\w+)>$", text, re.MULTILINE)) == {"bf16"}


def test_for_cuda_float32_is_not_rounded_to_tf32(monkeypatch):
    text = step_for_cuda("mixnet_tiny", monkeypatch, jnp.float32)
    products = re.findall(r"stablehlo\.(?:convolution|dot_general).*", text)
    assert {"HIGHEST" in product for product in products} == {True}


@pytest.mark.parametrize(
    ("backend", "count", "sizes"),
    [
        ("cpu", 1, [1]),
        ("cpu", 3, [16]),
        ("cpu", 17, [16, 16]),
        ("gpu", 1, [1]),
        ("gpu", 5, [8]),
        ("gpu", 300, [256, 256]),
    ],
)
def test_images_travel_as_bytes_in_batches_that_suit_the_device(
    small, batches_seen, monkeypatch, backend, count, sizes
):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr(jax, "device_count", lambda: 1)
    monkeypatch.setattr(backbone_module.devices, "mesh", lambda: None)
    images = IMAGES[np.arange(count) % len(IMAGES)]
    np.testing.assert_array_equal(small.features(images), images.reshape(count, -1)[:, :6])
    assert [(len(batch), batch.dtype) for batch in batches_seen] == [(size, np.uint8) for size in sizes]
    assert small.batch_size(16) == (16 if backend == "cpu" else 256)


def test_a_stream_runs_one_batch_ahead_in_one_compiled_size(small, batches_seen):
    batches = [IMAGES[:8], IMAGES[8:16], IMAGES[16:17]]
    stream = small.stream(batches)
    first = next(stream)
    assert len(batches_seen) == 2
    np.testing.assert_array_equal(np.concatenate([first, *stream]), IMAGES[:17].reshape(17, -1)[:, :6])
    assert len({batch.shape for batch in batches_seen}) == 1
