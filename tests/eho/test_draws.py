import jax
import numpy as np
from scipy import stats

from boneax.eho import draws


def test_uniform_numbers_are_uniform_and_unrelated_across_keys_and_places():
    draw = jax.jit(lambda key: jax.vmap(lambda key: draws.uniform(key, 50))(draws.split(key, 4000)))
    numbers = np.array(draw(jax.random.key(0)))
    assert numbers.min() >= 0 and numbers.max() < 1
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(numbers.T) - np.eye(50)).max() < 5 / np.sqrt(4000)
    for one, other in [(numbers[1:], numbers[:-1]), (numbers, np.array(draw(jax.random.key(1))))]:
        pairs, _, _ = np.histogram2d(one.ravel(), other.ravel(), bins=16)
        assert stats.chisquare(pairs.ravel()).pvalue > 0.001


def test_integers_cover_their_range_evenly():
    counts = np.bincount(jax.jit(lambda key: draws.integers(key, 7, 7000))(jax.random.PRNGKey(0)))
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > 0.01
