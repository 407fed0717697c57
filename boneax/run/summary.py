"""From trials to the contents of metrics.json."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import jax
import numpy as np

import boneax
from boneax.evaluation import metrics, uncertainty
from boneax.evaluation.metrics import HEADLINE
from boneax.evaluation.ranking import holm
from boneax.run import answers
from boneax.run.answers import Answers, Summary, headline
from boneax.run.cohort import Cohort
from boneax.run.partition import Partition, column
from boneax.run.trials import Trial
from boneax.run.variants import OWN
from boneax.systems.model import Model


def environment() -> Summary:
    device = jax.devices()[0]
    versions = {name: version(name) for name in ("jax", "jaxlib", "flax", "numpy", "scikit-learn")}
    return {
        "device": device.platform
        if device.platform == device.device_kind
        else f"{device.platform} ({device.device_kind})",
        "versions": {"boneax": boneax.__version__, "python": platform.python_version(), **versions},
    }


def of_model(model: Model) -> Summary:
    facts = {
        "system": model.system,
        "synthetic": model.synthetic,
        "simulated_reader": model.recipe.simulated_reader,
    }
    return facts | environment()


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


def variants(trials: Mapping[str, list[Trial]], cohort: Cohort, positive: int | None) -> list[Summary]:
    p_values = [_paired_p(own, trials[OWN]) for own in trials.values()]

    def described(name: str, own: list[Trial], p: float, adjusted: float) -> Summary:
        first, simulated = own[0], own[0].recipe.simulated_reader
        tested = cohort.dataset.take(first.partition.tested)
        return {
            "name": name if simulated is None or "simulated" in name else f"{name}, simulated reader",
            "simulated_reader": simulated,
            "test": metrics.scores(first.test, cohort.classes, positive),
            "per_part": answers.by_part(first.test, tested, cohort.classes, positive),
            **spread(own),
            "p": p,
            "p_holm": adjusted,
            "chosen": [outcome.chosen for trial in own for outcome in trial.outcomes],
        }

    return list(map(described, trials, trials.values(), p_values, holm(p_values)))


def of_training(
    trials: Mapping[str, list[Trial]], cohort: Cohort, positive: int | None, report_by: Sequence[str]
) -> Summary:
    """`test` and `train` are the first seed's, as predictions.csv is."""
    first = trials[OWN][0]
    partition, rows, described = first.partition, first.partition.tested, split(first.partition, cohort)
    tested = cohort.dataset.take(rows)
    thresholds = np.concatenate(
        [np.full(len(o.test.labels), o.chosen.get("threshold", np.nan)) for o in first.outcomes]
    )
    given = Answers(
        tested, first.test, first.details, thresholds, partition.groups[rows], cohort.classes, positive
    )
    return answers.scores(given, partition.group_by, partition.seed) | {
        "train": metrics.scores(first.train, cohort.classes, positive),
        "repeats": spread(trials[OWN]) if len(trials[OWN]) > 1 else None,
        "subgroups": {
            name: answers.by_value(first.test, column(tested, "report_by", name)) for name in report_by
        },
        "variants": variants(trials, cohort, positive) if len(trials) > 1 else [],
        "split": described,
        "notes": [*cohort.dataset.notes, *split_notes(described, cohort)],
    }
