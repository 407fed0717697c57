"""The fracture paper's sixteen features as a plain OpenCV, PyWavelets and NumPy script: boneax's peer."""

import cv2
import numpy as np
import pywt


def features(image: np.ndarray) -> np.ndarray:
    """The wavelet, gradient, edge and component features of one uint8 RGB image, in boneax's order."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    pixels = grey.astype(np.float32)

    _, *levels = pywt.wavedec2(pixels, "haar", level=5)
    wavelet = [sum(np.abs(band).mean() for band in bands) for bands in reversed(levels)]

    magnitude = cv2.magnitude(cv2.Sobel(pixels, cv2.CV_32F, 1, 0), cv2.Sobel(pixels, cv2.CV_32F, 0, 1))
    magnitude = magnitude[1:-1, 1:-1]
    gradient = [magnitude.max(), *skewness_and_kurtosis(magnitude)]

    _, bright = cv2.threshold(cv2.blur(grey, (3, 3)), 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    edges = cv2.Canny(bright, 100, 200)
    edge = [np.count_nonzero(edges) / edges.size, cv2.connectedComponents(edges, connectivity=8)[0] - 1]

    centred = pixels - pixels.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    scores = pixels @ (axis if axis.sum() >= 0 else -axis) / np.sqrt(len(axis))
    component = [scores.mean(), scores.std(), scores.min(), scores.max(), *skewness_and_kurtosis(scores)]

    return np.array([*wavelet, *gradient, *edge, *component], np.float32)


def skewness_and_kurtosis(values: np.ndarray) -> tuple[float, float]:
    standard = (values - values.mean()) / values.std()
    squares = standard * standard
    return (squares * standard).mean(), (squares * squares).mean() - 3
