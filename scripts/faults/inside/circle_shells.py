"""Move a circle or TFLite model's main graph into a subgraph. Its operators keep their indices."""

import copy
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, TensorType
from luci_interp.loaders.circle.builder import CircleBuilder, make
from luci_interp.loaders.circle.schema import binding

from ..edits import NotApplicableError
from .terms import FACTOR, FLAG, TRIPS, blank_outputs

_FLAG, _COUNT = TensorType(DataType.BOOL, (1,)), TensorType(DataType.INT32, (1,))


class CircleShells:
    """Each method gives the new file, and the path of what was at `path`."""

    def __init__(self, data: bytes, path: str = "") -> None:
        self._format = "tflite" if data[4:8] == b"TFL3" else "circle"
        self._builder, self._blanks = CircleBuilder(), blank_outputs(data)
        model = self._builder.model = binding("ModelT").InitFromPackedBuf(bytearray(data), 0)
        model.signatureDefs = None
        self._net, self._position = model.subgraphs[0], len(model.subgraphs)
        self._net.inputs, self._net.outputs = list(self._net.inputs), list(self._net.outputs)
        self._inputs = [self._net.tensors[at] for at in self._net.inputs]
        self._outputs = [self._net.tensors[at] for at in self._net.outputs]
        self._path = path or f"subgraph {self._position}"
        model.subgraphs.append(self._net)

    def branch(self) -> tuple[bytes, str]:
        builder = self._builder
        builder.finish_graph(self._like(self._inputs), self._blank())
        flag = builder.tensor(_FLAG, name=FLAG)
        inputs, outputs = self._like(self._inputs), self._like(self._outputs)
        options = {"thenSubgraphIndex": self._position, "elseSubgraphIndex": self._position + 1}
        builder.operator("IF", [flag, *inputs], outputs, ("IfOptions", options))
        return self._finish([*inputs, flag], outputs)

    def loop(self) -> tuple[bytes, str]:
        """Sum the outputs over some trips, each with smaller inputs of the other sign."""
        if any(blank.dtype != np.float32 for blank in self._blanks):
            raise NotApplicableError
        builder, carried = self._builder, [*self._inputs, *self._outputs]
        self._extend_body()
        count, others, verdict = builder.tensor(_COUNT), self._like(carried), builder.tensor(_FLAG)
        builder.operator("LESS", [count, self._constant(np.int32([TRIPS]))], [verdict])
        builder.finish_graph([count, *others], [verdict])
        inputs, results = self._like(self._inputs), self._like(carried)
        for at in results[: len(inputs)]:
            builder.graph.tensors[at].name = f"last {at}"
        builder.operator(
            "WHILE",
            [self._constant(np.int32([0])), *inputs, *self._blank()],
            [builder.tensor(_COUNT), *results],
            (
                "WhileOptions",
                {"bodySubgraphIndex": self._position, "condSubgraphIndex": self._position + 1},
            ),
        )
        return self._finish(inputs, results[len(inputs) :])

    def function(self) -> tuple[bytes, str]:
        raise NotApplicableError

    def _extend_body(self) -> None:
        builder, net = self._builder, self._net
        empty, builder.graph = builder.graph, net
        count, sums = builder.tensor(_COUNT), self._like(self._outputs)
        factor = self._constant(np.float32([FACTOR]))
        is_flag = [each.name in (FLAG, FLAG.encode()) for each in self._inputs]
        results = [
            self._binary("ADD", count, self._constant(np.int32([1]))),
            *(
                x if stays else self._binary("MUL", x, factor)
                for x, stays in zip(net.inputs, is_flag)
            ),
            *(self._binary("ADD", total, y) for total, y in zip(sums, net.outputs)),
        ]
        net.inputs, net.outputs, builder.graph = [count, *net.inputs, *sums], results, empty

    def _binary(self, operator: str, a: int, b: int) -> int:
        (result,) = self._like([self._builder.graph.tensors[a]])
        self._builder.operator(operator, [a, b], [result], (f"{operator.title()}Options", {}))
        return result

    def _like(self, records: list[Any]) -> list[int]:
        tensors = self._builder.graph.tensors
        tensors += map(copy.deepcopy, records)
        return list(range(len(tensors) - len(records), len(tensors)))

    def _blank(self) -> list[int]:
        blanks, buffers = self._like(self._outputs), self._builder.model.buffers
        for at, blank in zip(blanks, self._blanks):
            record = self._builder.graph.tensors[at]
            record.name, record.buffer, record.shapeSignature = f"blank {at}", len(buffers), None
            buffers.append(make("Buffer", data=blank.ravel().view(np.uint8)))
        return blanks

    def _constant(self, value: Array) -> int:
        return self._builder.tensor(TensorType(DataType.from_numpy(value.dtype), (1,)), value)

    def _finish(self, inputs: list[int], outputs: list[int]) -> tuple[bytes, str]:
        self._builder.finish_graph(inputs, outputs)
        graphs = self._builder.model.subgraphs
        graphs[0] = graphs.pop()
        return self._builder.to_bytes(self._format), self._path
