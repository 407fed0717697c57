import re

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from boneax.estimators import AnfisClassifier, AnfisRegressor


@pytest.fixture
def quick_compiling():
    """The checks fit dozens of tiny shapes, so compiling is nearly all of their time."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.parametrize("estimator", [AnfisClassifier(), AnfisRegressor()], ids=str)
def test_scikit_learns_own_checks(estimator, quick_compiling):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_data_frame_of_unscaled_inputs_with_gaps_and_text_labels():
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.iloc[::7, 2] = np.nan
    X["proline"] += 1e9
    y = y.map({0: "barolo", 1: "grignolino", 2: "barbera"})
    model = AnfisClassifier(random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.93
    assert "flavanoids is" in str(model.rule_base())


def test_a_grid_search_compiles_nothing_for_later_folds():
    X, y = make_blobs(213, 3, centers=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(), AnfisClassifier(random_state=0))
    pipeline.fit(X[:172], y[:172]).score(X[172:], y[172:])
    compiled = []

    def listen(event, duration, **_):
        compiled.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    search = GridSearchCV(pipeline, {"anfisclassifier__random_state": [0, 1]}, cv=5, refit=False).fit(X, y)
    during_search = len(compiled)
    jax.jit(lambda x: x + 1)(1)
    assert (during_search, len(compiled)) == (0, 1)
    assert search.best_score_ > 0.95


def test_the_sentences_are_the_model_in_the_users_units():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"depth": random.normal(40, 5, 200), "load": random.normal(900, 100, 200)})
    model = AnfisRegressor(rules=1, trainer="least_squares").fit(X, 7 + 2 * X.depth - 0.03 * X.load)
    (sentence,) = model.rule_base({"depth": "mm"}).sentences()
    centre = re.search(r"depth is typical \(([\d.]+) ± [\d.]+ mm\)", sentence)[1]
    formula = re.search(r"THEN y = ([\d.]+) \+ ([\d.]+)·depth − ([\d.]+)·load", sentence).groups()
    assert float(centre) == pytest.approx(X.depth.mean(), abs=0.2)
    assert list(map(float, formula)) == pytest.approx([7, 2, 0.03], rel=0.01)
