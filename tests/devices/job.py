"""One process of a job: `python -m tests.devices.job FOLDER`. It saves what it found as `<its index>.npz`."""

import os
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxlib import _jax

from boneax import anfis, devices, eho
from boneax.backbones import Backbone, finetune, layers
from boneax.errors import UsageError
from boneax.imaging.augmentation import augmenter

RANDOM = np.random.default_rng(0)
IMAGES, LABELS = RANDOM.integers(0, 256, (23, 16, 16, 3), np.uint8), np.arange(23) % 3
BATCH = 7  # no number of devices here divides it


class Small(layers.Network):
    """A full, a depthwise and a 1×1 convolution, quick to compile."""

    @property
    def width(self):
        return 6

    @nn.compact
    def __call__(self, x):
        x = nn.swish(layers.BatchNorm(name="first_norm")(layers.Conv(4, 3, 2, name="full")(x)))
        x = nn.swish(layers.BatchNorm(name="norm")(layers.Conv(4, 3, depthwise=True, name="depthwise")(x)))
        return self.pooled([x], layers.Conv(self.width, bias=True, name="last")(x))


def small_backbone():
    random = np.random.default_rng(1)
    arrays = {
        name: random.normal(tensor.mean, tensor.std, tensor.shape).astype(np.float32)
        for name, tensor in layers.blueprint(Small()).items()
    }
    statistics = {name: arrays.pop(name) for name in list(arrays) if name.endswith(layers.STATISTICS)}
    return Backbone("small", Small(), ((0.5,) * 3, (0.25,) * 3), *jax.device_put((arrays, statistics)))


class Stopped(Exception):
    pass


class OwnCheckpoint:
    """As a disk that no other process can see."""

    stored = None

    def save(self, arrays, facts):
        self.stored = arrays, jax.tree.map(lambda leaf: leaf, facts)

    def load(self):
        return self.stored


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def searches():
    x = RANDOM.normal(size=(60, 2))
    herd = anfis.Herd(clans=1, clan_size=7, generations=4)
    cheap = {"membership": "gaussian", "placement": "grid", "order": 0, "sharpness": (1.0,), "ridge": (0.1,)}
    config = anfis.Config(**cheap, trainer=("eho_memberships",), herd=herd)
    trained = anfis.fit(jax.random.key(0), config, x, np.sin(2 * x[:, :1]))
    return {"fitness": trained.curves[0][1]["fitness"], "outputs": anfis.apply(config, trained.params, x)}


def fine_tuning(backbone):
    checkpoint, stops = OwnCheckpoint(), [Stopped]
    batches = [(IMAGES[i : i + BATCH], LABELS[i : i + BATCH]) for i in range(0, len(IMAGES), BATCH)]

    def stream(epoch, first):
        for number, batch in list(enumerate(batches))[first:]:
            if (epoch, number) == (1, 2) and stops:
                raise stops.pop()
            yield batch

    # Each process has its own idea of when a checkpoint is due.
    finetune.CHECKPOINT_SECONDS = 1000 * jax.process_index()
    options = {"classes": 3, "batch_size": BATCH, "steps_per_epoch": 4, "epochs": 2, "patience": 2}
    options |= {"learning_rate": 1e-2, "augment": augmenter(("mirror",)), "dropout": 0.2}
    fit = partial(finetune.fit, jax.random.key(0), backbone, stream, lambda: batches[2:], **options)
    try:
        fit(checkpoint=checkpoint)
    except Stopped:
        stopped_at = devices.on_first(lambda: checkpoint.stored[0])
    tuned = fit(checkpoint=checkpoint)
    return {
        "state": flat(stopped_at),  # with Adam's moments, and so the gradients
        "history": flat(tuned.history),
        "weights": flat((tuned.backbone, tuned.head)),
        "tuned_features": tuned.backbone.features(IMAGES),
        "wrote": checkpoint.stored is not None,
    }


def agreement():
    def refuse():
        raise UsageError(f"Process {jax.process_index()} refuses.")

    try:
        devices.on_first(refuse)
    except UsageError as error:
        return {"refusal": str(error), "agreed": devices.on_first(lambda: [jax.process_index(), 0.5])}


def main(folder):
    if "SLURM_PROCID" in os.environ:
        # JAX has no setting for the address that a CPU's collectives listen on.
        _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
        devices.join()
    jax.config.update("jax_numpy_rank_promotion", "raise")
    backbone = small_backbone()
    found = searches() | fine_tuning(backbone) | agreement()
    found |= {
        "features": backbone.features(np.tile(IMAGES, (3, 1, 1, 1))),
        "alone": backbone.features(IMAGES[:1]),
    }
    mesh = devices.mesh()
    shares = devices.by_shares(lambda _, rows: (jnp.full(len(rows), len(rows)), None), mesh)
    found["share"] = jax.jit(shares)(None, devices.split(np.zeros(12), mesh))[0]
    found["scorers"] = scorers(mesh)
    np.savez(folder / f"{jax.process_index()}.npz", batch_size=backbone.batch_size(16), **found)


def scorers(mesh):
    """The least of −(the index of the device that scores an elephant): the last device must have work."""

    def fitness(x):
        return -1.0 * (0 if mesh is None else jax.lax.axis_index("herd")) + 0 * x[0]

    box = {"lower": np.zeros(1), "upper": 1, "clans": 1, "clan_size": 11}
    return (
        1
        - eho.minimize(
            fitness, jax.random.key(0), **box, generations=0, variant="random", mesh=mesh
        ).fitness.item()
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
