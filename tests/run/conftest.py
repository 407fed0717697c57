import csv
import json

import numpy as np
import pytest
from PIL import Image

from boneax.cli.main import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run boneax in an empty folder, and give its exit status and its error lines."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("boneax.configure", lambda **_: None)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        run.out, err = capsys.readouterr()
        run.errors = [line for line in err.splitlines() if not line[-1].isdigit() or line.startswith("Error")]
        return status

    return run


@pytest.fixture
def succeed(command):
    """Run boneax into a folder, and give its metrics.json and predictions.csv."""

    def run(*arguments, out="out"):
        assert command(*arguments, f"--out={out}") == 0, command.errors
        with open(f"{out}/predictions.csv", encoding="utf-8") as file:  # noqa: PTH123
            rows = list(csv.DictReader(file))
        try:
            with open(f"{out}/metrics.json") as file:  # noqa: PTH123
                return json.load(file), rows
        except FileNotFoundError:
            return None, rows

    return run


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """120 rows of 12 patients. Two of five features tell the classes apart, and one has gaps."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("table") / "features.csv"
    lines = ["name,patient,site,area,density,a,b,c,label"]
    for row in range(120):
        ill = row % 3 == 0
        values = [f"{value:.4f}" for value in random.normal([3 * ill, -2 * ill, 0, 0, 0])]
        values[4] = "" if row % 11 == 0 else values[4]
        site = "north" if row < 50 else "south"
        lines.append(",".join([f"r{row}", f"p{row // 10}", site, *values, "tumor" if ill else "normal"]))
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def radiographs(tmp_path_factory):
    """A folder a class, of noisy bright bars in many sizes. The fractured ones have dark cracks."""
    random, root = np.random.default_rng(0), tmp_path_factory.mktemp("radiographs")
    for number in range(36):
        height, width = random.integers(60, 90, 2)
        image = random.normal(40, 4, (height, width))
        image[:, width // 3 : -width // 3] += 150
        label = "fractured" if number % 3 == 0 else "normal"
        if label == "fractured":
            image[random.integers(10) :: 10] = 40
        (root / label).mkdir(exist_ok=True)
        Image.fromarray(image.astype(np.uint8)).save(root / label / f"{number}.png")
    return root
