"""Fit and score every variant on every fold of every seed, resuming from the folds that are done."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from boneax import progress
from boneax.data.verdicts import MISSING
from boneax.evaluation.metrics import Scored, pooled
from boneax.evaluation.splits import Fold
from boneax.run.folder import Folder
from boneax.run.partition import Partition
from boneax.run.variants import Variant
from boneax.settings.recipe import Recipe
from boneax.systems.fitting import Fitted, Fitter
from boneax.systems.model import Model


class Outcome(NamedTuple):
    """Of one fold."""

    train: Scored
    test: Scored
    details: Mapping[str, np.ndarray]
    """Of the test rows."""
    chosen: dict[str, Any]
    curves: list[tuple[str, dict[str, Any]]]


class Trial(NamedTuple):
    """One variant with one seed."""

    recipe: Recipe
    partition: Partition
    outcomes: list[Outcome]
    models: dict[int, Model]
    """By fold. Kept only for the first trial, and not for folds that were resumed."""

    def model_of(self, fitter: Fitter, row: int) -> Model:
        """The one that answered for this row of `test`."""
        _, _, groups, folds, seed = self.partition
        number = int(np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), row, side="right"))
        if number not in self.models:
            self.models[number] = fitter.fit(self.recipe, seed, folds[number].train, groups).model
        return self.models[number]

    @property
    def train(self) -> Scored:
        return pooled([outcome.train for outcome in self.outcomes])

    @property
    def test(self) -> Scored:
        return pooled([outcome.test for outcome in self.outcomes])

    @property
    def details(self) -> dict[str, np.ndarray]:
        """A fold whose training rows had no verdict hears none."""
        names = {name: None for outcome in self.outcomes for name in outcome.details}
        return {
            name: np.concatenate(
                [o.details.get(name, np.full(len(o.test.labels), MISSING)) for o in self.outcomes]
            )
            for name in names
        }


def _outcome(fitted: Fitted, labels: np.ndarray, fold: Fold) -> Outcome:
    probabilities, predicted, details = fitted.model.classify(fitted.features)
    scored = Scored(labels, predicted, probabilities.astype(np.float64))
    tested = {name: values[fold.test] for name, values in details.items()}
    return Outcome(scored.take(fold.train), scored.take(fold.test), tested, fitted.chosen, fitted.curves)


def run(
    fitter: Fitter, plans: Mapping[Variant, list[Partition]], folder: Folder
) -> dict[Variant, list[Trial]]:
    """Variants that have a fold in common are fitted one after another, so that they share its stages."""
    jobs: dict[tuple, list[tuple[Fold, Trial]]] = {}
    trials = {
        variant: [Trial(variant.recipe, partition, [], {}) for partition in plan]
        for variant, plan in plans.items()
    }
    for variant, own in trials.items():
        for trial in own:
            for number, fold in enumerate(trial.partition.folds):
                key = (variant.split, trial.partition.kind, trial.partition.seed, number)
                jobs.setdefault(key, []).append((fold, trial))
    queue = list(itertools.chain.from_iterable(jobs.values()))
    with progress.task("Folds", len(queue)) as advance:
        for number, (fold, trial) in enumerate(queue):
            if (stored := folder.recall(f"fold {number}")) is not None:
                train, test = (Scored(*map(np.array, part)) for part in stored[:2])
                outcome = Outcome(
                    train, test, {name: np.array(values) for name, values in stored[2].items()}, *stored[3:]
                )
            else:
                fitted = fitter.fit(trial.recipe, trial.partition.seed, fold.train, trial.partition.groups)
                if trial is queue[0][1]:
                    trial.models[len(trial.outcomes)] = fitted.model
                outcome = _outcome(fitted, fitter.labels, fold)
                folder.remember(f"fold {number}", outcome)
            trial.outcomes.append(outcome)
            advance(1)
    return trials
