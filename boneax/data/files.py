"""Listing folders and writing files."""

import contextlib
import os
import uuid
from pathlib import Path

from boneax.errors import UsageError

MAX_FILES = 1_000_000
_LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "dicomdir", "icon\r", "__macosx", "@eadir"}
_LITTER |= {"$recycle.bin", "system volume information", "lost+found"}


def is_litter(name: str) -> bool:
    """Whether an operating system, an office program or a DICOM export left this file or folder."""
    return name.lower() in _LITTER or name.startswith((".", "~$")) or name.endswith("Zone.Identifier")


def list_files(root: Path) -> list[str]:
    """Every file under `root` but litter, as sorted relative paths with forward slashes."""
    found: list[str] = []
    pending: list[tuple[Path, str, tuple[Path, ...]]] = [(root, "", ())]
    while pending:
        folder, prefix, ancestors = pending.pop()
        if (real := folder.resolve()) in ancestors:  # a link back up the tree
            continue
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_litter(entry.name):
                    continue
                if entry.is_dir():
                    pending.append((folder / entry.name, f"{prefix}{entry.name}/", (*ancestors, real)))
                else:
                    found.append(prefix + entry.name)
        if len(found) > MAX_FILES:
            raise UsageError(f"{root} holds more than {MAX_FILES:,} files: name a folder with fewer.")
    return sorted(found)


def write_atomically(path: str | Path, content: bytes) -> None:
    """Afterwards `path` holds all of `content` or, on an error, what it held before."""
    path = Path(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UsageError(
            f"Can't write {path} ({error.strerror}): free some space or choose another folder."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
