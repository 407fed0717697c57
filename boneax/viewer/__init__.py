"""One local page that shows what a model makes of an image, and why."""

from boneax.viewer.server import serve

__all__ = ["serve"]
