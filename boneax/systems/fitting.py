"""Train recipes on parts of one data set, computing once what they have in common."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from boneax import anfis
from boneax.anfis.rows import INNER_FOLDS
from boneax.backbones import Backbone, finetune
from boneax.data import Dataset, verdicts
from boneax.errors import UsageError
from boneax.evaluation.splits import inner_folds
from boneax.imaging.measures import GROUPS
from boneax.learners import calibration, familiarity, fusion, svm
from boneax.settings.recipe import APPEARANCE, Recipe
from boneax.systems import decision, extraction, head, panel, tuning
from boneax.systems.extraction import Features
from boneax.systems.model import ALL_GROUPS, Model, joined, traits
from boneax.systems.shelf import Shelf

Rows = Int[np.ndarray, " rows"]
FUSION_FOLDS = 7
"""A fusion has few parameters, so its networks give up only one part in this many for validation."""


class Fitted(NamedTuple):
    model: Model
    features: Features
    """Of every row of the data set, as this model sees them."""
    chosen: dict[str, Any]
    curves: head.Curves
    merit: tuple[float, float]
    """On held-out training rows."""


class _Extracted(NamedTuple):
    features: Features
    identity: Hashable
    backbones: dict[str, Backbone]
    voices: dict[str, Any]
    curves: head.Curves


def _once[T](memory: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    if key not in memory:
        memory[key] = compute()
    return memory[key]


def _ranges(table: head.Table, targets: head.Targets) -> np.ndarray:
    """Each class's minimum, quartiles and maximum of each feature. NaN for a class without rows."""
    ranges = np.full((targets.classes, table.shape[1], 5), np.nan, np.float32)
    for label in np.unique(targets.labels):
        ranges[label] = np.quantile(table[targets.labels == label], np.linspace(0, 1, 5), axis=0).T
    return ranges


def check(recipe: Recipe, seed: int, dataset: Dataset, classes: Sequence[str], shelf: Shelf | None) -> None:
    """Refuse now what would fail after the long work. The backbones are checked only if there is a shelf."""
    positive = decision.positive_class(recipe.decision, classes)
    if recipe.classifier == "anfis":
        anfis.check(recipe.anfis, len(dataset), inputs=1)
    if recipe.fuses and dataset.paths is None:
        raise UsageError(
            "Networks need images, and --data is a table of features: use train.dtbv or train.boic."
        )
    if recipe.fuses and recipe.fusion.use_reader:
        real = np.any(verdicts.numbered(dataset, classes, positive) >= 0)
        if real and recipe.fusion.simulated_reader is not None:
            raise UsageError("The data has a real reader's verdicts: leave --simulated_reader unset.")
    backbones = shelf.backbones(recipe, seed) if shelf and dataset.paths is not None else {}
    for name, backbone in backbones.items():
        if recipe.network.image_size < (side := backbone.network.smallest_side):
            raise UsageError(
                f"The images are too small for --backbone={name}: give --image_size={side} or more."
            )
    if recipe.classifier == "anfis":
        width = len(dataset.feature_names or extraction.names(recipe, backbones))
        anfis.check(recipe.anfis, len(dataset), head.reduced_width(recipe, width))


@dataclass
class Fitter:
    system: str
    dataset: Dataset
    classes: tuple[str, ...]
    labels: Rows
    digests: Sequence[str]
    shelf: Shelf
    checkpoint: Callable[[str], finetune.Checkpoint | None]
    """Where the fine-tuning with this name keeps its state."""
    _for_all_rows: dict[Hashable, Any] = field(default_factory=dict)
    _for_these_rows: dict[Hashable, Any] = field(default_factory=dict)
    _these_rows: str = ""

    def finetunes(self, recipe: Recipe) -> bool:
        return recipe.finetunes and self.dataset.paths is not None

    def fit(self, recipe: Recipe, seed: int, rows: Rows, groups: Rows, *, for_saving: bool = False) -> Fitted:
        """Everything that learns or chooses sees `rows` only. `groups` numbers every row of the data set."""
        these = f"{seed} {hashlib.sha256(rows.tobytes() + groups.tobytes()).hexdigest()}"
        if these != self._these_rows:
            self._these_rows, self._for_these_rows = these, {}
        fits = (
            (change, self._fit(one, seed, rows, groups, for_saving)) for change, one in recipe.candidates()
        )
        change, best = max(fits, key=lambda fit: fit[1].merit)
        return best._replace(chosen=change | best.chosen)

    def _fit(self, recipe: Recipe, seed: int, rows: Rows, groups: Rows, for_saving: bool) -> Fitted:
        labels, key, folds = (
            self.labels[rows],
            jax.random.key(seed),
            FUSION_FOLDS if recipe.fuses else INNER_FOLDS,
        )
        inner = _once(self._for_these_rows, folds, lambda: inner_folds(labels, groups[rows], folds, seed))
        targets = head.Targets(labels, len(self.classes), inner)
        extracted = self._extract(recipe, seed, rows, targets)
        features = extracted.features | ({panel.READER: self._verdicts(recipe, seed)} if recipe.fuses else {})
        training = {group: table[rows] for group, table in features.items()}

        def fit_head(group: str) -> tuple[head.Params, head.Classifier]:
            if recipe.fuses:
                params, classifier = {"voices": extracted.voices}, panel.fit(recipe, training, targets)
            else:
                table = joined(training, group)
                reduction = (
                    extracted.identity,
                    group,
                    recipe.scaling,
                    recipe.reduce,
                    recipe.classifier == "svm",
                    recipe.projection,
                    recipe.selection,
                )
                params = _once(
                    self._for_these_rows, reduction, lambda: head.fit_reduction(key, recipe, table, targets)
                )
                classifier = head.fit_classifier(
                    jax.random.fold_in(key, 1), recipe, head.reduce(params, table), targets
                )
            return params | {"classifier": classifier.params} | self._decision(
                recipe, classifier, targets
            ), classifier

        params, classifier = _once(self._for_these_rows, recipe, partial(fit_head, ALL_GROUPS))
        heads = {ALL_GROUPS: params | {"familiarity": familiarity.fit(*traits(recipe, training), inner)}}
        if self.dataset.paths is not None and not recipe.fuses:
            heads[ALL_GROUPS]["ranges"] = {g: _ranges(training[g], targets) for g in training if g in GROUPS}
            if for_saving and recipe.group_classifiers and len(recipe.groups) > 1:
                heads |= {group: fit_head(group)[0] for group in recipe.groups}
        columns = tuple(self.dataset.feature_names)
        model = Model(
            self.system, recipe, self.classes, columns, self.dataset.synthetic, extracted.backbones, heads
        )
        chosen = dict(classifier.chosen) | ({"threshold": model.threshold} if "decision" in params else {})
        known = self._unseen(recipe, classifier, targets)
        merit = svm.merit(classifier.held_out[known], labels[known])
        return Fitted(model, features, chosen, extracted.curves + classifier.curves, merit)

    def _verdicts(self, recipe: Recipe, seed: int) -> Rows:
        if not recipe.fusion.use_reader:
            return np.full(len(self.labels), verdicts.MISSING)
        if recipe.simulated_reader is not None:
            return fusion.simulated_verdicts(seed, self.labels, len(self.classes), recipe.simulated_reader)
        return verdicts.numbered(
            self.dataset, self.classes, decision.positive_class(recipe.decision, self.classes)
        )

    def _unseen(self, recipe: Recipe, classifier: head.Classifier, targets: head.Targets) -> np.ndarray:
        """The rows whose held-out probabilities come from stages that did not train on them."""
        known = np.isfinite(classifier.held_out[:, 0])
        return known & (targets.inner == 0) if self.finetunes(recipe) else known

    def _decision(self, recipe: Recipe, classifier: head.Classifier, targets: head.Targets) -> head.Params:
        params, known = {}, self._unseen(recipe, classifier, targets)
        held_out, labels = classifier.held_out[known], targets.labels[known]
        if self.finetunes(recipe) and not recipe.fuses:
            # Features are too sure on images that the network trained on, so only the others may calibrate.
            params["recalibration"] = calibration.fit(head.log(held_out), labels)
            held_out = head.recalibrated(params["recalibration"], held_out)
        if (positive := decision.positive_class(recipe.decision, self.classes)) is not None:
            cut = decision.threshold(recipe.decision, labels == positive, held_out[:, positive])
            params["decision"] = {"positive": np.asarray(positive), "threshold": np.asarray(cut)}
        return params

    def _extract(self, recipe: Recipe, seed: int, rows: Rows, targets: head.Targets) -> _Extracted:
        paths, memory = self.dataset.paths, self._for_all_rows
        if paths is None:
            return _Extracted({"table": np.asarray(self.dataset.features)}, "table", {}, {}, [])
        backbones, fingerprints = self.shelf.backbones(recipe, seed), self.shelf.fingerprints(recipe, seed)
        keys = {
            group: extraction.computation(recipe, group, fingerprints.get(group, ""))
            for group in (*recipe.groups, APPEARANCE)
        }
        learning = list(backbones) if recipe.finetunes else []
        if new := {group: key for group, key in keys.items() if group not in learning and key not in memory}:
            found = extraction.extract_cached(recipe, backbones, new, paths, self.digests)
            memory |= {keys[group]: table for group, table in found.items()}
        features, voices, curves = (
            {group: memory[keys[group]] for group in keys if group not in learning},
            {},
            [],
        )

        def learn(name: str) -> tuple[finetune.Tuned, dict[str, np.ndarray], np.ndarray]:
            checkpoint = self.checkpoint(self._these_rows + keys[name])
            tuned = tuning.tune(
                recipe, seed, backbones[name], [paths[row] for row in rows], targets, checkpoint
            )
            voice = panel.voice(tuned.head, recipe.network.dropout)
            measure = panel.scorer(tuned.backbone, voice) if recipe.fuses else tuned.backbone.features
            return tuned, voice, extraction.extract(recipe, {name: measure}, paths)[name]

        for name in learning:
            keys[name] += repr((recipe.network.only(name), recipe.class_weights, recipe.fuses))
            tuned, voices[name], features[name] = _once(
                self._for_these_rows, keys[name], partial(learn, name)
            )
            backbones[name] = tuned.backbone
            curves.append((f"fine-tuning {name}", tuned.history))
        return _Extracted(
            {group: features[group] for group in keys}, tuple(keys.values()), backbones, voices, curves
        )
