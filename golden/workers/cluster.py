"""Workers on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import distributed

from luci_interp.core import InputError, LuciError
from luci_interp.golden.workers.parcel import Parcel, Pool, discard, receive, serve

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 120


class _Delivery(distributed.WorkerPlugin):
    """The scheduler keeps this, and hands it to each worker that joins or restarts."""

    def __init__(self, parcel: Parcel) -> None:
        self.parcel = parcel

    def setup(self, worker: object) -> None:
        receive(self.parcel)

    def teardown(self, worker: object) -> None:
        discard(self.parcel.key)


@contextmanager
def _quiet_client() -> Iterator[None]:
    """It logs tracebacks when it loses the scheduler, which we report in one line."""
    logger = logging.getLogger("distributed.client")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


@contextmanager
def cluster_pool(function: Callable[..., Any], shared: object, address: str) -> Iterator[Pool]:
    # Dask's pickler also carries classes that only the user's script defines.
    parcel = Parcel.of(function, shared, distributed.protocol.pickle.dumps)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: there is no Dask scheduler: {error}") from error
    with _quiet_client(), client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
            client.register_plugin(_Delivery(parcel), name=parcel.key)
        except Exception as error:
            raise LuciError(f"{address}: the cluster cannot take the work: {error}") from error
        executor = client.get_executor(pure=False)
        try:
            size = max(sum(client.nthreads().values()), 1)
            yield Pool(size, lambda item: executor.submit(serve, parcel.key, item))
        except distributed.KilledWorker as error:
            raise LuciError(f"{address}: one piece of work keeps crashing its worker") from error
        except CancelledError as error:
            raise LuciError(f"{address}: the scheduler dropped the work") from error
        finally:
            # The scheduler may be what was lost.
            with suppress(Exception):
                executor.shutdown(wait=False)
                client.unregister_worker_plugin(parcel.key)
