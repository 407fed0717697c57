"""The herd's fitness as a user of mealpy, evosax or PyTorch would write it, with the consequents fixed.

The peers get their best too: the rules' outputs are computed once, and rows lie on the last axis.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import machine
from benchmarks.timing import Contender

SHARPNESS = 8.0


class Problem(NamedTuple):
    columns: np.ndarray  # inputs × rows
    by_rule: np.ndarray  # rules × classes × rows
    labels: np.ndarray
    scored: np.ndarray  # each row's share of the error rate, in percent
    start: np.ndarray  # c, log a and log b, flat
    probes: np.ndarray  # elephants whose fitness all contenders must agree on
    elephants: int
    clans: int
    generations: int


def error_rate(xp: Any, problem: Problem, elephant: Any) -> Any:
    """The plain formulas for one elephant. `xp` is NumPy or jax.numpy."""
    c, log_a, log_b = elephant.astype(np.float32).reshape(3, len(problem.by_rule), -1, 1)
    z = xp.abs((problem.columns[None] - c) / xp.exp(log_a))
    log_w = -SHARPNESS * xp.log(1 + z ** (2 * xp.exp(log_b))).mean(axis=1)
    w = xp.exp(log_w - log_w.max(axis=0, keepdims=True))
    outputs = (w / w.sum(axis=0, keepdims=True))[:, None] * problem.by_rule
    return (problem.scored * (outputs.sum(axis=0).argmax(axis=0) != problem.labels)).sum()


def mealpy(problem: Problem, generations: int) -> Contender:
    from mealpy import EHO, FloatVar

    fitness, box = partial(error_rate, np, problem), FloatVar(problem.start - 1, problem.start + 1)
    task = {"obj_func": fitness, "bounds": box, "minmax": "min", "log_to": None}
    return Contender(
        lambda: EHO.OriginalEHO(generations, problem.elephants, n_clans=problem.clans).solve(task, seed=0),
        lambda _: list(map(fitness, problem.probes)),
        count=generations + 1,
        once=problem.elephants > 1000,  # it compiles nothing, and takes many seconds
    )


def evosax(problem: Problem) -> Contender:
    """evosax has no EHO. A particle swarm's step is as light, and the whole search is one compiled call."""
    from evosax.algorithms import PSO

    fitness, start = jax.vmap(partial(error_rate, jnp, problem)), jnp.asarray(problem.start)
    swarm = PSO(population_size=problem.elephants, solution=start)
    params = swarm.default_params

    def generation(state: Any, key: jax.Array) -> tuple[Any, None]:
        ask_key, tell_key = jax.random.split(key)
        asked, state = swarm.ask(ask_key, state, params)
        asked = jnp.clip(asked, start[None] - 1, start[None] + 1)
        return swarm.tell(tell_key, asked, fitness(asked), state, params)[0], None

    @jax.jit
    def search(key: jax.Array) -> jax.Array:
        keys = jax.random.split(key, problem.generations + 2)
        first = start[None] + jax.random.uniform(keys[0], (problem.elephants, len(start)), minval=-1)
        state = swarm.init(keys[1], first, fitness(first), params)
        return jax.lax.scan(generation, state, keys[2:])[0].best_fitness

    return Contender(lambda: float(search(jax.random.key(0))), lambda _: jax.jit(fitness)(problem.probes))


def pytorch(problem: Problem) -> Contender:
    """The fitness of a whole herd at once, with no search around it."""
    import torch

    put = partial(torch.as_tensor, device="cuda" if machine.on_gpu() else "cpu")
    columns, by_rule, labels, scored = map(put, problem[:4])
    herd = put(problem.probes[np.arange(problem.elephants) % len(problem.probes)])

    def fitness(herd: torch.Tensor) -> torch.Tensor:
        c, log_a, log_b = herd.reshape(len(herd), 3, len(by_rule), -1, 1).unbind(1)
        log_w = -SHARPNESS * ((columns - c) / log_a.exp()).abs_().pow_(2 * log_b.exp()).log1p_().mean(2)
        outputs = (log_w.softmax(1)[:, :, None] * by_rule).sum(1)
        return (scored * (outputs.argmax(1) != labels)).sum(1)

    return Contender(
        lambda: [fitness(herd) for _ in range(problem.generations + 1)][-1].cpu(),
        lambda _: fitness(put(problem.probes)).cpu().numpy(),
    )
