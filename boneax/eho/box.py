"""The search box: bounds and a warm start, given as arrays or pytrees, checked and made alike."""

from operator import attrgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree


class Box(NamedTuple):
    """Three pytrees of floats with the same structure and shapes; `start` may be None."""

    lower: PyTree
    upper: PyTree
    start: PyTree | None


def make_box(lower: PyTree, upper: PyTree, start: PyTree | None) -> Box:
    """Broadcast the bounds and the start against each other, and refuse bad values unless they are traced."""
    trees = [jax.tree.map(_as_floats, tree) for tree in (lower, upper, start) if tree is not None]
    structure: Any = max(map(jax.tree.structure, trees), key=attrgetter("num_nodes"))
    columns = [_leaves_like(structure, tree) for tree in trees]
    leaves = [_broadcast(*leaf) for leaf in zip(*columns, strict=True)]
    if not sum(leaf[0].size for leaf in leaves):
        raise ValueError("The bounds are empty: give at least one coordinate to search.")
    for leaf in leaves:
        if all(isinstance(part, np.ndarray) for part in leaf):
            _check_values(*leaf)
    lower, upper, *given = (structure.unflatten(column) for column in zip(*leaves, strict=True))
    return Box(lower, upper, given[0] if given else None)


def _as_floats(leaf: Any) -> Any:
    # NumPy keeps concrete values concrete, and so checkable, inside a caller's jit.
    return (jnp if isinstance(leaf, jax.core.Tracer) else np).asarray(leaf, jnp.result_type(float))


def _leaves_like(structure: Any, tree: PyTree) -> list[Any]:
    leaves, found = jax.tree.flatten(tree)
    if found == structure:
        return leaves
    if jax.tree_util.all_leaves([tree]) and tree.ndim == 0:
        return leaves * structure.num_leaves
    raise ValueError(
        f"lower, upper and start differ in structure, {found} against {structure}: "
        "give the same tree for each, or one number for a bound."
    )


def _broadcast(*parts: Any) -> list[Any]:
    shapes = [part.shape for part in parts]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"lower, upper and start have the shapes {shapes}: give shapes that broadcast together."
        ) from None
    return [(np if isinstance(part, np.ndarray) else jnp).broadcast_to(part, shape) for part in parts]


def _check_values(lower: np.ndarray, upper: np.ndarray, start: np.ndarray | None = None) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(upper - lower).all():
            raise ValueError("A bound, or the width of the box, is not finite: give a finite box.")
    if (lower > upper).any():
        raise ValueError("A lower bound is above its upper bound: swap them, or make them equal to pin it.")
    if start is not None and not ((lower <= start) & (start <= upper)).all():
        raise ValueError("The start lies outside the bounds: clip it, or widen the box.")
