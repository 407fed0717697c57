"""From the split's settings to folds, with the reasons why a split can't be made."""

from typing import NamedTuple

import numpy as np

from boneax.data import Dataset
from boneax.data.text import folded, listed
from boneax.errors import UsageError
from boneax.evaluation import splits
from boneax.evaluation.splits import Fold, Numbers
from boneax.run.cohort import Cohort
from boneax.settings.commands import Split

DEFAULT_FOLDS = 5


class Partition(NamedTuple):
    kind: str
    """kfold, holdout, or given: by `--test_data` or the data's own folders."""
    group_by: str
    groups: Numbers
    folds: list[Fold]
    seed: int

    @property
    def tested(self) -> Numbers:
        """The test rows, fold after fold."""
        return np.concatenate([fold.test for fold in self.folds])


def column(dataset: Dataset, flag: str, name: str) -> np.ndarray:
    if folded(name) not in dataset.columns:
        choices = ", ".join([*dataset.columns, *["none"] * (flag == "group_by")])
        raise UsageError(f"--{flag}={name} is no column of the data: choose from {choices or 'none yet'}.")
    return dataset.columns[folded(name)]


def group_column(config: Split, dataset: Dataset) -> str:
    return folded(config.group_by) or ("patient" if "patient" in dataset.columns else "none")


def _keys(config: Split, cohort: Cohort) -> dict[str, np.ndarray]:
    """What rows can share, and so be kept together by."""
    dataset, group_by = cohort.dataset, group_column(config, cohort.dataset)
    names = np.full(len(dataset), "") if group_by == "none" else column(dataset, "group_by", group_by)
    if group_by != "none" and (unknown := np.flatnonzero((names == "") & ~cohort.outside)).size:
        rows = listed([dataset.names[row] for row in unknown])
        raise UsageError(f"There is no {group_by} for {rows}: fill it in, or give --group_by=none.")
    return {group_by: names} | ({"image": np.array(cohort.digests)} if cohort.digests else {})


def group_numbers(config: Split, cohort: Cohort) -> Numbers:
    return splits.merged_groups(*_keys(config, cohort).values())


def make(config: Split, cohort: Cohort, seed: int, *, finetunes: bool) -> Partition:
    dataset, labels = cohort.dataset, cohort.labels
    group_by, groups = group_column(config, dataset), group_numbers(config, cohort)
    count, unit = groups.max() + 1, "distinct rows" if group_by == "none" else f"groups by {group_by}"

    if (test := _given_test_rows(config, cohort)).any():
        _refuse_shared(dataset, _keys(config, cohort), test)
        kind, folds = "given", [Fold(np.flatnonzero(~test), np.flatnonzero(test))]
    elif count < 2:
        raise UsageError(
            f"All rows are one group by {group_by}, so none can be held out: choose another --group_by."
        )
    elif config.split == "holdout" or (config.split == "auto" and finetunes and config.folds is None):
        kind, folds = "holdout", [splits.holdout(labels, groups, config.test_fraction, seed)]
    elif config.folds is not None and config.folds > count:
        raise UsageError(
            f"--folds={config.folds} is more than the {count} {unit}: give --folds={count} or fewer."
        )
    else:
        kind, folds = "kfold", splits.kfold(labels, groups, config.folds or min(DEFAULT_FOLDS, count), seed)
    if any(len(np.unique(labels[fold.train])) < 2 for fold in folds):
        raise UsageError(
            f"A training part would have one class only, with {count} {unit}: add data, or change --group_by."
        )
    return Partition(kind, group_by, groups, folds, seed)


def _given_test_rows(config: Split, cohort: Cohort) -> np.ndarray:
    own = cohort.dataset.columns.get("split")
    if cohort.outside.any() or own is None or config.split != "auto" or config.folds is not None:
        return cohort.outside
    own = np.char.lower(own)
    test = own == "test" if np.any(own == "test") else np.isin(own, ("val", "valid", "validation"))
    return cohort.outside if test.all() else test


def _refuse_shared(dataset: Dataset, keys: dict[str, np.ndarray], test: np.ndarray) -> None:
    for kind, key in keys.items():
        if (shared := np.flatnonzero(test & (key != "") & np.isin(key, key[~test]))).size:
            examples = (
                [dataset.names[row] for row in shared]
                if kind == "image"
                else sorted(set(key[shared].tolist()))
            )
            raise UsageError(
                f"The training and the test data have the same {kind} ({listed(examples)}): "
                "remove it from one of them, or pool them and give --split=kfold."
            )
