"""Steps of Adam through a whole network, beside PyTorch. Run alone, it checks that the weights agree too."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import networks
from benchmarks.timing import Case, Cases, Contender, Options
from boneax.backbones import finetune

RATE = 1e-5
CLASS_WEIGHTS = np.array([1, 2], np.float32)


class Steppers:
    """The same network, head and batch on both sides. A step returns a function that waits for its loss."""

    def __init__(self, options: Options, name: str, side: int, size: int, *, reduced: bool = False) -> None:
        self.peer, self.reduced = partial(networks.peer, name, options), reduced
        self.backbone, self.key = networks.load(name, options), jax.random.key(0)
        labels = np.arange(size, dtype=np.int32) % 2
        self.batch = finetune.Batch(networks.images(size, side), labels, np.ones(size, np.float32))
        self.state = finetune.start(self.key, self.backbone, 2)
        self.first_head = {name: np.array(value).T for name, value in self.state.head.items()}

    def ours(self) -> Callable[[], float]:
        step = partial(finetune.step, dtype=jnp.bfloat16 if self.reduced else jnp.float32)
        self.state, totals = step(self.backbone, self.state, self.batch, RATE, CLASS_WEIGHTS, self.key, 0)

        def loss() -> float:
            jax.block_until_ready(self.state)
            return float(np.divide(*np.asarray(totals)[:2]))

        return loss

    def theirs(self, *, channels_last: bool) -> tuple[Any, Callable[[], Callable[[], float]]]:
        import torch

        from benchmarks.torch_peer import device, placed

        layout = torch.channels_last if channels_last else torch.contiguous_format
        head = torch.nn.Linear(self.backbone.width, 2)
        head.load_state_dict({name: torch.tensor(value) for name, value in self.first_head.items()})
        model = placed(torch.nn.Sequential(self.peer().module, head), layout).train()
        adam, (mean, std) = torch.optim.Adam(model.parameters(), RATE), self.peer().scales()
        images = torch.from_numpy(self.batch.images).permute(0, 3, 1, 2)
        labels, weights = (torch.tensor(x, device=device()) for x in (self.batch.labels, CLASS_WEIGHTS))

        def step() -> Callable[[], float]:
            adam.zero_grad()
            with torch.autocast(device(), torch.bfloat16, enabled=self.reduced):
                scores = model(((images.to(device()) - mean) / std).contiguous(memory_format=layout))
                loss = torch.nn.functional.cross_entropy(scores, labels.long(), weights)
            loss.backward()
            adam.step()
            return loss.item

        return next(model.children()), step


def _in_a_row(step: Callable[[], Callable[[], float]], steps: int, compared: int) -> Contender:
    """As in training, no step waits for its loss, and none follows a pause and pays for cold memory."""

    def losses() -> list[float]:
        pending = [step() for _ in range(steps)]
        return [loss() for loss in pending]

    return Contender(losses, lambda found: found[:compared], warm_up=lambda: step()())


def steps(
    options: Options, name: str, side: int, size: int, *, count: int = 3, reduced: bool = False
) -> Case:
    if reduced:
        networks.require_bfloat16(options)
    both = Steppers(options, name, side, size, reduced=reduced)
    # Losses drift apart with each step, and at once in bfloat16.
    run = partial(_in_a_row, steps=count, compared=1 if reduced else 3)
    contenders = {
        "boneax": lambda: run(both.ours),
        "PyTorch, stock": lambda: run(both.theirs(channels_last=False)[1]),
        "PyTorch, channels-last": lambda: run(both.theirs(channels_last=True)[1]),
    }
    operations = 3 * networks.operations(both.backbone, side)  # forwards, and two gradients
    return Case("image", count * size, contenders, 0.1 if reduced else 1e-2, operations=operations)


def cases(options: Options) -> Cases:
    sizes = [
        *[(name, 224, 16) for name in ("efficientnet_b0", "mixnet_s", "densenet121", "resnet50")],
        *[("resnet50", 128, 8), ("vgg16", 128, 8), ("inception_v3", 224, 8), ("dinov2", 224, 8)],
    ]
    if options.tiny:
        sizes = [(name, 112 if name == "inception_v3" else 56, 4) for name, *_ in sizes]
    return {
        f"{name} training at {side}, batches of {size}": partial(steps, options, name, side, size)
        for name, side, size in sizes
    }


def disagreement(options: Options, name: str) -> dict[str, float]:
    """Relative differences after three steps: of the losses, and of the tensors' changes."""
    both = Steppers(options, name, 96, 8)
    module, theirs = both.theirs(channels_last=False)
    losses = np.array([(both.ours()(), theirs()()) for _ in range(3)])
    tensors = {key: value.cpu().numpy() for key, value in module.state_dict().items()}

    def difference(ours: Any, start: Any) -> float:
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
        with tempfile.TemporaryDirectory() as folder:
            found = disagreement(Options(Path(folder)), network)
        print(network, ", ".join(f"{name} {value:.1e}" for name, value in found.items()), flush=True)
        if any(not found[name] <= limit for name, limit in limits.items()):
            raise SystemExit(f"{network} disagrees with PyTorch.")
