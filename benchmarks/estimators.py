"""Accuracy of AnfisClassifier beside a scaled RBF SVM, in 5 random folds.

python -m benchmarks.estimators [SEEDS]. The osteosarcoma table joins in if BONEAX_DATA is set.
"""

import os
import sys
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import boneax
from boneax import data
from boneax.estimators import AnfisClassifier


def main(seeds: int) -> None:
    tables = {
        name: getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("wine", "breast_cancer", "digits")
    }
    if folder := os.environ.get("BONEAX_DATA"):
        table = data.load(Path(folder, "osteosarcoma/ML_Features_1144.csv"))
        tables["osteosarcoma"] = table.features, table.labels
    models = {f"SVM, C = {c}": make_pipeline(SimpleImputer(), StandardScaler(), SVC(C=c)) for c in (1, 10)}
    models["AnfisClassifier"] = AnfisClassifier(random_state=0)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=seeds, random_state=0)
    print(f"| Data | {' | '.join(models)} |")
    for name, (X, y) in tables.items():
        means = [np.mean(cross_val_score(model, X, y, cv=folds)) for model in models.values()]
        print(f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)


if __name__ == "__main__":
    boneax.configure()
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
