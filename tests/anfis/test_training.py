import contextlib
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import make_moons

from benchmarks.mackey_glass import mackey_glass_rmse
from boneax import anfis, progress
from boneax.anfis import losses, search
from boneax.errors import UsageError
from boneax.settings.fuzzy import TRAINERS

X, LABELS = make_moons(240, noise=0.15, random_state=0)
X = (X - X.mean(0)) / X.std(0)
ONE_HOT = np.eye(2)[LABELS]
HERD = anfis.Herd(clans=3, clan_size=6, generations=15)


def laplace(z):
    return -jnp.abs(z)


def fit(config, x=X, targets=ONE_HOT):
    return anfis.fit(jax.random.key(0), config, x, targets)


@pytest.mark.parametrize("trainer", TRAINERS[1:])
def test_every_trainer_improves_a_users_membership(trainer):
    config = anfis.Config(
        membership=laplace, rules=4, sharpness=(2.0,), ridge=(0.1,), trainer=(trainer,), herd=HERD
    )
    trained = fit(config)
    ((name, curves),) = trained.curves
    progressed = curves.get("fitness", curves["train_loss"])
    assert name == trainer
    assert progressed[-1] < progressed[0]
    assert np.mean(np.argmax(anfis.apply(config, trained.params, X), axis=1) == LABELS) > 0.85


def test_a_line_search_optimiser_and_learnt_hedges():
    config = anfis.Config(rules=3, hedges=True, trainer=("gradient",), optimizer=optax.lbfgs(), epochs=15)
    trained = fit(config)
    assert trained.curves[0][1]["train_loss"][-1] < 0.8 * trained.curves[0][1]["train_loss"][0]
    assert trained.params.hedges.min() >= 0
    assert trained.params.hedges.std() > 0.01


def test_rows_called_held_out_were_not_trained_on():
    config = anfis.Config(rules=3, sharpness=(8.0,), ridge=(0.01,), trainer=("gradient",), epochs=5)
    trained = fit(config)
    flipped = fit(config, targets=np.where(trained.is_held_out[:, None], 1 - ONE_HOT, ONE_HOT))
    np.testing.assert_array_equal(trained.curves[0][1]["train_loss"], flipped.curves[0][1]["train_loss"])


def test_eho_prunes_what_is_noise():
    noise = np.random.default_rng(0).normal(size=(len(X), 6))
    config = anfis.Config(trainer=("eho_structure",), herd=anfis.Herd(generations=40))
    params = fit(config, np.c_[X, noise]).params
    assert (params.hedges[0, 2:] == 0).sum() >= 4
    unpruned = fit(config.with_flags(anfis_trainer="least_squares"), np.c_[X, noise]).params
    outputs = [anfis.apply(config, one, np.c_[X, noise[::-1]]) for one in (params, unpruned)]
    after, before = (np.mean(np.argmax(one, axis=1) == LABELS) for one in outputs)
    assert after > before


def test_a_long_search_is_one_program_that_reports_each_generation(monkeypatch):
    traces, ticks = [], []

    def counted(outputs, targets):
        traces.append(1)
        return losses.error_rate(outputs, targets)

    monkeypatch.setattr(progress, "is_shown", lambda: True)
    monkeypatch.setattr(search, "LONG_SEARCH", 0)
    monkeypatch.setattr(progress, "tick", lambda generation, best: ticks.append(generation))
    config = anfis.Config(rules=3, trainer=("eho_all",), fitness=counted, herd=HERD)
    for count in (240, 236):
        fit(config, X[:count], ONE_HOT[:count])
    jax.effects_barrier()
    assert len(traces) == 1
    assert sorted(ticks) == sorted([*range(1, 16)] * 2)


def test_a_short_search_fills_its_bar_at_the_end_and_has_no_host_callback(monkeypatch):
    shown, ticks = [], []
    monkeypatch.setattr(progress, "tick", lambda generation, best: ticks.append(generation))
    config = anfis.Config(
        membership=laplace, rules=4, sharpness=(2.0,), ridge=(0.1,), trainer=("eho_all",), herd=HERD
    )
    with progress.shown_by(lambda description, total: contextlib.nullcontext(shown.append)):
        fit(config)
    jax.effects_barrier()
    assert (shown, ticks) == ([HERD.generations], [])


def test_a_herd_that_evosax_refuses_is_refused_before_the_search():
    pytest.importorskip("evosax")
    odd = anfis.Herd(variant="evosax:PGPE", clans=3, clan_size=5)
    with pytest.raises(UsageError, match=r"a herd of 15 \(Population size must be even.*--eho_clans"):
        anfis.check(anfis.Config(herd=odd), count=100, inputs=3)


def test_error_rate_is_equation_10():
    outputs = jnp.array([[0.9, 0.1], [0.4, 0.6], [0.5, 0.5], [jnp.nan, 0.0]])
    assert jax.vmap(losses.error_rate, (0, None))(outputs, jnp.array([1.0, 0.0])).tolist() == [
        0,
        100,
        100,
        100,
    ]


def test_jangs_mackey_glass_experiment():
    assert mackey_glass_rmse() <= 0.003


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"placement": "grid"}, "2^30 rules"),
        ({"membership": "bel"}, "--membership=bel is unknown"),
        ({"membership": "nowhere:shape"}, "can't be imported"),
        ({"optimizer": "eve"}, "no optax optimiser"),
        ({"herd": anfis.Herd(elites=99)}, "cannot keep 99 elites"),
        ({"rules": 4000}, "past the limit"),
    ],
)
def test_impossible_settings_are_refused(settings, complaint):
    with pytest.raises(UsageError, match=re.escape(complaint)):
        anfis.check(anfis.Config(**settings), count=10_000, inputs=30)
