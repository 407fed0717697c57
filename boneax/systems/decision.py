"""From probabilities to a class. With two classes, one is the disease and has a threshold."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from boneax.data.text import gist
from boneax.errors import UsageError
from boneax.lazy import sklearn
from boneax.settings.stages import Decision

_NORMAL = re.compile(r"(normal|healthy|negative|neg|control|absent|intact|false|0)s?(\b|_).*")
_MILDER = re.compile(r"(non|un).*|(no|not|without|benign)(\b|_).*")
_IMBALANCED = 0.45


def positive_class(config: Decision, classes: Sequence[str]) -> int | None:
    if len(classes) != 2:
        if config.positive or config.sensitivity is not None:
            raise UsageError(
                f"--positive and --sensitivity need two classes, not {len(classes)}: leave them unset."
            )
        return None
    folded = [gist(name) for name in classes]
    if config.positive:
        if gist(config.positive) not in folded:
            raise UsageError(
                f"--positive={config.positive} is not a class: choose from {', '.join(classes)}."
            )
        return folded.index(gist(config.positive))
    first, second = ((bool(_NORMAL.fullmatch(name)), bool(_MILDER.fullmatch(name))) for name in folded)
    return 0 if second > first else 1


def threshold(
    config: Decision, diseased: Bool[np.ndarray, " rows"], held_out: Float[np.ndarray, " rows"]
) -> float:
    """`held_out` is the disease's probability from models that did not see the row."""
    minority = min(diseased.mean(), 1 - diseased.mean())
    even = config.threshold == "half" or (config.threshold == "auto" and minority >= _IMBALANCED)
    if minority == 0 or (even and config.sensitivity is None):
        return 0.5
    false_alarms, sensitivities, cuts = sklearn.metrics.roc_curve(diseased, held_out, drop_intermediate=False)
    if config.sensitivity is not None:
        return float(cuts[np.argmax(sensitivities >= config.sensitivity)])
    best = 1 + np.argmax((sensitivities - false_alarms)[1:])
    return float(cuts[best : best + 2].mean())  # midway to the next score, for the widest margin


def decide(
    params: Mapping[str, np.ndarray], probabilities: Float[np.ndarray, "rows classes"]
) -> Int[np.ndarray, " rows"]:
    if not params:
        return probabilities.argmax(axis=1)
    positive = int(params["positive"])
    return np.where(probabilities[:, positive] >= params["threshold"], positive, 1 - positive)


def margin(
    params: Mapping[str, np.ndarray], probabilities: Float[np.ndarray, "rows classes"]
) -> Float[np.ndarray, " rows"]:
    """How far each row is from getting another class."""
    if params:
        return np.abs(probabilities[:, int(params["positive"])] - params["threshold"])
    return np.diff(np.sort(probabilities, axis=1)[:, -2:], axis=1)[:, 0]
