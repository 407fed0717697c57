"""A network with its weights."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import ArrayLike, Float, Real

from boneax.backbones.catalogue import Normalisation
from boneax.backbones.convolution import Maps, suits_winograd, winograd_kernel
from boneax.backbones.dinov2 import DINOv2
from boneax.backbones.layers import Activations, Network
from boneax.errors import UsageError

Images = Real[ArrayLike, "batch height width 3"]
Weights = Mapping[str, Array]

LARGEST_CPU_BATCH = 16
GPU_BATCH_FACTOR = 16


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Backbone:
    """A pytree of weights: pass it through `jit` and `grad`. Images are RGB, from 0 to 255."""

    name: str = dataclasses.field(metadata={"static": True})
    network: Network = dataclasses.field(metadata={"static": True}, repr=False)
    normalisation: Normalisation = dataclasses.field(metadata={"static": True})
    params: Weights = dataclasses.field(repr=False)
    batch_stats: Weights = dataclasses.field(repr=False)
    depths: int = dataclasses.field(default=0, metadata={"static": True})
    """The features are followed by the mean of each of this many last stages."""

    @cached_property
    def width(self) -> int:
        """The number of features."""
        if not self.depths:
            return self.network.width
        image = np.zeros((1, self.network.smallest_side, self.network.smallest_side, 3), np.uint8)
        return jax.eval_shape(Backbone.apply, self, image)["features"].shape[1]

    @property
    def description(self) -> dict[str, Any]:
        """What `restore` needs beside the arrays."""
        return describe(self.name, self.network, self.normalisation, self.depths)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(array) for name, array in {**self.params, **self.batch_stats}.items()}

    def apply(self, images: Images, perturbation: Maps | None = None) -> Activations:
        """The named activations, as a pure function.

        `perturbation` is added to `feature_map`: differentiate at zero for the gradient there.
        """
        extra = {} if perturbation is None else {"perturbations": {"feature_map": perturbation}}
        return self._deepened(self._run(images, extra))

    def apply_in_training(
        self, images: Images, mask: Float[Array, " batch"], trained: Iterable[str]
    ) -> tuple[Activations, Weights]:
        """`apply`, and the new running statistics. `trained` batch norms use the images whose mask is 1."""
        batch = {"mask": mask, "trained": frozenset(trained)}
        activations, changed = self._run(images, {"batch": batch}, mutable="batch_stats")
        return self._deepened(activations), changed["batch_stats"]

    def features(self, images: Images) -> Float[np.ndarray, "batch features"]:
        """The features of any number of images, compiled once for each image size."""
        images = np.asarray(images)
        self._check(images.shape)
        images = images if images.dtype == np.uint8 else images.astype(np.float32, copy=False)
        on_cpu = jax.default_backend() == "cpu"
        size = self._batch_size(*images.shape[1:3]) * (1 if on_cpu else GPU_BATCH_FACTOR)
        transformed = self._winograd_kernels if on_cpu else {}
        with jax.default_matmul_precision(None if on_cpu else "highest"):  # a GPU would round to TF32
            batches = [
                _features(self, transformed, filled(images[start : start + size], size))
                for start in range(0, len(images), size)
            ]
        return np.concatenate([np.empty((0, self.width), np.float32), *batches])[: len(images)]

    def _batch_size(self, height: int, width: int) -> int:
        """A power of two, so that it divides the batches in which callers stream images."""
        fitting = self.network.cpu_batch * 224**2 / (height * width)
        return min(2 ** max(round(math.log2(fitting)), 0), LARGEST_CPU_BATCH)

    @cached_property
    def _winograd_kernels(self) -> Weights:
        wide = {name: kernel for name, kernel in self.params.items() if suits_winograd(kernel.shape)}
        return {name: winograd_kernel(kernel) for name, kernel in wide.items()}

    def _deepened(self, activations: Activations) -> Activations:
        stages = [maps for name, maps in activations.items() if name.startswith("stage")]
        means = [maps.mean((1, 2)) for maps in stages[::-1][: self.depths]]
        return activations | {"features": jnp.concatenate([activations["features"], *means], axis=1)}

    def _run(self, images: Images, collections: dict[str, Any], **options: Any) -> Any:
        self._check(np.shape(images))
        mean, std = 255 * np.array(self.normalisation, np.float32).reshape(2, 1, 1, 1, 3)
        variables = {"params": self.params, "batch_stats": self.batch_stats, **collections}
        return self.network.apply(variables, (jnp.asarray(images, jnp.float32) - mean) / std, **options)

    def _check(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 4 or shape[3] != 3:
            raise UsageError(f"The images have shape {shape}: give RGB images as (N, height, width, 3).")
        if min(shape[1:3]) < (side := self.network.smallest_side):
            raise UsageError(
                f"Images of {shape[1]}×{shape[2]} pixels are too small for --backbone={self.name}: "
                f"give at least {side}×{side}."
            )


@jax.jit
def _features(backbone: Backbone, transformed: Weights, images: Images) -> Array:
    return backbone._deepened(backbone._run(images, {"winograd": transformed}))["features"]


def filled(rows: np.ndarray, size: int) -> np.ndarray:
    """`rows`, repeated up to `size` of them, so that a short batch has the compiled shape."""
    return rows if len(rows) == size else rows[np.arange(size) % len(rows)]


def describe(name: str, network: Network, normalisation: Normalisation, depths: int = 0) -> dict[str, Any]:
    return {
        "name": name,
        "depths": depths,
        # The name says all, except in the one family whose size comes with its checkpoint.
        "architecture": dataclasses.asdict(network.config) if isinstance(network, DINOv2) else {},
        "normalisation": {"mean": list(normalisation.mean), "std": list(normalisation.std)},
    }
