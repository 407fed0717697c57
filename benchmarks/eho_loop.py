"""EHO's own loop beside mealpy's: 300 generations of 100 elephants on the 30-dimensional sphere."""

from functools import partial
from typing import Any

import jax
import numpy as np

from benchmarks.timing import Case, Cases, Contender, Options
from boneax import eho

CLANS = 5
CLAN_SIZE = 20
UPPER = np.full(30, 100.0)


def _sphere(x: Any) -> Any:
    return (x * x).sum()


def _mealpy(generations: int) -> Contender:
    from mealpy import EHO, FloatVar

    problem = {"obj_func": _sphere, "bounds": FloatVar(lb=-UPPER, ub=UPPER), "minmax": "min", "log_to": None}
    herd = partial(EHO.OriginalEHO, epoch=generations, pop_size=CLANS * CLAN_SIZE, n_clans=CLANS)
    return Contender(lambda: herd().solve(problem, seed=0).target.fitness)


def _boneax(generations: int, variant: str) -> Contender:
    herd: Any = {"clans": CLANS, "clan_size": CLAN_SIZE, "generations": generations, "variant": variant}
    search = partial(eho.minimize, _sphere, jax.random.key(0), lower=-UPPER, upper=UPPER, **herd)
    return Contender(lambda: float(search().fitness))


def _case(generations: int) -> Case:
    """Each draws its own random numbers, so the best fitness is shown and not compared."""
    contenders = {
        "boneax": partial(_boneax, generations, "adaptive"),
        "boneax, published": partial(_boneax, generations, "published"),
        "mealpy": partial(_mealpy, generations),
    }
    return Case("generation", generations, contenders, describe="best {:.2g}".format)


def cases(options: Options) -> Cases:
    return {"EHO's own loop, 100 elephants × 30 dimensions": partial(_case, 5 if options.tiny else 300)}
