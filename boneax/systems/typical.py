"""The training images that fire each rule most strongly.

They are listed beside the model and not in it, so that a model can be shared without its files' names.
"""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boneax.data.survey import survey
from boneax.systems.explanation import rule_strengths
from boneax.systems.extraction import Features
from boneax.systems.model import Model

FILE = "typical.json"
EACH = 4


def listing(
    model: Model, saved: bytes, features: Features, paths: Sequence[Path], digests: Sequence[str]
) -> bytes:
    """For each rule, training images in which it is the strongest. `saved` is the model's file."""
    strengths, distinct = rule_strengths(model, features), np.unique(digests, return_index=True)[1]
    rules = {}
    for rule, column in enumerate(strengths.T):
        own = distinct[strengths[distinct].argmax(axis=1) == rule]
        best = own[np.argsort(-column[own], kind="stable")[:EACH]]
        rules[rule + 1] = [{"path": str(paths[row].absolute()), "pixels": digests[row]} for row in best]
    return json.dumps({"model": zlib.crc32(saved), "rules": rules}, indent=1).encode()


def at_hand(model_path: Path) -> dict[int, list[Path]]:
    """By rule number, those that are still on disk with the same pixels."""
    listed = Path(model_path).with_name(FILE)
    stored = json.loads(listed.read_bytes()) if listed.is_file() else None
    if not stored or stored["model"] != zlib.crc32(Path(model_path).read_bytes()):
        return {}
    found = {}
    for rule, entries in stored["rules"].items():
        paths = [Path(entry["path"]) for entry in entries]
        checks = zip(paths, survey(paths), entries, strict=True)
        found[int(rule)] = [path for path, finding, entry in checks if finding.digest == entry["pixels"]]
    return found
