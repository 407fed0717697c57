"""Whole generations of EHO on an ANFIS, beside mealpy, evosax, PyTorch and X-ANFIS."""

from functools import partial
from typing import Any

import jax
import numpy as np
from sklearn.datasets import make_classification

from benchmarks import herd_peers
from benchmarks.timing import Case, Cases, Contender, Options
from boneax import anfis
from boneax.anfis import least_squares, placement, rows, search

PREMISES = ("c", "log_a", "log_b")
MEALPY, EVOSAX, PYTORCH = "mealpy, NumPy ANFIS", "evosax, vmapped ANFIS", "PyTorch, batched fitness alone"


class _Task:
    def __init__(self, elephants: int, count: int, rules: int, inputs: int, generations: int) -> None:
        clans = 5 if elephants % 5 == 0 else 64
        herd = anfis.Herd(clans=clans, clan_size=elephants // clans, generations=generations)
        self.config = anfis.Config(rules=rules, fitness="error_rate", fitness_rows="training", herd=herd)
        x, self.labels = make_classification(
            count, inputs, n_informative=inputs // 2, n_classes=3, random_state=0
        )
        self.x, self.inner = (x / x.std(axis=0)).astype(np.float32), np.arange(count) % rows.INNER_FOLDS
        self.data = jax.device_put(rows.arrange(self.x, np.eye(3)[self.labels], np.ones(count), self.inner))
        params = placement.init(jax.random.key(0), self.config, self.data)
        params = params._replace(sharpness=np.float32(herd_peers.SHARPNESS))
        solve = jax.jit(lambda params, data: least_squares.refit(self.config, params, data, rows.ALL)[0])
        self.params = solve(params, self.data)

    def tune(self, trainer: str) -> anfis.Params:
        space, key = search.SPACES[trainer], jax.random.key(0)
        return jax.block_until_ready(search.tune(space, False, key, self.config, self.params, self.data))[0]

    def fitness(self, elephants: np.ndarray) -> jax.Array:
        parts = elephants.reshape(len(elephants), 3, *self.params.terms.shape).swapaxes(0, 1)
        score = jax.vmap(search.Search(self.config, search.SPACES["eho_memberships"]), (0, None, None))
        return jax.jit(score)({"premises": dict(zip(PREMISES, parts, strict=True))}, self.params, self.data)


def fixed_consequents(
    elephants: int,
    count: int,
    rules: int,
    inputs: int,
    generations: int = 5,
    peers: tuple[str, ...] = (MEALPY, EVOSAX),
) -> Case:
    task = _Task(elephants, count, rules, inputs, generations)
    by_rule = np.einsum("ni,rio->ron", np.c_[task.x, np.ones(count)], task.params.consequents)
    start = np.concatenate([np.ravel(task.params.premises[name]) for name in PREMISES])
    probes = (start + np.random.default_rng(0).uniform(-1, 1, (8, len(start)))).astype(np.float32)
    scored = (100 * (task.inner != 0) / np.sum(task.inner != 0)).astype(np.float32)
    arrays = np.ascontiguousarray(task.x.T), by_rule.astype(np.float32, order="C"), task.labels, scored
    problem = herd_peers.Problem(*arrays, start, probes, elephants, task.config.herd.clans, generations)
    known = {
        MEALPY: partial(herd_peers.mealpy, problem, min(generations, 5) if elephants <= 100 else 1),
        EVOSAX: partial(herd_peers.evosax, problem),
        PYTORCH: partial(herd_peers.pytorch, problem),
    }
    ours = Contender(partial(task.tune, "eho_memberships"), lambda _: task.fitness(probes))
    contenders = {"boneax": lambda: ours} | {name: known[name] for name in peers}
    # The first herd is scored too. Rounding may put one row on the other side of a boundary.
    return Case("generation", generations + 1, contenders, 1.5 * float(scored.max()), _largest_gap)


def _largest_gap(ours: Any, theirs: Any) -> float:
    return float(np.abs(np.asarray(ours) - np.asarray(theirs)).max())


def least_squares_inside(elephants: int, count: int, rules: int, inputs: int, generations: int = 9) -> Case:
    """X-ANFIS places and joins its rules otherwise, so accuracies are shown and not compared."""
    task = _Task(elephants, count, rules, inputs, generations)

    def ours() -> Contender:
        return Contender(
            partial(task.tune, "eho_premises"),
            lambda params: np.argmax(anfis.apply(task.config, params, task.x), axis=1),
        )

    def xanfis() -> Contender:
        from xanfis import BioAnfisClassifier

        herd = {"epoch": generations, "pop_size": elephants, "n_clans": task.config.herd.clans}
        settings = {"optim": "OriginalEHO", "optim_params": herd, "obj_name": "AS", "verbose": False}
        model = partial(BioAnfisClassifier, rules, "GBell", reg_lambda=0.01, seed=0, **settings)
        return Contender(lambda: model().fit(task.x, task.labels), lambda fitted: fitted.predict(task.x))

    def accuracy(predicted: np.ndarray) -> str:
        return f"training accuracy {np.mean(np.ravel(predicted) == task.labels):.2f}"

    return Case("generation", generations + 1, {"boneax": ours, "X-ANFIS": xanfis}, describe=accuracy)


def title(elephants: int, count: int, rules: int, inputs: int) -> str:
    return f"{elephants} elephants × {count} rows × {rules} rules × {inputs} inputs"


def cases(options: Options) -> Cases:
    fixed = (30, 150, 5, 11), (100, 800, 8, 32), (60, 5000, 12, 50)
    solved = (30, 150, 5, 6), (100, 800, 8, 16), (50, 3000, 10, 27)
    return {
        f"{name}, {title(*size)}": partial(case, *size)
        for name, case, sizes in (
            ("Consequents fixed", fixed_consequents, fixed),
            ("Least squares inside", least_squares_inside, solved),
        )
        for size in sizes[: 1 if options.tiny else None]
    }
