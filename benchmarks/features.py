"""Frozen features from uint8 images, in float32 and in bfloat16, beside PyTorch and ONNX Runtime."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import machine, networks
from benchmarks.timing import Case, Cases, Contender, Options
from boneax import backbones

STOCK, CHANNELS_LAST, COMPILED = "PyTorch, stock", "PyTorch, channels-last", "PyTorch, torch.compile"
AUTOCAST, ONNX = "PyTorch, channels-last, bfloat16 autocast", "ONNX Runtime"
BATCHES = {STOCK: 16, CHANNELS_LAST: 4, COMPILED: 4, AUTOCAST: 4, ONNX: 1}
"""Stock is the usual batch. The others are the peers' best on a CPU."""


def _in_batches(run: Callable, name: str, options: Options, images: np.ndarray, size: int) -> Contender:
    import torch

    from benchmarks.torch_peer import device

    mean, std = networks.peer(name, options).scales()

    @torch.inference_mode()
    def features() -> np.ndarray:
        batches = torch.from_numpy(images).permute(0, 3, 1, 2).split(size)
        return torch.cat([run((batch.to(device()) - mean) / std) for batch in batches]).float().cpu().numpy()

    return Contender(features)


def _pytorch(kind: str, name: str, options: Options, images: np.ndarray, size: int) -> Contender:
    import torch

    from benchmarks.torch_peer import placed

    layout = torch.contiguous_format if kind == STOCK else torch.channels_last
    module = placed(networks.peer(name, options).module, layout)
    model = torch.compile(module) if kind == COMPILED else module

    def run(batch: torch.Tensor) -> torch.Tensor:
        with torch.autocast(batch.device.type, torch.bfloat16, enabled=kind == AUTOCAST):
            return model(batch.contiguous(memory_format=layout))

    return _in_batches(run, name, options, images, size)


def _onnx_runtime(name: str, options: Options, images: np.ndarray, size: int) -> Contender:
    from benchmarks.scripts.exported import onnx_runtime

    run = onnx_runtime(networks.peer(name, options).module, (size, 3, *images.shape[1:3]))
    return _in_batches(run, name, options, images, size)


def features(
    options: Options,
    name: str,
    side: int,
    count: int,
    *,
    peers: tuple[str, ...] = (STOCK, CHANNELS_LAST, ONNX),
    batch: int | None = None,
    reduced: bool = False,
) -> Case:
    """`batch` is for the peers, in place of their own. boneax always chooses its own."""
    if reduced:
        networks.require_bfloat16(options)
    images, ours = networks.images(count, side), networks.load(name, options, reduced=reduced)
    contenders: dict[str, Callable[[], Contender]] = {
        "boneax": partial(Contender, partial(ours.features, images))
    }
    for kind in peers:
        set_up = _onnx_runtime if kind == ONNX else partial(_pytorch, kind)
        contenders[kind] = partial(set_up, name, options, images, min(batch or BATCHES[kind], count))
    tolerance = 0.1 if reduced else 1e-3 if machine.on_gpu() else 1e-4  # cuDNN may take Winograd or FFT
    return Case("image", count, contenders, tolerance, operations=networks.operations(ours, side))


def cases(options: Options) -> Cases:
    usual = [
        (name, 299 if name == "inception_v3" else 224) for name in backbones.NAMES if name != "mixnet_tiny"
    ]
    others = [("efficientnet_b0", 448), ("mixnet_s", 160), ("resnet50", 350)]
    # ONNX can't pool a VGG's map up to 7×7.
    tiny = [(name, side if name.startswith("vgg") else 84) for name, side in usual]
    found = {}
    for name, side in tiny if options.tiny else usual + others:
        count = (
            2 if options.tiny else 32 if name.startswith(("mixnet", "efficientnet")) and side < 300 else 16
        )
        found[f"{name} features at {side}"] = case = partial(features, options, name, side, count)
        if (name, side) not in others:
            peers = (CHANNELS_LAST, ONNX, AUTOCAST)
            found[f"{name} features in bfloat16 at {side}"] = partial(case, peers=peers, reduced=True)
    return dict(sorted(found.items()))  # a backbone's cases follow each other, and share its peer
