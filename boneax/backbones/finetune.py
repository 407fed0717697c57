"""The one trainer: Adam on the cross-entropy of a linear head, through the whole backbone."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import ArrayLike, Float, Int, PRNGKeyArray

from boneax import progress
from boneax.backbones.backbone import Backbone, Weights, filled
from boneax.errors import UsageError

Batches = Iterable[tuple[np.ndarray, np.ndarray]]
Augment = Callable[[PRNGKeyArray, Array], Array]
Head = dict[str, Array]

WARM_UP = 0.1  # the share of the steps over which the learning rate rises
_ADAM = optax.scale_by_adam()  # the rate is an argument of the step, so a longer fold does not recompile


class Tuned(NamedTuple):
    backbone: Backbone
    head: Head
    history: dict[str, list[float]]  # {train, validation}_{loss, accuracy}, an entry an epoch


class State(NamedTuple):
    """All that a step changes."""

    backbone: Backbone
    head: Head
    adam: optax.OptState


class Batch(NamedTuple):
    images: np.ndarray
    labels: Int[np.ndarray, " batch"]
    mask: Float[np.ndarray, " batch"]  # 1 for real images, 0 for padding


class Totals(NamedTuple):
    loss: Array
    weight: Array
    correct: Array
    images: Array


def logits(head: Head, features: Float[ArrayLike, "batch features"]) -> Float[Array, "batch classes"]:
    return jnp.matmul(features, head["weight"], precision="highest") + head["bias"][None]


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate at `step` of `steps`: a linear rise, then half a cosine."""
    rising = math.ceil(WARM_UP * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * min((step + 1 - rising) / (steps + 1 - rising), 1))) / 2


def fit(
    key: PRNGKeyArray,
    backbone: Backbone,
    train_batches: Callable[[int], Batches],
    validation_batches: Callable[[], Batches],
    *,
    classes: int,
    steps_per_epoch: int,
    epochs: int,
    learning_rate: float,
    class_weights: Float[ArrayLike, " classes"] | None = None,
    augment: Augment | None = None,
    patience: int,
) -> Tuned:
    """Train, and keep the epoch of least validation loss. Stop after `patience` epochs without a new one.

    `train_batches(epoch)` and `validation_batches()` stream (images, integer labels). The first training
    batch sets the compiled size. `augment(key, images)` maps a float batch, from 0 to 255, inside the step:
    pass the same function to each fit, for a new one compiles a new step.
    """
    weights = np.asarray(np.ones(classes) if class_weights is None else class_weights, np.float32)
    head_key, augment_key = jax.random.split(key)
    state = start(head_key, backbone, classes)
    history: dict[str, list[float]] = {}
    best, best_epoch, least_loss = None, 0, math.inf
    steps, size = itertools.count(), 0

    with progress.task(f"Fine-tuning {backbone.name}", epochs * steps_per_epoch) as advance:
        for epoch in range(epochs):
            totals: list[Totals] = []
            for images, labels in train_batches(epoch):
                size = size or len(images)
                for batch in _batches(images, labels, size, classes):
                    number = next(steps)
                    rate = learning_rate * schedule(number, epochs * steps_per_epoch)
                    state, scored = step(state, batch, rate, weights, augment_key, number, augment)
                    # Wait for the step before this one: the next batch then loads while this one runs.
                    jax.block_until_ready(totals[-1:])
                    totals.append(scored)
                advance(1)
            _record(history, "train", totals)
            _record(history, "validation", _validate(state, validation_batches(), size, weights))

            if not _is_finite(state.backbone):  # the loss can't tell: on a CPU, a ReLU turns NaN into 0
                break
            if (loss := history["validation_loss"][-1]) < least_loss:
                best, best_epoch, least_loss = (state.backbone, state.head), epoch, loss
            elif epoch - best_epoch >= patience:
                break
    if best is None:
        raise UsageError("Fine-tuning diverged in its first epoch: lower the learning rate.")
    return Tuned(*best, history)


def start(key: PRNGKeyArray, backbone: Backbone, classes: int) -> State:
    return State(backbone, *_head_and_adam(key, backbone, classes))


@partial(jax.jit, static_argnames="classes")
def _head_and_adam(key: PRNGKeyArray, backbone: Backbone, classes: int) -> tuple[Head, optax.OptState]:
    weight = 0.01 * jax.random.normal(key, (backbone.width, classes), jnp.float32)
    head = {"weight": weight, "bias": jnp.zeros(classes, jnp.float32)}
    return head, _ADAM.init((backbone.params, head))


@partial(jax.jit, static_argnames="augment")
def step(
    state: State,
    batch: Batch,
    rate: float,
    class_weights: Float[ArrayLike, " classes"],
    key: PRNGKeyArray,
    number: int,
    augment: Augment | None = None,
) -> tuple[State, Totals]:
    """One step of Adam. Its randomness depends on `key` and its `number` alone."""
    images = jnp.asarray(batch.images, jnp.float32)
    if augment is not None:
        images = augment(jax.random.fold_in(key, number), images)

    def loss(trained: tuple[Weights, Head]) -> tuple[Array, tuple[Totals, Weights]]:
        params, head = trained
        backbone = dataclasses.replace(state.backbone, params=params)
        activations, batch_stats = backbone.apply_in_training(images, jnp.asarray(batch.mask))
        totals = _score(head, activations["features"], batch.labels, batch.mask, class_weights)
        return totals.loss / jnp.where(totals.weight > 0, totals.weight, 1), (totals, batch_stats)

    trained = state.backbone.params, state.head
    gradient, (totals, batch_stats) = jax.grad(loss, has_aux=True)(trained)
    direction, adam = _ADAM.update(gradient, state.adam)
    params, head = jax.tree.map(lambda value, change: value - rate * change, trained, direction)
    return State(
        dataclasses.replace(state.backbone, params=params, batch_stats=batch_stats), head, adam
    ), totals


@jax.jit
def _score(head: Head, features: Array, labels: Array, mask: Array, class_weights: Array) -> Totals:
    scores = logits(head, features)
    weights = mask * class_weights[labels]
    losses = optax.softmax_cross_entropy_with_integer_labels(scores, labels)
    return Totals(
        jnp.sum(weights * losses), weights.sum(), jnp.sum(mask * (scores.argmax(1) == labels)), mask.sum()
    )


def _batches(images: np.ndarray, labels: np.ndarray, size: int, classes: int) -> Iterator[Batch]:
    """The images in batches of exactly `size`: one, unless there are more than that."""
    labels = np.asarray(labels, np.int32)
    if labels.shape != (len(images),) or np.any((labels < 0) | (labels >= classes)):
        raise UsageError(f"A batch's labels do not fit it: give one for each image, from 0 to {classes - 1}.")
    for first in range(0, len(images), size):
        rows = slice(first, first + size)
        mask = (np.arange(size) < len(labels[rows])).astype(np.float32)
        yield Batch(filled(images[rows], size), filled(labels[rows], size), mask)


def _validate(state: State, batches: Batches, size: int, class_weights: np.ndarray) -> list[Totals]:
    backbone = dataclasses.replace(state.backbone)  # a copy, whose transformed kernels are freed with it
    return [
        _score(state.head, backbone.features(batch.images), batch.labels, batch.mask, class_weights)
        for images, labels in batches
        for batch in _batches(images, labels, size, len(class_weights))
    ]


def _is_finite(backbone: Backbone) -> bool:
    return all(np.isfinite(array).all() for array in backbone.arrays.values())


def _record(history: dict[str, list[float]], part: str, totals: list[Totals]) -> None:
    if not totals:
        raise UsageError(f"Fine-tuning has no {part} images: give more data.")
    loss, weight, correct, images = np.array(jax.device_get(totals), np.float64).sum(axis=0)
    history.setdefault(f"{part}_loss", []).append(float(loss / weight))
    history.setdefault(f"{part}_accuracy", []).append(float(correct / images))
