"""From a name and `--weights`, or from a model file, to a Backbone."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from boneax.backbones import catalogue, checkpoints, dinov2
from boneax.backbones.backbone import Backbone, describe
from boneax.backbones.catalogue import Normalisation
from boneax.backbones.checkpoints import CheckpointError
from boneax.backbones.layers import STATISTICS, Network, Tensor, blueprint
from boneax.errors import UsageError
from boneax.settings.stages import PRECISIONS

RANDOM = "none"


def load(
    name: str,
    weights: str | os.PathLike | None = None,
    *,
    seed: int = 0,
    depths: int = 0,
    precision: str = "float32",
) -> Backbone:
    """The backbone called `name`.

    `weights` is a hub name, a .safetensors file, a folder, or "none" for random weights drawn from `seed`.
    By default it is the backbone's own repository on the hub.
    """
    if precision not in PRECISIONS:
        raise UsageError(f"--precision={precision} is unknown: choose from {', '.join(PRECISIONS)}.")
    source = _source(name, weights)
    with _blaming_flags(name, source):
        network, normalisation, path = _resolve(name, source)
        arrays = _random(network, seed) if path is None else checkpoints.read(path)
        return dataclasses.replace(
            _assemble(name, network, normalisation, arrays), depths=depths, precision=precision
        )


def fingerprint(name: str, weights: str | os.PathLike | None = None, seed: int = 0) -> str:
    """A hash of what `load` would give, wherever its files lie. No network is built."""
    source = _source(name, weights)
    with _blaming_flags(name, source):
        network, normalisation, path = _resolve(name, source)
        content = f"seed {seed}" if path is None else checkpoints.digest(path)
    return hashlib.sha256(json.dumps([describe(name, network, normalisation), content]).encode()).hexdigest()


def restore(description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Backbone:
    """The backbone whose `description` and `arrays` these are."""
    name, scales = description["name"], description["normalisation"]
    network = _network(name, description["architecture"])
    try:
        normalisation = Normalisation(tuple(scales["mean"]), tuple(scales["std"]))
        return dataclasses.replace(
            _assemble(name, network, normalisation, arrays),
            depths=description["depths"],
            precision=description.get("precision", "float32"),
        )
    except CheckpointError as error:
        raise UsageError(f"The saved {name} backbone {error}: train the model again.") from error


def _source(name: str, weights: str | os.PathLike | None) -> str:
    default = catalogue.entry(name).repository
    if weights is not None:
        return os.fspath(weights)
    if default is None:
        raise UsageError(f"--backbone={name} has no pretrained weights: give --weights={RANDOM}, or a file.")
    return default


@contextmanager
def _blaming_flags(name: str, source: str) -> Iterator[None]:
    try:
        yield
    except CheckpointError as error:
        raise UsageError(
            f"--weights={source} {error}: give --weights a hub name, .safetensors file or folder "
            f"that holds {name}, or choose another --backbone."
        ) from error


def _resolve(name: str, source: str) -> tuple[Network, Normalisation, Path | None]:
    entry = catalogue.entry(name)
    if source == RANDOM:
        return entry.network, entry.normalisation, None
    if name == "dinov2":
        path, config = checkpoints.find(source, (checkpoints.CONFIG, checkpoints.PREPROCESSOR))
        if config.get("model_type") not in dinov2.MODEL_TYPES or config.get("hidden_act", "gelu") != "gelu":
            raise CheckpointError(f"has no {checkpoints.CONFIG} of a DINOv2 in transformers' format")
        mean, std = config.get("image_mean"), config.get("image_std")
    else:
        path, config = checkpoints.find(source, (checkpoints.CONFIG,))
        # Shapes can't tell all: timm's tf_ ports have the same tensors and other padding.
        if (architecture := config.get("architecture", name)) != name:
            raise CheckpointError(f"holds {architecture}")
        mean, std = (config.get("pretrained_cfg", {}).get(key) for key in ("mean", "std"))
    normalisation = Normalisation(tuple(mean), tuple(std)) if mean and std else entry.normalisation
    return _network(name, config), normalisation, path


def _network(name: str, config: Mapping[str, Any]) -> Network:
    return (
        dinov2.DINOv2(dinov2.Config.from_json(config)) if name == "dinov2" else catalogue.entry(name).network
    )


def _random(network: Network, seed: int) -> dict[str, np.ndarray]:
    generator = np.random.default_rng(seed)

    def draw(tensor: Tensor) -> np.ndarray:
        values = generator.standard_normal(tensor.shape, np.float32)
        values *= tensor.std
        values += tensor.mean
        return values

    return {name: draw(tensor) for name, tensor in sorted(blueprint(network).items())}


def _assemble(
    name: str, network: Network, normalisation: Normalisation, arrays: Mapping[str, Any]
) -> Backbone:
    entry = catalogue.entry(name)
    if network != entry.network or catalogue.layout(arrays) != entry.layout:
        _check_shapes(network, arrays)
    params = jax.device_put(dict(arrays))
    batch_stats = {key: params.pop(key) for key in arrays if key.endswith(STATISTICS)}
    return Backbone(name, network, normalisation, params, batch_stats)


def _check_shapes(network: Network, arrays: Mapping[str, Any]) -> None:
    needed = {name: tensor.shape for name, tensor in blueprint(network).items()}
    found = {name: array.shape for name, array in arrays.items() if array.size}
    for name in sorted(needed) + sorted(found):
        if found.get(name) != needed.get(name):
            fault = (
                "is missing"
                if name not in found
                else "is extra"
                if name not in needed
                else "differs in shape"
            )
            raise CheckpointError(f"is of another architecture ({name} {fault})")
