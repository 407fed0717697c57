"""Train recipes on parts of one data set, computing once what they have in common."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from boneax import anfis
from boneax.anfis.rows import INNER_FOLDS
from boneax.backbones import Backbone, finetune
from boneax.data import Dataset
from boneax.errors import UsageError
from boneax.evaluation.splits import inner_folds
from boneax.imaging.augmentation import augmenter
from boneax.learners import calibration, svm
from boneax.settings.recipe import Recipe
from boneax.systems import decision, extraction, head
from boneax.systems.extraction import Features
from boneax.systems.model import ALL_GROUPS, Model, joined
from boneax.systems.shelf import Shelf

T = TypeVar("T")
Rows = Int[np.ndarray, " rows"]


class Fitted(NamedTuple):
    model: Model
    features: Features
    """Of every row of the data set, as this model sees them."""
    chosen: dict[str, Any]
    curves: head.Curves
    merit: tuple[float, float]
    """On held-out training rows."""


def _once(memory: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    if key not in memory:
        memory[key] = compute()
    return memory[key]


def check(recipe: Recipe, seed: int, dataset: Dataset, classes: Sequence[str], shelf: Shelf | None) -> None:
    """Refuse now what would fail after the long work. The backbone is checked only if there is a shelf."""
    decision.positive_class(recipe.decision, classes)
    if recipe.classifier == "anfis":
        anfis.check(recipe.anfis, len(dataset), inputs=1)
    width = len(dataset.feature_names)
    if dataset.paths is not None:
        backbone = shelf and shelf.backbone(recipe, seed)
        if backbone and recipe.network.image_size < (side := backbone.network.smallest_side):
            raise UsageError(
                f"The images are too small for --backbone={backbone.name}: give --image_size={side} or more."
            )
        width = sum(
            len(extraction.names(group, backbone.width if backbone else 1)) for group in recipe.features
        )
    if recipe.classifier == "anfis":
        anfis.check(recipe.anfis, len(dataset), head.reduced_width(recipe, width))


@dataclass
class Fitter:
    system: str
    dataset: Dataset
    classes: tuple[str, ...]
    labels: Rows
    digests: Sequence[str]
    shelf: Shelf
    _for_all_rows: dict[Hashable, Any] = field(default_factory=dict)
    _for_these_rows: dict[Hashable, Any] = field(default_factory=dict)
    _these_rows: Hashable = None

    def fit(self, recipe: Recipe, seed: int, rows: Rows, groups: Rows, *, for_saving: bool = False) -> Fitted:
        """Everything that learns or chooses sees `rows` only. `groups` numbers every row of the data set."""
        fits = (
            (change, self._fit(one, seed, rows, groups, for_saving)) for change, one in recipe.candidates()
        )
        change, best = max(fits, key=lambda fit: fit[1].merit)
        return best._replace(chosen=change | best.chosen)

    def _fit(self, recipe: Recipe, seed: int, rows: Rows, groups: Rows, for_saving: bool) -> Fitted:
        if (these := (seed, rows.tobytes(), groups.tobytes())) != self._these_rows:
            self._these_rows, self._for_these_rows = these, {}
        labels, key = self.labels[rows], jax.random.key(seed)
        inner = _once(
            self._for_these_rows, "inner", lambda: inner_folds(labels, groups[rows], INNER_FOLDS, seed)
        )
        targets = head.Targets(labels, len(self.classes), inner)
        backbone, features, sources, curves = self._features(recipe, seed, rows, targets)

        def fit_head(group: str) -> tuple[head.Params, head.Classifier]:
            table = joined(features, group)[rows]
            reduction = (sources, group, recipe.scaling, recipe.reduce, recipe.projection, recipe.selection)
            params = _once(
                self._for_these_rows, reduction, lambda: head.fit_reduction(key, recipe, table, targets)
            )
            classifier = head.fit_classifier(
                jax.random.fold_in(key, 1), recipe, head.reduce(params, table), targets
            )
            return params | {"classifier": classifier.params} | self._decision(
                recipe, classifier, targets
            ), classifier

        params, classifier = fit_head(ALL_GROUPS)
        heads = {ALL_GROUPS: params}
        if for_saving and recipe.group_classifiers and len(features) > 1:
            heads |= {group: fit_head(group)[0] for group in features}
        columns = tuple(self.dataset.feature_names) if self.dataset.paths is None else ()
        model = Model(self.system, recipe, self.classes, columns, self.dataset.synthetic, backbone, heads)
        cut = {"threshold": float(params["decision"]["threshold"])} if "decision" in params else {}
        known = self._unseen(recipe, classifier, targets)
        merit = svm.merit(classifier.held_out[known], labels[known])
        return Fitted(model, features, classifier.chosen | cut, curves + classifier.curves, merit)

    def finetunes(self, recipe: Recipe) -> bool:
        return recipe.finetunes and self.dataset.paths is not None

    def _unseen(self, recipe: Recipe, classifier: head.Classifier, targets: head.Targets) -> np.ndarray:
        """The rows whose held-out probabilities come from stages that did not train on them."""
        known = np.isfinite(classifier.held_out[:, 0])
        return known & (targets.inner == 0) if self.finetunes(recipe) else known

    def _decision(self, recipe: Recipe, classifier: head.Classifier, targets: head.Targets) -> head.Params:
        params, known = {}, self._unseen(recipe, classifier, targets)
        held_out, labels = classifier.held_out[known], targets.labels[known]
        if self.finetunes(recipe):
            # Features are too sure on images that the network trained on, so only the others may calibrate.
            params["recalibration"] = calibration.fit(head.log(held_out), labels)
            held_out = head.recalibrated(params["recalibration"], held_out)
        if (positive := decision.positive_class(recipe.decision, self.classes)) is not None:
            cut = decision.threshold(recipe.decision, labels == positive, held_out[:, positive])
            params["decision"] = {"positive": np.asarray(positive), "threshold": np.asarray(cut)}
        return params

    def _features(
        self, recipe: Recipe, seed: int, rows: Rows, targets: head.Targets
    ) -> tuple[Backbone | None, Features, Hashable, head.Curves]:
        """The backbone, the features, a key that tells them from any others, and fine-tuning's curves."""
        paths, memory = self.dataset.paths, self._for_all_rows
        if paths is None:
            return None, {"table": np.asarray(self.dataset.features)}, "table", []
        backbone, fingerprint = self.shelf.backbone(recipe, seed), self.shelf.fingerprint(recipe, seed)
        computations = {
            group: extraction.computation(recipe, group, fingerprint) for group in recipe.features
        }
        sources: tuple = tuple(computations.values())
        frozen = [group for group in recipe.features if not (group == "backbone" and recipe.finetunes)]
        if new := {group: computations[group] for group in frozen if computations[group] not in memory}:
            found = extraction.extract_cached(recipe, backbone, new, paths, self.digests)
            memory |= {computations[group]: table for group, table in found.items()}
        features, curves = {group: memory[computations[group]] for group in frozen}, []
        if backbone and recipe.finetunes:
            tuning = (computations["backbone"], recipe.network, recipe.class_weights)
            start, key = backbone, jax.random.fold_in(jax.random.key(seed), 2)
            tuned = _once(
                self._for_these_rows, tuning, lambda: self._finetune(key, recipe, start, rows, targets)
            )
            backbone, features["backbone"], history = tuned
            sources, curves = (sources, tuning), [("fine-tuning", history)]
        return backbone, {group: features[group] for group in recipe.features}, sources, curves

    def _finetune(
        self, key: PRNGKeyArray, recipe: Recipe, backbone: Backbone, rows: Rows, targets: head.Targets
    ) -> tuple[Backbone, np.ndarray, dict[str, list[float]]]:
        config, paths = recipe.network, self.dataset.paths or ()
        fitting, validation = rows[targets.inner != 0], rows[targets.inner == 0]

        def stream(order: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            decoded = extraction.prepared(
                recipe, [paths[row] for row in order], [config.image_size], config.batch_size
            )
            for index, (images,) in enumerate(decoded):
                yield images, self.labels[order[index * config.batch_size :][: len(images)]]

        counts = np.bincount(self.labels[fitting], minlength=targets.classes)
        shuffle_key, key = jax.random.split(key)
        tuned = finetune.fit(
            key,
            backbone,
            lambda epoch: stream(
                np.asarray(jax.random.permutation(jax.random.fold_in(shuffle_key, epoch), fitting))
            ),
            lambda: stream(validation),
            classes=targets.classes,
            steps_per_epoch=math.ceil(len(fitting) / config.batch_size),
            epochs=config.epochs,
            learning_rate=config.learning_rate,
            class_weights=1 / np.maximum(counts, 1) if recipe.class_weights == "balanced" else None,
            augment=augmenter(config.augment),
            patience=config.patience,
        )
        features = extraction.extract(recipe, tuned.backbone, ["backbone"], paths)["backbone"]
        return tuned.backbone, features, tuned.history
