"""Grad-CAM (Selvaraju et al. 2017): each channel of a map, weighted by its mean gradient.

It takes two steps, so that any classifier can sit between them, and the network runs only once.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from boneax.backbones.backbone import Backbone
from boneax.backbones.convolution import Maps


class Pass(NamedTuple):
    features: Float[Array, "1 features"]
    maps: list[Maps]
    """The last feature map, then the stages that add features of their own."""
    pullback: Any
    """From a gradient on the features to one on each of `maps`."""


@jax.jit
def forward(backbone: Backbone, image: Real[ArrayLike, "height width 3"]) -> Pass:
    plain, images = dataclasses.replace(backbone, depths=0), jnp.asarray(image)[None]
    activations = plain.apply(images)
    stages = [maps for name, maps in activations.items() if name.startswith("stage")][::-1][: backbone.depths]

    def features(perturbation: Maps, stages: list[Maps]) -> Array:
        return jnp.hstack([plain.apply(images, perturbation)["features"], *(s.mean((1, 2)) for s in stages)])

    found, pullback = jax.vjp(features, jnp.zeros_like(activations["feature_map"]), stages)
    return Pass(found, [activations["feature_map"], *stages], pullback)


@jax.jit
def evidence(found: Pass, gradient: Float[ArrayLike, "1 features"]) -> Float[Array, "rows columns"]:
    """How much each place adds to the score whose `gradient` this is, on the last feature map's grid."""
    on_last, on_stages = found.pullback(jnp.asarray(gradient, jnp.float32))
    parts = [
        jnp.sum(maps * slopes.sum((1, 2), keepdims=True), axis=3)[0]
        for maps, slopes in zip(found.maps, [on_last, *on_stages], strict=True)
    ]
    return jnp.sum(jnp.stack([jax.image.resize(part, parts[0].shape, "linear") for part in parts]), axis=0)
