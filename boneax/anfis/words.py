"""A rule base in the user's terms: IF-THEN sentences, and the curves of its fuzzy sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import jax
import numpy as np
from jaxtyping import Float

from boneax.anfis import layers
from boneax.anfis.layers import Config, Params

_GRID = np.linspace(-8, 8, 641, dtype=np.float32)
_LEVELS = {"low": -0.5, "typical": 0.5, "high": np.inf}  # each level's upper end, in the model's units


@dataclass(frozen=True)
class RuleBase:
    """`str()` gives the sentences. The model saw (x − offset) / scale; the sentences speak of x."""

    config: Config
    params: Params
    inputs: Sequence[str]
    outputs: Sequence[str]
    offset: Float[np.ndarray, " inputs"] | float = 0.0
    scale: Float[np.ndarray, " inputs"] | float = 1.0
    units: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def positions(self) -> Float[np.ndarray, "points inputs"]:
        return _GRID[:, None] * np.ones(len(self.inputs)) * self.scale + self.offset

    @cached_property
    def curves(self) -> Float[np.ndarray, "points rules inputs"]:
        """Each rule's memberships at `positions`, without hedges."""
        at = jax.vmap(partial(layers.log_memberships, self.config, self.params._replace(hedges=None)))
        return np.exp(np.asarray(jax.jit(at)(np.repeat(_GRID[:, None], len(self.inputs), axis=1))))

    @cached_property
    def hedges(self) -> Float[np.ndarray, "rules inputs"]:
        hedges = self.params.hedges
        return np.ones(self.params.terms.shape) if hedges is None else np.asarray(hedges)

    @property
    def kept(self) -> list[int]:
        return np.flatnonzero(self.params.kept_rules).tolist()

    def telling_inputs(self) -> list[int]:
        """The inputs of the IF parts, those whose sets differ most between rules first."""
        contrast = np.ptp(self.curves[:, self.kept] ** self.hedges[self.kept], axis=1).mean(axis=0)
        return [int(i) for i in np.argsort(-contrast, kind="stable") if self.hedges[self.kept, i].any()]

    def _term(self, rule: int, column: int) -> str:
        curve, x = self.curves[:, rule, column], self.positions[:, column]
        inside = np.flatnonzero(curve >= curve.max() / 2)
        peak = np.median(_GRID[curve >= 0.999 * curve.max()])
        level = next(level for level, upper in _LEVELS.items() if peak < upper)
        low, high = x[inside[0]], x[inside[-1]]
        span = {
            (True, True): "any value",
            (True, False): f"below {high:.3g}",
            (False, True): f"above {low:.3g}",
            (False, False): f"{(low + high) / 2:.4g} ± {(high - low) / 2:.3g}",
        }[inside[0] == 0, inside[-1] == len(_GRID) - 1]
        hedge = self.hedges[rule, column]
        adverb = "somewhat " if hedge < 0.75 else "very " if hedge > 1.5 else ""
        name = self.inputs[column]
        unit = f" {self.units[name]}" if name in self.units else ""
        return f"{name} is {adverb}{level} ({span}{unit})"

    def _formula(self, rule: int, output: int, most: int | None) -> str:
        *standard, constant = np.asarray(self.params.consequents, np.float64)[rule, :, output]
        slopes = np.array(standard) / self.scale
        largest_first = [i for i in np.argsort(-np.abs(standard), kind="stable") if slopes[i]]
        terms = [
            f"{'−' if slopes[i] < 0 else '+'} {abs(slopes[i]):.4g}·{self.inputs[i]}" for i in largest_first
        ]
        constant -= np.sum(slopes * self.offset)
        return " ".join(
            [f"{self.outputs[output]} = {constant:.4g}", *_first(terms, most, "+ {} smaller terms")]
        )

    def sentences(self, most: int | None = None) -> list[str]:
        """One a kept rule, with up to `most` terms in each part. A range is where μ is over half its peak."""
        sentences, columns = [], self.telling_inputs()
        for rule in self.kept:
            terms = [self._term(rule, column) for column in columns if self.hedges[rule, column] > 0]
            condition = " AND ".join(_first(terms, most, "{} more")) or "anything"
            formulas = "; ".join(self._formula(rule, output, most) for output in range(len(self.outputs)))
            sentences.append(f"IF {condition} THEN {formulas}")
        return sentences

    def __str__(self) -> str:
        return "\n".join(f"Rule {number}: {text}" for number, text in enumerate(self.sentences(), start=1))


def _first(terms: list[str], most: int | None, rest: str) -> list[str]:
    return terms if most is None or len(terms) <= most else [*terms[:most], rest.format(len(terms) - most)]
