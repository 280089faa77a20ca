"""LiteRT on its reference kernels, in a child process: some legal models crash it."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from luci_interp.core import Array, LuciError, Model, Value
from luci_interp.golden.oracles.base import Oracle, OracleError, shared_child
from luci_interp.loaders.circle.schema import OPERATOR_CODES


class LiteRT(Oracle):
    name = "litert"

    def __init__(self, model: Model, wanted: Sequence[int] | None = None) -> None:
        super().__init__(model, wanted)
        if importlib.util.find_spec("ai_edge_litert") is None:
            raise OracleError("LiteRT is not installed: install luci-interp's `litert` extra")
        for node in model.all_nodes():
            if OPERATOR_CODES.get(node.operator, 0) < 0:
                raise self.refusal(f"{node} exists only in circle")

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        model = self.model
        keep_all = not set(self.wanted) <= set(model.graph.outputs)
        origin = model.origin.absolute() if isinstance(model.origin, Path) else model.origin
        try:
            return list(
                shared_child(os.getpid()).call(invoke, origin, list(inputs), self.wanted, keep_all)
            )
        except LuciError as error:
            raise self.refusal(error) from error


def invoke(
    origin: Path | bytes, inputs: Sequence[Array], wanted: Sequence[int], keep_all: bool
) -> list[Array]:
    """Run in this process."""
    from ai_edge_litert import interpreter as litert

    content = origin.read_bytes() if isinstance(origin, Path) else origin
    interpreter = litert.Interpreter(
        model_content=content[:4] + b"TFL3" + content[8:],
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=keep_all,
        num_threads=1,
    )
    ports = interpreter.get_input_details()
    for port, array in zip(ports, inputs):
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
    interpreter.allocate_tensors()
    for port, array in zip(ports, inputs):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [np.asarray(interpreter.get_tensor(index)) for index in wanted]
