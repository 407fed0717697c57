"""What the commands do, as functions. Each keyword is the flag of that name, with a Python value."""

from typing import Any

from boneax.cli import flags as typed
from boneax.data import Dataset
from boneax.data import load as load_data
from boneax.errors import UsageError
from boneax.run import training
from boneax.run.prediction import evaluate
from boneax.settings.commands import Training
from boneax.systems import RECIPES
from boneax.systems.explanation import explain
from boneax.systems.model import Model
from boneax.systems.model_file import load, save

__all__ = ["evaluate", "explain", "fit", "load", "load_data", "save", "train"]


def _settings(system: str, flagfile: str, flags: dict[str, Any]) -> Training:
    if system not in RECIPES:
        raise UsageError(f"There is no system '{system}': choose from {', '.join(RECIPES)}.")
    defaults = Training(recipe=RECIPES[system])
    return typed.parse(defaults, [f"--flagfile={flagfile}"] if flagfile else []).with_flags(**flags)


def train(system: str, flagfile: str = "", **flags: Any) -> training.Finished:
    """A whole run, as `boneax SYSTEM` does it: split, score, and write the folder `out`."""
    return training.train(system, _settings(system, flagfile, flags))


def fit(system: str, dataset: Dataset, flagfile: str = "", **flags: Any) -> Model:
    """One model of all of `dataset`. Nothing is tested or written."""
    return training.fit(system, dataset, _settings(system, flagfile, flags))
