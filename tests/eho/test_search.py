import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from boneax import eho

KEY = jax.random.key(0)
SMALL = {"clans": 2, "clan_size": 8, "generations": 40}
BOX = {"lower": -np.ones(3), "upper": 1}


def sphere(x, centre=0.3):
    return jnp.sum((x - centre) ** 2)


def test_a_pytree_with_bounds_per_leaf_a_pinned_coordinate_and_observations():
    def fitness(elephant, target):
        return sphere(elephant["a"], target) + sphere(elephant["b"][0], -7.0)

    lower = {"a": np.array([[0, 0], [0, 3]]), "b": (-5,)}
    upper = {"a": 3, "b": (5,)}
    result = eho.minimize(
        fitness, KEY, lower=lower, upper=upper, args=(1.0,), generations=80, observe=lambda *a: (fitness(*a),)
    )
    np.testing.assert_allclose(result.best["a"], [[1, 1], [1, 3]], atol=1e-2)
    assert result.best["a"][1, 1] == 3
    assert -5 <= result.best["b"][0] < -4.999
    assert result.history.shape == (80,) and result.history[-1] == result.fitness
    np.testing.assert_allclose(result.observed[0], result.history, rtol=1e-6)
    assert result.success


@pytest.mark.parametrize("variant", eho.VARIANTS)
def test_every_elephant_is_in_bounds_and_counted_and_nan_is_the_worst(variant):
    seen = []

    def score(herd):
        seen.append(np.array(herd))
        return np.where(seen[-1][:, 0] > 0, np.nan, ((seen[-1] - 2) ** 2).sum(axis=1))

    def fitness(x):
        return jax.pure_callback(score, jax.ShapeDtypeStruct((), x.dtype), x, vmap_method="expand_dims")

    result = eho.minimize(fitness, KEY, variant=variant, **BOX, **SMALL)
    assert result.evaluations == 16 * 41
    assert np.shape(seen) == (41, 16, 3) and np.abs(seen).max() <= 1
    best_so_far = np.minimum.accumulate([np.nanmin(score(herd), initial=np.inf) for herd in list(seen)])
    np.testing.assert_array_equal(result.history, best_so_far[1:])
    assert score(result.best[None]) == result.fitness


def test_a_search_that_finds_only_nan_says_so():
    result = eho.minimize(lambda x: jnp.nan * x[0], KEY, start=np.full(3, 0.25), **BOX, **SMALL)
    assert not result.success and result.fitness == np.inf
    np.testing.assert_array_equal(result.best, 0.25)


def test_a_warm_start_is_never_lost():
    start = {"w": np.full(3, 0.3, np.float32)}
    result = eho.minimize(lambda x: sphere(x["w"]), KEY, lower=-1, upper=1, start=start, variant="random")
    np.testing.assert_array_equal(result.best["w"], start["w"])


@pytest.mark.parametrize("chunk_size", [None, 5])
def test_the_fitness_is_traced_once_for_any_keys_bounds_args_and_alphas(chunk_size):
    traces = []

    def fitness(x, centre):
        traces.append(x)
        return sphere(x, centre)

    def best(seed, centre, alpha):
        options = {"variant": eho.adaptive(alpha=alpha), "args": (centre,), "chunk_size": chunk_size}
        return eho.minimize(fitness, jax.random.key(seed), lower=-np.ones(3), upper=seed, **options, **SMALL)

    np.testing.assert_allclose(best(1, 0.3, 0.5).best, 0.3, atol=0.02)
    np.testing.assert_allclose(best(2, -0.4, 0.7).best, -0.4, atol=0.02)
    assert len(traces) == 1


def test_chunks_change_nothing():
    whole, chunked = (
        eho.minimize(sphere, KEY, variant="random", chunk_size=size, **BOX, **SMALL) for size in (None, 7)
    )
    np.testing.assert_allclose(chunked.history, whole.history, rtol=1e-6)
    np.testing.assert_array_equal(chunked.best, whole.best)


def test_a_sweep_under_jit_and_vmap_equals_single_runs():
    def history(key, alpha, beta):
        variant = eho.get_variant("published", alpha=alpha, beta=beta)
        return eho.minimize(sphere, key, variant=variant, **BOX, **SMALL).history

    keys, alphas, betas = (
        jax.random.split(KEY)[np.array([0, 0, 0, 1])],
        [0.5, 1, 0.5, 0.5],
        [0.1, 0.1, 1, 0.1],
    )
    swept = jax.jit(jax.vmap(history))(keys, jnp.array(alphas), jnp.array(betas))
    singles = [history(key, float(a), float(b)) for key, a, b in zip(keys, alphas, betas, strict=True)]
    np.testing.assert_allclose(swept, singles, atol=1e-5)
    assert len(np.unique(swept, axis=0)) == 4


def test_progress_is_reported_only_on_request():
    reports = []
    result = eho.minimize(sphere, KEY, on_generation=lambda *a: reports.append(a), **BOX, **SMALL)
    jax.effects_barrier()
    assert reports == list(enumerate(result.history.tolist(), start=1))
    assert not jax.make_jaxpr(lambda key: eho.minimize(sphere, key, **BOX, **SMALL))(KEY).effects


def test_a_variant_of_ones_own_keeps_its_state():
    def init(key, herd):
        return {"steps": 0, "from": herd.position[0]}

    def ask(key, herd):
        step = herd.memory["from"] + 0.01 * herd.memory["steps"]
        return jnp.broadcast_to(step, herd.position.shape), herd.memory

    def tell(key, herd, position, fitness):
        return herd.replace(memory=herd.memory | {"steps": herd.memory["steps"] + 1})

    options = {"lower": np.zeros(1), "upper": 1, "clans": 1, "clan_size": 1, "elites": 0, "start": 0.2}
    result = eho.minimize(
        lambda x: -x[0], KEY, variant=eho.Variant(ask, tell, init), generations=4, **options
    )
    np.testing.assert_allclose(result.history, [-0.2, -0.21, -0.22, -0.23], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower": np.full(3, 2)}, "above its upper"),
        ({"upper": np.inf}, "not finite"),
        ({"upper": np.nan}, "not finite"),
        ({"lower": -3e38, "upper": 3e38}, "not finite"),
        ({"upper": np.ones(4)}, "shapes"),
        ({"lower": {"a": 0}, "upper": {"b": 1}}, "structure"),
        ({"upper": {"b": np.ones(3)}}, "structure"),
        ({"lower": np.zeros(0)}, "empty"),
        ({"start": np.full(3, 2)}, "outside the bounds"),
        ({"start": np.full(3, np.nan)}, "outside the bounds"),
        ({"clans": 0}, "0 clans"),
        ({"clan_size": 2}, "3 or more"),
        ({"clans": 1, "clan_size": 3, "elites": 3}, "0 to 2 elites"),
        ({"elites": -1}, "-1 elites"),
        ({"generations": -1}, "-1 generations"),
        ({"chunk_size": 0}, "1 or more"),
        ({"variant": "publishd"}, "adaptive, published, random"),
        ({"variant": eho.published}, "eho.Variant"),
        ({"variant": eho.adaptive(alpha=np.nan)}, "α is nan"),
        ({"variant": eho.published(beta=-1)}, "β is -1"),
        ({"variant": eho.Variant(lambda key, herd: (herd.position[:1], None))}, "every elephant"),
        ({"fitness": lambda x: x}, "one number"),
    ],
)
def test_bad_input_is_refused_in_one_line_even_inside_jit(options, message):
    with pytest.raises(ValueError, match=re.escape(message)) as refusal:
        jax.jit(lambda key: eho.minimize(key=key, **{"fitness": sphere} | BOX | options))(KEY)
    assert "\n" not in str(refusal.value)
