"""HRD's preset in PyTorch and scikit-learn."""

import numpy as np
import torch
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB

from benchmarks.scripts import network
from benchmarks.scripts.job import finish, read, start


def main() -> None:
    job = start()
    images, ((fold,),) = np.stack([read(path, job.image_size) for path in job.paths]), job.splits
    models = {name: network.finetune(job, name, images, fold) for name in job.backbone}
    # Of every image, as the training part is scored too.
    x = np.hstack([softmax(network.outputs(job, model, images), axis=1)[:, 1:] for model in models.values()])
    unseen = fold["train"][fold["inner"] == 0]
    bayes = GaussianNB().fit(x[unseen], job.labels[unseen])
    bayes.var_ = np.maximum(bayes.var_, 1e-4)
    torch.save([bayes, {name: model.state_dict() for name, model in models.items()}], job.out / "model.pt")
    finish(job, [[(bayes.predict(x[fold["test"]]), bayes.predict_proba(x[fold["test"]]))]])


if __name__ == "__main__":
    main()
