"""A network with its weights."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.typing import DTypeLike
from jaxtyping import ArrayLike, Float, Real

from boneax import devices
from boneax.backbones.catalogue import Normalisation
from boneax.backbones.convolution import Maps, suits_winograd, winograd_kernel
from boneax.backbones.dinov2 import DINOv2
from boneax.backbones.layers import Activations, Network
from boneax.errors import UsageError

Images = Real[ArrayLike, "batch height width 3"]
Weights = Mapping[str, Array]

LARGEST_CPU_BATCH = 16
GPU_BATCH = 64  # images of 224×224
LARGEST_GPU_BATCH = 256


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
    precision: str = dataclasses.field(default="float32", metadata={"static": True})
    """Of the operands of the products in `features`. Their sums, and all else, stay in float32."""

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
        return describe(self.name, self.network, self.normalisation, self.depths) | {
            "precision": self.precision
        }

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
        self,
        images: Images,
        mask: Float[Array, " batch"],
        trained: Iterable[str],
        dtype: DTypeLike = jnp.float32,
        axes: tuple[str, ...] = (),
    ) -> tuple[Activations, Weights]:
        """`apply` in `dtype`, and the new running statistics.

        `trained` batch norms use the images whose mask is 1, on all the devices along `axes`.
        """
        batch = {"mask": mask, "trained": frozenset(trained), "axes": axes}
        # Vectors are cast where they are used, so that batch norms keep theirs in float32.
        params = {name: w.astype(dtype) if w.ndim > 1 else w for name, w in self.params.items()}
        activations, changed = self._run(
            images, {"batch": batch, "params": params}, dtype, mutable="batch_stats"
        )
        return self._deepened(activations), changed["batch_stats"]

    def features(self, images: Images) -> Float[np.ndarray, "batch features"]:
        """The features of any number of images, on all the devices. One image alone takes one device."""
        (features,) = self.stream([images])
        return features

    def stream(self, batches: Iterable[Images]) -> Iterator[Float[np.ndarray, "batch features"]]:
        """`features` of each batch, with the next already on the device. The first sets the compiled size."""
        begun: list[tuple[list[Array], int]] = []
        size = 0
        for images in map(np.asarray, batches):
            self._check(images.shape)
            size = size or self._compiled_size(*images.shape[:3])
            begun.append((self._begin(images, size), len(images)))
            if len(begun) > 1:
                yield self._fetch(*begun.pop(0))
        yield from itertools.starmap(self._fetch, begun)

    def batch_size(self, side: int) -> int:
        """How many square images the devices take at once: a power of two for each."""
        return self._per_device(side * side) * jax.device_count()

    def _per_device(self, pixels: int) -> int:
        on_cpu = jax.default_backend() == "cpu"
        at_224, largest = (
            (self.network.cpu_batch, LARGEST_CPU_BATCH) if on_cpu else (GPU_BATCH, LARGEST_GPU_BATCH)
        )
        return min(2 ** max(round(math.log2(at_224 * 224**2 / pixels)), 0), largest)

    def _compiled_size(self, count: int, height: int, width: int) -> int:
        """A CPU's batches are small anyway. A GPU's shrink, by halves, to fit a few images."""
        if count == 1:
            return 1
        share = self._per_device(height * width)
        if jax.default_backend() != "cpu":
            share = min(share, 2 ** ((count - 1) // jax.device_count()).bit_length())
        return share * jax.device_count()

    def _begin(self, images: np.ndarray, size: int) -> list[Array]:
        """Queues the work, and does not wait for it."""
        images = images if images.dtype == np.uint8 else images.astype(np.float32, copy=False)
        mesh = devices.mesh() if size > 1 else None
        weights = self._frozen if mesh is None else self._on_every_device
        parts = (filled(images[start : start + size], size) for start in range(0, len(images), size))
        return [_features(weights, devices.split(part, mesh), mesh) for part in parts]

    def _fetch(self, parts: list[Array], count: int) -> np.ndarray:
        return np.concatenate(parts)[:count] if parts else np.empty((0, self.width), np.float32)

    @cached_property
    def _on_every_device(self) -> tuple["Backbone", Weights]:
        return devices.replicated(self._frozen, devices.mesh())

    @cached_property
    def _frozen(self) -> tuple["Backbone", Weights]:
        """The weights as `features` multiplies by them, and the Winograd forms of the wide kernels."""
        on_cpu, params = jax.default_backend() == "cpu", self.params
        wide = {name: winograd_kernel(w) for name, w in params.items() if on_cpu and suits_winograd(w.shape)}
        # Depthwise kernels and position embeddings take part in no matrix product.
        multiplied = {name: w for name, w in params.items() if w.ndim in (2, 4) and w.shape[-2] > 1}
        rounded = {
            name: w.astype(self.precision) for name, w in multiplied.items() if w.dtype != self.precision
        }
        return dataclasses.replace(self, params={**params, **rounded}), wide

    def _deepened(self, activations: Activations) -> Activations:
        stages = [maps for name, maps in activations.items() if name.startswith("stage")]
        means = [maps.mean((1, 2)) for maps in stages[::-1][: self.depths]]
        return activations | {"features": jnp.concatenate([activations["features"], *means], axis=1)}

    def _run(
        self, images: Images, collections: dict[str, Any], dtype: DTypeLike = jnp.float32, **options: Any
    ) -> Any:
        self._check(np.shape(images))
        mean, std = 255 * np.array(self.normalisation, np.float32).reshape(2, 1, 1, 1, 3)
        variables = {"params": self.params, "batch_stats": self.batch_stats, **collections}
        normalised = (jnp.asarray(images, jnp.float32) - mean) / std
        with unrounded(dtype):
            return self.network.apply(variables, normalised.astype(dtype), **options)

    def _check(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 4 or shape[3] != 3:
            raise UsageError(f"The images have shape {shape}: give RGB images as (N, height, width, 3).")
        if min(shape[1:3]) < (side := self.network.smallest_side):
            raise UsageError(
                f"Images of {shape[1]}×{shape[2]} pixels are too small for --backbone={self.name}: "
                f"give at least {side}×{side}."
            )


@partial(jax.jit, static_argnames="mesh")
def _features(weights: tuple[Backbone, Weights], images: Images, mesh: Mesh | None) -> Array:
    def of_share(weights: tuple[Backbone, Weights], images: Images) -> tuple[Array, None]:
        backbone, transformed = weights
        return backbone._deepened(backbone._run(images, {"winograd": transformed}))["features"], None

    return devices.by_shares(of_share, mesh)(weights, images)[0]


def unrounded(dtype: DTypeLike) -> AbstractContextManager:
    """Within this, a GPU does not round the float32 operands of products to TF32."""
    would_round = jax.default_backend() != "cpu" and dtype == jnp.float32
    return jax.default_matmul_precision("highest" if would_round else None)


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
