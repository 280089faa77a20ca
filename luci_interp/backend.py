"""The interpreter as an `onnx.backend`, which `onnx.backend.test.BackendTest` can drive."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import onnx
from onnx import helper
from onnx.backend.base import BackendRep, namedtupledict

from luci_interp.core import InputError
from luci_interp.core.interpreter import Interpreter, check_supported
from luci_interp.loaders import load
from luci_interp.loaders.onnx.registry import NEWEST_OPSETS

__all__ = ["prepare", "run_model", "run_node", "supports_device"]

_INTERPRETER_OPTIONS = ("precision", "seed", "limits")


class _PreparedModel(BackendRep):
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        names = [output.name for output in interpreter.model.outputs]
        self._outputs = namedtupledict("Outputs", names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Take inputs by name or in order. The outputs can be read either way."""
        return self._outputs(*self._interpreter.run(inputs))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> BackendRep:
    """Load a model. Of the options, `precision`, `seed` and `limits` go to the `Interpreter`.

    onnx's runner passes others, such as its tolerances, which mean nothing here.
    """
    if not supports_device(device):
        raise InputError(f"the device must be CPU, not {device}")
    loaded = load(model)
    check_supported(loaded)
    known = {name: options[name] for name in _INTERPRETER_OPTIONS if name in options}
    return _PreparedModel(Interpreter(loaded, **known))


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Any,
    device: str = "CPU",
    outputs_info: Any = None,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Run one node, by default in the newest opset, with a value for each input that it names."""
    names = [name for name in node.input if name]
    if not isinstance(inputs, Mapping):
        if len(inputs) != len(names):
            raise InputError(f"the node takes {len(names)} input(s), not {len(inputs)}")
        inputs = dict(zip(names, inputs))
    graph = helper.make_graph(
        [node],
        node.op_type,
        [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names)],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
    )
    opsets = NEWEST_OPSETS | ({node.domain: opset_version} if opset_version else {})
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return run_model(helper.make_model(graph, opset_imports=imports), inputs, device, **options)
