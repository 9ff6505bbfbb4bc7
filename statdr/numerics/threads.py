"""A thread pool over single-threaded BLAS."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_lock = threading.Lock()
_holders = 0
_limiter: Any = None
_threads = 1
_local = threading.local()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be found.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that it had.

    The limit is process-wide, and overlapping threadpoolctl limits restore the wrong count, so
    the first holder sets it and the last one lifts it.
    """
    global _holders, _limiter, _threads
    with _lock:
        if _holders == 0:
            _threads = max((lib.num_threads for lib in _blas().lib_controllers), default=1)
            _limiter = _blas().limit(limits=1)
        _holders += 1
    try:
        yield _threads
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limiter.restore_original_limits()


def small_blas(order: int) -> AbstractContextManager[Any]:
    """Hold BLAS to one thread while it factors a matrix of this order, unless that is large.

    Its threads gain nothing on a small matrix. Once woken they spin for a tenth of a second, on
    the cores that the next pass over the rows needs. The very smallest do not wake them.
    """
    return serial_blas() if 16 < order < 400 else nullcontext()


@contextmanager
def one_lane() -> Iterator[None]:
    """Keep `in_lanes` on the present thread, which is already one of many."""
    before, _local.busy = getattr(_local, "busy", False), True
    try:
        yield
    finally:
        _local.busy = before


def in_lanes(work: Callable[[Iterator[T]], R], items: Iterable[T]) -> list[R]:
    """Deal `items` to as many threads as BLAS would use, and return each thread's `work`.

    A thread gets an iterator over a run of consecutive items, so it can accumulate in place. The
    iterators end early after Ctrl-C or an error. A nested call stays on its own thread.
    """
    tasks = list(items)
    if len(tasks) < 2 or getattr(_local, "busy", False):
        return [work(iter(tasks))]
    stop = threading.Event()

    def lane(run: list[T]) -> R:
        try:
            with one_lane():
                return work(task for task in run if not stop.is_set())
        except BaseException:
            stop.set()
            raise

    with serial_blas() as threads, ThreadPoolExecutor(threads) as pool:
        count = min(threads, len(tasks))
        runs = [
            tasks[len(tasks) * i // count : len(tasks) * (i + 1) // count] for i in range(count)
        ]
        try:
            others = [pool.submit(lane, run) for run in runs[1:]]
            return [lane(runs[0]), *(other.result() for other in others)]
        finally:
            stop.set()


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return ``[function(item) for item in items]``, computed on the thread pool."""
    lanes = in_lanes(lambda run: [function(item) for item in run], items)
    return [result for lane in lanes for result in lane]
