"""Explanations on a page: the worst mistakes in a report, or every image of a prediction."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from boneax.report import rendering
from boneax.systems.explanation import Explanation, Fired, Method

PAGE = "explanations.html"


class Card(NamedTuple):
    """One image, with its pictures as addresses."""

    name: str
    label: str
    predicted: str
    probability: float
    unfamiliar: bool
    pictures: dict[str, str]
    rules: list[Fired]
    methods: dict[str, Method]


def _pictures(explanation: Explanation) -> dict[str, np.ndarray]:
    return explanation.pictures | {f"evidence in {n}": one for n, one in explanation.heat_maps.items()}


def card(
    name: str,
    label: str,
    explanation: Explanation,
    classes: Sequence[str],
    address: Callable[[str, np.ndarray], str] = lambda _, picture: rendering.photograph(picture),
) -> Card:
    return Card(
        name,
        label,
        classes[explanation.predicted],
        float(explanation.probabilities[explanation.predicted]),
        explanation.unfamiliar,
        {stage: address(stage, picture) for stage, picture in _pictures(explanation).items()},
        explanation.rules,
        {group: one._replace(picture=np.empty(0)) for group, one in explanation.methods.items()},
    )


def files(
    explained: Iterable[tuple[str, str, Explanation]], classes: Sequence[str], metrics: Mapping[str, Any]
) -> Iterator[tuple[str, bytes]]:
    """Each image's pictures as it comes, so that none are held, and last the page that shows them."""
    cards = []
    for number, (name, label, explanation) in enumerate(explained, start=1):
        stem = f"explanations/{number:04}-{_plain(PurePath(name).stem)}"
        cards.append(card(name, label, explanation, classes, lambda stage, _: f"{stem}-{_plain(stage)}.png"))  # noqa: B023
        for stage, picture in _pictures(explanation).items():
            content = io.BytesIO()
            Image.fromarray(picture).save(content, "PNG", compress_level=1)
            yield cards[-1].pictures[stage], content.getvalue()
    yield PAGE, rendering.page(PAGE, cards=cards, classes=classes, metrics=metrics)


def _plain(name: str) -> str:
    """Safe in a file's name and in an address, on any system."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name)[:60]
