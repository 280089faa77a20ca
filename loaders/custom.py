"""Users' own kernels, for operators that no format defines."""

import hashlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from luci_interp.core import Array, InputError, Kernel, UnsupportedError
from luci_interp.loaders.translation import KernelSpec

KernelClass = TypeVar("KernelClass", bound=type[Kernel[Any]])

STANDARD_DOMAINS = ("", "ai.onnx")

_PLUGIN_PREFIX = "luci_interp_plugin_"
_KERNELS: dict[tuple[str | None, str], type[Kernel[Any]]] = {}


def custom_operator(
    name: str, *, domain: str | None = None
) -> Callable[[KernelClass], KernelClass]:
    """Have a `Kernel` subclass compute the custom operator `name` in models loaded from now on.

    It serves circle's and TFLite's CUSTOM operators, and ONNX nodes outside the standard domain;
    with `domain`, only the ONNX nodes of that domain. Its `params` is a dict of the node's
    attributes or flexbuffer options, or the bytes of options that are not a flexbuffer map.
    """
    if not isinstance(name, str):
        raise InputError('custom_operator needs the operator\'s name: @custom_operator("Name")')
    if domain in STANDARD_DOMAINS:
        raise InputError(f"custom operator '{name}' cannot be in ONNX's standard domain")

    def register(kernel: KernelClass) -> KernelClass:
        if not (inspect.isclass(kernel) and issubclass(kernel, Kernel)) or inspect.isabstract(
            kernel
        ):
            raise InputError(
                f"custom operator '{name}' must be a Kernel subclass with configure and execute"
            )
        _KERNELS[domain, name] = kernel
        return kernel

    return register


def find_kernel(name: str, domain: str | None = None) -> type[Kernel[Any]] | None:
    return _KERNELS.get((domain, name))


def registered_kernels() -> dict[tuple[str | None, str], type[Kernel[Any]]]:
    """By domain and name."""
    return dict(_KERNELS)


def plugin_files() -> tuple[str, ...]:
    """The plugins that define a registered kernel."""
    modules = {kernel.__module__ for kernel in _KERNELS.values()}
    plugins = (sys.modules[name] for name in modules if name.startswith(_PLUGIN_PREFIX))
    return tuple(sorted(str(plugin.__file__) for plugin in plugins))


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Import a Python file for the custom operators that it registers. It is trusted as code."""
    location = str(Path(path).absolute())
    # The same name in every process, so that a model which uses its kernels can be pickled.
    name = f"{_PLUGIN_PREFIX}{hashlib.sha256(os.fsencode(location)).hexdigest()[:16]}"
    loader = importlib.machinery.SourceFileLoader(name, location)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=location)
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    registered = registered_kernels()
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        _KERNELS.clear()
        _KERNELS.update(registered)
        refusal = InputError(f"the plugin cannot be loaded: {_explain(error, location)}")
        refusal.file = str(path)
        raise refusal from error


def _explain(error: BaseException, location: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == location]
    if isinstance(error, OSError) and not lines:
        return str(error.strerror)
    message = " ".join(f"{type(error).__name__}: {error}".split())
    return f"line {lines[-1]}: {message}" if lines else message


def translate_circle(name: str, options: Array | None) -> KernelSpec:
    kernel = find_kernel(name)
    if kernel is None:
        raise UnsupportedError(f"custom operator '{name}' has no kernel (give one with --plugin)")
    return KernelSpec(kernel, {} if options is None else _decode_options(options.tobytes()))


class _MeteredBytes(bytes):
    """A flexbuffer's parts may be shared, so a few bytes could take for ever to decode."""

    reads = 0

    def __getitem__(self, key: Any) -> Any:
        self.reads += 1
        if self.reads > 64 * len(self):
            raise ValueError("too many reads for a flexbuffer of this size")
        return super().__getitem__(key)


def _decode_options(options: bytes) -> dict[str, Any] | bytes:
    from flatbuffers import flexbuffers

    if not options:
        return {}
    try:
        root = flexbuffers.GetRoot(_MeteredBytes(options))
        return dict(root.Value) if root.IsMap else options
    # Nothing marks a flexbuffer, and the decoder fails on other bytes in any number of ways.
    except Exception:
        return options
