"""The search: step by step as `init`, `ask` and `tell`, or as the one compiled call `minimize`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree, ScalarLike

from boneax.eho import draws
from boneax.eho.box import Box, make_box
from boneax.eho.herd import Herd, Position, Positions, Scores, Variant
from boneax.eho.variants import check_herd, get_variant

WARM_SPREAD = (0.001, 0.3)  # how far the nearest and the farthest of a warm herd may stray, in box widths


class State(NamedTuple):
    herd: Herd
    asked: Positions  # waiting for their fitness
    best: Position
    best_fitness: Float[Array, ""]


class Optimizer(NamedTuple):
    init: Callable[[PRNGKeyArray], State]
    ask: Callable[[State], PyTree]  # the elephants to score, stacked on a leading axis
    tell: Callable[[PRNGKeyArray, State, Scores], State]
    best: Callable[[State], PyTree]


class Result(NamedTuple):
    best: PyTree
    fitness: Float[Array, ""]
    history: Float[Array, " generation"]  # the best fitness so far, after each generation
    observed: PyTree  # what `observe` returned after each generation, stacked
    evaluations: Int[Array, ""]  # the first herd and one herd a generation
    success: Bool[Array, ""]  # False if every fitness was NaN or +inf


def optimizer(
    *,
    lower: PyTree,
    upper: PyTree,
    clans: int = 5,
    clan_size: int = 20,
    elites: int = 2,
    variant: str | Variant = "adaptive",
    start: PyTree | None = None,
) -> Optimizer:
    """Pure functions for a loop of your own. The first `ask` gives the first herd.

    >>> search = optimizer(lower=-jnp.ones(3), upper=1)
    >>> state = search.init(jax.random.key(0))
    >>> state = search.tell(jax.random.key(1), state, (search.ask(state) ** 2).sum(axis=1))
    >>> search.best(state).shape
    (3,)
    """
    check_herd(clans, clan_size, elites, variant)
    return _optimizer(make_box(lower, upper, start), get_variant(variant), clans, clan_size, elites)


def _first_herd(key: PRNGKeyArray, size: int, lower: Position, upper: Position, start: Any) -> Positions:
    fraction = draws.uniform(key, size, len(lower))
    if start is None:
        return lower[None] + (upper - lower)[None] * fraction
    # Nobody knows how far the optimum is, so the herd tries every scale. Elephant 0 is the start itself.
    spread = jnp.geomspace(*WARM_SPREAD, size).at[0].set(0)
    return ravel_pytree(start)[0][None] + spread[:, None] * (upper - lower)[None] * (2 * fraction - 1)


def _optimizer(box: Box, variant: Variant, clans: int, clan_size: int, elites: int) -> Optimizer:
    lower, unravel = ravel_pytree(box.lower)
    upper, _ = ravel_pytree(box.upper)
    size = clans * clan_size

    def inside(position: Positions) -> Positions:
        """Clip to the box; fmax also turns a NaN coordinate into its lower bound."""
        return jnp.minimum(jnp.fmax(position, lower[None]), upper[None]).astype(lower.dtype)

    def init(key: PRNGKeyArray) -> State:
        first = inside(_first_herd(jax.random.fold_in(key, 0), size, lower, upper, box.start))
        unscored = jnp.full(size, jnp.inf, lower.dtype)
        alpha, beta = (jnp.asarray(value, lower.dtype) for value in (variant.alpha, variant.beta))
        herd = Herd(first, unscored, None, lower, upper, alpha, beta, jnp.int32(0), clans, elites)
        # Zeros hold the memory's place until the first herd has been scored.
        memory = jax.tree.map(jnp.zeros_like, jax.eval_shape(variant.init, key, herd))
        return State(herd.replace(memory=memory), first, first[0], unscored[0])

    def tell(key: PRNGKeyArray, state: State, fitness: Scores) -> State:
        if jnp.shape(fitness) != (size,):
            raise ValueError(
                f"The herd's fitness has shape {jnp.shape(fitness)}, not ({size},): "
                "return one number for each elephant."
            )
        fitness = jnp.asarray(fitness, lower.dtype)
        fitness = jnp.where(jnp.isnan(fitness), jnp.inf, fitness)
        tell_key, ask_key = draws.split(key, 2)

        def begin() -> Herd:
            herd = state.herd.replace(fitness=fitness).ranked()
            return herd.replace(memory=variant.init(tell_key, herd))

        def advance() -> Herd:
            return variant.tell(tell_key, state.herd, state.asked, fitness)

        # The first herd goes through the same loop as the rest, so that the fitness is compiled only once.
        herd = jax.lax.cond(state.herd.generation == 0, begin, advance)
        herd = herd.replace(generation=state.herd.generation + 1)
        asked, memory = variant.ask(ask_key, herd)
        if asked.shape != state.asked.shape:
            raise ValueError(
                f"The variant asked for positions of shape {asked.shape}, not {state.asked.shape}: "
                "return one for every elephant."
            )
        winner = jnp.argmin(fitness)
        best = jnp.where(fitness[winner] < state.best_fitness, state.asked[winner], state.best)
        best_fitness = jnp.minimum(fitness[winner], state.best_fitness)
        return State(herd.replace(memory=memory), inside(asked), best, best_fitness)

    return Optimizer(
        init, lambda state: jax.vmap(unravel)(state.asked), tell, lambda state: unravel(state.best)
    )


def minimize(
    fitness: Callable[..., ScalarLike],
    key: PRNGKeyArray,
    *,
    lower: PyTree,
    upper: PyTree,
    clans: int = 5,
    clan_size: int = 20,
    elites: int = 2,
    generations: int = 300,
    variant: str | Variant = "adaptive",
    start: PyTree | None = None,
    args: tuple[PyTree, ...] = (),
    chunk_size: int | None = None,
    mesh: Mesh | None = None,
    observe: Callable[..., PyTree] | None = None,
    on_generation: Callable[[int, float], object] | None = None,
) -> Result:
    """Search the box for the elephant of least `fitness(elephant, *args)`, in one compiled call.

    The same functions with new keys, bounds, `args`, α or β reuse the compiled search.

    Args:
        fitness: scores one elephant, an array or any pytree. NaN counts as the worst.
        lower, upper: the box, leaf by leaf; a number stands for every coordinate. Equal bounds pin one.
        variant: a name in `VARIANTS`, "evosax:NAME" or a `Variant`.
        start: a warm start. The first herd holds it and surrounds it, so the result is never worse.
        chunk_size: score this many elephants at a time on each device, to save memory.
        mesh: score an equal share of the herd on each of these devices. Every one gets the whole result.
        observe: `observe(best, *args)` is computed after each generation, and stacked in `observed`.
        on_generation: called on the host with the generation, from 1, and the best fitness so far.

    >>> result = minimize(lambda x: ((x - 3) ** 2).sum(), jax.random.key(0), lower=jnp.zeros(2), upper=10)
    >>> result.best.round(2).tolist()
    [3.0, 3.0]
    """
    check_herd(clans, clan_size, elites, variant)
    if generations < 0:
        raise ValueError(f"A search cannot run for {generations} generations: use 0 or more.")
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"A chunk cannot hold {chunk_size} elephants: use 1 or more, or None for all.")
    plan = _Plan(fitness, observe, on_generation, clans, clan_size, elites, generations, chunk_size, mesh)
    return _minimize(plan, key, make_box(lower, upper, start), get_variant(variant), args)


class _Plan(NamedTuple):
    """All that a compiled search depends on, apart from shapes and the variant's functions."""

    fitness: Callable[..., ScalarLike]
    observe: Callable[..., PyTree] | None
    on_generation: Callable[[int, float], object] | None
    clans: int
    clan_size: int
    elites: int
    generations: int
    chunk_size: int | None
    mesh: Mesh | None


def _in_chunks(
    score: Callable[[PyTree], Any], elephants: PyTree, size: int, chunk_size: int | None
) -> Scores:
    if chunk_size is None or chunk_size >= size:
        return jax.vmap(score)(elephants)
    # A short last chunk would be compiled apart, so the chunks are evened out and filled with repeats.
    chunks = -(-size // chunk_size)
    rows = jnp.arange(chunks * -(-size // chunks)).reshape(chunks, -1) % size
    scores = jax.lax.map(jax.vmap(score), jax.tree.map(lambda leaf: leaf[rows], elephants))
    return jnp.concatenate(scores)[:size]


def _score(plan: _Plan, elephants: PyTree, args: tuple[PyTree, ...]) -> Scores:
    size = plan.clans * plan.clan_size

    def on_one_device(elephants: PyTree, args: tuple[PyTree, ...], count: int) -> Scores:
        return _in_chunks(lambda x: plan.fitness(x, *args), elephants, count, plan.chunk_size)

    if plan.mesh is None:
        return on_one_device(elephants, args, size)
    share, whole = -(-size // plan.mesh.size), PartitionSpec()

    # Clans are dealt anew in each generation, so every device moves the whole herd and only scores travel.
    @partial(
        jax.shard_map,
        mesh=Mesh(plan.mesh.devices.ravel(), "herd"),
        check_vma=False,
        in_specs=whole,
        out_specs=whole,
    )
    def on_each_device(elephants: PyTree, args: tuple[PyTree, ...]) -> Scores:
        rows = (jax.lax.axis_index("herd") * share + jnp.arange(share)) % size
        scores = on_one_device(jax.tree.map(lambda leaf: leaf[rows], elephants), args, share)
        return jax.lax.all_gather(scores, "herd", tiled=True)[:size]

    return on_each_device(elephants, args)


def _report(on_generation: Callable[[int, float], object], generation: Any, best_fitness: Any) -> None:
    if generation > 0:
        on_generation(int(generation), float(best_fitness))


@partial(jax.jit, static_argnames="plan")
def _minimize(plan: _Plan, key: PRNGKeyArray, box: Box, variant: Variant, args: tuple[PyTree, ...]) -> Result:
    search = _optimizer(box, variant, plan.clans, plan.clan_size, plan.elites)
    size = plan.clans * plan.clan_size

    def generation(state: State, key: PRNGKeyArray) -> tuple[State, PyTree]:
        number = state.herd.generation
        state = search.tell(key, state, _score(plan, search.ask(state), args))
        if plan.on_generation is not None:
            jax.debug.callback(partial(_report, plan.on_generation), number, state.best_fitness)
        observed = None if plan.observe is None else plan.observe(search.best(state), *args)
        return state, (state.best_fitness, observed)

    keys = jax.random.split(key, plan.generations + 2)
    state, records = jax.lax.scan(generation, search.init(keys[0]), keys[1:])
    history, observed = jax.tree.map(lambda leaf: leaf[1:], records)
    evaluations = jnp.asarray(size * (plan.generations + 1))
    return Result(
        search.best(state), state.best_fitness, history, observed, evaluations, state.best_fitness < jnp.inf
    )
