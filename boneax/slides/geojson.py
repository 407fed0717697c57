"""Tiles as objects for QuPath 0.4 and later."""

import json
from collections.abc import Sequence

from boneax.slides.class_map import ClassMap


def for_qupath(tiles: ClassMap, classes: Sequence[str], colours: Sequence[Sequence[int]]) -> bytes:
    """In the pixels of level 0 from the scanned area's top left corner, which is QuPath's origin too."""
    features = []
    for tile, (left, top, right, bottom) in enumerate(tiles.outlines):
        ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
        number = tiles.predicted[tile]
        measurements = {f"p_{name}": p for name, p in zip(classes, tiles.probabilities[tile], strict=True)}
        measurements |= {"tissue_mm2": tiles.tissue[tile], "unfamiliar": tiles.unfamiliar[tile]}
        properties = {
            "objectType": "tile",
            "classification": {"name": classes[number], "color": colours[number]},
            "measurements": {name: float(f"{float(value):.6g}") for name, value in measurements.items()},
        }
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append(json.dumps({"type": "Feature", "geometry": geometry, "properties": properties}))
    return ('{"type": "FeatureCollection", "features": [\n' + ",\n".join(features) + "\n]}\n").encode()
