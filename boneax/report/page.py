"""The report of a training run, or of a prediction on labelled data."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from boneax.anfis import RuleBase
from boneax.evaluation.metrics import Scored
from boneax.report import figures, rendering

MOST_GROUPS = 30


class Evidence(NamedTuple):
    """What the page shows beyond metrics.json."""

    tests: Mapping[str, Scored]
    """By variant, the run's own first."""
    curves: Sequence[Sequence[tuple[str, Mapping[str, Any]]]] = ()
    """For each fold, each trainer's name and curves."""
    samples: Sequence[tuple[str, Mapping[str, np.ndarray]]] = ()
    rules: RuleBase | None = None
    shareable: bool = False
    """Leave out all that names a file or a patient."""


def files(metrics: Mapping[str, Any], evidence: Evidence) -> dict[str, bytes]:
    classes = metrics["classes"]
    positive = None if metrics["positive"] is None else classes.index(metrics["positive"])
    parts = {
        title: metrics[key] for key, title in (("test", "Test"), ("train", "Training")) if key in metrics
    }
    trainers = list(zip(*evidence.curves, strict=True))
    with figures.styled():
        drawn = {
            "confusion": figures.confusions(
                {title: part["confusion"] for title, part in parts.items()}, classes
            ),
            "roc": figures.by_class(next(iter(evidence.tests.values())), classes, positive),
        }
        for number, folds in enumerate(trainers, start=1):
            drawn[f"learning-{number}"] = figures.learning([curves for _, curves in folds])
        if metrics.get("variants"):
            drawn["variants"] = figures.variant_means(metrics["variants"])
            drawn["variants-roc"] = figures.by_variant(evidence.tests, positive)
        if evidence.rules:
            drawn["memberships"] = figures.memberships(evidence.rules)
        return rendering.files(
            "run.html",
            drawn,
            metrics=metrics,
            parts=parts,
            evidence=evidence,
            trainers=[folds[0][0] for folds in trainers],
            notes=[
                note for note in metrics["notes"] if not (evidence.shareable and note.startswith("Identical"))
            ],
            groups=metrics["per_group"] if len(metrics["per_group"]) <= MOST_GROUPS else {},
        )
