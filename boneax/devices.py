"""Work over several devices and hosts, by JAX's own sharding.

Every process runs the same code on the same data. Herds and batches are split over all the devices, and
each process gets the whole result. With one device, all that is here hands back what it was given.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from boneax.errors import UsageError

AXIS = "devices"
SPLIT, WHOLE = PartitionSpec(AXIS), PartitionSpec()


def join(**options: Any) -> None:
    """Join the job's other processes, before the first computation.

    Slurm and Open MPI need no `options`, which are those of `jax.distributed.initialize`.
    """
    try:
        jax.distributed.initialize(**options)
    except ValueError as error:
        raise UsageError(
            f"There is no job to join ({error}): start with srun or mpirun, or leave out --distributed."
        ) from error


def is_first_process() -> bool:
    return jax.process_index() == 0


def on_first[Value](work: Callable[[], Value]) -> Value:
    """Do `work` in the first process alone, and give every process its result or its refusal.

    For whatever may differ between hosts or must happen once, such as files and clocks: processes that
    took different paths would wait for each other for ever. All must call this, and `work` must not use
    the others' devices. The result is made of lists, dictionaries, text, numbers, None and NumPy arrays.
    """
    if jax.process_count() == 1:
        return work()
    from flax import serialization  # only now, for it is slow to import

    message = b""
    if is_first_process():
        try:
            outcome: dict[str, Any] = {"result": work()}
        except (UsageError, OSError) as error:
            outcome = {"refusal": str(error)}
        message = serialization.msgpack_serialize(outcome, in_place=True)
    words = int(multihost_utils.broadcast_one_to_all(np.uint32(-(-len(message) // 4))))
    padded = np.frombuffer(message.ljust(4 * words, b"\0"), np.uint32)
    spare, received = multihost_utils.broadcast_one_to_all((np.int32(4 * words - len(message)), padded))
    outcome = serialization.msgpack_restore(received.tobytes()[: 4 * words - int(spare)])
    if "refusal" in outcome:
        raise UsageError(outcome["refusal"])
    return outcome["result"]


@cache
def mesh() -> Mesh | None:
    """The devices of all the processes in a row, or None if there is only one."""
    return Mesh(np.array(jax.devices()), AXIS) if jax.device_count() > 1 else None


def split(rows: np.ndarray, mesh: Mesh | None) -> Any:
    """An equal share of the rows on each device."""
    return rows if mesh is None else _placed(rows, NamedSharding(mesh, SPLIT))


def replicated[Value](tree: Value, mesh: Mesh | None) -> Value:
    """A copy on each device."""
    if mesh is None:
        return tree
    return jax.tree.map(lambda leaf: _placed(np.asarray(leaf), NamedSharding(mesh, WHOLE)), tree)


def local[Value](tree: Value, mesh: Mesh | None) -> Value:
    """Replicated arrays as ordinary ones, which a process can use without the others."""
    return tree if mesh is None else jax.device_put(jax.device_get(tree))


def by_shares(function: Callable[..., Any], mesh: Mesh | None) -> Callable[..., Any]:
    """`function(common, *rows) -> (rows, common)`, with each device computing its share of the rows.

    Inside, `jax.lax.psum(…, AXIS)` adds over the devices. Outside, every device has all the rows.
    """
    if mesh is None:
        return function

    def spread(common: Any, *rows: jax.Array) -> Any:
        specs = (WHOLE, *[SPLIT] * len(rows))
        each = jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=(SPLIT, WHOLE), check_vma=False)
        return jax.lax.with_sharding_constraint(each(common, *rows), NamedSharding(mesh, WHOLE))

    return spread


def _placed(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
    # `jax.device_put` would first gather every host's copy, to compare them.
    return jax.make_array_from_process_local_data(sharding, array, array.shape)
