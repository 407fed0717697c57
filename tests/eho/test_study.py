import sys

import jax
import numpy as np
import pytest
from scipy import optimize

from boneax import eho
from boneax.eho import functions
from boneax.eho.study import run_study

KEY = jax.random.key(0)


def levy(x):
    w = 1 + (x - 1) / 4
    middle = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle.sum() + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


TEXTBOOK = {
    "sphere": lambda x: x @ x,
    "ellipsoid": lambda x: sum(1e6 ** (i / 4) * x[i] ** 2 for i in range(5)),
    "bent_cigar": lambda x: x**2 @ [1, 1e6, 1e6, 1e6, 1e6],
    "discus": lambda x: x**2 @ [1e6, 1, 1, 1, 1],
    "schwefel_1_2": lambda x: sum(x[: i + 1].sum() ** 2 for i in range(5)),
    "step": lambda x: sum(np.round(x) ** 2),
    "rosenbrock": lambda x: optimize.rosen(0.02048 * x + 1),
    "ackley": lambda x: ackley(0.32 * x),
    "rastrigin": lambda x: 50 + sum((0.0512 * x) ** 2 - 10 * np.cos(2 * np.pi * 0.0512 * x)),
    "griewank": lambda x: 1 + 36 * x @ x / 4000 - np.prod(np.cos(6 * x / np.sqrt([1, 2, 3, 4, 5]))),
    "levy": lambda x: levy(0.1 * x + 1),
    "salomon": lambda x: 1 - np.cos(2 * np.pi * np.linalg.norm(x)) + 0.1 * np.linalg.norm(x),
}


@pytest.mark.parametrize("name", functions.FUNCTIONS)
def test_functions_match_their_textbook_forms(name):
    points = np.random.default_rng(0).uniform(-1, 1, (4, 5)) * [[0], [1], [10], [100]]
    values = jax.jit(jax.vmap(functions.FUNCTIONS[name]))(points)
    np.testing.assert_allclose(values, [TEXTBOOK[name](x) for x in points], rtol=1e-4, atol=1e-12)


def test_a_placement_moves_the_optimum_and_keeps_distances():
    placement = functions.place(KEY, 5)
    assert 10 < abs(placement.shift).max() <= 80
    np.testing.assert_array_equal(placement.apply(placement.shift), 0)
    turned = placement.apply(placement.shift + np.array([3.0, 4, 0, 0, 0]))
    assert np.linalg.norm(turned) == pytest.approx(5, rel=1e-4) and abs(turned[2:]).max() > 0.1
    np.testing.assert_array_equal(functions.place(KEY, 5, shifted=False, rotated=False).apply(turned), turned)


def test_a_study_pairs_its_variants_by_seed_and_keeps_its_functions_apart():
    variants = {"random": "random", "idle": eho.Variant(lambda key, herd: (herd.position, None))}
    random, idle = run_study(
        KEY, variants, ["ackley", "bent_cigar"], seeds=3, dimension=4, generations=9
    ).values()
    assert random.shape == (2, 3, 9)
    assert (random <= idle).all() and (random[..., 0] == idle[..., 0]).any() and (random < idle).any()
    assert idle[0].max() < 23 < idle[1].min()
    assert len(np.unique(idle[0, :, -1])) == 3


@pytest.mark.parametrize(
    ("options", "message"), [({"functions": ["cube"]}, "sphere"), ({"seeds": 0}, "1 seed")]
)
def test_a_bad_study_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        run_study(KEY, eho.VARIANTS, **options)


@pytest.mark.parametrize("name", ["PSO", "DifferentialEvolution", "CMA_ES"])
def test_evosax_strategies_solve_a_lopsided_box_with_a_pinned_coordinate_and_nans(name):
    algorithms = pytest.importorskip("evosax.algorithms")
    assert eho.get_variant(f"evosax:{name}") == eho.from_evosax(getattr(algorithms, name))
    lower, upper = np.array([1000, 0, 7, -1]), np.array([3000, 0.01, 7, 1])

    def fitness(x):
        distance = (((x - np.array([1500, 0.002, 0, 2])) / np.array([1000, 0.005, 7, 1])) ** 2).sum()
        return jax.numpy.where(x[0] > 2500, np.nan, distance)

    result = eho.minimize(fitness, KEY, lower=lower, upper=upper, generations=60, variant=f"evosax:{name}")
    np.testing.assert_allclose(result.best, [1500, 0.002, 7, 1], rtol=0.02)
    assert result.best[2] == 7 and result.best[3] <= 1 and result.evaluations == 6100


def test_what_evosax_cannot_do_is_refused():
    pytest.importorskip("evosax")
    with pytest.raises(ValueError, match=r"no strategy 'pso'.*PSO"):
        eho.get_variant("evosax:pso")
    with pytest.raises(ValueError, match=r"herd of 9 .*even"):
        eho.minimize(
            functions.sphere, KEY, lower=0, upper=np.ones(2), clans=3, clan_size=3, variant="evosax:Open_ES"
        )


def test_a_missing_evosax_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "evosax", None)
    with pytest.raises(ValueError, match="pip install evosax"):
        eho.check_herd(5, 20, 2, "evosax:PSO")
