"""BOIC's preset in OpenCV, PyTorch, scikit-learn and mealpy.

--tuned filters on threads, trains channels-last with fused Adam, and takes features from ONNX Runtime.
"""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from benchmarks.scripts import anfis, gabor, network
from benchmarks.scripts.job import calibrated, calibrator, finish, read, start


def features(job: Namespace, model: torch.nn.Module, images: np.ndarray) -> np.ndarray:
    if not job.tuned:
        return network.outputs(job, model, images)
    from benchmarks.scripts.exported import onnx_runtime

    return network.outputs(job, onnx_runtime(model, (1, 3, *images.shape[1:3])), images, 1)


def holdout(job: Namespace, images: np.ndarray, fold: dict) -> tuple[np.ndarray, np.ndarray]:
    model, train = network.finetune(job, job.backbone[0], images, fold), fold["train"]
    model.reset_classifier(0)
    x = features(job, model, images)
    scaler = StandardScaler().fit(x[train])
    pca = PCA(min(job.components, len(train) - 1), random_state=job.seed).fit(scaler.transform(x[train]))
    x = pca.transform(scaler.transform(x)) / pca.singular_values_**job.whitening
    x = (x / np.sqrt(np.mean(x[train] ** 2))).astype(np.float32)

    premises, consequents, sharpness = rules = anfis.fit(job, x[train], job.labels[train], fold["inner"])
    scores, unseen = (
        anfis.outputs(anfis.strengths(premises, sharpness, x), consequents, x),
        train[fold["inner"] == 0],
    )
    calibration = calibrator(scores[unseen], job.labels[unseen])
    torch.save([model.state_dict(), scaler, pca, rules, calibration], job.out / f"model-{len(train)}.pt")
    probabilities = calibrated(calibration, scores[fold["test"]])
    return probabilities.argmax(axis=1), probabilities


def main() -> None:
    job, bank = start(), gabor.kernels()
    with ThreadPoolExecutor(torch.get_num_threads() if job.tuned else 1) as pool:
        images = np.stack(
            list(pool.map(lambda path: gabor.enhance(bank, read(path, job.image_size)), job.paths))
        )
    finish(job, [[holdout(job, images, fold) for fold in folds] for folds in job.splits])


if __name__ == "__main__":
    main()
