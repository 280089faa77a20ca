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


class Extensions(NamedTuple):
    """The custom operators that are registered here, to install in another process."""

    # Loaded first, since the kernels may be theirs.
    plugins: tuple[str, ...]
    kernels: bytes

    @classmethod
    def current(cls, dumps: Callable[[object], bytes] = pickle.dumps) -> Extensions:
        return cls(custom.plugin_files(), dumps(custom.registered_kernels()))

    def install(self, reloads: bool = False) -> None:
        """`reloads` plugins that are loaded already: a cluster's worker may have older ones."""
        for plugin in (p for p in self.plugins if reloads or p not in custom.plugin_files()):
            custom.load_plugin(plugin)
        for (domain, name), kernel in pickle.loads(self.kernels).items():
            custom.custom_operator(name, domain=domain)(kernel)


@dataclass(frozen=True)
class Parcel:
    key: str
    extensions: Extensions
    content: bytes = field(repr=False)

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        shared: object,
        dumps: Callable[[object], bytes] = pickle.dumps,
    ) -> Parcel:
        return cls(secrets.token_hex(8), Extensions.current(dumps), dumps((function, shared)))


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
            held.parcel.extensions.install(reloads=not held.opened)
            held.opened[thread] = pickle.loads(held.parcel.content)
    return held.opened[thread]
