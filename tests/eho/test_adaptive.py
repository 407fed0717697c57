import jax
import jax.numpy as jnp
import numpy as np
import pytest

from boneax import eho
from boneax.eho.study import run_study

KEY = jax.random.key(1)


def test_it_meets_its_targets_on_shifted_functions():
    histories = run_study(KEY, {"ours": "adaptive"}, ["sphere", "ackley", "rastrigin"], rotated=False)["ours"]
    assert histories.shape == (3, 11, 300)
    np.testing.assert_array_less(np.median(histories[..., -1], axis=1), [1e-6, 1e-2, 30])


def test_the_path_is_the_same_wherever_the_origin_lies_and_whatever_the_units():
    def path(origin, unit):
        def fitness(x):
            return jnp.sum(((x - origin) / unit - 0.3) ** 2)

        box = {"lower": origin - unit, "upper": origin + unit}
        return (
            eho.minimize(fitness, KEY, generations=25, observe=lambda x: x, **box).observed - origin[None]
        ) / unit[None]

    with jax.enable_x64():  # in float32 rounding would flip a comparison sooner or later
        origins = jnp.array([[0.0, 0, 0, 0], [500, -70, 3, 1e3]])
        here, there = np.array(jax.vmap(path)(origins, jnp.array([[1.0, 1, 1, 1], [0.1, 1, 30, 2]])))
    np.testing.assert_allclose(here, there, atol=1e-8)
    np.testing.assert_allclose(here[-1], 0.3, atol=0.02)


def test_it_refines_a_warm_start_in_300_dimensions_however_near_the_optimum_is():
    def left(distance):
        optimum = distance * jax.random.uniform(jax.random.key(1), (300,), minval=-1)

        def fitness(x):
            return jnp.sum(jnp.logspace(0, 2, 300) * (x - optimum) ** 2)

        result = eho.minimize(fitness, KEY, lower=-100, upper=100, start=np.zeros(300), generations=100)
        return result.fitness / fitness(0)

    assert jax.lax.map(left, jnp.array([0.3, 3, 30])).max() < 0.15


def herd_after(variant, fitness):
    """The states after the first herd, scored 0, 1, 2, ..., and after a generation scored `fitness`."""
    search = eho.optimizer(lower=np.zeros(2), upper=1, clans=2, clan_size=4, elites=2, variant=variant)
    tell = jax.jit(search.tell)
    first = tell(KEY, jax.jit(search.init)(KEY), np.arange(8.0))
    return first, tell(KEY, first, fitness)


@pytest.mark.parametrize("factory", [eho.adaptive, eho.published])
def test_each_operator_can_be_replaced(factory):
    variant = factory(
        clan_update=lambda key, elephant, clan, herd: jnp.full(2, 0.5),
        matriarch=lambda key, clan, herd: clan[1],
        separation=lambda key, clan, herd: clan[0],
        acceptance=lambda key, old, new, herd: old == 5,
    )
    first, second = herd_after(variant, np.full(8, -1.0))
    np.testing.assert_array_equal(first.asked[:2], first.herd.position[2:4])
    np.testing.assert_array_equal(first.asked[-2:], first.herd.position[:2])
    assert (first.asked[2:-2] == 0.5).any(axis=1).all()
    assert (second.herd.fitness == -1).sum() == 1
    np.testing.assert_array_equal(second.herd.position[0], first.asked[5])


def test_elites_survive_an_acceptance_that_takes_everything():
    first, second = herd_after(eho.adaptive(acceptance=lambda key, old, new, herd: new > 0), np.full(8, 9.0))
    np.testing.assert_array_equal(second.herd.fitness, [0, 1, 9, 9, 9, 9, 9, 9])
    np.testing.assert_array_equal(second.herd.position[:2], first.herd.position[:2])
