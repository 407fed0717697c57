"""Filters and measurements on arrays of pixels. Nothing here touches a file."""
