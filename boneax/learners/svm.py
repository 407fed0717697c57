"""A support vector machine that tunes itself: score(x) = Σᵢ αᵢyᵢ K(xᵢ, x) + b.

Kernel matrices are JAX's and the solver is libsvm. Two classes take one machine; more take one for each
class against the rest. With s the mean squared distance between rows, the kernels are

    rbf: K(x, y) = exp(−γ ‖x − y‖² / s)        linear: K(x, y) = 2 x·y / s

so that one grid of C and γ suits any number of features. γ = 2 is scikit-learn's `gamma="scale"`.
"""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from boneax import progress
from boneax.data.batching import THREADS
from boneax.errors import UsageError
from boneax.lazy import sklearn
from boneax.learners import calibration

KERNELS = ("rbf", "linear")
COSTS = (0.5, 2.0, 8.0)
GAMMAS = (0.5, 2.0, 4.0)
MAX_ROWS = 4096  # The side of the largest kernel matrix, give or take the rows of rare classes.
_RARE_ROWS = 16
_STEPS_PER_ROW = 100  # libsvm needs a few, but millions with a linear kernel and a large C.
_CHUNK = 512
_SUPPORT_STEP = 128

Params = dict[str, np.ndarray]


class _Setting(NamedTuple):
    width: int
    cost: float
    gamma: float | None  # None is the linear kernel.


def fit(
    key: PRNGKeyArray,
    features: Float[ArrayLike, "rows columns"],
    labels: Int[ArrayLike, " rows"],
    *,
    classes: int,
    inner: Int[np.ndarray, " rows"],
    kernel: str = "rbf",
    costs: Sequence[float] = COSTS,
    gammas: Sequence[float] = GAMMAS,
    widths: Sequence[int] = (),
    rankings: Mapping[int, np.ndarray] | None = None,
    balanced: bool = True,
) -> tuple[Params, Float[np.ndarray, "rows classes"], dict[str, float]]:
    """Choose k, C and γ by the AUC over the folds that `inner` numbers, then train on every row.

    `features` are scaled and ordered best first: k is one of `widths`, a number of leading columns. Returns
    the parameters, each row's probabilities from the fold that left it out, and the choice.

    An order made from all the labels flatters a small k. `rankings` gives each inner fold an order of the
    columns that was made without it.

    Past `MAX_ROWS` the search sees one stratified sample of that size, and the model is the mean of machines
    trained on as many such samples as cover the rows.
    """
    features, labels, inner = checked(features, labels, classes, inner)
    if kernel not in KERNELS:
        raise UsageError(f"There is no SVM kernel {kernel!r}: choose from {', '.join(KERNELS)}.")
    if not (len(costs) and len(gammas)) or not all(0 < x < math.inf for x in (*costs, *gammas, *widths)):
        raise UsageError("The SVM needs a C and a γ to try: give only positive values of C, γ and k.")
    widths = sorted({min(int(width), features.shape[1]) for width in widths}) or [features.shape[1]]
    kernel_gammas = list(gammas) if kernel == "rbf" else [None]
    random = np.random.default_rng(np.asarray(jax.random.bits(key, (2,))))
    solve = partial(_solve, classes=classes, balanced=balanced)

    with warnings.catch_warnings():
        # A machine stopped at the step limit is still a machine, and competes on its held-out score.
        warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
        sample = _samples(random, labels)[0]
        trials = _trials(
            solve, features[sample], labels[sample], inner[sample], rankings, widths, costs, kernel_gammas
        )
        setting, scores = max(trials, key=lambda trial: merit(trial[1], labels[sample]))
        train = partial(_train, solve, random, setting, features[:, : setting.width], labels)
        params = train(np.arange(len(labels)))
        if len(sample) < len(labels):
            scores = np.empty((len(labels), classes))
            folds = np.unique(inner)
            with progress.task("Calibrating the SVM", len(folds)) as advance:
                for fold in folds:
                    left_out = inner == fold
                    scores[left_out] = decision(train(np.flatnonzero(~left_out)), features[left_out])
                    advance(1)

    params |= calibration.fit(scores, labels)
    chosen = {"k": setting.width, "C": float(setting.cost)}
    if setting.gamma is not None:
        chosen["gamma"] = float(setting.gamma)
    return params, np.asarray(calibration.apply(params, scores)), chosen


@jax.jit
def apply(
    params: Mapping[str, Any], features: Float[ArrayLike, "rows columns"]
) -> Float[Array, "rows classes"]:
    """Calibrated probabilities. Columns past the chosen k are ignored."""
    return calibration.apply(params, decision(params, features))


@jax.jit
def decision(
    params: Mapping[str, Any], features: Float[ArrayLike, "rows columns"]
) -> Float[Array, "rows classes"]:
    """Each class's score. For two classes these are ∓d/2, where d is the machine's decision value."""
    features = jnp.asarray(features, jnp.float32)
    if "weights" in params:
        weights = params["weights"]
        return _product(features[:, : len(weights)], weights) + params["intercept"][None, :]
    support = params["support"]
    norms = jnp.sum(support**2, axis=1)

    @jax.checkpoint  # So that a gradient, too, holds one chunk's kernel at a time.
    def score(row: Array) -> Array:
        distances = norms + jnp.sum(row**2) - 2 * _product(support, row)
        return _product(jnp.exp(-params["gamma"] * distances), params["coefficients"]) + params["intercept"]

    return jax.lax.map(score, features[:, : support.shape[1]], batch_size=_CHUNK)


def checked(
    features: ArrayLike, labels: ArrayLike, classes: int, inner: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a classifier tuned on inner folds is given, as NumPy arrays, or a refusal."""
    features, labels, inner = np.asarray(features, np.float32), np.asarray(labels), np.asarray(inner)
    if features.ndim != 2 or not features.size or not labels.shape == inner.shape == features.shape[:1]:
        raise UsageError(f"Can't train on features {features.shape}: give each row one label and one fold.")
    if not np.isfinite(features).all():
        raise UsageError("Some features are NaN or infinite: fill them in or drop their rows.")
    if classes < 2 or labels.min() < 0 or labels.max() >= classes:
        raise UsageError(f"The labels don't fit {classes} classes: number two or more classes from 0.")
    if len(np.unique(inner)) < 2:
        raise UsageError("One inner fold leaves nothing to tune on: give at least two groups of rows.")
    return features, labels, inner


def merit(scores: Float[np.ndarray, "rows classes"], labels: Int[np.ndarray, " rows"]) -> tuple[float, float]:
    """Each class's AUC against the rest, averaged; then, to settle ties, the true class's mean score."""
    is_class = labels[:, None] == np.arange(scores.shape[1])[None, :]
    inside, outside = is_class.sum(axis=0), (~is_class).sum(axis=0)
    wins = np.sum(scipy.stats.rankdata(scores, axis=0) * is_class, axis=0) - inside * (inside + 1) / 2
    pairs = inside * outside
    auc = np.mean(wins[pairs > 0] / pairs[pairs > 0]) if pairs.any() else 0.5
    return float(auc), float(scores[is_class].mean())


def _trials(
    solve: partial,
    features: np.ndarray,
    labels: np.ndarray,
    inner: np.ndarray,
    rankings: Mapping[int, np.ndarray] | None,
    widths: Sequence[int],
    costs: Sequence[float],
    gammas: Sequence[float | None],
) -> Iterator[tuple[_Setting, np.ndarray]]:
    """Every setting with its held-out scores. A ranking has one Gram matrix, which each width adds to."""
    folds = [np.flatnonzero(inner == fold) for fold in np.unique(inner)]
    in_row_order = np.argsort(np.concatenate(folds))

    def held_out(matrix: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        kept = np.delete(np.arange(len(labels)), left_out)
        columns = matrix.take(kept, axis=1)
        training, testing = columns[kept].astype(np.float64), columns[left_out]
        machines = [solve(training, labels[kept], cost) for cost in costs]
        # Not a matrix product, which would wake BLAS's threads to spin beside the solvers.
        return np.stack(
            [np.einsum("ij,kj->ik", testing, alphas.T.copy()) + b[None, :] for alphas, b in machines]
        )

    tables = (
        [features[:, rankings[fold][: widths[-1]]] for fold in np.unique(inner)] if rankings else [features]
    )
    grams = [jnp.zeros((len(labels), len(labels)), jnp.float32)] * len(tables)
    with (
        ThreadPoolExecutor(min(THREADS, 5)) as pool,
        progress.task("Tuning the SVM", len(widths) * len(gammas)) as advance,
    ):
        for start, width in zip([0, *widths], widths, strict=False):
            grams = [
                _add_gram(gram, table[:, start:width]) for gram, table in zip(grams, tables, strict=True)
            ]
            spreads = [_mean_squared_distance(table[:, :width]) for table in tables]
            for gamma in gammas:
                matrices = (np.asarray(_kernel(*pair, gamma)) for pair in zip(grams, spreads, strict=True))
                scores = np.concatenate(list(pool.map(held_out, itertools.cycle(matrices), folds)), axis=1)
                for cost, by_fold in zip(costs, scores, strict=True):
                    yield _Setting(width, cost, gamma), by_fold[in_row_order]
                advance(1)


def _train(
    solve: partial,
    random: np.random.Generator,
    setting: _Setting,
    features: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
) -> Params:
    """The mean of one machine for each sample of `rows`, which is again a single sum over support vectors."""
    samples = [rows[sample] for sample in _samples(random, labels[rows])]
    spread = _mean_squared_distance(features[samples[0]])
    machines = []
    for sample in samples:
        gram = _add_gram(jnp.zeros((len(sample), len(sample)), jnp.float32), features[sample])
        matrix = np.asarray(_kernel(gram, spread, setting.gamma), np.float64)
        machines.append(solve(matrix, labels[sample], setting.cost))
    intercept = np.mean([b for _, b in machines], axis=0)
    coefficients = np.zeros((len(labels), len(intercept)))
    for sample, (alphas, _) in zip(samples, machines, strict=True):
        coefficients[sample] += alphas / len(samples)

    if setting.gamma is None:
        params = {"weights": np.einsum("ij,ik->jk", features, coefficients) * 2 / spread}
    else:
        used = coefficients.any(axis=1)
        # Filled up with zeros, so that the folds' machines share a compiled program.
        filling = (0, -int(used.sum()) % _SUPPORT_STEP), (0, 0)
        params = {
            "support": np.pad(features[used], filling),
            "coefficients": np.pad(coefficients[used], filling),
            "gamma": setting.gamma / spread,
        }
    return {
        name: np.asarray(x, np.float32, order="C") for name, x in {**params, "intercept": intercept}.items()
    }


def _solve(
    matrix: np.ndarray, labels: np.ndarray, cost: float, *, classes: int, balanced: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's αy and the intercept b, for each class."""
    coefficients, intercept = np.zeros((len(labels), classes)), np.zeros(classes)
    counts = np.bincount(labels)
    weights = len(labels) / (np.count_nonzero(counts) * counts[labels]) if balanced else None
    for label in range(1 if classes == 2 else 0, classes):
        is_class = labels == label
        if is_class.all() or not is_class.any():
            intercept[label] = 1 if is_class.any() else -1
            continue
        solver = sklearn.svm.SVC(kernel="precomputed", C=cost, max_iter=10_000 + _STEPS_PER_ROW * len(labels))
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            solver.fit(matrix, is_class, weights)
        coefficients[solver.support_, label], intercept[label] = solver.dual_coef_[0], solver.intercept_[0]
    if classes == 2:
        halves = np.array([-0.5, 0.5])
        return np.outer(coefficients[:, 1], halves), intercept[1] * halves
    return coefficients, intercept


def _samples(random: np.random.Generator, labels: np.ndarray) -> list[np.ndarray]:
    """As few stratified samples of `MAX_ROWS` as cover the rows. None goes without a rare class."""
    if len(labels) <= MAX_ROWS:
        return [np.arange(len(labels))]
    count = math.ceil(len(labels) / MAX_ROWS)
    members = [random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]

    def share(rows: np.ndarray, sample: int) -> np.ndarray:
        size = max(math.ceil(len(rows) * MAX_ROWS / len(labels)), _RARE_ROWS)
        return np.roll(rows, -(sample * len(rows) // count))[:size]

    return [np.sort(np.concatenate([share(rows, sample) for rows in members])) for sample in range(count)]


def _mean_squared_distance(features: np.ndarray) -> float:
    return 2 * float(features.var(axis=0).sum()) or 1.0


@jax.jit
def _add_gram(gram: Array, columns: Array) -> Array:
    return gram + _product(columns, columns.T)


@jax.jit
def _kernel(gram: Array, spread: float, gamma: float | None) -> Array:
    if gamma is None:
        return 2 * gram / spread
    norms = jnp.diagonal(gram)
    return jnp.exp(-gamma / spread * (norms[:, None] + norms[None, :] - 2 * gram))


def _product(left: ArrayLike, right: ArrayLike) -> Array:
    return jnp.matmul(left, right, precision="highest")
