"""Spread calls over this process, local processes or a Dask cluster, with the same results."""

import importlib.util
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from luci_interp.core import InputError
from luci_interp.golden.workers.isolation import Child, ChildError
from luci_interp.golden.workers.parcel import (
    Parcel,
    Pool,
    open_answer,
    portable_kernels,
    receive,
    serve,
)

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_ATTEMPTS = 3
_IN_FLIGHT_PER_WORKER = 4
_ONE_BLAS_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def ordered_map(
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Generator[Result]:
    """Yield `function(shared, item)` for each item, in order. Closing it stops the workers.

    Each worker gets its own `shared` once, keeps it, and runs one call at a time, so `shared` may
    cache sessions. An item whose worker is lost runs again. Everything must pickle.
    """
    if jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    workers = _workers(function, shared, jobs, scheduler)
    if workers is None:
        yield from (function(shared, item) for item in items)
        return
    with workers as pool:
        in_flight: deque[Future[bytes]] = deque()
        for item in items:
            in_flight.append(pool.submit(pickle.dumps(item)))
            if len(in_flight) >= pool.size * _IN_FLIGHT_PER_WORKER:
                yield open_answer(in_flight.popleft().result())
        while in_flight:
            yield open_answer(in_flight.popleft().result())


def _workers(
    function: Callable[..., Any], shared: object, jobs: int, scheduler: str | None
) -> AbstractContextManager[Pool] | None:
    if scheduler is not None:
        if importlib.util.find_spec("distributed") is None:
            raise InputError("a scheduler needs Dask: install luci-interp's `dask` extra")
        from luci_interp.golden.workers.cluster import cluster_pool

        return cluster_pool(function, shared, scheduler)
    if jobs == 1:
        return None
    if not portable_kernels():
        warnings.warn(
            "running one job at a time: other processes cannot import a custom operator that is "
            "defined in the main script or in a function",
            stacklevel=3,
        )
        return None
    return _local_pool(Parcel.of(function, shared), jobs)


@contextmanager
def _local_pool(parcel: Parcel, jobs: int) -> Iterator[Pool]:
    """Each thread drives one child process."""
    children: dict[int, Child] = {}
    closing = threading.Event()

    def run(item: bytes) -> bytes:
        thread = threading.get_ident()
        for _ in range(_ATTEMPTS):
            try:
                if thread not in children and not closing.is_set():
                    children[thread] = Child("a worker", _ONE_BLAS_THREAD)
                    children[thread].call(receive, parcel)
                if closing.is_set():
                    return b""
                return children[thread].call(serve, parcel.key, item)
            except ChildError as error:
                children.pop(thread).close()
                loss = error
        raise ChildError(f"{loss}, {_ATTEMPTS} times over the same piece of work")

    def stop_children() -> None:
        for child in list(children.values()):
            child.close()

    executor = ThreadPoolExecutor(jobs)
    try:
        yield Pool(jobs, lambda item: executor.submit(run, item))
    finally:
        closing.set()
        stop_children()
        executor.shutdown(cancel_futures=True)
        # One may have been starting up.
        stop_children()
