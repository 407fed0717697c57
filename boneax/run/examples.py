"""The images that a report shows: one of each class, and the worst mistakes."""

from collections.abc import Callable

import numpy as np

from boneax.data import Dataset
from boneax.evaluation.metrics import Scored
from boneax.report import explained
from boneax.run.cohort import Cohort
from boneax.systems import explanation
from boneax.systems.model import Model

SHOWN = 4


def samples(model: Model, cohort: Cohort) -> list[tuple[str, dict[str, np.ndarray]]]:
    """The first image of each class, at each stage."""
    paths, firsts = cohort.dataset.paths, np.unique(cohort.labels, return_index=True)[1][:SHOWN]
    shown = zip(cohort.classes, firsts, strict=False)
    return [(name, explanation.pictures(model.recipe, paths[row])) for name, row in shown] if paths else []


def mistakes(tested: Dataset, scored: Scored, model_of: Callable[[int], Model]) -> list[explained.Card]:
    """The wrong answers that gave the label least probability, each explained by the model that gave it."""
    if tested.paths is None:
        return []
    wrong = np.flatnonzero(scored.predicted != scored.labels)
    cards = []
    for row in wrong[np.argsort(scored.probabilities[wrong, scored.labels[wrong]], kind="stable")[:SHOWN]]:
        model, predicted = model_of(row), int(scored.predicted[row])
        # The scored answer may have heard a reader, and the picture of it can't.
        found = explanation.explain(model, tested.paths[row], of_class=predicted)._replace(
            predicted=predicted, probabilities=scored.probabilities[row]
        )
        label = model.classes[scored.labels[row]]
        cards.append(explained.card(tested.names[row], label, found, model.classes))
    return cards
