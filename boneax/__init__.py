"""Bone image classification in JAX."""

from boneax.configuration import configure

__all__ = ["configure"]
__version__ = "0.1.0"
