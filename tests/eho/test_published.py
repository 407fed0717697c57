from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from boneax import eho
from boneax.eho import draws

LOWER, UPPER = np.array([-1.0, 0.5, -3, -2]), np.array([2.0, 1.5, 3, -1])


def bowl(x):
    return ((x - np.array([[1.0, 1, -2, -1.5]])) ** 2).sum(axis=1)


def plain_generation(herd, r, clans, elites, alpha, beta):
    """Eq. 6-9 and elitism, elephant by elephant. Row i of `r` belongs to the elephant of rank i."""
    herd = herd[np.argsort(bowl(herd), kind="stable")]
    new = np.empty_like(herd)
    for clan in range(clans):
        best, *followers, worst = members = list(range(clan, len(herd), clans))
        for j in followers:
            new[j] = herd[j] + alpha * (herd[best] - herd[j]) * r[j]
        new[best] = beta * sum(herd[j] for j in members) / len(members)
        new[worst] = LOWER + (UPPER - LOWER + 1) * r[worst]
    moved = np.clip(new, LOWER, UPPER)
    survivors = moved[np.argsort(bowl(moved), kind="stable")]
    for elite in range(elites):
        survivors[-1 - elite] = herd[elite]
    return moved, survivors


@partial(jax.jit, static_argnums=(1, 2))
def random_numbers(key, clans, clan_size):
    keys = draws.split(draws.split(key, 2)[1], clans * clan_size)
    return jax.vmap(lambda key: draws.uniform(key, len(LOWER)))(keys)


@pytest.mark.parametrize(
    ("clans", "clan_size", "elites", "variant", "alpha", "beta"),
    [(3, 5, 2, "published", 0.5, 0.1), (2, 3, 0, eho.published(alpha=0.9, beta=0.7), 0.9, 0.7)],
)
def test_each_step_matches_plain_numpy(clans, clan_size, elites, variant, alpha, beta):
    search = eho.optimizer(
        lower=LOWER, upper=UPPER, clans=clans, clan_size=clan_size, elites=elites, variant=variant
    )
    tell = jax.jit(search.tell)
    state = jax.jit(search.init)(jax.random.key(0))
    herd = np.array(search.ask(state), float)
    for key in jax.random.split(jax.random.key(1), 12):
        state = tell(key, state, bowl(np.array(search.ask(state))))
        np.testing.assert_allclose(state.herd.position, herd[np.argsort(bowl(herd))], atol=1e-5)
        r = np.array(random_numbers(key, clans, clan_size))
        moved, herd = plain_generation(herd, r, clans, elites, alpha, beta)
        np.testing.assert_allclose(search.ask(state), moved, atol=1e-5)


def test_it_solves_the_sphere_only_at_the_origin():
    def best(shift):
        box = {"lower": -100, "upper": np.full(30, 100)}
        result = eho.minimize(
            lambda x: jnp.sum((x - shift) ** 2), jax.random.key(0), variant="published", **box
        )
        return result.fitness

    centred, moved = jax.vmap(best)(jnp.array([0.0, 50.0]))
    assert centred < 1e-6
    assert moved > 1e4
