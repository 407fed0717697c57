"""The model file: safetensors arrays, with the stages and their settings as JSON. Loading runs no code."""

import json
import os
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
    return safetensors.numpy.save(arrays, {_KEY: json.dumps(description, default=_own_name)})


def load(path: str | os.PathLike, *, membership: Any = None) -> Model:
    """`membership` is needed again if the model was trained with the user's own."""
    if not Path(path).is_file():
        raise UsageError(f"There is no model file {path}: give --model the model.safetensors of a run.")
    try:
        with safetensors.safe_open(path, "np") as file:
            description = json.loads((file.metadata() or {})[_KEY])
            if description["format"] > FORMAT:
                raise UsageError(
                    f"{path} was written by a newer boneax, {description['written_by']}: upgrade boneax."
                )
            tree = unflatten_dict({name: file.get_tensor(name) for name in file.keys()}, sep="/")  # noqa: SIM118
        flags = description["recipe"] | {
            k: v for stage in description["stages"] for k, v in stage["settings"].items()
        }
        restored = {
            name: backbones.restore(one, tree["backbones"][name])
            for name, one in description["backbones"].items()
        }
        recipe = Recipe().with_flags(**flags)
        names: dict[str, Any] = {key: tuple(description[key]) for key in ("classes", "columns")}
        facts = {
            "system": description["system"],
            "synthetic": description["synthetic"],
            "heads": tree["heads"],
        }
    except UsageError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"{path} is damaged or is no boneax model: give the model.safetensors of a run."
        ) from error
    stored = recipe.anfis.membership
    if stored not in memberships.BUILT_IN:
        if not membership:
            raise UsageError(
                f"{path} uses the membership function {stored}: pass it again as --membership={stored}."
            )
        recipe = recipe.with_flags(membership=membership)
    return Model(recipe=recipe, backbones=restored, **names, **facts)
