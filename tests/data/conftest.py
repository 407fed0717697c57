import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid


@pytest.fixture
def grey():
    """A picture with no symmetry, which reaches black and white."""
    y, x = np.mgrid[:40, :56]
    picture = (3 * x + 2 * y).astype(np.uint8)
    picture[:8, -8:] = 255
    return picture


@pytest.fixture
def write_images(tmp_path):
    """Write a different small image under each name; return their folder."""

    def write(*names):
        for seed, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 8), np.uint8)).save(
                tmp_path / name
            )
        return tmp_path

    return write


@pytest.fixture
def write_dicom(tmp_path):
    def write(name, pixels, photometric="MONOCHROME2", bits=12, compression=None, **tags):
        file = Dataset()
        file.SOPClassUID = uid.SecondaryCaptureImageStorage
        file.set_pixel_data(pixels, photometric, bits)
        file.update({"Modality": "DX", "PatientName": "Hidden^Name", "PatientBirthDate": "19010203"} | tags)
        if compression:
            file.compress(compression)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.save_as(tmp_path / name, enforce_file_format=True)
        return tmp_path / name

    return write
