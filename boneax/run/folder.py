"""The folder that a command writes. Earlier results stay whole until new ones are ready."""

import collections
import functools
import hashlib
import json
import math
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

import boneax
from boneax.data.files import is_litter, write_atomically
from boneax.devices import is_first_process, on_first
from boneax.errors import UsageError
from boneax.settings.commands import Job

_UNFINISHED = "unfinished"
_WRITTEN = ".written.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _plain(value: Any) -> Any:
    """As strict JSON has it: arrays are lists, and NaN is null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any) -> bytes:
    return json.dumps(_plain(value), indent=1, default=str).encode()


class Checkpoint(NamedTuple):
    path: Path

    def save(self, arrays: list[np.ndarray], facts: dict[str, Any]) -> None:
        numbered = {str(number): np.asarray(array, order="C") for number, array in enumerate(arrays)}
        write_atomically(self.path, safetensors.numpy.save(numbered, {"facts": json.dumps(facts)}))

    def load(self) -> tuple[list[np.ndarray], dict[str, Any]] | None:
        if not self.path.exists():
            return None
        try:
            with safetensors.safe_open(self.path, "np") as file:
                return [file.get_tensor(str(n)) for n in range(len(file.keys()))], json.loads(
                    file.metadata()["facts"]
                )
        except safetensors.SafetensorError as error:
            raise UsageError(
                f"The checkpoint {self.path} is damaged: delete it to train that network anew."
            ) from error


def _in_first_process(method: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(method)(lambda *arguments: on_first(lambda: method(*arguments)))


class Folder:
    """In a job of several processes the first does all the reading and writing, and tells the others."""

    def __init__(self, settings: Job, name: str, *, resumable: bool = False) -> None:
        """Refuses at once a folder that holds other things. Nothing is written yet."""
        self.overwrite = settings.overwrite
        self.path = Path(settings.out).expanduser() if settings.out else Path(on_first(lambda: _fresh(name)))
        self._work = self.path / _UNFINISHED
        self._check(resumable)

    @_in_first_process
    def _check(self, resumable: bool) -> None:
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise UsageError(f"{nearest} is a file: give --out a folder.")
        if not (resumable and (self._work / "identity").exists()):
            self._require_empty("is not empty")

    def _require_empty(self, complaint: str) -> None:
        if (
            not self.overwrite
            and self.path.is_dir()
            and any(not is_litter(p.name) for p in self.path.iterdir())
        ):
            raise UsageError(f"{self.path} {complaint}: choose another --out, or add --overwrite.")

    @_in_first_process
    def begin(self, identity: str) -> None:
        """Keep what an unfinished run did, if it had this very identity."""
        marker, versions = self._work / "identity", f"boneax {boneax.__version__} with JAX {version('jax')}"
        found = marker.read_text().partition("\n")[::2] if marker.exists() else (versions, "")
        if found != (versions, _digest(identity)):
            other = (
                "with other settings or data" if found[0] == versions else f"that only {found[0]} can resume"
            )
            self._require_empty(f"holds an unfinished run {other}")
            self._forget()
            write_atomically(marker, f"{versions}\n{_digest(identity)}".encode())

    @_in_first_process
    def holds(self, name: str) -> bool:
        return (self.path / name).exists()

    def checkpoint(self, name: str) -> Checkpoint:
        return Checkpoint(self._work / f"{_digest(name)}.safetensors")

    @_in_first_process
    def recall(self, step: str) -> Any:
        path = self._work / f"{_digest(step)}.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    @_in_first_process
    def remember(self, step: str, value: Any) -> None:
        write_atomically(self._work / f"{_digest(step)}.json", json.dumps(value, default=_plain).encode())

    def finish(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Write everything aside first, so that a full disk replaces nothing."""
        if not is_first_process():
            collections.deque(files, maxlen=0)  # making them may be work that all must share
            return
        staged, names = self.path / ".staged", []
        try:
            for name, content in files:
                write_atomically(staged / name, content)
                names.append(name)
            write_atomically(staged / _WRITTEN, json.dumps(names).encode())
            self._remove_earlier()
            for name in (*names, _WRITTEN):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).replace(self.path / name)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self._forget()

    def _remove_earlier(self) -> None:
        """What an earlier command wrote here, and nothing of the user's."""
        listing = self.path / _WRITTEN
        for name in json.loads(listing.read_bytes()) if listing.exists() else ():
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)

    def _forget(self) -> None:
        if (self._work / "identity").exists():
            shutil.rmtree(self._work)


def _fresh(name: str) -> str:
    stem, number = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}", 1
    path = Path("runs", stem)
    while path.exists():
        number += 1
        path = Path("runs", f"{stem}-{number}")
    return str(path)
