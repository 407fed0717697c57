import contextlib

import jax
import numpy as np
import pytest
from scipy.special import log_softmax

from boneax import backbones, progress
from boneax.backbones import catalogue, finetune, layers
from boneax.errors import UsageError

KEY = jax.random.key(0)
SIZE = 8


@pytest.fixture(scope="module")
def tiny():
    return backbones.load("mixnet_tiny", "none")


def tiles(count, seed):
    """Noise, whose class is the colour that is a little stronger."""
    labels = np.arange(count) % 3
    noise = np.random.default_rng(seed).integers(0, 200, (count, 32, 32, 3))
    return (noise + 50 * np.eye(3)[labels][:, None, None]).astype(np.uint8), labels


def batches(images, labels):
    return [(images[i : i + SIZE], labels[i : i + SIZE]) for i in range(0, len(images), SIZE)]


def fit(backbone, train, validation, **options):
    stream = batches(*train)
    defaults = {
        "classes": 3,
        "batch_size": SIZE,
        "steps_per_epoch": len(stream),
        "epochs": 6,
        "learning_rate": 1e-2,
        "patience": 6,
    }
    return finetune.fit(
        KEY, backbone, lambda epoch, first: stream[first:], lambda: batches(*validation), **defaults | options
    )


def losses(tuned, images, labels):
    scores = tuned.backbone.features(images) @ np.asarray(tuned.head["weight"]) + np.asarray(
        tuned.head["bias"]
    )
    return -log_softmax(scores, axis=1)[np.arange(len(labels)), labels]


def one_step(backbone, images, labels, mask, weights=(1, 1, 1), augment=None, number=0):
    batch = finetune.Batch(images, labels.astype(np.int32), np.float32(mask))
    return finetune.step(
        backbone,
        finetune.start(KEY, backbone, 3),
        batch,
        1e-2,
        np.float32(weights),
        KEY,
        number,
        augment,
        dtype=np.float32,
    )


def test_a_few_dozen_steps_from_scratch_classify_new_images(tiny):
    tuned = fit(tiny, tiles(45, 0), tiles(13, 1))
    assert tuned.history["train_loss"][-1] < tuned.history["train_loss"][0] / 2
    assert tuned.history["validation_accuracy"][-1] == 1
    assert losses(tuned, *tiles(30, 2)).mean() < 0.3
    assert not any(np.array_equal(array, tiny.arrays[name]) for name, array in tuned.backbone.arrays.items())


def test_the_best_epoch_is_kept_and_patience_ends_the_run(tiny):
    images, labels = tiles(13, 1)
    wrong, weights = (labels + 1) % 3, np.array([1.0, 2.0, 5.0])
    tuned = fit(tiny, tiles(45, 0), (images, wrong), patience=2, class_weights=weights)
    recorded = tuned.history["validation_loss"]
    best = np.argmin(tuned.history["tempered_loss"])
    assert len(recorded) == best + 3 < 6
    kept = np.average(losses(tuned, images, wrong), weights=weights[wrong])
    assert kept == pytest.approx(recorded[best], rel=1e-4)


def test_another_fold_compiles_nothing_and_a_seed_repeats(tiny, caplog):
    first = fit(tiny, tiles(16, 0), tiles(8, 1), epochs=1)
    with jax.log_compiles():
        fit(tiny, tiles(27, 0), tiles(3, 1), epochs=2, learning_rate=1e-3, class_weights=[1, 2, 3])
    assert "Compiling" not in caplog.text
    assert fit(tiny, tiles(16, 0), tiles(8, 1), epochs=1).history == first.history


def test_the_short_last_batch_is_trained_on_and_shown(tiny):
    shown = []

    def display(description, total):
        shown.append(total)
        return contextlib.nullcontext(shown.append)

    with progress.shown_by(display):
        longer = fit(tiny, tiles(9, 0), tiles(3, 1), epochs=1)
    assert shown == [2, 0, 1, 1]
    shorter = fit(tiny, tiles(8, 0), tiles(3, 1), epochs=1, steps_per_epoch=2)
    assert not np.allclose(longer.head["weight"], shorter.head["weight"])


def test_padding_changes_nothing(tiny):
    images, labels = tiles(SIZE, 0)
    padded, totals = one_step(tiny, images, labels, np.arange(SIZE) < 3)
    alone, expected = one_step(tiny, images[:3], labels[:3], np.ones(3))
    np.testing.assert_allclose(totals, expected, rtol=1e-3)
    # Adam's first moment is a tenth of the gradient.
    found, wanted = (jax.tree.leaves((state.adam.mu, state.batch_stats)) for state in (padded, alone))
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-5)


def test_a_class_of_no_weight_has_no_say_in_the_loss(tiny):
    state, totals = one_step(tiny, tiles(SIZE, 0)[0], np.zeros(SIZE), np.ones(SIZE), weights=(0, 1, 1))
    assert totals[0] == 0
    assert not any(np.any(moment) for moment in jax.tree.leaves(jax.device_get(state.adam.mu)))


def test_augmentation_gets_float_images_and_a_new_key_each_step(tiny):
    def invert_some(key, images):
        assert images.dtype == np.float32
        return jax.numpy.where(jax.random.bernoulli(key, shape=(SIZE, 1, 1, 1)), 255 - images, images)

    images, labels = tiles(SIZE, 0)
    found = [
        one_step(tiny, images, labels, np.ones(SIZE), augment=invert_some, number=n)[1][0] for n in (0, 1)
    ]
    inverted = np.uint8(invert_some(jax.random.fold_in(KEY, 1), np.float32(images)))
    assert found[1] == pytest.approx(float(one_step(tiny, inverted, labels, np.ones(SIZE))[1][0]), rel=1e-4)
    assert found[0] != found[1]


def test_batch_norm_follows_pytorchs_rule():
    x = np.random.default_rng(0).normal(3, 2, (3, 2, 2, 4)).astype(np.float32)
    ones = np.ones(4, np.float32)
    variables = {
        "params": {"weight": 2 * ones, "bias": ones},
        "batch_stats": {"running_mean": ones, "running_var": 5 * ones},
        "batch": {"mask": np.float32([1, 1, 0]), "trained": {"weight"}},
    }
    y, changed = layers.BatchNorm().apply(variables, x, mutable="batch_stats")
    real = x[:2].reshape(-1, 4)
    np.testing.assert_allclose(y, 2 * (x - real.mean(0)) / np.sqrt(real.var(0) + 1e-5) + 1, atol=1e-5)
    np.testing.assert_allclose(changed["batch_stats"]["running_mean"], 0.9 + 0.1 * real.mean(0), rtol=1e-5)
    np.testing.assert_allclose(
        changed["batch_stats"]["running_var"], 4.5 + 0.1 * real.var(0, ddof=1), rtol=1e-5
    )


def test_the_schedule_rises_to_the_full_rate_then_falls_without_reaching_zero():
    shares = np.array([finetune.schedule(step, 50) for step in range(50)])
    np.testing.assert_allclose(shares[:5], [0.2, 0.4, 0.6, 0.8, 1])
    assert np.all(np.diff(shares[4:]) < 0) and 0 < shares[-1] < 0.01
    assert finetune.schedule(0, 1) == 1


@pytest.mark.parametrize("name", ["vgg16", "resnet50", "dinov2"])
def test_a_step_keeps_the_shape_of_the_state_in_other_families(name):
    entry = catalogue.entry(name)
    shapes = {
        key: jax.ShapeDtypeStruct(t.shape, np.float32) for key, t in layers.blueprint(entry.network).items()
    }
    statistics = {key: shapes.pop(key) for key in list(shapes) if key.endswith(layers.STATISTICS)}
    backbone = backbones.Backbone(name, entry.network, entry.normalisation, shapes, statistics)
    before = jax.eval_shape(lambda b: finetune.start(KEY, b, 3), backbone)
    after, _ = jax.eval_shape(lambda b: one_step(b, *tiles(2, 0), np.ones(2)), backbone)
    assert jax.tree.flatten(after) == jax.tree.flatten(before)


def test_hopeless_runs_are_refused(tiny):
    images, labels = tiles(8, 0)
    with pytest.raises(UsageError, match="from 0 to 2"):
        fit(tiny, (images, labels + 1), (images, labels))
    with pytest.raises(UsageError, match="no validation images"):
        fit(tiny, (images, labels), tiles(0, 0))
    with pytest.raises(UsageError, match="learning rate"):
        fit(tiny, tiles(16, 0), (images, labels), learning_rate=1e30)


def test_only_the_stages_asked_for_learn(tiny):
    tuned = fit(tiny, tiles(16, 0), tiles(8, 1), epochs=1, stages=1)
    changed = {
        name for name, array in tuned.backbone.arrays.items() if not np.array_equal(array, tiny.arrays[name])
    }
    last = ("blocks.1.", "blocks.2.", "conv_head", "bn2")  # the blocks share a resolution
    assert changed == {name for name in tiny.arrays if name.startswith(last)}


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("resnet50", ("layer4.",)),
        ("densenet121", ("features.transition3", "features.denseblock4", "features.norm5")),
    ],
)
def test_a_familys_last_stage(name, last):
    network = catalogue.entry(name).network
    assert set(layers.in_last_stages(network, 1)) == {
        key for key in layers.blueprint(network) if key.startswith(last)
    }
