"""The report of a training run, or of a prediction on labelled data."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from boneax.anfis import RuleBase
from boneax.evaluation.metrics import Scored
from boneax.report import figures
from boneax.report.explained import Card

MOST_GROUPS = 30


class Evidence(NamedTuple):
    """What the page shows beyond metrics.json."""

    tests: Mapping[str, Scored]
    """By variant, the run's own first."""
    curves: Sequence[Sequence[tuple[str, Mapping[str, Any]]]] = ()
    """For each fold, each trainer's name and curves."""
    samples: Sequence[tuple[str, Mapping[str, np.ndarray]]] = ()
    mistakes: Sequence[Card] = ()
    rules: RuleBase | None = None
    shareable: bool = False
    """Leave out all that names a file or a patient."""
    private_notes: Sequence[str] = ()


def _reader_figures(metrics: Mapping[str, Any]) -> dict[str, Figure]:
    if "deferral" not in metrics:
        return {}
    real = "the reader" if metrics["simulated_reader"] is None else "the simulated reader"
    drawn = {
        "deferral": figures.deferral(
            metrics["deferral"], real if metrics["reader"] else "a reader who never errs"
        )
    }
    swept = [
        variant for variant in metrics.get("variants", []) if variant["name"].startswith("simulated_reader=")
    ]
    if fused := {v["simulated_reader"]: v["test"]["accuracy"] for v in swept if v["simulated_reader"]}:
        drawn["reader-sweep"] = figures.reader_sweep(
            dict(sorted(fused.items())), metrics["networks_accuracy"]
        )
    return drawn


def _mark_simulated(drawn: Mapping[str, Figure], metrics: Mapping[str, Any]) -> None:
    """In the figure itself, which may be shown without its page."""
    in_variants = any(variant["simulated_reader"] for variant in metrics.get("variants", []))
    for name, figure in drawn.items():
        used = in_variants if name.startswith(("variants", "reader")) else metrics["simulated_reader"]
        if used and not name.startswith("learning"):
            figure.suptitle("With a simulated reader", color="#b42318")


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
            "reliability": figures.reliability(metrics["calibration"]),
        }
        for number, folds in enumerate(trainers, start=1):
            drawn[f"learning-{number}"] = figures.learning([curves for _, curves in folds])
        if metrics.get("variants"):
            drawn["variants"] = figures.variant_means(metrics["variants"])
            drawn["variants-roc"] = figures.by_variant(evidence.tests, positive)
        drawn |= _reader_figures(metrics)
        _mark_simulated(drawn, metrics)
        if evidence.rules:
            drawn["memberships"] = figures.memberships(evidence.rules)
        return figures.with_page(
            "run.html",
            drawn,
            metrics=metrics,
            parts=parts,
            evidence=evidence,
            trainers=[folds[0][0] for folds in trainers],
            notes=[
                note
                for note in metrics["notes"]
                if not (evidence.shareable and note in evidence.private_notes)
            ],
            groups=metrics["per_group"] if len(metrics["per_group"]) <= MOST_GROUPS else {},
        )
