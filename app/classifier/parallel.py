"""Ordered parallel mapping over threads. onnxruntime releases the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from joblib import cpu_count

CPU_COUNT: int = cpu_count()  # Unlike `os.process_cpu_count`, this respects a container's CPU quota.
# Enough that one long post does not leave the other cores idle.
_BUFFER_SIZE = 64 * CPU_COUNT


def map_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, reading only a little ahead."""
    with ThreadPoolExecutor(CPU_COUNT, "classifier") as pool:
        yield from pool.map(function, items, buffersize=_BUFFER_SIZE)
