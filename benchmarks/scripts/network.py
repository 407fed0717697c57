"""Loading, running and fine-tuning a network in PyTorch and timm."""

import copy
import math
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
import timm
import torch
from torch.nn import functional

MEAN, STD = torch.tensor([timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD]).reshape(
    2, 3, 1, 1
)
TEMPERATURES = (1.0, 1.4, 2.0, 2.8)


def load(job: Namespace, name: str, **options: Any) -> Any:
    source = {"file": job.weight_files[name]}
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source, **options)
    return model.to(memory_format=torch.channels_last) if job.tuned else model  # type: ignore[call-overload]


def _pixels(job: Namespace, images: np.ndarray) -> torch.Tensor:
    pixels = torch.from_numpy(images).permute(0, 3, 1, 2) / 255
    return pixels if job.tuned else pixels.contiguous()


@torch.inference_mode()
def outputs(job: Namespace, model: Callable, images: np.ndarray, size: int = 16) -> np.ndarray:
    batches = (_pixels(job, images[start : start + size]) for start in range(0, len(images), size))
    return torch.cat([model((batch - MEAN) / STD) for batch in batches]).numpy()


def _augmented(x: torch.Tensor, changes: list[str]) -> torch.Tensor:
    def uniform(reach: float) -> torch.Tensor:
        return reach * (2 * torch.rand(len(x), 1, 1, 1) - 1)

    x = torch.where(uniform(1) > 0, x.flip(3), x)
    if "turn" in changes:
        angle, zoom = uniform(math.pi / 12), 1 + uniform(0.1)
        cos, sin = zoom * angle.cos(), zoom * angle.sin()
        matrices = torch.cat([cos, -sin, uniform(0.1), sin, cos, uniform(0.1)], 1).reshape(-1, 2, 3)
        grid = functional.affine_grid(matrices, list(x.shape), align_corners=False)
        x = functional.grid_sample(x, grid, padding_mode="border", align_corners=False)
    x = x + uniform(0.1)
    mean = x.mean((2, 3), keepdim=True)
    return ((x - mean) * (1 + uniform(0.15)) + mean).clamp(0, 1)


def finetune(job: Namespace, name: str, images: np.ndarray, fold: dict) -> Any:
    """The first inner fold validates, and the best epoch is kept."""
    torch.manual_seed(job.seed)
    fitting, validation = fold["train"][fold["inner"] != 0], fold["train"][fold["inner"] == 0]
    model = load(job, name, num_classes=int(job.labels.max()) + 1, drop_rate=job.dropout)
    labels, adam = (
        torch.from_numpy(job.labels),
        torch.optim.Adam(model.parameters(), job.learning_rate, fused=job.tuned),
    )
    steps = job.epochs * math.ceil(len(fitting) / job.batch_size)
    rising = math.ceil(steps / 10)

    def share(step: int) -> float:
        return min(
            (step + 1) / rising,
            (1 + math.cos(math.pi * max(step + 1 - rising, 0) / (steps + 1 - rising))) / 2,
        )

    schedule, least, best = torch.optim.lr_scheduler.LambdaLR(adam, share), math.inf, model.state_dict()
    for _ in range(job.epochs):
        model.train()
        for rows in torch.from_numpy(fitting)[torch.randperm(len(fitting))].split(job.batch_size):
            x = (_augmented(_pixels(job, images[rows.numpy()]), job.augment) - MEAN) / STD
            adam.zero_grad()
            functional.cross_entropy(model(x), labels[rows]).backward()
            adam.step()
            schedule.step()
        scores = torch.from_numpy(outputs(job, model.eval(), images[validation], 4 if job.tuned else 16))
        loss = min(functional.cross_entropy(scores / t, labels[validation]).item() for t in TEMPERATURES)
        if loss < least:
            least, best = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    return model
