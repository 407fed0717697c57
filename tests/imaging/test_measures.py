import cv2
import jax
import numpy as np
import pytest
import pywt
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import threshold_otsu
from sklearn.decomposition import PCA

from benchmarks import fracture_script
from boneax.errors import UsageError
from boneax.imaging.measures import GROUPS

SHAPE = (70, 61)  # Neither square nor halved evenly.
PAPER_GROUPS = ("wavelet", "gradient", "edge", "component")


@pytest.fixture(scope="module")
def images():
    """From white noise, whose leading eigenvalues nearly tie, to smooth blobs."""
    random = np.random.default_rng(0)
    fields = [ndimage.gaussian_filter(random.normal(size=(*SHAPE, 3)), (blur, blur, 0)) for blur in range(10)]
    return np.stack([255 * (field - field.min()) / np.ptp(field) for field in fields]).astype(np.uint8)


def coloured(grey):
    return np.repeat(np.asarray(grey, np.uint8)[..., None], 3, axis=-1)


def six(values):
    values = values.ravel().astype(float)
    return [
        values.mean(),
        values.std(),
        values.min(),
        values.max(),
        stats.skew(values),
        stats.kurtosis(values),
    ]


def wavelet(grey):
    _, *levels = pywt.wavedec2(grey.astype(float), "haar", level=5)
    return [np.abs(bands).mean(axis=(1, 2)).sum() for bands in reversed(levels)]


def gradient(grey):
    magnitude = np.hypot(*(ndimage.sobel(grey.astype(float), axis) for axis in (0, 1)))
    return six(magnitude[1:-1, 1:-1])[3:]


def edge(grey):
    smooth = np.rint(ndimage.uniform_filter(grey.astype(float), 3, mode="mirror")).astype(np.uint8)
    edges = cv2.Canny(np.uint8(255) * (smooth > threshold_otsu(smooth)), 1, 254) > 0
    return [edges.mean(), ndimage.label(edges, np.ones((3, 3)))[1]]


def component(grey):
    axis = PCA(1, svd_solver="full").fit(grey.astype(float)).components_[0]
    return six(grey @ axis * np.sign(axis.sum()) / np.sqrt(len(axis)))


def glcm(grey):
    matrices = graycomatrix(grey // 8, [1, 4], np.arange(4) * np.pi / 4, 32, symmetric=True, normed=True)
    parts = [name.split("_")[1:] for name in GROUPS["glcm"].names]
    return [graycoprops(matrices, name)[["1", "4"].index(distance)].mean() for name, distance in parts]


def statistics(grey):
    return [*six(grey), np.quantile(grey, 0.5, method="lower"), stats.entropy(np.bincount(grey.ravel()))]


@pytest.mark.parametrize("reference", [wavelet, gradient, edge, component, glcm, statistics])
def test_agrees_with_its_reference(images, reference):
    group = GROUPS[reference.__name__]
    measured = group.measure(images)
    assert measured.dtype == np.float32
    assert measured.shape == (len(images), len(group.names))
    expected = [reference(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) for image in images]
    np.testing.assert_allclose(measured, expected, rtol=5e-4, atol=2e-4)


def test_the_benchmark_peer_computes_the_same_sixteen(images):
    measured = np.hstack([GROUPS[name].measure(images) for name in PAPER_GROUPS])
    assert measured.shape[1] == 16
    np.testing.assert_allclose(measured, [fracture_script.features(i) for i in images], rtol=1e-3, atol=1e-3)


def test_agrees_with_the_peer_on_radiographs(real_data):
    paths = sorted((real_data / "fracatlas_leg/images/Fractured").glob("*.jpg"))[:12]
    images = np.stack([cv2.resize(cv2.imread(str(path)), (256, 256)) for path in paths])
    measured = np.hstack([GROUPS[name].measure(images) for name in PAPER_GROUPS])
    np.testing.assert_allclose(measured, [fracture_script.features(i) for i in images], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", GROUPS)
def test_degenerate_images_give_finite_features_and_pictures(name):
    rows, columns = np.indices(SHAPE)
    flat = [np.full(SHAPE, level) for level in (0, 77, 255)]
    images = coloured([*flat, rows, columns, rows + columns, (rows + columns) % 2 * 255, rows + columns == 0])
    assert np.isfinite(GROUPS[name].measure(images)).all()
    assert all(GROUPS[name].picture(image).shape == SHAPE for image in images)


def test_a_flat_image_has_only_its_brightness():
    flat = coloured(np.full((1, *SHAPE), 77))
    np.testing.assert_allclose(GROUPS["component"].measure(flat), [[77, 0, 77, 77, 0, 0]], rtol=1e-5)
    for name in ("wavelet", "gradient", "edge"):
        assert not GROUPS[name].measure(flat).any()


def test_separate_shapes_are_separate_edges():
    grey = np.zeros(SHAPE, np.uint8)
    for centre in ((15, 15), (45, 20), (30, 52)):
        cv2.circle(grey, centre, 8, 200, -1)
    assert GROUPS["edge"].measure(coloured(grey)[None])[0, 1] == 3


def test_the_component_picture_restores_an_image_of_rank_one():
    grey = np.outer(np.arange(SHAPE[0]) % 16, np.arange(SHAPE[1]) % 18)
    np.testing.assert_array_equal(GROUPS["component"].picture(coloured(grey)), grey)


@pytest.mark.parametrize("name", GROUPS)
def test_pictures_reach_white_and_show_contrast(images, name):
    picture = GROUPS[name].picture(images[4])
    assert (picture.dtype, picture.max()) == (np.uint8, 255)
    assert picture.min() < 200


@pytest.mark.parametrize("name", GROUPS)
def test_any_number_of_images_without_compiling_again(images, name):
    whole = GROUPS[name].measure(images)
    with jax.no_tracing():
        for count in (0, 1, 9):
            np.testing.assert_array_equal(GROUPS[name].measure(images[:count]), whole[:count])


def test_names_are_unique():
    names = [name for group in GROUPS.values() for name in group.names]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((1, 16, 16, 3), float), ((16, 16, 3), np.uint8), ((1, 4, 16, 3), np.uint8)]
)
def test_refuses_what_is_not_a_batch_of_images(shape, dtype):
    with pytest.raises(UsageError, match="uint8 RGB"):
        GROUPS["wavelet"].measure(np.zeros(shape, dtype))
