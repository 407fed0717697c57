"""A look at every image before the long work: what is wrong with it, or a digest of its pixels."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL
from PIL import Image

from boneax import progress
from boneax.data import images
from boneax.data.batching import THREADS, map_ahead
from boneax.data.cache import Store

_TOPIC = f"pixel digests by Pillow {PIL.__version__}"
_CHUNK = 512  # files between writes to the cache, so that an interrupted survey keeps its work


class Finding(NamedTuple):
    """One of the two is "". Images have equal digests when `images.read` gives equal arrays."""

    digest: str = ""
    problem: str = ""


def survey(paths: Sequence[Path]) -> list[Finding]:
    """A finding for each path. A sound file is decoded once, then known by the hash of its bytes."""
    store = Store()
    findings: list[Finding] = []
    with progress.task("Checking images", len(paths)) as advance:
        for start in range(0, len(paths), _CHUNK):
            findings += _survey_chunk(paths[start : start + _CHUNK], store, advance)
    return findings


def _survey_chunk(paths: Sequence[Path], store: Store, advance: progress.Advance) -> list[Finding]:
    hashes = list(map_ahead(_file_hash, paths, 4 * THREADS))
    known = store.get(_TOPIC, hashes)
    findings = [Finding(known.get(file_hash, b"").decode()) for file_hash in hashes]
    unknown = [row for row, finding in enumerate(findings) if not finding.digest]
    advance(len(paths) - len(unknown))
    learnt = {}
    examined = map_ahead(_examine, [paths[row] for row in unknown], 4 * THREADS)
    for row, (file_hash, finding) in zip(unknown, examined, strict=True):
        findings[row] = finding
        # Problems aren't remembered: installing a decoder can mend one.
        if finding.digest:
            learnt[file_hash] = finding.digest.encode()
        advance(1)
    store.put(_TOPIC, learnt)
    return findings


def _file_hash(path: Path) -> str:
    try:
        return hashlib.sha256(images.file_content(Path(path))).hexdigest()
    except images.UnreadableImage:
        return ""


def _examine(path: Path) -> tuple[str, Finding]:
    # Hashed again with the very bytes that are decoded, in case the file has changed meanwhile.
    try:
        content = images.file_content(Path(path))
        return hashlib.sha256(content).hexdigest(), Finding(digest=_pixel_digest(images.decode(content)))
    except images.UnreadableImage as error:
        return "", Finding(problem=error.reason)


def _pixel_digest(image: Image.Image) -> str:
    if image.mode == "RGB" and _is_grey(image.resize((8, 8), Image.Resampling.NEAREST)) and _is_grey(image):
        image = image.getchannel("R")
    digest = hashlib.sha256(f"{image.mode} {image.size}".encode())
    digest.update(image.tobytes())
    return digest.hexdigest()


def _is_grey(image: Image.Image) -> bool:
    red, green, blue = map(np.asarray, image.split())
    return np.array_equal(red, green) and np.array_equal(red, blue)
