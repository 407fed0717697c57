"""Frozen features in float32, from uint8 images, beside PyTorch and ONNX Runtime."""

import copy
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from benchmarks.timing import Case
from benchmarks.torch_peer import peer
from boneax import backbones

BATCH = 16


def _in_batches(
    run: Callable[[torch.Tensor], np.ndarray], images: np.ndarray, scales: tuple, size: int
) -> np.ndarray:
    mean, std = 255 * torch.tensor(scales).reshape(2, 3, 1, 1)
    with torch.inference_mode():
        batches = torch.from_numpy(images).permute(0, 3, 1, 2).split(size)
        return np.concatenate([run((batch - mean) / std) for batch in batches])


def features(name: str, side: int, count: int) -> Case:
    images = np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        module, weights, *scales = peer(name, folder)
        ours = backbones.load(name, weights)
        exported = Path(folder, "model.onnx")
        torch.onnx.export(module, (torch.zeros(1, 3, side, side),), exported, input_names=["x"], dynamo=False)
        session = onnxruntime.InferenceSession(exported)
    channels_last = copy.deepcopy(module).to(memory_format=torch.channels_last)
    each = partial(partial, _in_batches, images=images, scales=scales)
    contenders = {
        "boneax": partial(ours.features, images),
        "PyTorch, stock": each(lambda x: module(x.contiguous()), size=BATCH),
        "PyTorch, channels-last": each(channels_last, size=4),
        "ONNX Runtime": each(lambda x: session.run(None, {"x": x.contiguous().numpy()})[0], size=1),
    }
    return Case("image", count, contenders, tolerance=1e-4)


CASES = {
    f"{name} features at {side}": partial(features, name, side, count)
    for name, side, count in (
        ("efficientnet_b0", 224, 32),
        ("efficientnet_b0", 448, 16),
        ("mixnet_s", 224, 32),
        ("mixnet_s", 160, 32),
        ("vgg16", 224, 16),
        ("resnet50", 224, 16),
        ("densenet121", 224, 16),
        ("inception_v3", 299, 16),
        ("dinov2", 224, 16),
    )
}
