"""Trainers that search by Elephant Herding Optimization (BOIC §2.4), starting from the rule base given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from boneax import devices, eho, progress
from boneax.anfis import fused, least_squares, losses, memberships
from boneax.anfis.gradient import Curves, free_premises, with_free
from boneax.anfis.layers import Config, Params
from boneax.anfis.rows import ALL, FITTING, INNER_FOLDS, Rows, weights_in
from boneax.errors import UsageError
from boneax.settings import plugins
from boneax.settings.fuzzy import Herd

Elephant = dict[str, Any]
HERD_FLOATS = 2**27
"""Past about this much working memory on a CPU, the herd is scored in chunks."""
LONG_SEARCH = 1e12
"""In operations on a CPU. Past this a search is worth a progress bar that moves."""
GPU_SPEED_UP = 100


class Space(NamedTuple):
    """What an elephant stands for."""

    box: Callable[[Config, Params], tuple[Elephant, Elephant, Elephant]]
    """The start, then the lower and upper bounds."""
    decode: Callable[[Params, Elephant], Params]
    solves: bool
    """Whether least squares finds each elephant's consequents."""
    prunes: bool = False


def _premise_box(config: Config, params: Params) -> tuple[Elephant, Elephant, Elephant]:
    start = free_premises(config, params)
    lower, upper = (
        {"premises": corner} for corner in memberships.get(config.membership).box(params.premises)
    )
    if "root_hedges" in start:
        roots = start["root_hedges"]
        return start, lower | {"root_hedges": 0 * roots}, upper | {"root_hedges": 1.5 * roots}
    return start, lower, upper


def _whole_box(config: Config, params: Params) -> tuple[Elephant, Elephant, Elephant]:
    start, lower, upper = _premise_box(config, params)
    now = params.consequents
    reach = jnp.abs(now) + jnp.abs(now).mean()
    return (
        start | {"consequents": now},
        lower | {"consequents": now - reach},
        upper | {"consequents": now + reach},
    )


# An input's role as its gene grows: unused, in THEN parts only, then "somewhat", plain, "very" in IF parts.
_HEDGES = (0.0, 0.0, 0.5, 1.0, 2.0)


def _structure_box(config: Config, params: Params) -> tuple[Elephant, Elephant, Elephant]:
    rules, inputs = params.terms.shape
    genes = {  # start, lower, upper
        "rules": (jnp.ones(rules), 0.7, 0.0, 1.0),
        "roles": (jnp.ones(inputs), 3.5, 0.0, float(len(_HEDGES))),
        "log_sharpness": (jnp.float32(1), 0.0, -1.5, 1.5),
        "log_ridge": (jnp.float32(1), 0.0, -3.0, 3.0),
    }
    start, lower, upper = ({name: gene[0] * gene[i] for name, gene in genes.items()} for i in (1, 2, 3))
    return start, lower, upper


def _with_structure(params: Params, genes: Elephant) -> Params:
    role = jnp.minimum(genes["roles"].astype(jnp.int32), len(_HEDGES) - 1)
    hedges = jnp.broadcast_to(jnp.array(_HEDGES)[role], params.terms.shape)
    wish = jnp.where(params.kept_rules, genes["rules"], -1)
    return params._replace(
        kept_rules=wish >= jnp.minimum(0.5, wish.max()),
        kept_inputs=params.kept_inputs & (role > 0),
        hedges=hedges if params.hedges is None else hedges * params.hedges,
        sharpness=params.sharpness * jnp.exp(genes["log_sharpness"]),
        ridge=params.ridge * jnp.exp(genes["log_ridge"]),
    )


SPACES = {
    "eho_structure": Space(_structure_box, _with_structure, solves=True, prunes=True),
    "eho_premises": Space(_premise_box, with_free, solves=True),
    "eho_memberships": Space(_premise_box, with_free, solves=False),
    "eho_all": Space(_whole_box, with_free, solves=False),
}


def size(params: Params) -> dict[str, Array]:
    """The rules kept, and the terms of a mean rule's IF and THEN parts."""
    used = jnp.ones(params.terms.shape) if params.hedges is None else params.hedges > 0
    rules = params.kept_rules.sum()
    if_terms = jnp.sum(used * params.kept_rules[:, None]) / rules
    return {"rules": rules, "if_terms": if_terms, "then_terms": params.kept_inputs.sum()}


def _outputs(params: Params, config: Config, rows: Rows) -> Array:
    return fused.outputs(params, fused.strengths(config, params, rows.x), rows.x)


@dataclass(frozen=True)
class Search:
    """The functions of one search. Equal searches share their compiled program."""

    config: Config
    space: Space

    def __call__(self, elephant: Elephant, params: Params, rows: Rows) -> Array:
        """The fitness of one elephant."""
        config, params = self.config, self.space.decode(params, elephant)
        if not self.space.solves:
            outputs, weights = _outputs(params, config, rows), weights_in(rows, FITTING)
        elif config.fitness_rows == "training":
            outputs, weights = least_squares.refit(config, params, rows, ALL)[1], rows.weights
        else:
            outputs, weights = least_squares.held_out_outputs(config, params, rows), rows.weights
        loss = losses.mean(losses.get(config.fitness), outputs, rows, weights)
        if not self.space.prunes:
            return loss
        kept = size(params)
        share = kept["rules"] * (kept["if_terms"] + kept["then_terms"]) / (2 * params.terms.size)
        # The small sum lets the smaller of two flawless models win.
        return (loss + 1e-6) * (1 + config.parsimony * share)

    def model(self, elephant: Elephant, params: Params, rows: Rows) -> tuple[Params, Array]:
        params = self.space.decode(params, elephant)
        if self.space.solves:
            return least_squares.refit(self.config, params, rows, FITTING)
        return params, _outputs(params, self.config, rows)

    def chunk_size(self, params: Params, rows: Rows) -> int:
        (rules, columns, outputs), length = params.consequents.shape, len(rows.x)
        floats = rules * (length + 3 * columns) * outputs
        if self.space.solves:
            floats += 4 * INNER_FOLDS * min(length, rules * columns) ** 2 + length * rules * max(
                rules, columns
            )
        return max(1, _working_floats() // floats)

    def is_long(self, params: Params, rows: Rows) -> bool:
        """By a rough count: 30 operations a membership, and a Gram matrix for each solution."""
        herd, length, unknowns = self.config.herd, len(rows.x), math.prod(params.consequents.shape[:2])
        each = length * (30 * params.terms.size + self.space.solves * unknowns * min(length, unknowns))
        speed = jax.device_count() * (1 if jax.default_backend() == "cpu" else GPU_SPEED_UP)
        return herd.generations * herd.clans * herd.clan_size * each > LONG_SEARCH * speed


def _working_floats() -> int:
    """On a GPU up to half of its memory, rounded down so that like cards compile like programs."""
    memory = None if jax.default_backend() == "cpu" else jax.local_devices()[0].memory_stats()
    limit = (memory or {}).get("bytes_limit")
    return 2 ** (limit.bit_length() - 4) if limit else HERD_FLOATS


def variant(herd: Herd) -> eho.Variant:
    """The variant that the settings name, once the herd is known to suit it."""
    named = herd.variant
    if not (isinstance(named, str) and named.startswith("evosax:")):
        named = plugins.resolve("eho", named, eho.VARIANTS)
    try:
        chosen = eho.get_variant(named, alpha=herd.alpha, beta=herd.beta)
        eho.check_herd(herd.clans, herd.clan_size, herd.elites, chosen)
    except ValueError as error:
        raise UsageError(f"{error} See --eho, --eho_clans, --eho_clan_size and --eho_elites.") from error
    return chosen


@partial(jax.jit, static_argnums=(0, 1, 3))
def tune(
    space: Space, show_progress: bool, key: PRNGKeyArray, config: Config, params: Params, rows: Rows
) -> tuple[Params, Curves]:
    """The whole search, as one compiled call."""
    search, herd = Search(config, space), config.herd
    start, lower, upper = space.box(config, params)

    def observe(best: Elephant, params: Params, rows: Rows) -> Curves:
        return losses.curve_point(search.model(best, params, rows)[1], rows)

    result = eho.minimize(
        search,
        key,
        lower=lower,
        upper=upper,
        start=start,
        args=(params, rows),
        clans=herd.clans,
        clan_size=herd.clan_size,
        elites=herd.elites,
        generations=herd.generations,
        variant=variant(herd),
        chunk_size=search.chunk_size(params, rows),
        mesh=devices.mesh(),
        observe=observe,
        on_generation=progress.tick if show_progress else None,
    )
    return search.model(result.best, params, rows)[0], result.observed | {"fitness": result.history}


def run(space: Space, key: PRNGKeyArray, config: Config, params: Params, rows: Rows) -> tuple[Params, Curves]:
    """`tune` as a task. Only a long search reports as it goes: a callback can outlast a generation."""
    ticks = progress.is_shown() and Search(config, space).is_long(params, rows)
    with progress.task("EHO", config.herd.generations) as advance:
        params, curves = tune(space, ticks, key, config, params, rows)
        curves = jax.device_get(curves)
        if not ticks:
            advance(config.herd.generations)
    return devices.local(params, devices.mesh()), curves
