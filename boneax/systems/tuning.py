"""Fine-tune one backbone on images streamed from disk."""

import math
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from boneax.backbones import Backbone, finetune
from boneax.imaging.augmentation import augmenter
from boneax.settings.recipe import Recipe
from boneax.systems import extraction, head


def tune(
    recipe: Recipe,
    seed: int,
    backbone: Backbone,
    paths: Sequence[Path],
    targets: head.Targets,
    checkpoint: finetune.Checkpoint | None,
) -> finetune.Tuned:
    """The first inner fold validates, and the others train."""
    config, labels, own = recipe.network, targets.labels, zlib.crc32(backbone.name.encode())
    fitting, validation = np.flatnonzero(targets.inner != 0), np.flatnonzero(targets.inner == 0)

    def stream(rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        decoded = extraction.prepared(
            recipe, [paths[row] for row in rows], config.image_size, config.batch_size
        )
        for index, images in enumerate(decoded):
            yield images, labels[rows[index * config.batch_size :][: len(images)]]

    def shuffled(epoch: int, first: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return stream(
            np.random.default_rng([seed, own, epoch]).permutation(fitting)[first * config.batch_size :]
        )

    counts = np.bincount(labels[fitting], minlength=targets.classes)
    return finetune.fit(
        jax.random.fold_in(jax.random.key(seed), own),
        backbone,
        shuffled,
        lambda: stream(validation),
        classes=targets.classes,
        batch_size=config.batch_size,
        steps_per_epoch=math.ceil(len(fitting) / config.batch_size),
        epochs=config.epochs,
        learning_rate=config.learning_rate,
        patience=config.patience,
        class_weights=1 / np.maximum(counts, 1) if recipe.class_weights == "balanced" else None,
        augment=augmenter(config.augment),
        dropout=config.dropout,
        stages=config.unfreeze,
        checkpoint=checkpoint,
    )
