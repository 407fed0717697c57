"""A step of Adam through a whole network, beside PyTorch. Run alone, it checks that a few steps agree."""

import copy
import tempfile
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import torch
from torch import nn

from benchmarks.timing import Case
from benchmarks.torch_peer import peer
from boneax import backbones
from boneax.backbones import finetune

STEPS = 3
RATE = 1e-5
CLASS_WEIGHTS = np.float32([1, 2])
KEY = jax.random.key(0)


class Steppers:
    """The same network, head and batch on both sides."""

    def __init__(self, name: str, side: int, size: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self.module, weights, *scales = peer(name, folder)
            self.backbone = backbones.load(name, weights)
        images = np.random.default_rng(0).integers(0, 256, (size, side, side, 3), np.uint8)
        self.batch = finetune.Batch(images, np.arange(size, dtype=np.int32) % 2, np.ones(size, np.float32))
        self.state = finetune.start(KEY, self.backbone, 2)
        self.head = nn.Linear(self.backbone.width, 2)
        self.head.load_state_dict(
            {key: torch.tensor(np.asarray(value).T) for key, value in self.state.head.items()}
        )
        mean, std = 255 * torch.tensor(scales).reshape(2, 3, 1, 1)
        self.images = (torch.from_numpy(images).permute(0, 3, 1, 2) - mean) / std

    def ours(self) -> float:
        self.state, totals = finetune.step(self.backbone, self.state, self.batch, RATE, CLASS_WEIGHTS, KEY, 0)
        return float(jax.block_until_ready((self.state, totals))[1][0] / totals[1])

    def theirs(self, layout: torch.memory_format) -> tuple[nn.Module, Callable[[], float]]:
        model = copy.deepcopy(nn.Sequential(self.module, self.head)).train().to(memory_format=layout)
        adam, images = (
            torch.optim.Adam(model.parameters(), RATE),
            self.images.contiguous(memory_format=layout),
        )
        labels, weights = torch.from_numpy(self.batch.labels).long(), torch.from_numpy(CLASS_WEIGHTS)

        def step() -> float:
            adam.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels, weights)
            loss.backward()
            adam.step()
            return loss.item()

        return model[0], step


def _last_of(step: Callable[[], float], steps: int) -> float:
    return [step() for _ in range(steps)][-1]


def step_case(name: str, side: int, size: int) -> Case:
    both = Steppers(name, side, size)
    contenders = {
        "boneax": both.ours,
        "PyTorch, stock": both.theirs(torch.contiguous_format)[1],
        "PyTorch, channels-last": both.theirs(torch.channels_last)[1],
    }
    # Steps in a row, as in training: the first after a pause also pays for cold memory.
    runs = {name: partial(_last_of, step, STEPS) for name, step in contenders.items()}
    return Case("image", STEPS * size, runs, tolerance=1e-2)


CASES = {
    f"{name} training at {side}, batches of {size}": partial(step_case, name, side, size)
    for name, side, size in (
        ("efficientnet_b0", 224, 16),
        ("mixnet_s", 224, 16),
        ("resnet50", 224, 16),
        ("densenet121", 224, 16),
        ("resnet50", 128, 8),
        ("vgg16", 128, 8),
        ("inception_v3", 224, 8),
        ("dinov2", 224, 8),
    )
}


def disagreement(name: str, steps: int = 3) -> dict[str, float]:
    """Relative differences after a few steps: of the losses, and of the tensors' changes."""
    both = Steppers(name, 96, 8)
    module, theirs = both.theirs(torch.contiguous_format)
    losses = np.array([(both.ours(), theirs()) for _ in range(steps)])
    tensors = {key: value.numpy() for key, value in module.state_dict().items()}

    def difference(ours: dict, start: dict) -> float:
        expected = {
            key: tensors[key].transpose(2, 3, 1, 0) if tensors[key].ndim == 4 else tensors[key]
            for key in ours
        }
        errors, changes = (
            np.concatenate([np.ravel(expected[key] - side[key]) for key in ours]) for side in (ours, start)
        )
        return float(np.linalg.norm(errors) / np.linalg.norm(changes))

    return {
        "loss": float(np.abs(losses[:, 0] / losses[:, 1] - 1).max()),
        "statistics": difference(both.state.batch_stats, both.backbone.batch_stats),
        "weights": difference(both.state.trained, both.backbone.params),
    }


if __name__ == "__main__":
    # Adam turns rounding in a gradient near zero into a whole step, so the weights agree least.
    limits = {"loss": 1e-2, "statistics": 1e-2, "weights": 0.15}
    for network in ("resnet50", "densenet121", "efficientnet_b0"):
        found = disagreement(network)
        print(network, ", ".join(f"{name} {value:.1e}" for name, value in found.items()), flush=True)
        if any(not found[name] <= limit for name, limit in limits.items()):
            raise SystemExit(f"{network} disagrees with PyTorch.")
