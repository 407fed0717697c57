"""From trials to the contents of metrics.json."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import jax
import numpy as np

import boneax
from boneax.evaluation import metrics, uncertainty
from boneax.evaluation.metrics import HEADLINE, Scored
from boneax.evaluation.ranking import holm
from boneax.run.cohort import Cohort
from boneax.run.partition import Partition, column
from boneax.run.trials import Trial
from boneax.run.variants import OWN

Summary = dict[str, Any]


def environment() -> Summary:
    device = jax.devices()[0]
    versions = {name: version(name) for name in ("jax", "jaxlib", "flax", "numpy", "scikit-learn")}
    return {
        "device": device.platform
        if device.platform == device.device_kind
        else f"{device.platform} ({device.device_kind})",
        "versions": {"boneax": boneax.__version__, "python": platform.python_version(), **versions},
    }


def headline(scored: Scored) -> Summary:
    found = uncertainty.weighted_headline(scored, np.ones((1, len(scored.labels))))
    return {"n": len(scored.labels)} | {name: found[name].item() for name in HEADLINE}


def by_value(scored: Scored, values: np.ndarray) -> Summary:
    order = np.argsort(values, kind="stable")
    names, starts = np.unique(values[order], return_index=True)
    return {
        name: headline(scored.take(rows))
        for name, rows in zip(names.tolist(), np.split(order, starts[1:]), strict=True)
    }


def tested(
    scored: Scored,
    classes: Sequence[str],
    positive: int | None,
    groups: np.ndarray,
    names: np.ndarray | None,
    seed: int,
) -> Summary:
    """What is said of any labelled test rows. `names` are their groups' names, if they have any."""
    commonest = int(np.bincount(scored.labels).argmax()) if positive is None else 1 - positive
    always = Scored(scored.labels, np.full_like(scored.labels, commonest), np.ones_like(scored.probabilities))
    return {
        "classes": list(classes),
        "positive": None if positive is None else classes[positive],
        "test": metrics.scores(scored, classes, positive),
        "intervals": uncertainty.intervals(scored, groups, seed),
        "baseline": {"always": classes[commonest]} | headline(always),
        "per_group": {} if names is None else by_value(scored, names),
    }


def split(partition: Partition, cohort: Cohort) -> Summary:
    def counts(rows: np.ndarray) -> dict[str, int]:
        return dict(
            zip(
                cohort.classes,
                np.bincount(cohort.labels[rows], minlength=len(cohort.classes)).tolist(),
                strict=True,
            )
        )

    return {
        "kind": partition.kind,
        "group_by": partition.group_by,
        "groups": int(partition.groups.max() + 1),
        "folds": len(partition.folds),
        "seed": partition.seed,
        "parts": [{"train": counts(fold.train), "test": counts(fold.test)} for fold in partition.folds],
    }


def split_notes(described: Summary, cohort: Cohort) -> list[str]:
    notes = [
        f"Fold {number} has no {name} in its {part} part."
        for number, fold in enumerate(described["parts"], start=1)
        for part, counts in fold.items()
        for name, count in counts.items()
        if not count
    ]
    if "patient" not in cohort.dataset.columns:
        notes.append(
            "Patients are unknown, so one patient may be on both sides of a split, which flatters the scores."
        )
    elif described["group_by"] != "patient" and described["kind"] != "given":
        notes.append("Patients are not kept apart, so scores on new patients are likely to be lower.")
    return notes


def spread(trials: Sequence[Trial]) -> Summary:
    """Mean and SD over the seeds or, with one seed, over its folds."""
    parts = (
        [trial.test for trial in trials]
        if len(trials) > 1
        else [outcome.test for outcome in trials[0].outcomes]
    )
    each = [headline(part) for part in parts]
    defined = {name: [part[name] for part in each if not np.isnan(part[name])] for name in HEADLINE}
    return {
        "over": "seeds" if len(trials) > 1 else "folds",
        "count": len(parts),
        "mean": {name: np.mean(values) if values else np.nan for name, values in defined.items()},
        "sd": {
            name: np.std(values, ddof=1) if len(values) > 1 else np.nan for name, values in defined.items()
        },
        "each": each,
    }


def _paired_p(trials: Sequence[Trial], own: Sequence[Trial]) -> float:
    same_folds = all(
        np.array_equal(a.partition.tested, b.partition.tested) for a, b in zip(trials, own, strict=True)
    )
    if trials is own or not same_folds:
        return np.nan
    groups = [trial.partition.groups[trial.partition.tested] for trial in own]
    return uncertainty.paired_p([trial.test for trial in trials], [trial.test for trial in own], groups)


def variants(
    trials: Mapping[str, list[Trial]], classes: Sequence[str], positive: int | None
) -> list[Summary]:
    p_values = [_paired_p(own, trials[OWN]) for own in trials.values()]
    return [
        {
            "name": name,
            "test": metrics.scores(own[0].test, classes, positive),
            **spread(own),
            "p": p,
            "p_holm": adjusted,
            "chosen": [outcome.chosen for trial in own for outcome in trial.outcomes],
        }
        for (name, own), p, adjusted in zip(trials.items(), p_values, holm(p_values), strict=True)
    ]


def of_training(
    trials: Mapping[str, list[Trial]], cohort: Cohort, positive: int | None, report_by: Sequence[str]
) -> Summary:
    """`test` and `train` are the first seed's, as predictions.csv is."""
    first, dataset = trials[OWN][0], cohort.dataset
    partition, rows = first.partition, first.partition.tested
    names = dataset.columns[partition.group_by][rows] if partition.group_by != "none" else None
    described = split(partition, cohort)
    return tested(first.test, cohort.classes, positive, partition.groups[rows], names, partition.seed) | {
        "train": metrics.scores(first.train, cohort.classes, positive),
        "repeats": spread(trials[OWN]) if len(trials[OWN]) > 1 else None,
        "subgroups": {
            name: by_value(first.test, column(dataset, "report_by", name)[rows]) for name in report_by
        },
        "variants": variants(trials, cohort.classes, positive) if len(trials) > 1 else [],
        "split": described,
        "notes": [*dataset.notes, *split_notes(described, cohort)],
    }
