import dataclasses
import hashlib
import json

import huggingface_hub.constants
import jax
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from boneax import backbones
from boneax.errors import UsageError
from tests.backbones import reference

IMAGES = np.random.default_rng(0).integers(0, 256, (21, 32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def tiny():
    return backbones.load("mixnet_tiny", "none")


def save(backbone, file, dtype=np.float32, prefix=""):
    """As PyTorch would, with the tensors that a backbone has no use for."""
    tensors = {"classifier.weight": np.ones((3, 4)), "bn1.num_batches_tracked": np.array(7)}
    for name, array in backbone.arrays.items():
        order = {2: (1, 0), 4: (3, 2, 0, 1)}.get(array.ndim)
        tensors[prefix + name] = np.ascontiguousarray(array.transpose(order) if order else array, dtype)
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, file)
    return file


def refusal(name, weights):
    with pytest.raises(UsageError) as caught:
        backbones.load(name, weights)
    message = str(caught.value)
    assert "--weights" in message and "--backbone" in message and "\n" not in message
    return message


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    def unreachable(*arguments):
        raise ConnectionError("no\nnetwork")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    return tmp_path / "hub"


def test_features_of_any_number_of_images_compile_once(tiny, caplog):
    expected = jax.jit(backbones.Backbone.apply)(tiny, IMAGES)["features"]
    tiny.features(IMAGES[:2])
    tiny.features(IMAGES[:1])  # one image alone has a program of its own
    with jax.log_compiles():
        for count in (0, 1, 21):
            found = tiny.features(IMAGES[:count])
            np.testing.assert_allclose(found, np.asarray(expected)[:count], atol=1e-3, strict=True)
    assert "Compiling" not in caplog.text
    np.testing.assert_allclose(tiny.features(IMAGES.astype(float)), found, atol=1e-5)


def test_activations_are_named_and_the_feature_map_has_a_gradient(tiny):
    activations = jax.eval_shape(tiny.apply, IMAGES[:1])
    assert {name: value.shape[1:] for name, value in activations.items()} == {
        "stage1": (8, 8, 16),
        "stage2": (4, 4, 32),
        "stage3": (4, 4, 32),
        "feature_map": (4, 4, 64),
        "features": (64,),
    }
    gradient = jax.jit(jax.grad(lambda change: tiny.apply(IMAGES[:1], change)["features"].sum()))
    np.testing.assert_allclose(gradient(np.zeros((1, 4, 4, 64), np.float32)), 1 / 16)


def test_unfit_images_are_refused(tiny):
    with pytest.raises(UsageError, match="RGB"):
        tiny.features(IMAGES[..., 0])
    with pytest.raises(UsageError, match="at least 75×75"):
        dataclasses.replace(tiny, network=backbones.catalogue.entry("inception_v3").network).features(IMAGES)


def test_random_weights_follow_the_seed(tiny):
    same, other = (backbones.load("mixnet_tiny", "none", seed=seed).features(IMAGES) for seed in (0, 1))
    np.testing.assert_array_equal(same, tiny.features(IMAGES))
    assert not np.allclose(same, other)


@pytest.mark.parametrize("name", ["efficientnet_b0", "resnet50"])
def test_random_features_neither_vanish_nor_blow_up(name):
    features = backbones.load(name, "none").features(reference.images(reference.SIZES[name]))
    assert 1e-3 < np.std(features[0] - features[1]) < 100


def test_restore_needs_only_the_description_and_the_arrays(tiny):
    description = json.loads(json.dumps(tiny.description))
    restored = backbones.restore(description, tiny.arrays)
    np.testing.assert_array_equal(restored.features(IMAGES), tiny.features(IMAGES))
    with pytest.raises(UsageError, match="is missing"):
        backbones.restore(description, dict(list(tiny.arrays.items())[1:]))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_file_in_pytorchs_layout_loads(tiny, tmp_path, dtype):
    loaded = backbones.load("mixnet_tiny", save(tiny, tmp_path / "tiny.safetensors", dtype)).arrays
    for name, array in tiny.arrays.items():
        np.testing.assert_array_equal(loaded[name], array.astype(dtype).astype(np.float32), strict=True)


def test_a_folders_config_sets_the_normalisation(tiny, tmp_path):
    save(tiny, tmp_path / "model.safetensors")
    before = backbones.fingerprint("mixnet_tiny", tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": {"mean": [0] * 3, "std": [1] * 3}}))
    mean, std = np.array(tiny.normalisation)
    found = backbones.load("mixnet_tiny", tmp_path).features((IMAGES - 255 * mean) / std)
    np.testing.assert_allclose(found, tiny.features(IMAGES), atol=1e-4)
    assert backbones.fingerprint("mixnet_tiny", tmp_path) != before


def test_dinov2_takes_its_size_from_its_folder(tmp_path):
    config = reference.DINOV2_CONFIGS["dinov2_registers"]
    network = backbones.dinov2.DINOv2(backbones.dinov2.Config(**config))
    params = backbones.loading._random(network, 0)
    original = backbones.Backbone("dinov2", network, backbones.catalogue.Normalisation(), params, {})
    save(original, tmp_path / "model.safetensors", prefix="dinov2_with_registers.")
    assert "config.json" in refusal("dinov2", tmp_path)

    (tmp_path / "config.json").write_text(json.dumps(config))
    loaded = backbones.load("dinov2", tmp_path)
    restored = backbones.restore(json.loads(json.dumps(loaded.description)), loaded.arrays)
    np.testing.assert_array_equal(restored.features(IMAGES), original.features(IMAGES))


def test_cached_hub_weights_need_no_network(tiny, tmp_path, hub_cache):
    local = save(tiny, tmp_path / "tiny.safetensors")
    repository, commit = hub_cache / "models--lab--tiny", "0" * 40
    blob = save(tiny, repository / "blobs" / hashlib.sha256(local.read_bytes()).hexdigest())
    snapshot = repository / "snapshots" / commit
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").symlink_to(blob)
    (snapshot / "config.json").write_text("{}")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)

    loaded = backbones.load("mixnet_tiny", "lab/tiny")
    np.testing.assert_array_equal(loaded.features(IMAGES), tiny.features(IMAGES))
    assert backbones.fingerprint("mixnet_tiny", "lab/tiny") == backbones.fingerprint("mixnet_tiny", local)


def test_fingerprints_follow_the_content(tiny, tmp_path):
    file = save(tiny, tmp_path / "tiny.safetensors")
    prints = [backbones.fingerprint("mixnet_tiny", file, seed) for seed in (0, 1)]
    assert prints[0] == prints[1]
    prints.append(backbones.fingerprint("mixnet_tiny", save(tiny, file, np.float16)))
    prints += [backbones.fingerprint(name, "none", seed) for name in ("vgg16", "vgg19") for seed in (0, 1)]
    assert len(set(prints)) == 6


def test_a_failed_download_is_an_error(hub_cache, capfd):
    assert "timm/mixnet_s.ft_in1k" in refusal("mixnet_s", None)
    assert capfd.readouterr() == ("", "")


def test_unusable_weights_are_refused(tiny, tmp_path, hub_cache):
    assert "no pretrained weights" in refusal("mixnet_tiny", None)
    assert "does not exist" in refusal("mixnet_tiny", "models/absent.safetensors")
    assert "has no model.safetensors" in refusal("mixnet_tiny", tmp_path)

    file = save(tiny, tmp_path / "model.safetensors")
    assert "another architecture" in refusal("resnet50", file)
    file.write_bytes(file.read_bytes()[:-10])
    assert "not a readable" in refusal("mixnet_tiny", file)

    (tmp_path / "config.json").write_text('{"architecture": "tf_mixnet_s"}')
    assert "holds tf_mixnet_s" in refusal("mixnet_s", tmp_path)
    (tmp_path / "config.json").write_text("{")
    assert "config.json" in refusal("mixnet_s", tmp_path)

    with pytest.raises(UsageError, match="choose from efficientnet_b0"):
        backbones.load("alexnet")
