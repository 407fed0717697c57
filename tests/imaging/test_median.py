import cv2
import jax
import numpy as np
import pytest
from scipy import ndimage

from boneax.errors import UsageError
from boneax.imaging.median import median


@pytest.mark.parametrize(("size", "levels"), [(1, 256), (3, 256), (3, 3), (5, 256), (5, 3), (7, 256)])
def test_equals_opencv(size, levels):
    images = np.random.default_rng(size).integers(levels, size=(2, 19, 24, 3), dtype=np.uint8)
    filtered = median(images, size=size)
    assert filtered.dtype == np.uint8
    np.testing.assert_array_equal(filtered, [cv2.medianBlur(image, size) for image in images])


@pytest.mark.parametrize("size", [3, 5])
def test_floats_with_any_leading_axes(size):
    images = np.random.default_rng(0).normal(size=(2, 2, 4, 9, 1)).astype(np.float32)
    expected = ndimage.median_filter(images, size=(1, 1, size, size, 1), mode="nearest")
    np.testing.assert_array_equal(median(images, size), expected)
    np.testing.assert_array_equal(median(images[0, 0], size), expected[0, 0])
    np.testing.assert_array_equal(jax.vmap(lambda batch: median(batch, size))(images), expected)


@pytest.mark.parametrize("size", [-1, 0, 4, 17])
def test_refuses_a_bad_size(size):
    with pytest.raises(UsageError, match="odd size"):
        median(np.zeros((8, 8, 3), np.uint8), size=size)
