"""The one trainer: Adam on the cross-entropy of a linear head, through the backbone's last stages or all."""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh
from jax.typing import DTypeLike
from jaxtyping import ArrayLike, Float, Int, PRNGKeyArray

from boneax import devices, progress
from boneax.backbones.backbone import Backbone, Weights, filled, unrounded
from boneax.backbones.layers import in_last_stages
from boneax.errors import UsageError

Batches = Iterable[tuple[np.ndarray, np.ndarray]]
Augment = Callable[[PRNGKeyArray, Array], Array]
Head = dict[str, Array]
History = dict[str, list[float]]

TEMPERATURES = (1.0, 1.4, 2.0, 2.8)
WARM_UP = 0.1  # the share of the steps over which the learning rate rises
CHECKPOINT_SECONDS = 120
_ADAM = optax.scale_by_adam()  # the rate is an argument of the step, so a longer fold does not recompile


class Tuned(NamedTuple):
    backbone: Backbone
    head: Head
    history: History  # by epoch: {train, validation}_{loss, accuracy}, and validation's tempered_loss


class State(NamedTuple):
    """All that a step changes."""

    trained: Weights
    batch_stats: Weights
    head: Head
    adam: optax.ScaleByAdamState


class Batch(NamedTuple):
    images: np.ndarray
    labels: Int[np.ndarray, " batch"]
    mask: Float[np.ndarray, " batch"]  # 1 for real images, 0 for padding


class Checkpoint(Protocol):
    """Somewhere to keep a list of arrays and some JSON, both or neither."""

    def save(self, arrays: list[np.ndarray], facts: dict[str, Any]) -> None: ...
    def load(self) -> tuple[list[np.ndarray], dict[str, Any]] | None: ...


def logits(
    head: Mapping[str, Any], features: Float[ArrayLike, "batch features"]
) -> Float[Array, "batch classes"]:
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
    train_batches: Callable[[int, int], Batches],
    validation_batches: Callable[[], Batches],
    *,
    classes: int,
    batch_size: int,
    steps_per_epoch: int,
    epochs: int,
    learning_rate: float,
    patience: int,
    class_weights: Float[ArrayLike, " classes"] | None = None,
    augment: Augment | None = None,
    dropout: float = 0.0,
    stages: int | None = None,
    checkpoint: Checkpoint | None = None,
    dtype: DTypeLike | None = None,
) -> Tuned:
    """Train, and keep the epoch of least validation loss. Stop after `patience` epochs without a new one.

    `train_batches(epoch, first)` streams (images, integer labels) from that epoch's batch number `first`.
    `augment(key, images)` maps a float batch, from 0 to 255, inside the step: pass the same function to each
    fit, for a new one compiles a new step. Only the last `stages` stages learn, or all if that is None.
    Each batch is split over all the devices, and only the first process touches the `checkpoint`.
    """
    weights = np.asarray(np.ones(classes) if class_weights is None else class_weights, np.float32)
    head_key, step_key = jax.random.split(key)
    state = start(head_key, backbone, classes, stages)
    best = state[:3]
    log: dict[str, Any] = {"epoch": 0, "totals": [], "history": {}, "stopped": False}
    stored: list[Any] = devices.on_first(lambda: list(checkpoint.load() or ())) if checkpoint else []
    if stored:
        state, best = jax.tree.unflatten(jax.tree.structure((state, best)), jax.device_put(stored[0]))
        log = stored[1]
    mesh = devices.mesh()
    frozen, state = devices.replicated((backbone, state), mesh)
    saved_at = time.monotonic()

    def save() -> None:
        nonlocal saved_at
        if checkpoint and devices.is_first_process():  # by its own clock: it holds the whole state
            log["totals"] = np.array(jax.device_get(log["totals"])).tolist()
            checkpoint.save(jax.device_get(jax.tree.leaves((state, best))), log)
        saved_at = time.monotonic()

    with progress.task(f"Fine-tuning {backbone.name}", epochs * steps_per_epoch) as advance:
        advance(log["epoch"] * steps_per_epoch + len(log["totals"]))
        while log["epoch"] < epochs and not log["stopped"]:
            for batch in _padded(train_batches(log["epoch"], len(log["totals"])), batch_size, classes):
                number = log["epoch"] * steps_per_epoch + len(log["totals"])
                rate = learning_rate * schedule(number, epochs * steps_per_epoch)
                placed = batch._replace(images=devices.split(batch.images, mesh))
                state, totals = step(
                    frozen, state, placed, rate, weights, step_key, number, augment, dropout, dtype, mesh
                )
                # Wait for the step before: the next batch is then decoded and sent while this one runs.
                jax.block_until_ready(log["totals"][-1:])
                log["totals"].append(totals)
                advance(1)
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    save()

            # The loss can't tell: on a CPU, a ReLU turns NaN into 0.
            now = devices.local(state[:3], mesh)
            if not all(np.isfinite(array).all() for array in jax.tree.leaves(now)):
                break
            _record(log["history"], "train", log["totals"])
            validation = _padded(validation_batches(), batch_size, classes)
            _validate(log["history"], _with(backbone, *now[:2]), now[2], validation, weights)
            # Hosts may round differently, and all must stop at the same epoch.
            log["history"] = devices.on_first(partial(log.get, "history"))
            since_best = log["epoch"] - int(np.argmin(log["history"]["tempered_loss"]))
            best = best if since_best else now
            log |= {"epoch": log["epoch"] + 1, "totals": [], "stopped": since_best >= patience}
            save()
    if not log["history"]:
        raise UsageError("Fine-tuning diverged in its first epoch: lower the learning rate.")
    return Tuned(_with(backbone, *best[:2]), best[2], log["history"])


def _with(backbone: Backbone, trained: Weights, batch_stats: Weights) -> Backbone:
    return dataclasses.replace(backbone, params={**backbone.params, **trained}, batch_stats=batch_stats)


def start(key: PRNGKeyArray, backbone: Backbone, classes: int, stages: int | None = None) -> State:
    names = backbone.params if stages is None else in_last_stages(backbone.network, stages)
    trained = {name: backbone.params[name] for name in names if name in backbone.params}
    return State(trained, backbone.batch_stats, *_head_and_adam(key, trained, backbone.width, classes))


@partial(jax.jit, static_argnames=("width", "classes"))
def _head_and_adam(key: PRNGKeyArray, trained: Weights, width: int, classes: int) -> tuple[Head, Any]:
    weight = 0.01 * jax.random.normal(key, (width, classes), jnp.float32)
    head = {"weight": weight, "bias": jnp.zeros(classes, jnp.float32)}
    return head, _ADAM.init((trained, head))


@partial(jax.jit, static_argnames=("augment", "dropout", "dtype", "mesh"))
def step(
    backbone: Backbone,
    state: State,
    batch: Batch,
    rate: float,
    class_weights: Float[ArrayLike, " classes"],
    key: PRNGKeyArray,
    number: int,
    augment: Augment | None = None,
    dropout: float = 0.0,
    dtype: DTypeLike | None = None,
    mesh: Mesh | None = None,
) -> tuple[State, Array]:
    """One step of Adam, and `_score`'s totals. Its randomness depends on `key` and its `number` alone.

    The backbone computes in `dtype`: unset, bfloat16 on a GPU and float32 on a CPU. The weights, their
    statistics, the head and the loss stay in float32.
    """
    dtype = dtype or (jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16)
    images, key = jnp.asarray(batch.images, jnp.float32), jax.random.fold_in(key, number)
    if augment is not None:
        images = augment(key, images)

    def forward(network: Backbone, images: Array, mask: Array) -> tuple[Array, Weights]:
        axes = () if mesh is None else mesh.axis_names
        activations, batch_stats = network.apply_in_training(images, mask, state.trained, dtype, axes)
        return activations["features"].astype(jnp.float32), batch_stats

    def loss(learnt: tuple[Weights, Head]) -> tuple[Array, tuple[Array, Weights]]:
        trained, head = learnt
        network = _with(backbone, trained, state.batch_stats)
        features, batch_stats = devices.by_shares(forward, mesh)(network, images, jnp.asarray(batch.mask))
        if dropout:
            features *= dropout_masks(jax.random.fold_in(key, 2**31), dropout, features.shape)
        totals = _score(head, features, batch.labels, batch.mask, class_weights)
        return totals[0] / jnp.where(totals[1] > 0, totals[1], 1), (totals, batch_stats)

    learnt = state.trained, state.head
    with unrounded(dtype):  # the convolutions' own gradient rules are traced after the network
        gradient, (totals, batch_stats) = jax.grad(loss, has_aux=True)(learnt)
    direction, adam = _ADAM.update(gradient, state.adam)
    trained, head = jax.tree.map(lambda value, change: value - rate * change, learnt, direction)
    return State(trained, batch_stats, head, adam), totals


def dropout_masks(key: PRNGKeyArray, rate: float, shape: tuple[int, ...]) -> Array:
    return jax.random.bernoulli(key, 1 - rate, shape) / (1 - rate)


@jax.jit
def _score(
    head: Head, features: Array, labels: Array, mask: Array, class_weights: Array
) -> Float[Array, " 4"]:
    """Sums over the real images: of weighted losses, of weights, of right answers, and of ones."""
    scores = logits(head, features)
    weights = mask * class_weights[labels]
    losses = optax.softmax_cross_entropy_with_integer_labels(scores, labels)
    return jnp.stack([weights * losses, weights, mask * (scores.argmax(1) == labels), mask]).sum(axis=1)


def _padded(batches: Batches, size: int, classes: int) -> Iterator[Batch]:
    """Batches of one length, which the devices can share equally."""
    length = size + -size % jax.device_count()
    for images, given in batches:
        labels = np.asarray(given, np.int32)
        if not len(labels) == len(images) <= size or np.any((labels < 0) | (labels >= classes)):
            raise UsageError(
                f"A batch must have up to {size} images, each with a label from 0 to {classes - 1}."
            )
        yield Batch(
            filled(images, length),
            filled(labels, length),
            (np.arange(length) < len(labels)).astype(np.float32),
        )


def _validate(
    history: History, backbone: Backbone, head: Head, batches: Iterable[Batch], weights: np.ndarray
) -> None:
    """Calibration cures overconfidence later, so an epoch is ranked at its best temperature."""
    heads = [jax.tree.map(partial(np.multiply, 1 / temperature), head) for temperature in TEMPERATURES]
    totals = []
    batches, ahead = itertools.tee(batches)
    for batch, features in zip(batches, backbone.stream(batch.images for batch in ahead), strict=True):
        totals.append([_score(tempered, features, batch.labels, batch.mask, weights) for tempered in heads])
    _record(history, "validation", [by_temperature[0] for by_temperature in totals])
    sums = np.array(jax.device_get(totals), np.float64).sum(axis=0)
    history.setdefault("tempered_loss", []).append(float(np.min(sums[:, 0] / sums[:, 1])))


def _record(history: History, part: str, totals: list) -> None:
    if not totals:
        raise UsageError(f"Fine-tuning has no {part} images: give more data.")
    loss, weight, correct, images = np.array(jax.device_get(totals), np.float64).sum(axis=0)
    history.setdefault(f"{part}_loss", []).append(float(loss / weight))
    history.setdefault(f"{part}_accuracy", []).append(float(correct / images))
