"""Finding and reading timm's and transformers' files, on disk or on the Hugging Face hub."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from boneax import progress
from boneax.backbones.vgg import DENSE_WEIGHT

WEIGHTS, CONFIG, PREPROCESSOR = "model.safetensors", "config.json", "preprocessor_config.json"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_UNUSED = re.compile(r"^(classifier|fc|head|AuxLogits|pre_logits\.fc2)\.|\.(num_batches_tracked|mask_token)$")
_WRAPPER = re.compile(r"^dinov2(_with_registers)?\.")  # checkpoints with a classifier nest the backbone


class CheckpointError(Exception):
    """Why a checkpoint can't be used, worded to follow its name."""


class Checkpoint(NamedTuple):
    path: Path
    config: dict[str, Any]  # what the JSON files beside the weights say, if there are any


def find(weights: str, config_files: tuple[str, ...]) -> Checkpoint:
    """A file, a folder or a hub name, in that order."""
    path = Path(weights).expanduser()
    if path.exists():
        path = path / WEIGHTS if path.is_dir() else path
        # A file of another name may share its folder with another model's settings.
        configs = [path.with_name(name) for name in config_files if path.name == WEIGHTS]
    elif _HUB_NAME.fullmatch(weights) and path.suffix != ".safetensors":
        path, *configs = (_from_hub(weights, name) for name in (WEIGHTS, *config_files))
    else:
        raise CheckpointError("does not exist")
    if not path.is_file():
        raise CheckpointError(f"has no {WEIGHTS}")
    config: dict[str, Any] = {}
    for file in filter(Path.is_file, configs):
        try:
            config |= json.loads(file.read_bytes())
        except (OSError, TypeError, ValueError) as error:
            raise CheckpointError(f"has a {file.name} that can't be read") from error
    return Checkpoint(path, config)


def _from_hub(repository: str, name: str) -> Path:
    """The cached file, downloaded if need be. If the repository has none, the path is not a file."""
    import huggingface_hub as hub  # slow to import, and not needed for local or random weights
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if cached := hub.try_to_load_from_cache(repository, name):
        return Path(cached) if isinstance(cached, str) else Path()  # the cache remembers absent files too
    try:
        with _quiet_hub(), progress.task(f"Downloading {repository}/{name}", 1) as advance:
            path = hub.hf_hub_download(repository, name)
            advance(1)
    except RemoteEntryNotFoundError:
        return Path()
    except Exception as error:  # the hub's, its HTTP client's and the disk's errors share no other base
        raise CheckpointError(
            f"is not a local path and could not be downloaded ({type(error).__name__})"
        ) from error
    return Path(path)


@contextmanager
def _quiet_hub() -> Iterator[None]:
    from huggingface_hub import utils

    verbosity, had_bars = utils.logging.get_verbosity(), not utils.are_progress_bars_disabled()
    utils.logging.set_verbosity(utils.logging.CRITICAL)
    utils.disable_progress_bars()
    try:
        yield
    finally:
        utils.logging.set_verbosity(verbosity)
        if had_bars:
            utils.enable_progress_bars()


def read(path: Path) -> dict[str, np.ndarray]:
    """The tensors that a backbone uses, in our layout. Classifiers stay on disk."""
    try:
        with safe_open(path, framework="numpy") as file:
            used = [name for name in file.keys() if not _UNUSED.search(name)]  # noqa: SIM118 (not iterable)
            return {_WRAPPER.sub("", name): from_torch(name, file.get_tensor(name)) for name in used}
    except (OSError, SafetensorError) as error:
        raise CheckpointError("is not a readable safetensors file") from error


def from_torch(name: str, tensor: np.ndarray) -> np.ndarray:
    """The one rule: PyTorch's (outputs, inputs, …) becomes (…, inputs, outputs)."""
    if name.endswith(".weight") and tensor.ndim > 1 and name != DENSE_WEIGHT:
        tensor = tensor.transpose(*range(2, tensor.ndim), 1, 0)
    return np.ascontiguousarray(tensor, np.float32)


def digest(path: Path) -> str:
    """The file's SHA-256. The hub's cache names its files by it, so those are not read."""
    target = path.resolve()
    if target.parent.name == "blobs" and re.fullmatch(r"[0-9a-f]{64}", target.name):
        return target.name
    try:
        with target.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise CheckpointError(f"can't be read ({error.strerror})") from error
