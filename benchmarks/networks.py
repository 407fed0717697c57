"""A backbone on both sides, with the same weights, and the work in it."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params

from benchmarks import machine
from benchmarks.timing import Options, Skipped
from boneax import backbones

if TYPE_CHECKING:
    from benchmarks.torch_peer import Peer


@lru_cache(maxsize=1)
def peer(name: str, options: Options) -> "Peer":
    from benchmarks import torch_peer

    return torch_peer.peer(name, options.work / "weights", seeded=options.seeded, damped=True)


def weights(name: str, options: Options) -> str:
    """The peer's. With no peer to agree with, random ones, which take as long."""
    try:
        return peer(name, options).weights
    except ModuleNotFoundError:
        return "none"


def load(name: str, options: Options, *, reduced: bool = False) -> backbones.Backbone:
    precision: dict[str, Any] = {"precision": "bfloat16"} if reduced else {}
    return backbones.load(name, weights(name, options), **precision)


def require_bfloat16(options: Options) -> None:
    if not (machine.has_bfloat16() or options.insist):
        raise Skipped("this CPU has no bfloat16 units; --only=bfloat16 runs it all the same")


def images(count: int, side: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def operations(backbone: backbones.Backbone, side: int) -> int:
    """Of one image: the multiplications and additions of direct convolutions and of matrix products."""
    traced = jax.make_jaxpr(lambda network, x: network.apply(x)["features"])(backbone, images(1, side))
    return _operations(traced.jaxpr)


def _operations(jaxpr: Any) -> int:
    total = 0
    for step in jaxpr.eqns:
        if step.params.get("name") == "convolve":  # as defined, whichever route it takes
            total += 2 * step.outvars[0].aval.size * math.prod(step.invars[1].aval.shape[:3])
        elif step.primitive.name == "dot_general":
            (summed, _), _ = step.params["dimension_numbers"]
            total += 2 * step.outvars[0].aval.size * math.prod(step.invars[0].aval.shape[i] for i in summed)
        else:
            total += sum(map(_operations, jaxprs_in_params(step.params)))
    return total
