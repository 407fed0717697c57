"""Whole slides: reading them, finding their tissue, and the areas and outlines of classified tiles."""

from boneax.data.slide_files import is_slide

__all__ = ["is_slide"]
