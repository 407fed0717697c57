"""DTBV's preset in OpenCV, PyTorch and scikit-learn."""

import cv2
import numpy as np
from sklearn.feature_selection import mutual_info_classif
from sklearn.preprocessing import StandardScaler
from torch.nn import functional

from benchmarks.scripts import network, svm
from benchmarks.scripts.job import read, start


def main() -> None:
    job = start()
    images = np.stack([cv2.medianBlur(read(path, job.image_size), job.median_size) for path in job.paths])
    vgg = network.load(job, "vgg16").eval()
    x = network.outputs(
        job,
        lambda x: vgg.pre_logits.fc1(functional.adaptive_avg_pool2d(vgg.features(x), 7)).relu().flatten(1),
        images,
    )

    def rank(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.argsort(
            -mutual_info_classif(x, y, n_neighbors=job.select_neighbours, random_state=job.seed)
        )

    svm.score_and_save(job, x, lambda fold: svm.fit(job, x, fold, StandardScaler(with_std=False), rank))


if __name__ == "__main__":
    main()
