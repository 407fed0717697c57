"""EHO's own loop beside mealpy's: 300 generations of 100 elephants on the 30-dimensional sphere."""

from functools import partial
from typing import Any

import jax
import numpy as np

from benchmarks.timing import Case
from boneax import eho

GENERATIONS = 300
CLANS = 5
CLAN_SIZE = 20
UPPER = np.full(30, 100.0)


def _sphere(x: Any) -> Any:
    return (x * x).sum()


def _mealpy() -> object:
    from mealpy import EHO, FloatVar

    problem = {"obj_func": _sphere, "bounds": FloatVar(lb=-UPPER, ub=UPPER), "minmax": "min", "log_to": None}
    herd = EHO.OriginalEHO(epoch=GENERATIONS, pop_size=CLANS * CLAN_SIZE, n_clans=CLANS)
    return herd.solve(problem, seed=0).target.fitness


def _boneax(variant: str) -> object:
    result = eho.minimize(
        _sphere,
        jax.random.key(0),
        lower=-UPPER,
        upper=UPPER,
        clans=CLANS,
        clan_size=CLAN_SIZE,
        generations=GENERATIONS,
        variant=variant,
    )
    return result.fitness.block_until_ready()


def _case() -> Case:
    contenders = {
        "mealpy": _mealpy,
        "boneax": partial(_boneax, "adaptive"),
        "boneax, published": partial(_boneax, "published"),
    }
    return Case("generation", GENERATIONS, contenders)


CASES = {"EHO's own loop, 100 elephants × 30 dimensions": _case}
