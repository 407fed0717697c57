"""The herd's compiled programs: on this back end, as lowered for CUDA, and on a GPU as XLA optimised them."""

import re
from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest

from boneax import anfis
from boneax.anfis import fused, layers, placement, search
from boneax.anfis.rows import Rows
from boneax.eho import herd

KEY = jax.random.key(0)
ROWS, RULES, INPUTS = 800, 8, 32
DATA = Rows(*(jax.ShapeDtypeStruct(shape, np.float32) for shape in ((ROWS, INPUTS), (ROWS, 3), (ROWS,))))
MEMBERSHIP_BYTES = 4 * ROWS * RULES * INPUTS  # of one elephant
FIXED = search.SPACES["eho_memberships"]

on_a_gpu = pytest.mark.skipif(jax.default_backend() != "gpu", reason="reads what XLA compiles for a GPU")


def traced_search(elephants):
    config = anfis.Config(rules=RULES, herd=anfis.Herd(clans=4, clan_size=elephants // 4))
    params = jax.eval_shape(lambda data: placement.init(KEY, config, data), DATA)
    return search.tune.trace(FIXED, False, KEY, config, params, DATA)


def compiled(elephants):
    return traced_search(elephants).lower().compile()


def computations(program):
    return dict(
        re.findall(r"^(?:ENTRY )?(%\S+) [^\n]*\{\n(.*?)^\}", program.as_text(), re.DOTALL | re.MULTILINE)
    )


@pytest.fixture(scope="module")
def large():
    return compiled(4096)


def test_the_fitness_never_stores_every_membership():
    config = anfis.Config(rules=RULES)
    params = jax.eval_shape(lambda data: placement.init(KEY, config, data), DATA)
    elephants = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((100, *leaf.shape), leaf.dtype), params.premises
    )
    fitness = jax.jit(jax.vmap(search.Search(config, FIXED), (0, None, None)))
    memory = fitness.lower({"premises": elephants}, params, DATA).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 100 * MEMBERSHIP_BYTES / 4


def test_a_search_is_one_dispatch_that_never_calls_the_host():
    config = anfis.Config(rules=RULES)
    params = jax.eval_shape(lambda data: placement.init(KEY, config, data), DATA)
    program = jax.make_jaxpr(lambda params, data: search.tune(FIXED, False, KEY, config, params, data))(
        params, DATA
    )
    assert [equation.primitive.name for equation in program.eqns] == ["jit"]
    assert not program.effects


def test_for_cuda_a_large_herd_is_the_same_program_with_no_loop_or_sort_in_a_generation():
    def operations(elephants):
        text = traced_search(elephants).lower(lowering_platforms=("cuda",)).as_text()
        return Counter(re.findall(r"stablehlo\.(\w+)", text))

    small, large = operations(100), operations(4096)
    assert small == large
    assert (small["while"], small["sort"]) == (1, 0)  # the one loop is over the generations


@on_a_gpu
def test_memberships_and_firing_strengths_are_one_kernel(large):
    each_rule_and_row = 4096 * RULES * ROWS

    def largest(body):
        shapes = re.findall(r"= f32\[([\d,]+)\]", body)
        return max((np.prod([int(side) for side in shape.split(",")]) for shape in shapes), default=0)

    # Only the bells shift the bits of numbers.
    bodies = [body for body in computations(large).values() if " shift-right-arithmetic(" in body]
    assert sum(largest(body) >= each_rule_and_row / jax.device_count() for body in bodies) == 1
    assert large.memory_analysis().temp_size_in_bytes < 4096 * MEMBERSHIP_BYTES / 4


@on_a_gpu
def test_forty_times_the_herd_launches_hardly_more_kernels(large):
    """XLA fuses the small steps by their cost, so the two counts differ a little."""
    few, many = (program.as_text().count(" fusion(") for program in (compiled(100), large))
    assert many <= 1.25 * few


@pytest.mark.parametrize(
    ("inputs", "settings"),
    [(8, {}), (7, {}), (6, {"hedges": True}), (6, {"firing": "minimum"}), (4, {"membership": "gaussian"})],
)
def test_a_gpus_join_of_memberships_is_the_plain_formula(inputs, settings):
    config, random = anfis.Config(rules=3, **settings), np.random.default_rng(0)
    x = np.float32(3 * random.normal(size=(16, inputs)))
    shapes = jax.eval_shape(lambda: placement.init(KEY, config, Rows(x, x, np.ones(16, np.float32))))
    params = jax.tree.map(lambda leaf: random.uniform(0, 1, leaf.shape).astype(leaf.dtype), shapes)
    params = params._replace(terms=np.int32(random.integers(3, size=(3, inputs))))

    @jax.jit
    def both(params):
        by_input = jax.tree.map(lambda leaf: leaf.T, (layers.rule_sets(config, params), params.hedges, x))
        return fused._join_at_once(config, by_input), jax.vmap(
            partial(layers.log_memberships, config, params)
        )(x)

    found, log_mu = both(params)
    join = np.min if config.firing == "minimum" else np.sum
    np.testing.assert_allclose(found.T, join(np.float64(log_mu), axis=2), rtol=1e-5, atol=1e-5)


def test_a_gpus_ranking_is_a_stable_sort():
    fitness = np.float32(np.random.default_rng(0).choice([-np.inf, -1, 0, 0.5, 3, np.inf], 50))
    ranked, order = jax.jit(herd._rank_by_counting)(fitness)
    np.testing.assert_array_equal(order, np.argsort(fitness, kind="stable"))
    np.testing.assert_array_equal(ranked, np.sort(fitness))
