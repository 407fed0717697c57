"""What every script does: read its plan and its images, calibrate, and write its scores."""

import argparse
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn import metrics


def start() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("plan", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tuned", action="store_true", help="the best peers in place of the stock ones")
    job = parser.parse_args()
    job.out.mkdir(parents=True)
    plan = json.loads(job.plan.read_text())
    vars(job).update(plan["flags"] | plan["job"], out=job.out)
    job.labels = np.array(job.labels)
    job.splits = [[{name: np.array(rows) for name, rows in fold.items()} for fold in s] for s in job.splits]
    job.everything = {name: np.array(rows) for name, rows in job.everything.items()}
    return job


def read(path: str, side: int, *, pad: bool = False) -> np.ndarray:
    image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    if image is None:
        raise SystemExit(f"OpenCV can't read {path}.")
    height, width = (round(n * side / max(image.shape[:2])) if pad else side for n in image.shape[:2])
    method = cv2.INTER_AREA if height < image.shape[0] else cv2.INTER_LINEAR
    square, top, left = np.zeros((side, side, 3), np.uint8), (side - height) // 2, (side - width) // 2
    square[top : top + height, left : left + width] = cv2.resize(image, (width, height), interpolation=method)
    return square


def calibrator(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Platt's scaling for any number of classes: a positive scale, then an offset for each."""

    def loss(parameters: np.ndarray) -> float:
        surprise = -np.log(calibrated(parameters, scores)[np.arange(len(labels)), labels] + 1e-12)
        return surprise.sum() + parameters[1:] @ parameters[1:] / 2

    classes = scores.shape[1]
    return minimize(loss, np.r_[1, np.zeros(classes)], bounds=[(1e-3, 100), *[(None, None)] * classes]).x


def calibrated(parameters: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return softmax(parameters[0] * scores + parameters[1:], axis=1)


def _scores(labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    aucs = [metrics.roc_auc_score(labels == c, probabilities[:, c]) for c in np.unique(labels)]
    return {
        "n": len(labels),
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "kappa": metrics.cohen_kappa_score(labels, predicted),
        "auc": float(np.mean(aucs)),
    }


def finish(job: argparse.Namespace, tested: list[list[tuple[np.ndarray, np.ndarray]]]) -> None:
    """`tested` holds, for each fold of each split, the test rows' predicted classes and probabilities."""
    found = []
    for folds, outcomes in zip(job.splits, tested, strict=True):
        labels = np.concatenate([job.labels[fold["test"]] for fold in folds])
        found.append({"test": _scores(labels, *map(np.concatenate, zip(*outcomes, strict=True)))})
    (job.out / "metrics.json").write_text(json.dumps(found[0] | {"variants": found}))
