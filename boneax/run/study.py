"""Optimisers side by side on test functions, at equal evaluations."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from boneax import progress
from boneax.anfis.search import variant
from boneax.eho.functions import FUNCTIONS
from boneax.eho.study import SOLVED, run_study
from boneax.errors import UsageError
from boneax.evaluation.ranking import rank_methods
from boneax.report import study
from boneax.run import summary
from boneax.run.answers import Summary
from boneax.run.folder import Folder, as_json
from boneax.settings import text
from boneax.settings.commands import Study


class Studied(NamedTuple):
    folder: Path
    metrics: Summary


def run(settings: Study) -> Studied:
    folder, herd = Folder(settings, "eho"), settings.herd
    functions = settings.functions or tuple(FUNCTIONS)
    if unknown := [name for name in functions if name not in FUNCTIONS]:
        raise UsageError(f"--functions={unknown[0]} is unknown: choose from {', '.join(FUNCTIONS)}.")
    names = (herd.variant, *settings.variants)
    variants = {name: variant(dataclasses.replace(herd, variant=name)) for name in names}
    options = {name: getattr(settings, name) for name in ("seeds", "dimension", "shifted", "rotated")}
    options |= {name: getattr(herd, name) for name in ("clans", "clan_size", "elites", "generations")}
    histories: dict[str, np.ndarray] = {}
    with progress.task("Variants", len(variants)) as advance:
        for name, chosen in variants.items():
            histories |= jax.device_get(
                run_study(jax.random.key(settings.seed), {name: chosen}, functions, **options)
            )
            advance(1)

    finals = {name: history[:, :, -1] for name, history in histories.items()}
    ranking = rank_methods(finals, herd.variant, floor=SOLVED)
    metrics = {
        "settings": options | {"evaluations": herd.clans * herd.clan_size * (herd.generations + 1)},
        "functions": list(functions),
        "reference": herd.variant,
        "friedman_p": ranking.friedman_p,
        "variants": [
            {
                "name": name,
                "medians": dict(zip(functions, np.median(finals[name], axis=1).tolist(), strict=True)),
                "mean_rank": ranking.mean_ranks[row],
                "p": ranking.overall_p[row],
                "p_by_function": dict(zip(functions, ranking.problem_p[row].tolist(), strict=True)),
                "outcomes": dict(zip(functions, ranking.outcomes[row].tolist(), strict=True)),
                "best_by_seed": dict(zip(functions, finals[name].tolist(), strict=True)),
            }
            for row, name in enumerate(variants)
        ],
        **summary.environment(),
    }
    written = {"metrics.json": as_json(metrics), "run.flags": text.flag_file(settings).encode()}
    folder.finish((study.files(metrics, histories, SOLVED) | written).items())
    return Studied(folder.path, metrics)
