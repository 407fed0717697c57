"""A template and its pictures into one page that opens offline."""

import base64
import io
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from boneax.report import tables

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("boneax.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def inline(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def photograph(image: np.ndarray) -> str:
    content = io.BytesIO()
    Image.fromarray(image).save(content, "JPEG", quality=92)
    return inline("jpeg", content.getvalue())


def page(template: str, **context: Any) -> bytes:
    text = _TEMPLATES.get_template(template).render(tables=tables, photograph=photograph, **context)
    return text.encode(errors="backslashreplace")
