"""Decoding on threads, in order, a bounded distance ahead of whoever uses the images."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from jaxtyping import UInt8

from boneax.data import images

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(_CORES, 16)


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Generator[Result]:
    """`map` on threads, with at most `ahead` results begun and not yet taken."""
    remaining = iter(items)
    pool = ThreadPoolExecutor(THREADS)
    try:
        pending = deque(pool.submit(function, item) for item in itertools.islice(remaining, ahead))
        while pending:
            result = pending.popleft().result()
            pending.extend(pool.submit(function, item) for item in itertools.islice(remaining, 1))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)


def batches(
    sources: Iterable[images.Source],
    sizes: Sequence[int],
    batch_size: int,
    *,
    trim: float = 0.0,
    pad: bool = False,
) -> Iterator[list[UInt8[np.ndarray, "_batch _size _size 3"]]]:
    """For each batch, an array for each size. The last batch may be short."""
    ahead = 2 * max(batch_size, THREADS)
    with closing(
        map_ahead(lambda source: images.load(source, sizes, trim=trim, pad=pad), sources, ahead)
    ) as loaded:
        for batch in itertools.batched(loaded, batch_size):
            yield [np.stack(of_one_size) for of_one_size in zip(*batch, strict=True)]
