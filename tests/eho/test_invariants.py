import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boneax import eho

triples = st.lists(st.floats(-1e4, 1e4, width=32, allow_subnormal=False), min_size=3, max_size=3).map(
    np.float32
)


def rugged(x, lower, upper, target):
    """Undefined in stripes, and irresistible outside the box, so that one stray elephant would show."""
    value = jnp.where(jnp.sin(x[0]) > 0.9, jnp.nan, jnp.abs(x - target).sum())
    return jnp.where(jnp.all((lower <= x) & (x <= upper)), value, -1)


@pytest.mark.parametrize("variant", ["adaptive", "published"])
@given(corner=triples, other=triples, target=triples, seed=st.integers(0, 2**31 - 1))
def test_no_elephant_leaves_the_box_and_the_best_never_worsens(variant, corner, other, target, seed):
    lower, upper = np.minimum(corner, other), np.maximum(corner, other)
    box, herd = {"lower": lower, "upper": upper}, {"clans": 2, "clan_size": 4, "generations": 12}
    result = eho.minimize(
        rugged, jax.random.key(seed), **box, **herd, args=(lower, upper, target), variant=variant
    )
    assert result.fitness >= 0
    assert np.all(result.history[1:] <= result.history[:-1])
    assert not result.success or result.fitness == pytest.approx(np.abs(result.best - target).sum(), rel=1e-5)
