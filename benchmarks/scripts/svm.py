"""An RBF SVM in scikit-learn, tuned, calibrated and given a threshold on the inner folds."""

import itertools
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.svm import SVC

from benchmarks.scripts.job import calibrated, calibrator, finish

Ranking = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Model(NamedTuple):
    auc: float
    scaler: Any
    columns: np.ndarray
    machine: SVC
    calibration: np.ndarray
    threshold: float

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = self.machine.decision_function(self.scaler.transform(x)[:, self.columns])
        probabilities = calibrated(self.calibration, np.c_[-scores, scores])
        return (probabilities[:, 1] >= self.threshold).astype(int), probabilities


def _machine(x: np.ndarray, y: np.ndarray, cost: float, gamma: float) -> SVC:
    return SVC(C=cost, gamma=gamma / (2 * x.var(axis=0).sum()), class_weight="balanced").fit(x, y)


def fit(job: Namespace, x: np.ndarray, fold: dict, scaler: Any, rank: Ranking | None = None) -> Model:
    """With `rank`, each inner fold orders the features anew, once, and the grid has their number too."""
    x, y, inner = scaler.fit_transform(x[fold["train"]]), job.labels[fold["train"]], fold["inner"]

    def order(rows: np.ndarray) -> np.ndarray:
        return rank(x[rows], y[rows]) if rank else np.arange(x.shape[1])

    grid = list(itertools.product(job.select_k if rank else [x.shape[1]], job.svm_gamma, job.svm_c))
    held_out = np.empty((len(grid), len(y)))
    for number in np.unique(inner):
        kept = inner != number
        ordered = x[:, order(kept)]
        for scores, (k, gamma, cost) in zip(held_out, grid, strict=True):
            scores[~kept] = _machine(ordered[kept, :k], y[kept], cost, gamma).decision_function(
                ordered[~kept, :k]
            )

    aucs = [roc_auc_score(y, scores) for scores in held_out]
    (k, gamma, cost), scores = grid[np.argmax(aucs)], np.outer(held_out[np.argmax(aucs)], [-1, 1])
    columns, calibration, threshold = order(np.ones(len(y), bool))[:k], calibrator(scores, y), 0.5
    if min(y.mean(), 1 - y.mean()) < 0.45:
        false_alarms, sensitivities, cuts = roc_curve(y, calibrated(calibration, scores)[:, 1])
        threshold = cuts[np.argmax(sensitivities - false_alarms)]
    return Model(max(aucs), scaler, columns, _machine(x[:, columns], y, cost, gamma), calibration, threshold)


def score_and_save(job: Namespace, x: np.ndarray, fit: Callable[[dict], Model]) -> None:
    """Score each fold, and keep a model of all the rows."""
    joblib.dump(fit(job.everything), job.out / "model.joblib")
    finish(job, [[fit(fold).predict(x[fold["test"]]) for fold in folds] for folds in job.splits])
