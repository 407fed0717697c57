"""A template and its figures into one page that opens offline, and the figures again as vector files."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from boneax.report import figures, tables

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("boneax.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def _inline(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def photograph(image: np.ndarray) -> str:
    content = io.BytesIO()
    Image.fromarray(image).save(content, "JPEG", quality=92)
    return _inline("jpeg", content.getvalue())


def page(template: str, **context: Any) -> bytes:
    text = _TEMPLATES.get_template(template).render(tables=tables, photograph=photograph, **context)
    return text.encode(errors="backslashreplace")


def files(template: str, drawn: Mapping[str, Figure], **context: Any) -> dict[str, bytes]:
    vectors = {
        (name, kind): figures.rendered(figure, kind)
        for name, figure in drawn.items()
        for kind in ("svg", "pdf")
    }
    inline = {name: _inline("svg+xml", vectors[name, "svg"]) for name in drawn}
    named = {f"figures/boneax-{name}.{kind}": content for (name, kind), content in vectors.items()}
    return named | {"report.html": page(template, figures=inline, **context)}
