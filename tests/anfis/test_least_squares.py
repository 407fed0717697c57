import jax
import numpy as np
import pytest
from sklearn.linear_model import Ridge

from boneax import anfis
from boneax.anfis import fused, least_squares, placement, rows


def problem(config, count, inputs):
    random = np.random.default_rng(1)
    x = random.normal(size=(count, inputs))
    data = rows.arrange(
        x, np.c_[np.sin(x[:, 0]), x[:, 1] ** 2], random.uniform(0.5, 2, count), np.arange(count) % 4
    )
    params = placement.init(jax.random.key(0), config, data)
    return params._replace(sharpness=np.float32(8), ridge=np.float32(0.05)), data


def ridge_regression(config, params, data, weights):
    """Outputs for every row, by scikit-learn on the design matrix written out."""
    w = np.float64(jax.jit(fused.strengths, static_argnums=0)(config, params, data.x)).T
    kept = np.asarray(params.kept_rules)
    x = np.c_[data.x * np.asarray(params.kept_inputs), np.full(len(w), np.sqrt(data.x.shape[1]))]
    design = np.einsum("nr,ni->nri", w + kept / kept.sum(), x).reshape(len(w), -1)
    alpha = 0.05 * np.average(np.sum(design**2, axis=1), weights=weights)
    return Ridge(alpha, fit_intercept=False).fit(design, data.targets, sample_weight=weights).predict(design)


@pytest.mark.parametrize(
    ("count", "inputs", "order", "most_paired"),
    [(150, 4, 1, 1024), (150, 4, 1, 0), (24, 20, 1, 1024), (150, 4, 0, 1024)],
    ids=["paired products", "design matrix", "dual", "zero order"],
)
def test_consequents_are_a_ridge_regression(monkeypatch, count, inputs, order, most_paired):
    monkeypatch.setattr(least_squares, "_MAX_PAIRED", most_paired)
    config = anfis.Config(rules=4, order=order)
    params, data = problem(config, count, inputs)
    params = params._replace(
        kept_rules=np.arange(4) != 2, kept_inputs=params.kept_inputs & (np.arange(inputs) != 3)
    )

    fitted, outputs = jax.jit(lambda p: least_squares.refit(config, p, data, rows.ALL))(params)
    np.testing.assert_allclose(outputs.T, ridge_regression(config, params, data, data.weights), atol=2e-3)
    assert not fitted.consequents[:, 3].any()

    held_out = jax.jit(lambda p: least_squares.held_out_outputs(config, p, data))(params).T
    in_second = np.arange(len(data.x)) // (len(data.x) // 4) == 1
    expected = ridge_regression(config, params, data, data.weights * ~in_second)
    np.testing.assert_allclose(held_out[in_second], expected[in_second], atol=2e-3)


def test_copied_and_huge_inputs_give_no_nan():
    x = np.random.default_rng(0).normal(size=(300, 1)) * np.full(6, 1e4)
    config = anfis.Config(ridge=(1e-12,), trainer=("least_squares",))
    fit = anfis.fit(jax.random.key(0), config, x, x[:, :1] / 1e4)
    np.testing.assert_allclose(anfis.apply(config, fit.params, x), x[:, :1] / 1e4, atol=0.05)
