"""From files to a `Dataset`, and from its paths to pixels. Nothing here needs JAX."""

from boneax.data.dataset import Dataset
from boneax.data.loading import load

__all__ = ["Dataset", "load"]
