"""The folder that a command writes. Earlier results stay whole until new ones are ready."""

import hashlib
import json
import math
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from boneax.data.files import is_litter, write_atomically
from boneax.errors import UsageError
from boneax.settings.commands import Command

_UNFINISHED = "unfinished"
_OPTIONAL = ("metrics.json", "report.html", "variants.csv", "variants.tex", "rules.txt", "skipped.csv")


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


class Folder:
    def __init__(self, settings: Command, name: str, *, resumable: bool = False) -> None:
        """Refuses at once a folder that holds other things. Nothing is written yet."""
        self.overwrite = settings.overwrite
        self.path = Path(settings.out).expanduser() if settings.out else _fresh(name)
        self._work = self.path / _UNFINISHED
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

    def begin(self, identity: str) -> None:
        """Keep what an unfinished run did, if it had this very identity."""
        marker = self._work / "identity"
        if not (marker.exists() and marker.read_text() == _digest(identity)):
            self._require_empty("holds an unfinished run with other settings, data or version")
            self._forget()
            write_atomically(marker, _digest(identity).encode())

    def recall(self, step: str) -> Any:
        path = self._work / f"{_digest(step)}.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    def remember(self, step: str, value: Any) -> None:
        write_atomically(self._work / f"{_digest(step)}.json", json.dumps(value, default=_plain).encode())

    def finish(self, files: Mapping[str, bytes]) -> None:
        """Write everything aside first, so that a full disk replaces nothing."""
        staged = self.path / ".staged"
        try:
            for name, content in files.items():
                write_atomically(staged / name, content)
            for stale in (*(self.path / name for name in _OPTIONAL), *self.path.glob("figures/boneax-*")):
                stale.unlink(missing_ok=True)
            for name in files:
                (self.path / name).parent.mkdir(exist_ok=True)
                (staged / name).replace(self.path / name)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self._forget()

    def _forget(self) -> None:
        if (self._work / "identity").exists():
            shutil.rmtree(self._work)


def _fresh(name: str) -> Path:
    stem, number = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}", 1
    path = Path("runs", stem)
    while path.exists():
        number += 1
        path = Path("runs", f"{stem}-{number}")
    return path
