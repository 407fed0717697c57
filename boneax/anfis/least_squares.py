"""The consequents by ridge least squares: with the premises fixed, the output is linear in them.

A row of the design matrix is (w̄ + 1/R) ⊗ (x, √D). The 1/R lets the ridge shrink each rule towards
what all rules share instead of towards zero, so a rule with few rows falls back on one linear
model. The √D spares the constants most of the ridge.
"""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from boneax.anfis import fused
from boneax.anfis.layers import HIGHEST, Config, Params
from boneax.anfis.rows import INNER_FOLDS, Rows

MAX_UNKNOWNS = 8192
"""The largest system solved: the smaller of the rows and of rules × (inputs + 1)."""
_STABLE_RIDGE = 2e-7  # of the trace: below this a float32 Cholesky factorisation gives NaN
_MAX_PAIRED = 1024


def _by_fold(rows_last: Array) -> Array:
    return rows_last.reshape(*rows_last.shape[:-1], INNER_FOLDS, -1)


@cache
def _pairs(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both members of each unordered pair, and the pair's number for each ordered one."""
    first, second = np.triu_indices(count)
    number = np.empty((count, count), np.int32)
    number[first, second] = number[second, first] = np.arange(len(first))
    return first, second, number


def _grams(
    w: Float[Array, "rules rows"], x: Float[Array, "columns rows"], scale: Array, uses: np.ndarray
) -> Array:
    """AᵀA over each set of folds, where A's rows are w ⊗ (scale · x)."""
    size = len(w) * len(x)

    def products(left: Array, right: Array) -> Array:
        if len(uses) == 1:
            seen = np.repeat(uses, x.shape[1] // INNER_FOLDS, axis=1)
            return jnp.matmul(left, (right * seen).T, precision=HIGHEST)[None]
        folds = zip(jnp.split(left, INNER_FOLDS, axis=1), jnp.split(right, INNER_FOLDS, axis=1), strict=True)
        each = [jnp.matmul(a, b.T, precision=HIGHEST) for a, b in folds]
        return jnp.stack([sum(each[fold] for fold in np.flatnonzero(use)) for use in uses])

    if size > _MAX_PAIRED or len(x) ** 2 * x.shape[1] > 2**25:
        design = (w[:, None, :] * (scale[:, None] * x)[None, :, :]).reshape(size, -1)
        return products(design, design)
    # Σ w_r w_s x_i x_j is symmetric in (r, s) and in (i, j): a quarter of the products, and since
    # all elephants share x, one matrix product for the whole herd.
    (r, s, rule_pair), (i, j, column_pair) = _pairs(len(w)), _pairs(len(x))
    sums = products(w[r] * w[s], x[i] * x[j]) * (scale[i] * scale[j])[None, None, :]
    numbers = np.arange(sums.size, dtype=np.int32).reshape(sums.shape)
    where = numbers[:, rule_pair[:, None, :, None], column_pair[None, :, None, :]].reshape(-1, size, size)
    return sums.ravel().at[where].get(mode="promise_in_bounds")


def _solve(gram: Array, right: Array, shift: Array) -> Array:
    # Transposed, the symmetric matrix is already in the order that LAPACK wants.
    factor = jax.lax.linalg.cholesky(
        (gram + shift * jnp.eye(len(gram), dtype=gram.dtype)).T, symmetrize_input=False
    )
    return jax.scipy.linalg.cho_solve((factor, True), right)


def consequents(
    config: Config, params: Params, normalised: Float[Array, "rules rows"], rows: Rows, uses: np.ndarray
) -> Float[Array, "fits rules inputs+1 outputs"]:
    """One fit for each row of `uses`, which marks the inner folds that the fit may see."""
    rules, inputs = params.terms.shape
    shared = params.kept_rules / params.kept_rules.sum(dtype=normalised.dtype)
    used = inputs if config.order else 0
    scale = jnp.append(params.kept_inputs[:used].astype(rows.x.dtype), float(np.sqrt(inputs)))
    root = jnp.sqrt(rows.weights)[None, :]
    w = normalised + shared[:, None]
    x = jnp.concatenate([rows.x.T[:used], jnp.ones_like(root)]) * root
    y = rows.targets.T * root
    seen = np.repeat(uses, len(rows.x) // INNER_FOLDS, axis=1)
    solve = jax.vmap(_solve)
    # The ridge is relative to a design row's mean squared length, so it has no units.
    lengths = jnp.sum(w**2, axis=0) * jnp.matmul(scale**2, x**2, precision=HIGHEST)
    traces, totals = jnp.sum(seen * lengths[None, :], axis=1), jnp.sum(seen * root**2, axis=1)
    shifts = traces * jnp.maximum(params.ridge / jnp.maximum(totals, 1e-6), _STABLE_RIDGE) + 1e-12

    if rules * len(x) <= len(rows.x):
        gram = _grams(w, x, scale, uses)
        xy = x[None, :, None, :] * y[None, None, :, :] * seen[:, None, None, :]
        right = jnp.einsum("rn,sion->srio", w, xy, precision=HIGHEST) * scale[None, None, :, None]
        solved = solve(gram, right.reshape(len(uses), -1, len(y)), shifts).reshape(right.shape)
    else:
        # Fewer rows than unknowns: the dual system AAᵀ is the smaller.
        x = x * scale[:, None]
        kernel = jnp.matmul(w.T, w, precision=HIGHEST) * jnp.matmul(x.T, x, precision=HIGHEST)
        kernels = kernel[None] * seen[:, :, None] * seen[:, None, :]
        dual = solve(kernels, y.T[None] * seen[:, :, None], shifts)
        solved = jnp.einsum("rn,in,sno->srio", w, x, dual, precision=HIGHEST)

    solved = solved * scale[None, None, :, None]
    solved = solved + jnp.sum(shared[None, :, None, None] * solved, axis=1, keepdims=True)
    return jnp.pad(solved, ((0, 0), (0, 0), (inputs - used, 0), (0, 0)))


def refit(config: Config, params: Params, rows: Rows, folds: np.ndarray) -> tuple[Params, Array]:
    """The rule base with its consequents solved on the marked folds, and its outputs for every row."""
    normalised = fused.strengths(config, params, rows.x)
    params = params._replace(consequents=consequents(config, params, normalised, rows, folds[None])[0])
    return params, fused.outputs(params, normalised, rows.x)


def held_out_outputs(config: Config, params: Params, rows: Rows) -> Float[Array, "outputs rows"]:
    """Each inner fold's outputs, from consequents solved on the other folds."""
    normalised = fused.strengths(config, params, rows.x)
    fits = consequents(config, params, normalised, rows, 1 - np.eye(INNER_FOLDS, dtype=np.float32))

    def on_fold(fit: Array, normalised: Array, x: Array) -> Array:
        return fused.outputs(params._replace(consequents=fit), normalised, x)

    x = rows.x.reshape(INNER_FOLDS, -1, rows.x.shape[1])
    return jax.vmap(on_fold, (0, 1, 0), 1)(fits, _by_fold(normalised), x).reshape(-1, len(rows.x))
