"""Trainers that follow the gradient of the squared error, and keep the epoch that validates best."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from boneax.anfis import layers, least_squares, losses
from boneax.anfis.layers import Config, Params
from boneax.anfis.rows import FITTING, Rows, weights_in
from boneax.errors import UsageError

Curves = dict[str, Array]


def optimizer(config: Config) -> optax.GradientTransformationExtraArgs:
    chosen = config.optimizer
    if isinstance(chosen, str):
        try:
            chosen = getattr(optax, chosen)(learning_rate=config.learning_rate)
        except (AttributeError, TypeError) as error:
            raise UsageError(f"--anfis_optimizer={chosen} is no optax optimiser: try adam or sgd.") from error
    return optax.with_extra_args_support(chosen)


def free_premises(config: Config, params: Params) -> dict[str, Any]:
    """What trainers may move in the IF parts, as unconstrained numbers."""
    free: dict[str, Any] = {"premises": params.premises}
    if config.hedges and params.hedges is not None:
        # Squared, a hedge is never negative, and one that was pruned to zero has no gradient.
        free["root_hedges"] = jnp.sqrt(params.hedges)
    return free


def with_free(params: Params, free: dict[str, Any]) -> Params:
    params = params._replace(premises=free["premises"])
    if "root_hedges" in free:
        params = params._replace(hedges=free["root_hedges"] ** 2)
    if "consequents" in free:
        params = params._replace(
            consequents=free["consequents"] * jnp.append(params.kept_inputs, True)[None, :, None]
        )
    return params


def _descend(
    config: Config, params: Params, rows: Rows, free: dict[str, Any], before_epoch: Callable[[Params], Params]
) -> tuple[Params, Curves]:
    transform = optimizer(config)

    def loss(params: Params, free: dict[str, Any]) -> tuple[Array, Array]:
        outputs = jax.vmap(partial(layers.output, config, with_free(params, free)), 0, 1)(rows.x)
        return losses.mean(losses.squared_error, outputs, rows, weights_in(rows, FITTING)), outputs

    def epoch(carry: tuple, _: None) -> tuple[tuple, Curves]:
        free, state, best, best_loss = carry
        now = before_epoch(with_free(params, free))
        (value, outputs), gradient = jax.value_and_grad(loss, argnums=1, has_aux=True)(now, free)
        point = losses.curve_point(outputs, rows)
        better = point["validation_loss"] < best_loss
        best, best_loss = optax.tree.where(better, (now, point["validation_loss"]), (best, best_loss))
        updates, state = transform.update(
            gradient, state, free, value=value, grad=gradient, value_fn=lambda free: loss(now, free)[0]
        )
        return (optax.apply_updates(free, updates), state, best, best_loss), point

    start = (free, transform.init(free), params, jnp.float32(jnp.inf))
    (_, _, best, _), curves = jax.lax.scan(epoch, start, length=config.epochs)
    return best, curves


def hybrid(config: Config, params: Params, rows: Rows) -> tuple[Params, Curves]:
    """Jang's hybrid learning: each epoch solves the consequents, then moves the premises by gradient."""

    def solve(params: Params) -> Params:
        return least_squares.refit(config, params, rows, FITTING)[0]

    return _descend(config, params, rows, free_premises(config, params), solve)


def plain(config: Config, params: Params, rows: Rows) -> tuple[Params, Curves]:
    """The optimiser moves premises and consequents alike."""
    free = free_premises(config, params) | {"consequents": params.consequents}
    return _descend(config, params, rows, free, lambda params: params)
