"""What the page is told, as JSON values: about the models, and about one image."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boneax import systems
from boneax.report.rendering import photograph
from boneax.systems.explanation import Explanation, with_verdict
from boneax.viewer import pictures
from boneax.viewer.bench import Bench
from boneax.viewer.cases import Case
from boneax.viewer.desk import Desk
from boneax.viewer.guards import MAX_UPLOAD_BYTES
from boneax.viewer.verdict_store import Verdict

Json = dict[str, Any]


def overview(desk: Desk) -> Json:
    models = [about_model(desk, number) for number in range(len(desk))]
    return {"models": models, "demos": bool(desk.demos), "upload_limit": MAX_UPLOAD_BYTES}


def about_model(desk: Desk, number: int) -> Json:
    bench = desk.benches.get(number)
    system = bench.model.system if bench else desk.demos[number]
    about = {
        "system": system,
        "title": "demo" if desk.demos else desk.settings.model[number].removesuffix("/model.safetensors"),
        "summary": getattr(systems, system).__doc__,
        "open": bench is not None,
    }
    if bench is None:
        return about
    model, collection = bench.model, desk.collection(number)
    return about | {
        "classes": model.classes,
        "positive": model.positive,
        "threshold": _numbers(model.threshold),
        "synthetic": model.synthetic,
        "fuses": model.recipe.fuses,
        "simulated_reader": model.recipe.simulated_reader,
        "source": desk.source(number),
        "images": len(collection) if collection else 0,
    }


def about_case(desk: Desk, number: int, case: Case) -> Json:
    """Until HRD has a verdict, the image alone: a path or a label would give the answer away."""
    bench = desk.bench(number)
    verdict = desk.reading(number).verdict(case) if bench.model.recipe.fuses else None
    original = {"name": "original", "url": pictures.original(case.image)}
    if bench.model.recipe.fuses and verdict is None:
        return {"blind": True, "pictures": [original]}
    found = bench.explain(case)
    stages = [
        {"name": name, "url": photograph(picture)} for name, picture in list(found.pictures.items())[1:]
    ]
    heat_maps = [
        {"name": name, "url": photograph(picture), "heat": True} for name, picture in found.heat_maps.items()
    ]
    return {
        "blind": False,
        **({} if desk.awaits_verdict(case) else {"name": case.name, "label": case.label}),
        **_classified(found),
        "unfamiliar": bool(found.unfamiliar),
        "pictures": [original, *stages, *heat_maps],
        "rules": _rules(bench, found),
        "methods": _methods(found),
        "reader": verdict and _reader(bench, found, verdict, desk.settings.reader_accuracy),
    }


def _numbers(values: ArrayLike) -> Any:
    """Nested lists, with None for what JSON can't hold."""
    finite = np.isfinite(np.asarray(values))
    return np.where(finite, np.asarray(values, object), np.array(None)).tolist()


def _classified(result: Any) -> Json:
    if result.probabilities is None:
        return {"probabilities": None, "predicted": None}
    return {"probabilities": _numbers(result.probabilities), "predicted": int(result.predicted)}


def _rules(bench: Bench, found: Explanation) -> list[Json]:
    return [
        {
            "number": int(rule.number),
            "strength": _numbers(rule.strength),
            "sentence": rule.sentence,
            "tiles": bench.typical_tiles.get(rule.number, []),
        }
        for rule in found.rules
    ]


def _methods(found: Explanation) -> list[Json]:
    return [
        {
            "name": name,
            "features": list(method.names),
            "values": _numbers(method.values),
            "ranges": _numbers(method.ranges),
            **_classified(method),
        }
        for name, method in found.methods.items()
    ]


def _reader(bench: Bench, found: Explanation, verdict: Verdict, accuracy: float) -> Json:
    if not verdict.latest:
        return verdict._asdict() | {"fused": None}
    fused = with_verdict(bench.model, found, bench.model.classes.index(verdict.latest), accuracy)
    assumption = {"assumed_accuracy": accuracy if fused.assumed else None}
    return verdict._asdict() | {"fused": _classified(fused) | assumption}
