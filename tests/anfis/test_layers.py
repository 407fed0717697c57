"""The five layers against the textbook formulas, and the herd's fast form against the five layers."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boneax import anfis
from boneax.anfis import fused, layers, memberships, placement, rows
from boneax.errors import UsageError


def rule_base(config, inputs, outputs=2, seed=0, count=40):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, inputs)).astype(np.float32)
    data = rows.arrange(x, np.zeros((count, outputs)), np.ones(count), np.arange(count) % 4)
    params = placement.init(jax.random.key(seed), config, data)

    def noise(like):
        return random.normal(0, 0.3, like.shape).astype(np.float32)

    hedges = None if params.hedges is None else np.abs(noise(params.hedges)) * 4
    premises = {name: value + noise(value) for name, value in params.premises.items()}
    return params._replace(premises=premises, hedges=hedges, consequents=noise(params.consequents)), x


def textbook_membership(name, p, x):
    if name == "bell":
        return 1 / (1 + np.abs((x - p["c"]) / p["a"]) ** (2 * p["b"]))
    if name == "gaussian":
        sigma = p["a"] / np.sqrt(2 * np.log(2))
        return np.exp(-((x - p["c"]) ** 2) / (2 * sigma**2))
    if name == "sigmoid":
        return 1 / (1 + np.exp(-p["slope"] * (x - p["c"])))
    b, c = p["c"] - p.get("top", 0), p["c"] + p.get("top", 0)
    a, d = b - p["left"], c + p["right"]
    return np.clip(np.minimum((x - a) / (b - a), (d - x) / (d - c)), memberships.FLOOR, 1)


@pytest.mark.parametrize(
    ("name", "firing", "hedges"),
    [(name, "product", False) for name in memberships.BUILT_IN]
    + [("bell", "minimum", True), ("bell", "scaled", True), ("gaussian", "minimum", False)],
)
def test_the_layers_are_the_textbook_formula(name, firing, hedges):
    config = anfis.Config(membership=name, firing=firing, hedges=hedges, rules=3)
    params, x = rule_base(config, inputs=11)
    params = params._replace(sharpness=np.float32(1.5))
    sets = {key: np.float64(value) for key, value in memberships.get(name).constrain(params.premises).items()}
    mu = textbook_membership(name, sets, np.float64(x)[:, None, :]) ** (params.hedges if hedges else 1)
    w = {"product": mu.prod(2), "minimum": mu.min(2), "scaled": mu.prod(2) ** (1 / 11)}[firing] ** 1.5
    f = np.einsum("ni,rio->nro", np.c_[x, np.ones(len(x))], params.consequents)
    expected = np.einsum("nr,nro->no", w / w.sum(1, keepdims=True), f)

    np.testing.assert_allclose(anfis.apply(config, params, x), expected, atol=2e-4)
    fast = jax.jit(lambda p: fused.outputs(p, fused.strengths(config, p, x), x))(params)
    np.testing.assert_allclose(fast.T, expected, atol=2e-4)


def test_the_fast_bell_stays_exact_far_from_a_centre():
    sets = {"c": jnp.zeros(1), "a": jnp.full(1, 1e-3), "b": jnp.full(1, 20.0)}
    xs = [jnp.full(1, 10.0**power) for power in range(-3, 5)]
    expected = -sum(np.logaddexp(0, 40 * np.log(float(x[0]) / 1e-3)) for x in xs)
    np.testing.assert_allclose(memberships.bell.log_product([sets] * 8, xs), expected, rtol=1e-5)


@pytest.fixture(
    scope="module", params=[*((name, 2) for name in memberships.BUILT_IN), ("bell", 2000)], ids=str
)
def differentiated(request):
    name, inputs = request.param
    config = anfis.Config(membership=name, rules=3, firing="product")
    params, _ = rule_base(config, inputs)

    def total(premises, consequents, x):
        return layers.output(config, params._replace(premises=premises, consequents=consequents), x).sum()

    return params, jax.jit(jax.value_and_grad(total, argnums=(0, 1, 2)))


@given(offset=st.sampled_from([0.0, 1e-30, 1e-6, 1.0, -50.0, 1e6]), stretch=st.floats(-3, 3))
def test_outputs_and_gradients_are_finite_on_a_centre_and_far_away(differentiated, offset, stretch):
    params, value_and_gradient = differentiated
    premises = {name: value if name == "c" else value + stretch for name, value in params.premises.items()}
    found = value_and_gradient(premises, params.consequents, premises["c"][0] + offset)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))


def test_a_pruned_rule_does_not_fire():
    config = anfis.Config(rules=3)
    params, x = rule_base(config, inputs=4)
    strengths = anfis.strengths(config, params._replace(kept_rules=jnp.array([True, False, True])), x[0])
    assert strengths[1] == 0
    assert strengths.sum() == pytest.approx(1)


def test_a_grid_shares_its_sets_and_has_every_combination():
    params, _ = rule_base(anfis.Config(placement="grid", grid_sets=3), inputs=2)
    assert params.premises["c"].shape == (3, 2)
    assert sorted(map(tuple, params.terms.tolist())) == [(i, j) for i in range(3) for j in range(3)]


def test_clusters_are_found_and_weightless_rows_ignored():
    random = np.random.default_rng(0)
    centres = np.array([[-5, 0], [0, 8], [6, 1]])
    x = np.r_[np.repeat(centres, 30, axis=0) + random.normal(0, 0.2, (90, 2)), [[99, 99]]]
    data = rows.arrange(x, x, np.r_[np.ones(90), 0], np.arange(91) % 4)
    found = jax.jit(partial(placement.k_means, count=3))(jax.random.key(0), data)
    np.testing.assert_allclose(found[np.argsort(found[:, 0])], centres, atol=0.15)


def test_a_membership_that_is_no_logarithm_is_refused():
    with pytest.raises(UsageError, match="log μ"):
        memberships.get(lambda z: jnp.exp(-(z**2)))
