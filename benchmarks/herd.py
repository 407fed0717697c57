"""Whole generations of EHO on an ANFIS, beside mealpy with a NumPy ANFIS and beside X-ANFIS."""

from functools import partial

import jax
import numpy as np
from sklearn.datasets import make_classification

from benchmarks.timing import Case
from boneax import anfis
from boneax.anfis import least_squares, placement, rows, search

CLANS = 5


def _problem(
    count: int, inputs: int, config: anfis.Config
) -> tuple[np.ndarray, np.ndarray, rows.Rows, anfis.Params]:
    x, labels = make_classification(count, inputs, n_informative=inputs // 2, n_classes=3, random_state=0)
    x = (x / x.std(axis=0)).astype(np.float32)
    data = rows.arrange(x, np.eye(3)[labels], np.ones(count), np.arange(count) % rows.INNER_FOLDS)
    params = placement.init(jax.random.key(0), config, data)._replace(sharpness=np.float32(8))
    return x, labels, data, least_squares.refit(config, params, data, rows.ALL)[0]


def _config(rules: int, elephants: int, generations: int) -> anfis.Config:
    herd = anfis.Herd(clans=CLANS, clan_size=elephants // CLANS, generations=generations)
    return anfis.Config(rules=rules, fitness="error_rate", fitness_rows="training", herd=herd)


def _search(trainer: str, config: anfis.Config, params: anfis.Params, data: rows.Rows) -> object:
    return jax.block_until_ready(
        search.tune(search.SPACES[trainer], False, jax.random.key(0), config, params, data)
    )


def fixed_consequents(elephants: int, count: int, rules: int, inputs: int, generations: int = 5) -> Case:
    from mealpy import EHO, FloatVar

    config = _config(rules, elephants, generations)
    x, labels, data, params = _problem(count, inputs, config)
    # The peer gets its best too: the rules' outputs are computed once, and rows lie on the last axis.
    by_rule = np.einsum("ni,rio->ron", np.c_[x, np.ones(count)], params.consequents).astype(
        np.float32, order="C"
    )
    columns, scored = np.ascontiguousarray(x.T), np.arange(count) % rows.INNER_FOLDS != 0

    def error_rate(elephant: np.ndarray) -> float:
        c, log_a, log_b = elephant.astype(np.float32).reshape(3, rules, inputs, 1)
        log_w = -8 * np.log(1 + np.abs((columns - c) / np.exp(log_a)) ** (2 * np.exp(log_b))).mean(axis=1)
        w = np.exp(log_w - log_w.max(axis=0))
        return 100 * np.mean(
            (np.einsum("rn,ron->on", w / w.sum(axis=0), by_rule).argmax(axis=0) != labels)[scored]
        )

    start = np.concatenate([params.premises[name].ravel() for name in ("c", "log_a", "log_b")])
    ours = jax.jit(search.Search(config, search.SPACES["eho_memberships"]))(
        {"premises": params.premises}, params, data
    )
    if abs(error_rate(start) - ours) > 0.01:
        raise SystemExit(f"The two fitnesses differ: {error_rate(start)} and {ours}.")
    problem = {
        "obj_func": error_rate,
        "bounds": FloatVar(start - 1, start + 1),
        "minmax": "min",
        "log_to": None,
    }
    contenders = {
        "boneax": partial(_search, "eho_memberships", config, params, data),
        "mealpy, NumPy ANFIS": lambda: EHO.OriginalEHO(generations, elephants, n_clans=CLANS).solve(
            problem, seed=0
        ),
    }
    return Case("generation", generations + 1, contenders)


def least_squares_inside(elephants: int, count: int, rules: int, inputs: int, generations: int = 9) -> Case:
    from xanfis import BioAnfisClassifier

    config = _config(rules, elephants, generations)
    x, labels, data, params = _problem(count, inputs, config)
    herd = {"epoch": generations, "pop_size": elephants, "n_clans": CLANS}
    peer = partial(
        BioAnfisClassifier,
        rules,
        "GBell",
        reg_lambda=0.01,
        optim="OriginalEHO",
        optim_params=herd,
        obj_name="AS",
        verbose=False,
    )
    contenders = {
        "boneax": partial(_search, "eho_premises", config, params, data),
        "X-ANFIS": lambda: peer().fit(x, labels),
    }
    return Case("generation", generations + 1, contenders)


CASES = {
    f"{title}, {elephants} elephants × {count} rows × {rules} rules × {inputs} inputs": partial(case, *sizes)
    for title, case, *sizes in (
        ("Consequents fixed", fixed_consequents, 100, 800, 8, 32),
        ("Consequents fixed", fixed_consequents, 30, 150, 5, 11),
        ("Consequents fixed", fixed_consequents, 60, 5000, 12, 50),
        ("Least squares inside", least_squares_inside, 100, 800, 8, 16),
        ("Least squares inside", least_squares_inside, 30, 150, 5, 6),
        ("Least squares inside", least_squares_inside, 50, 3000, 10, 27),
    )
    for elephants, count, rules, inputs in [sizes]
}
