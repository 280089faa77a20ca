"""LiteRT: on its reference kernels, or as shipped."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import interpreter as litert

from luci_interp.core import Array, Model, TensorType, UnsupportedError, Value
from luci_interp.core.feeds import as_array
from luci_interp.golden.runtimes.base import DeclinedError, RunError, Session, Settings
from luci_interp.golden.runtimes.litert_faults import circle_only_node, known_fault
from luci_interp.kernels.common.block_quantization import BlockQuantization
from luci_interp.loaders.circle.relabel import as_tflite
from luci_interp.loaders.detect import files_of
from luci_interp.loaders.files import content_of


class LiteRTSession(Session):
    kernels = litert.OpResolverType.BUILTIN_REF

    def __init__(self, model: Model, wanted: Sequence[int], settings: Settings) -> None:
        super().__init__(model, wanted, settings)
        if fault := circle_only_node(model):
            raise DeclinedError(f"litert cannot run it: {fault}")
        self._interpreter: Any = None
        self._shapes: list[tuple[int, ...]] | None = None

    def reset(self) -> None:
        """Its own reset leaves resource variables as they are."""
        self._interpreter = self._shapes = None

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        graph = self.model.graph
        interpreter = self._interpreter = self._interpreter or litert.Interpreter(
            **_source(self.model),
            experimental_op_resolver_type=self._resolver(),
            experimental_preserve_all_tensors=not set(self.wanted) <= set(graph.outputs),
            num_threads=1,
        )
        self._invoke([np.asarray(value) for value in inputs])
        arrays = (np.asarray(interpreter.get_tensor(at, self.model.entry)) for at in self.wanted)
        return [_as_declared(a, graph.tensors[at].type) for a, at in zip(arrays, self.wanted)]

    def _resolver(self) -> Any:
        """Only its optimized kernels multiply by weights whose blocks are given by size."""
        if self.kernels == litert.OpResolverType.BUILTIN_REF and _has_blocks_by_size(self.model):
            return litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return self.kernels

    def _invoke(self, inputs: list[Array]) -> None:
        """By what its signature runners call. They take no empty key, and no input `self`."""
        engine, entry, ports = (
            self._interpreter._interpreter,
            self.model.entry,
            self.model.graph.inputs,
        )
        shapes = [array.shape for array in inputs]
        # Allocating clears the state.
        if shapes != self._shapes:
            for port, shape in zip(ports, shapes):
                if tuple(engine.TensorSize(port, entry)) != shape:
                    engine.ResizeInputTensor(port, np.array(shape, np.int32), False, entry)
            engine.AllocateTensors(entry)
            self._shapes = shapes
        for port, array in zip(ports, inputs):
            engine.SetTensor(port, array, entry)
        engine.Invoke(entry)


class FairLiteRTSession(LiteRTSession):
    """Refuses what LiteRT is known to get wrong."""

    def __init__(self, model: Model, wanted: Sequence[int], settings: Settings) -> None:
        super().__init__(model, wanted, settings)
        if fault := known_fault(model):
            raise RunError(f"litert cannot run it: {fault}")


class XnnpackSession(LiteRTSession):
    """Its default: XNNPACK takes the operators that it knows, and optimized kernels the rest."""

    kernels = litert.OpResolverType.AUTO


def _as_declared(array: Array, declared: TensorType | None) -> Array:
    """LiteRT hands over 4-bit integers as int8, and strings as bytes."""
    if array.dtype.hasobject:
        return as_array(array.astype(bytes))
    if declared and declared.element_type.is_integer and declared.element_type.bits < 8:
        return array.astype(declared.element_type.numpy)
    return array


def _has_blocks_by_size(model: Model) -> bool:
    found = (info.type.quantization for g in model.graphs for info in g.tensors if info.type)
    return any(isinstance(each, BlockQuantization) and each.is_by_size for each in found)


def _source(model: Model) -> dict[str, Path | bytes]:
    """Given a path, LiteRT maps the file and holds no copy of the weights. It opens no other."""
    origin, content = model.origin, content_of(model.origin)
    if bytes(content[4:8]) == b"CIR0" or len(files_of(model)) > 1:
        try:
            return {"model_content": as_tflite(content, origin)}
        except UnsupportedError as error:
            raise DeclinedError(f"litert cannot run it: {error.cause}") from error
    return {"model_path" if isinstance(origin, Path) else "model_content": origin}
