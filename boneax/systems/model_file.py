"""The model file: safetensors arrays, with the stages and their settings as JSON. Loading runs no code."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

import boneax
from boneax import backbones
from boneax.anfis import memberships
from boneax.data.files import write_atomically
from boneax.errors import UsageError
from boneax.settings.recipe import Recipe
from boneax.settings.section import Section
from boneax.systems.model import Model

FORMAT = 1
_KEY = "boneax"


def _own_name(value: object) -> str:
    """How an object that was passed in place of a name is recorded."""
    function = getattr(value, "log_value", value)
    return f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', type(value).__name__)}"


def save(model: Model, path: str | os.PathLike) -> None:
    write_atomically(Path(path), to_bytes(model))


def to_bytes(model: Model) -> bytes:
    # A path can name a person.
    weights = [Path(given).name if Path(given).exists() else given for given in model.recipe.network.weights]
    recipe = model.recipe.with_flags(weights=weights)
    description = {
        "format": FORMAT,
        "written_by": boneax.__version__,
        "system": model.system,
        "classes": model.classes,
        "columns": model.columns,
        "synthetic": model.synthetic,
        "tile_pixels": model.tile_pixels,
        "microns_per_pixel": model.microns_per_pixel,
        "recipe": {name: value for name, value in vars(recipe).items() if not isinstance(value, Section)},
        "stages": [{"stage": stage, "settings": recipe.settings_of(stage)} for stage in model.stages],
        "backbones": {name: backbone.description for name, backbone in model.backbones.items()},
    }
    tree = {
        "heads": dict(model.heads),
        "backbones": {name: one.arrays for name, one in model.backbones.items()},
    }
    # safetensors writes an array's memory as it lies, so a transposed one would come back scrambled.
    arrays = {name: np.asarray(array, order="C") for name, array in flatten_dict(tree, sep="/").items()}
    text = json.dumps(description, default=_own_name)
    # One key, as safetensors writes several in any order, and equal models should be equal files.
    return safetensors.numpy.save(arrays, {_KEY: f'{{"crc32": {_checksum(text, arrays)}, "model": {text}}}'})


def _checksum(description: str, arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(description.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(
            array.data, zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        )
    return checksum


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The description and the tree of arrays."""
    if not path.is_file():
        raise UsageError(f"There is no model file {path}: give --model the model.safetensors of a run.")
    damaged = UsageError(f"{path} is damaged or is no boneax model: give the model.safetensors of a run.")
    try:
        with safetensors.safe_open(path, "np") as file:
            stored = json.loads(file.metadata()[_KEY])
            is_newer, description = stored["model"]["format"] > FORMAT, stored["model"]
            arrays = {} if is_newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged from error
    if is_newer:
        raise UsageError(
            f"{path} was written by a newer boneax, {description.get('written_by')}: upgrade boneax."
        )
    if stored.get("crc32") != _checksum(json.dumps(description), arrays):
        raise damaged
    return description, unflatten_dict(arrays, sep="/")


def load(path: str | os.PathLike, *, membership: Any = None) -> Model:
    """`membership` is needed again if the model was trained with the user's own."""
    description, tree = _read(Path(path))
    flags = dict(description["recipe"])
    for stage in description["stages"]:
        flags |= stage["settings"]
    if (stored := flags.get("membership", "bell")) not in memberships.BUILT_IN:
        if not membership:
            raise UsageError(
                f"{path} uses your own membership function: pass it again as --membership={stored}."
            )
        flags["membership"] = membership
    networks = description["backbones"].items()
    return Model(
        system=description["system"],
        recipe=Recipe().with_flags(**flags),
        classes=tuple(description["classes"]),
        columns=tuple(description["columns"]),
        synthetic=description["synthetic"],
        backbones={name: backbones.restore(network, tree["backbones"][name]) for name, network in networks},
        heads=tree["heads"],
        tile_pixels=description.get("tile_pixels"),
        microns_per_pixel=description.get("microns_per_pixel"),
    )
