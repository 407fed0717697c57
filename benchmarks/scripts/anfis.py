"""An ANFIS of bells in NumPy: placed by k-means, then hybrid learning in PyTorch, then mealpy's EHO."""

import itertools
from argparse import Namespace
from typing import Any

import numpy as np
import torch
from mealpy import EHO, FloatVar
from scipy import linalg
from sklearn.cluster import KMeans

SHARPNESS = (4.0, 8.0, 16.0, 32.0)


def strengths(premises: Any, sharpness: float, x: Any, xp: Any = np) -> Any:
    """Rows × rules. `premises` stacks c, log a and log b; `xp` is NumPy or PyTorch."""
    c, log_a, log_b = premises
    z = xp.abs((x[:, None] - c) / xp.exp(log_a)) + 1e-9
    w = xp.exp(-sharpness * xp.log1p(z ** (2 * xp.exp(log_b))).mean(2)) + 1e-30
    return w / w.sum(1)[:, None]


def outputs(w: Any, consequents: Any, x: Any) -> Any:
    """`consequents` is rules × (inputs + 1) × classes."""
    return (w.T[:, :, None] * (x @ consequents[:, :-1] + consequents[:, -1:])).sum(0)


def _solve(w: np.ndarray, x: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    """Ridge least squares that shrinks each rule towards what the rules share."""
    scale = np.r_[np.ones(x.shape[1]), np.sqrt(x.shape[1])]
    design = ((w + 1 / w.shape[1])[:, :, None] * (np.c_[x, np.ones(len(x))] * scale)[:, None]).reshape(
        len(x), -1
    )
    gram = design.T @ design
    gram[np.diag_indices_from(gram)] += ridge * np.trace(gram) / len(x)
    solved = linalg.cho_solve(linalg.cho_factor(gram), design.T @ targets)
    solved = solved.reshape(w.shape[1], len(scale), -1) * scale[:, None]
    return (solved + solved.mean(axis=0)).astype(np.float32)


def _choose(
    job: Namespace, premises: np.ndarray, x: np.ndarray, targets: np.ndarray, inner: np.ndarray
) -> tuple:
    errors: dict[tuple[float, float], float] = {}
    for sharpness in SHARPNESS:
        w = strengths(premises, sharpness, x)
        for ridge, number in itertools.product(job.anfis_ridge, np.unique(inner)):
            kept = inner != number
            found = outputs(w[~kept], _solve(w[kept], x[kept], targets[kept], ridge), x[~kept])
            errors[sharpness, ridge] = errors.get((sharpness, ridge), 0) + np.sum(
                (found - targets[~kept]) ** 2
            )
    return min(errors, key=errors.__getitem__)


def _hybrid(
    job: Namespace, start: np.ndarray, x: np.ndarray, targets: np.ndarray, kept: np.ndarray, choice: tuple
) -> tuple:
    premises, rows, (sharpness, ridge) = torch.tensor(start, requires_grad=True), torch.from_numpy(x), choice
    adam, epochs = torch.optim.Adam([premises], job.anfis_learning_rate), []
    for _ in range(job.anfis_epochs):
        w = strengths(premises, sharpness, rows, torch)
        consequents = _solve(w.detach().numpy()[kept], x[kept], targets[kept], ridge)
        errors = ((outputs(w, torch.from_numpy(consequents), rows) - torch.from_numpy(targets)) ** 2).sum(1)
        epochs.append((errors[~kept].mean().item(), premises.detach().numpy().copy(), consequents))
        adam.zero_grad()
        errors[kept].mean().backward()
        adam.step()
    return min(epochs, key=lambda epoch: epoch[0])[1:]


def fit(
    job: Namespace, x: np.ndarray, labels: np.ndarray, inner: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The premises, the consequents and the sharpness. The first inner fold validates."""
    targets, kept = np.eye(labels.max() + 1, dtype=np.float32)[labels], inner != 0
    centres = KMeans(job.anfis_rules, max_iter=20, random_state=job.seed).fit(x).cluster_centers_
    log_a, log_b = np.log([2 * np.sqrt(x.var(axis=0).mean()), 1])
    premises = np.stack(np.broadcast_arrays(centres, log_a, log_b)).astype(np.float32)
    choice = _choose(job, premises, x, targets, inner)
    premises, consequents = _hybrid(job, premises, x, targets, kept, choice)

    def decoded(elephant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = np.split(elephant.astype(np.float32), [premises.size])
        return first.reshape(premises.shape), second.reshape(consequents.shape)

    def error_rate(elephant: np.ndarray) -> float:
        sets, slopes = decoded(elephant)
        return np.mean(
            outputs(strengths(sets, choice[0], x[kept]), slopes, x[kept]).argmax(1) != labels[kept]
        )

    start, size = np.r_[premises.ravel(), consequents.ravel()], job.eho_clans * job.eho_clan_size
    reach = np.r_[np.ones(premises.size), np.abs(consequents).ravel() + np.abs(consequents).mean()]
    first = start + reach * np.random.default_rng(job.seed).uniform(-1, 1, (size, len(start)))
    first[0] = start
    task = {
        "obj_func": error_rate,
        "bounds": FloatVar(start - reach, start + reach),
        "minmax": "min",
        "log_to": None,
    }
    herd = EHO.OriginalEHO(job.eho_generations, size, alpha=0.5, beta=0.1, n_clans=job.eho_clans)
    return *decoded(herd.solve(task, starting_solutions=first, seed=job.seed).solution), choice[0]
