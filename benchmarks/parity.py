"""Compare every backbone's features with timm's and transformers'. Needs the `peers` extra.

python -m benchmarks.parity [NAME ...]   # a table; fails if any difference is past the tolerance
python -m benchmarks.parity --record     # rewrite the values that the tests expect
"""

import argparse
import json
import sys
import tempfile

import numpy as np
import torch

from benchmarks.torch_peer import PRETRAINED, Peer, peer
from boneax import backbones
from tests.backbones import reference

TOLERANCE = 1e-4
CASES = (*(name for name in backbones.NAMES if name != "mixnet_tiny"), "dinov2_registers", "dinov2_swiglu")
ODD_SIZES = {
    "efficientnet_b0": (191, 255),
    "mixnet_s": (191, 255),
    "vgg16": (255, 300),
    "inception_v3": (299, 299),
    "dinov2": (191, 255),
    "dinov2_registers": (45, 255),
}


def torch_features(other: Peer, images: np.ndarray) -> np.ndarray:
    normalised = (images / 255 - np.array(other.mean)) / np.array(other.std)
    with torch.inference_mode():
        return other.module(torch.from_numpy(normalised).float().permute(0, 3, 1, 2).contiguous()).numpy()


def difference(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest error over the largest feature, in the worse image."""
    return float(np.max(np.abs(found - expected).max(1) / np.abs(expected).max(1)))


def compare(names: list[str]) -> bool:
    print("| Backbone | Weights | Size | Difference |\n|---|---|---|---|")
    agreed = True
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            other = peer(name, folder)
            ours = backbones.load("dinov2" if name in reference.DINOV2_CONFIGS else name, other.weights)
            for size in filter(None, [(224, 224), ODD_SIZES.get(name)]):
                images = reference.images(size)
                error = difference(ours.features(images), torch_features(other, images))
                agreed &= error <= TOLERANCE
                weights = PRETRAINED.get(name, "seeded")
                print(f"| {name} | {weights} | {size[0]}×{size[1]} | {error:.1e} |", flush=True)
    return agreed


def record() -> None:
    lines = []
    for name, size in reference.SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            values = reference.summary(
                torch_features(peer(name, folder, seeded=True), reference.images(size))
            )
        rounded = [[float(f"{value:.7g}") for value in row] for row in values]
        lines.append(f'  "{name}": {json.dumps(rounded)}')
    reference.EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"{unknown.pop()} is unknown: choose from {', '.join(CASES)}")
    if arguments.record:
        record()
    elif not compare(arguments.names or list(CASES)):
        sys.exit(f"Some features differ by more than {TOLERANCE:g}.")


if __name__ == "__main__":
    main()
