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
from boneax.anfis.rows import INNER_FOLDS, Rows, weights_in

MAX_UNKNOWNS = 8192
"""The largest system solved: the smaller of the rows and of rules × (inputs + 1)."""
_STABLE_RIDGE = 2e-7  # of the trace: below this a float32 Cholesky factorisation gives NaN
_MAX_PAIRS = 2**23


def _by_fold(rows_last: Array) -> Array:
    return rows_last.reshape(*rows_last.shape[:-1], INNER_FOLDS, -1)


@cache
def _pairs(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both members of each unordered pair, and the pair's number for each ordered one."""
    first, second = np.triu_indices(count)
    number = np.empty((count, count), np.int32)
    number[first, second] = number[second, first] = np.arange(len(first))
    return first, second, number


def _grams(w: Float[Array, "rules rows"], x: Float[Array, "columns rows"], uses: np.ndarray) -> Array:
    """AᵀA over each set of folds, where A's rows are w ⊗ x."""
    size = len(w) * len(x)
    if (len(x) ** 2 + len(w) ** 2) * x.shape[1] > 2 * _MAX_PAIRS:
        design = _by_fold((w[:, None, :] * x[None, :, :]).reshape(size, -1))
        each = jnp.einsum("pkn,qkn->kpq", design, design, precision=HIGHEST)
        return jnp.einsum("sk,kpq->spq", uses, each, precision=HIGHEST)
    # Σ w_r w_s x_i x_j is symmetric in (r, s) and in (i, j): a quarter of the products, and since
    # all elephants share x, one matrix product for the whole herd.
    (r, s, rule_pair), (i, j, column_pair) = _pairs(len(w)), _pairs(len(x))
    each = jnp.einsum("akn,bkn->kab", _by_fold(w[r] * w[s]), _by_fold(x[i] * x[j]), precision=HIGHEST)
    sums = jnp.einsum("sk,kab->sab", uses, each, precision=HIGHEST)
    return sums[:, :, column_pair][:, rule_pair].transpose(0, 1, 3, 2, 4).reshape(-1, size, size)


def _solve(gram: Array, right: Array, ridge: Array, total_weight: Array) -> Array:
    """The ridge is relative to a design row's mean squared length, so it has no units."""
    shift = jnp.trace(gram) * jnp.maximum(ridge / jnp.maximum(total_weight, 1e-6), _STABLE_RIDGE) + 1e-12
    factor = jax.lax.linalg.cholesky(
        gram + shift * jnp.eye(len(gram), dtype=gram.dtype), symmetrize_input=False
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
    solve = jax.vmap(_solve, (0, 0, None, 0))
    total_weights = jnp.stack([weights_in(rows, use).sum() for use in uses])

    if rules * len(x) <= len(rows.x):
        scales = jnp.tile(scale, rules)
        gram = _grams(w, x, uses) * (scales[:, None] * scales[None, :])[None]
        xy = x[None, :, None, :] * y[None, None, :, :] * seen[:, None, None, :]
        right = jnp.einsum("rn,sion->srio", w, xy, precision=HIGHEST) * scale[None, None, :, None]
        solved = solve(gram, right.reshape(len(uses), -1, len(y)), params.ridge, total_weights).reshape(
            right.shape
        )
    else:
        # Fewer rows than unknowns: the dual system AAᵀ is the smaller.
        x = x * scale[:, None]
        kernel = jnp.matmul(w.T, w, precision=HIGHEST) * jnp.matmul(x.T, x, precision=HIGHEST)
        kernels = kernel[None] * seen[:, :, None] * seen[:, None, :]
        dual = solve(kernels, y.T[None] * seen[:, :, None], params.ridge, total_weights)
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
