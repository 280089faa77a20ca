"""What a worker receives once, and how it answers. The same for a process and for a cluster."""

from __future__ import annotations

import pickle
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from luci_interp.core import LuciError
from luci_interp.loaders import custom


@dataclass(frozen=True)
class Parcel:
    key: str
    # Loaded first, since the content may refer to their kernels.
    plugins: tuple[str, ...]
    content: bytes = field(repr=False)

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        shared: object,
        dumps: Callable[[object], bytes] = pickle.dumps,
    ) -> Parcel:
        content = dumps((custom.registered_kernels(), function, shared))
        return cls(secrets.token_hex(8), custom.plugin_files(), content)


class Pool(NamedTuple):
    """Workers that hold a parcel. `submit` takes a pickled item and gives a pickled answer."""

    size: int
    submit: Callable[[bytes], Future[bytes]]


def portable_kernels() -> bool:
    """Whether another process can import each custom operator that is registered here."""
    return not any(
        kernel.__module__ == "__main__" or "<locals>" in kernel.__qualname__
        for kernel in custom.registered_kernels().values()
    )


@dataclass
class _Held:
    parcel: Parcel
    # The function and its shared value, for each of a cluster worker's threads.
    opened: dict[int, tuple[Callable[..., Any], Any]] = field(default_factory=dict)


_HELD: dict[str, _Held] = {}
_OPENING = threading.Lock()


def receive(parcel: Parcel) -> None:
    _HELD.setdefault(parcel.key, _Held(parcel))


def discard(key: str) -> None:
    _HELD.pop(key, None)


def serve(key: str, item: bytes) -> bytes:
    """An exception is part of the answer, so that it is never taken for a lost worker."""
    try:
        function, shared = _opened(_HELD[key])
        return pickle.dumps((True, function(shared, pickle.loads(item))))
    except Exception as error:
        try:
            answer = pickle.dumps((False, error))
            pickle.loads(answer)
        except Exception:
            answer = pickle.dumps((False, LuciError(f"{type(error).__name__}: {error}")))
        return answer


def open_answer(answer: bytes) -> Any:
    succeeded, result = pickle.loads(answer)
    if not succeeded:
        raise result
    return result


def _opened(held: _Held) -> tuple[Callable[..., Any], Any]:
    thread = threading.get_ident()
    with _OPENING:
        if thread not in held.opened:
            for plugin in () if held.opened else held.parcel.plugins:
                custom.load_plugin(plugin)
            kernels, function, shared = pickle.loads(held.parcel.content)
            for (domain, name), kernel in kernels.items():
                custom.custom_operator(name, domain=domain)(kernel)
            held.opened[thread] = (function, shared)
    return held.opened[thread]
