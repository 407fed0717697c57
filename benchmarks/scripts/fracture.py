"""The fracture paper's preset in OpenCV, PyWavelets and scikit-learn."""

import numpy as np
from scipy.special import ndtri
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

from benchmarks.fracture_script import features
from benchmarks.scripts import svm
from benchmarks.scripts.job import read, start


def normal_scores(shares: np.ndarray) -> np.ndarray:
    return ndtri((63 * shares + 0.5) / 64)


def main() -> None:
    job = start()
    x = np.stack([features(read(path, job.measure_size, pad=True)) for path in job.paths])

    def fit(fold: dict) -> svm.Model:
        shares = QuantileTransformer(n_quantiles=min(64, len(fold["train"])))
        scalers = (
            StandardScaler(),
            make_pipeline(shares, FunctionTransformer(normal_scores), StandardScaler()),
        )
        return max((svm.fit(job, x, fold, scaler) for scaler in scalers), key=lambda model: model.auc)

    svm.score_and_save(job, x, fit)


if __name__ == "__main__":
    main()
