"""BOIC's Gabor filter in OpenCV."""

import cv2
import numpy as np


def kernels(size: int = 15) -> np.ndarray:
    """Two wavelengths at four orientations, complex."""

    def part(wavelength: float, theta: float, phase: float) -> np.ndarray:
        # OpenCV lays a kernel out for convolution, and filter2D correlates.
        return cv2.getGaborKernel((size, size), 0.4 * wavelength, theta, wavelength, 0.75, phase)[::-1, ::-1]

    filters = [(wavelength, theta) for wavelength in (4, 8) for theta in np.pi * np.arange(4) / 4]
    return np.array([part(*each, 0) + 1j * part(*each, -np.pi / 2) for each in filters], np.complex64)


def responses(bank: np.ndarray, grey: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The real parts, and the imaginary ones."""
    real, imaginary = ([cv2.filter2D(grey, -1, k.copy()) for k in part] for part in (bank.real, bank.imag))
    return real, imaginary


def enhance(bank: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A uint8 RGB image, plus the real responses weighted by their energy."""
    bank = bank / np.abs(bank).sum(axis=(1, 2), keepdims=True)
    bank = bank - np.abs(bank) * bank.sum(axis=(1, 2), keepdims=True)
    grey = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)
    detail, total = np.zeros_like(grey), np.full_like(grey, 1e-3)
    for real, imaginary in zip(*responses(bank, grey), strict=True):
        energy = real * real + imaginary * imaginary
        detail += energy * real
        total += energy
    return cv2.add(image, cv2.cvtColor(cv2.divide(detail, total), cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)
