"""OpenVINO, with its default settings."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from luci_interp.core import DataType, Model, Value
from luci_interp.golden.runtimes.base import DeclinedError, Settings, as_file
from luci_interp.golden.runtimes.package import DeviceSession
from luci_interp.loaders.detect import copy_files, files_of

_PRECISION = "INFERENCE_PRECISION_HINT"
_NARROW = {"bf16": DataType.BFLOAT16, "f16": DataType.FLOAT16}


@cache
def _core() -> Any:
    # Importing it would otherwise report that to its makers.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()


class OpenVinoSession(DeviceSession):
    def __init__(
        self,
        model: Model,
        wanted: Sequence[int],
        settings: Settings,
        device: str,
        options: Mapping[str, str],
    ) -> None:
        super().__init__(model, wanted, settings)
        graph = model.graph
        with _without_links(model) as path:
            try:
                network = _core().read_model(path)
            except Exception as error:
                raise DeclinedError(f"openvino cannot read it: {_cause(error)}") from error
            compiled = _core().compile_model(network, device, dict(options))
        self._request = compiled.create_infer_request()
        inputs = _ports(model, graph.inputs, compiled.inputs)
        self._inputs = [inputs.get(tensor) for tensor in graph.inputs]
        outputs = _ports(model, graph.outputs, compiled.outputs)
        self._outputs = [outputs[tensor] for tensor in self.wanted]

    @classmethod
    def precision_on(cls, device: str, options: Mapping[str, str]) -> DataType:
        _core().set_property(device, dict(options))
        name = _core().get_property(device, _PRECISION).get_type_name()
        return _NARROW.get(name, DataType.FLOAT32)

    def reset(self) -> None:
        self._request.reset_state()

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        feed = {at: np.array(value) for at, value in zip(self._inputs, inputs) if at is not None}
        results = self._request.infer(feed)
        return [np.array(results[at]) for at in self._outputs]


@contextmanager
def _without_links(model: Model) -> Iterator[Path]:
    """It refuses external data that is linked, as in Hugging Face's cache."""
    if any(path.is_symlink() for path in files_of(model)[1:]):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            yield copy_files(model, Path(folder))
    else:
        with as_file(model) as path:
            yield path


def _ports(model: Model, tensors: Sequence[int], ports: Sequence[Any]) -> dict[int, int]:
    """Each tensor's position among OpenVINO's ports, which may lack an unused input."""
    named = {name: at for at, port in enumerate(ports) for name in port.get_names()}
    found = {t: named[name] for t in tensors for name in model.names_of(t)[::-1] if name in named}
    is_named = len(set(found.values())) == len(ports)
    return (
        found if is_named or len(tensors) != len(ports) else {t: at for at, t in enumerate(tensors)}
    )


def _cause(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines()]
    return " ".join(line for line in lines if line and not line.startswith("Exception from"))[:400]
