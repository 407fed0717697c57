"""ANFIS as a classifier: one output a class, calibrated into probabilities."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from boneax import anfis
from boneax.learners import calibration


class Fit(NamedTuple):
    params: dict[str, Any]
    held_out: Float[np.ndarray, "rows classes"]
    """Probabilities from consequents that did not see the row; NaN where there are none."""
    curves: list[tuple[str, dict[str, Any]]]


def fit(
    key: PRNGKeyArray,
    config: anfis.Config,
    features: Float[np.ndarray, "rows inputs"],
    labels: Int[np.ndarray, " rows"],
    *,
    classes: int,
    inner: Int[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"] | None = None,
) -> Fit:
    trained = anfis.fit(key, config, features, np.eye(classes)[labels], weights=weights, inner=inner)
    known = trained.is_held_out
    calibrated = calibration.fit(
        trained.held_out[known], labels[known], None if weights is None else weights[known]
    )
    held_out = np.where(known[:, None], calibration.apply(calibrated, trained.held_out), np.nan)
    arrays = {name: value for name, value in trained.params._asdict().items() if value is not None}
    return Fit({"anfis": jax.device_get(arrays), "calibration": calibrated}, held_out, trained.curves)


def rule_params(params: Mapping[str, Any]) -> anfis.Params:
    return anfis.Params._make(map(params["anfis"].get, anfis.Params._fields))


def apply(
    config: anfis.Config, params: Mapping[str, Any], features: Float[ArrayLike, "rows inputs"]
) -> Float[Array, "rows classes"]:
    return calibration.apply(params["calibration"], anfis.apply(config, rule_params(params), features))
