"""The usual scores, and the papers' measures of each class against the rest. NaN means undefined."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from boneax.lazy import sklearn

HEADLINE = ("accuracy", "balanced_accuracy", "kappa", "auc")


class Scored(NamedTuple):
    """Rows with their true classes and a model's answers."""

    labels: Int[np.ndarray, " rows"]
    predicted: Int[np.ndarray, " rows"]
    probabilities: Float[np.ndarray, "rows classes"]

    def take(self, rows: np.ndarray) -> "Scored":
        return Scored(*(column[rows] for column in self))


def pooled(parts: Sequence[Scored]) -> Scored:
    return Scored(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def ratio(top: Any, bottom: Any) -> Any:
    return np.where(bottom > 0, top, np.nan) / np.where(bottom > 0, bottom, 1)


def defined_mean(values: Any, axis: int | None = None) -> Any:
    return ratio(np.nansum(values, axis), np.sum(~np.isnan(values), axis))


def _per_class(scored: Scored, confusion: np.ndarray) -> dict[str, np.ndarray]:
    hits, actual, claimed, n = (
        np.diag(confusion),
        confusion.sum(axis=1),
        confusion.sum(axis=0),
        confusion.sum(),
    )
    precision, recall = ratio(hits, claimed), ratio(hits, actual)
    false_alarms = ratio(claimed - hits, n - actual)

    def ranking(score: Any) -> np.ndarray:
        columns = enumerate(scored.probabilities.T)
        return np.array([score(scored.labels == c, p) if 0 < actual[c] < n else np.nan for c, p in columns])

    return {
        "n": actual,
        "accuracy": (n - actual - claimed + 2 * hits) / n,
        "precision": precision,
        "recall": recall,
        "specificity": 1 - false_alarms,
        "false_positive_rate": false_alarms,
        "f1": ratio(2 * hits, actual + claimed),
        "g_measure": np.sqrt(precision * recall),
        "auc": ranking(sklearn.metrics.roc_auc_score),
        "average_precision": ranking(sklearn.metrics.average_precision_score),
    }


def scores(scored: Scored, classes: Sequence[str], positive: int | None = None) -> dict[str, Any]:
    """`auc` and `macro_f1` are means over the classes. A positive class's own measures stand beside them."""
    labels, predicted, probabilities = scored
    numbers = np.arange(len(classes))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a part with one class leaves κ undefined
        confusion = sklearn.metrics.confusion_matrix(labels, predicted, labels=numbers)
        kappa = sklearn.metrics.cohen_kappa_score(labels, predicted, labels=numbers)
    each = _per_class(scored, confusion)
    found = {
        "n": len(labels),
        "accuracy": float(np.mean(labels == predicted)),
        "balanced_accuracy": float(defined_mean(each["recall"])),
        "kappa": float(kappa),
        "auc": float(defined_mean(each["auc"])),
        "macro_f1": float(defined_mean(each["f1"])),
        "log_loss": float(-np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-15)).mean()),
    }
    per_class = {
        name: {measure: values[c].item() for measure, values in each.items()}
        for c, name in enumerate(classes)
    }
    if positive is not None:
        own = per_class[classes[positive]]
        found["sensitivity"] = own["recall"]
        found |= {name: own[name] for name in ("specificity", "precision", "false_positive_rate", "f1")}
    return found | {"per_class": per_class, "confusion": confusion.tolist()}
