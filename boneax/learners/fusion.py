"""Several networks' scores and a reader's verdict into one probability. A negative verdict is a missing one.

Both methods are Bayes's rule with independent evidence, so a missing verdict is a factor left out.

- bayes (HRD §3.3-3.4): Gaussian naive Bayes on each network's probability and the human block's.
- confusion (Kerrigan, Smyth and Steyvers 2021): the networks' calibrated probability, times the chance
  that this reader gives this verdict to each class.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from boneax.learners import calibration

METHODS = ("confusion", "bayes")
_LEAST_VARIANCE = 1e-4
_SIMULATED_BATCH, _SIMULATED_DRIFT = 32, 0.025

Scores = Float[ArrayLike, "rows networks classes"]
Numbers = Int[np.ndarray, " rows"]


def simulated_verdicts(seed: int, labels: Numbers, classes: int, accuracy: float) -> Numbers:
    """The paper's "human": the true label, changed at random, with an accuracy that drifts by batch."""
    random = np.random.default_rng([seed, classes])
    drift = random.uniform(-_SIMULATED_DRIFT, _SIMULATED_DRIFT, len(labels))[
        np.arange(len(labels)) // _SIMULATED_BATCH
    ]
    other = (labels + random.integers(1, classes, len(labels))) % classes
    return np.where(random.random(len(labels)) < accuracy + drift, labels, other)


def human_block(classes: int, accuracy: float) -> Float[np.ndarray, "verdicts classes"]:
    """Each verdict as a probability: the reader's accuracy for its class, and the rest shared out."""
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))


def _gaussians(values: np.ndarray, labels: Numbers, classes: int) -> dict[str, np.ndarray]:
    """Eq. 11's mean and variance for each class. A class without rows gets those of all rows."""
    members = [values[labels == c] if np.any(labels == c) else values for c in range(classes)]
    variances = np.maximum([member.var(axis=0) for member in members], _LEAST_VARIANCE)
    return {"mean": np.array([member.mean(axis=0) for member in members]), "variance": variances}


def _log_likelihood(gaussians: Mapping[str, Any], values: ArrayLike) -> Float[Array, "rows classes"]:
    mean, variance = gaussians["mean"][None], gaussians["variance"][None]
    return -0.5 * jnp.sum((jnp.asarray(values)[:, None] - mean) ** 2 / variance + jnp.log(variance), axis=2)


def _probabilities(scores: Scores) -> Float[Array, "rows features"]:
    """Without the first class's, which the others determine."""
    probabilities = jax.nn.softmax(jnp.asarray(scores), axis=2)
    return probabilities[:, :, 1:].reshape(len(probabilities), -1)


def _reader(
    method: str, verdicts: Numbers, labels: Numbers, classes: int
) -> Float[np.ndarray, "verdicts classes"]:
    """log P(verdict | class)."""
    if method == "bayes":
        block = human_block(classes, float(np.mean(verdicts == labels)))[:, 1:]
        return np.asarray(_log_likelihood(_gaussians(block[verdicts], labels, classes), block))
    counts = np.ones((classes, classes))  # Laplace's rule: a few verdicts say little
    np.add.at(counts, (verdicts, labels), 1)
    return np.log(counts / counts.sum(axis=0))


def fit(
    method: str, scores: Scores, labels: Numbers, verdicts: Numbers, unseen: np.ndarray
) -> dict[str, Any]:
    """`unseen` marks the rows that the networks did not train on. A reader's verdicts all count."""
    scores, given = np.asarray(scores), verdicts >= 0
    classes = scores.shape[2]
    params: dict[str, Any] = (
        {"reader": _reader(method, verdicts[given], labels[given], classes)} if given.any() else {}
    )
    scores, labels = scores[unseen], labels[unseen]
    if method == "confusion":
        return params | {"calibration": calibration.fit(scores.mean(axis=1), labels)}
    prior = np.log(np.maximum(np.bincount(labels, minlength=classes), 0.5))  # Eq. 10
    return params | {
        "gaussians": _gaussians(np.asarray(_probabilities(scores)), labels, classes),
        "prior": prior,
    }


@jax.jit
def apply(
    params: Mapping[str, Any], scores: Scores, verdicts: Numbers | None = None
) -> Float[Array, "rows classes"]:
    """Eq. 12, normalised."""
    if "calibration" in params:
        evidence = jnp.log(calibration.apply(params["calibration"], jnp.mean(scores, axis=1)))
    else:
        evidence = params["prior"][None, :] + _log_likelihood(params["gaussians"], _probabilities(scores))
    if "reader" in params and verdicts is not None:
        evidence += jnp.where(verdicts[:, None] >= 0, jnp.asarray(params["reader"])[verdicts], 0)
    return jax.nn.softmax(evidence, axis=1)
