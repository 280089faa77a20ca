"""LiteRT on its reference kernels, in a child process: some legal models crash it."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from luci_interp.core import Array, LuciError, Model, TensorType, Value
from luci_interp.core.feeds import as_array
from luci_interp.core.model import Signature
from luci_interp.golden.runtimes.base import Oracle, OracleError, shared_child
from luci_interp.golden.runtimes.litert_faults import known_fault
from luci_interp.loaders.circle.relabel import as_tflite
from luci_interp.loaders.files import content_of


class LiteRT(Oracle):
    name = "litert"

    def __init__(self, model: Model, wanted: Sequence[int] | None = None) -> None:
        super().__init__(model, wanted)
        if importlib.util.find_spec("ai_edge_litert") is None:
            raise OracleError("LiteRT is not installed: install luci-interp's `litert` extra")
        if model.format == "onnx":
            raise self.refusal("it is an ONNX model")
        if fault := known_fault(model):
            raise self.refusal(fault)

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        model = self.model
        keep_all = not set(self.wanted) <= set(model.graph.outputs)
        origin = model.origin.absolute() if isinstance(model.origin, Path) else model.origin
        request = (origin, list(inputs), self.wanted, keep_all, _signature_of(model))
        try:
            arrays = shared_child(os.getpid()).call(invoke, *request)
        except LuciError as error:
            raise self.refusal(error) from error
        return [as_declared(a, model.graph.tensors[at].type) for a, at in zip(arrays, self.wanted)]


def as_declared(array: Array, declared: TensorType | None) -> Array:
    """LiteRT hands over 4-bit integers as int8, and strings as bytes."""
    if array.dtype.hasobject:
        return as_array(array.astype(bytes))
    if declared and declared.element_type.is_integer and declared.element_type.bits < 8:
        return array.astype(declared.element_type.numpy)
    return array


def _signature_of(model: Model) -> Signature | None:
    """The one whose graph runs, with its inputs in the same order."""
    entry = (model.entry, model.graph.inputs)
    return next((s for s in model.signatures if (s.graph, tuple(s.inputs.values())) == entry), None)


def invoke(
    origin: Path | bytes,
    inputs: Sequence[Array],
    wanted: Sequence[int],
    keep_all: bool,
    signature: Signature | None = None,
) -> list[Array]:
    """Run in this process: the signature's graph, or else the first."""
    from ai_edge_litert import interpreter as litert

    interpreter = litert.Interpreter(
        **_source(origin),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=keep_all,
        num_threads=1,
    )
    if signature is not None:
        interpreter.get_signature_runner(signature.key)(**dict(zip(signature.inputs, inputs)))
    else:
        ports = interpreter.get_input_details()
        for port, array in zip(ports, inputs):
            if tuple(port["shape"]) != array.shape:
                interpreter.resize_tensor_input(port["index"], array.shape)
        interpreter.allocate_tensors()
        for port, array in zip(ports, inputs):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
    graph = 0 if signature is None else signature.graph
    return [np.asarray(interpreter.get_tensor(index, graph)) for index in wanted]


def _source(origin: Path | bytes) -> dict[str, Path | bytes]:
    """Given a path, LiteRT maps the file and holds no copy of the weights."""
    content = content_of(origin)
    if bytes(content[4:8]) == b"CIR0":
        return {"model_content": as_tflite(content)}
    return {"model_path" if isinstance(origin, Path) else "model_content": origin}
