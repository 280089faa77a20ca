"""Move an ONNX model's graph into a subgraph or a function. Its nodes keep their indices."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from luci_interp.loaders.onnx.walk import graphs_in, nodes_within

from .terms import FACTOR, FLAG, TRIPS, blank_outputs


class OnnxShells:
    """Each method gives the new file, and the path of what was at `path`."""

    def __init__(self, data: bytes, path: str = "") -> None:
        self._model, self._path = onnx.load_from_string(data), path
        self._graph, self._blanks = self._model.graph, blank_outputs(data)
        self._graph.ClearField("value_info")
        self._inputs = [each.name for each in self._graph.input]
        self._outputs = [each.name for each in self._graph.output]
        # Names must not repeat from one level to the next.
        self._level = f"level {path.count('.')}"

    def branch(self) -> tuple[bytes, str]:
        results = self._rename(self._outputs)
        zeros = [
            helper.make_node("Constant", [], [f"{name} off"], value=numpy_helper.from_array(blank))
            for name, blank in zip(results, self._blanks)
        ]
        node = helper.make_node(
            "If",
            [FLAG],
            self._outputs,
            then_branch=_graph(self._graph.node, [], results),
            else_branch=_graph(zeros, [], [each.output[0] for each in zeros]),
        )
        self._graph.input.append(helper.make_tensor_value_info(FLAG, TensorProto.BOOL, [1]))
        return self._finish(node, "then_branch")

    def loop(self) -> tuple[bytes, str]:
        """Sum the outputs over some trips, each with smaller inputs of the other sign."""
        inputs = [name for name in self._inputs if name != FLAG]
        arguments, results = self._rename(inputs), self._rename(self._outputs)
        sums, factor = [f"{name} sum" for name in results], self._constant(np.float32(FACTOR))
        trip, go = f"{self._level} trip", f"{self._level} go"
        nodes = [
            *self._graph.node,
            *(helper.make_node("Mul", [x, factor], [f"{x} next"]) for x in arguments),
            *(helper.make_node("Add", [s, y], [f"{s} next"]) for s, y in zip(sums, results)),
            helper.make_node("Identity", [go], [f"{go} next"]),
        ]
        ports = [
            helper.make_tensor_value_info(trip, TensorProto.INT64, []),
            helper.make_tensor_value_info(go, TensorProto.BOOL, []),
            *(helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in arguments + sums),
        ]
        start = [np.int64(TRIPS), np.True_]
        node = helper.make_node(
            "Loop",
            [*map(self._constant, start), *inputs, *map(self._constant, self._blanks)],
            [*(f"{x} last" for x in arguments), *self._outputs],
            body=_graph(nodes, ports, [f"{each.name} next" for each in ports[1:]]),
        )
        return self._finish(node, "body")

    def function(self) -> tuple[bytes, str]:
        operands = [*self._inputs, *(each.name for each in self._graph.initializer)]
        imports = list(self._model.opset_import)
        self._model.functions.append(
            helper.make_function("local", "Net", operands, self._outputs, self._graph.node, imports)
        )
        self._model.opset_import.append(helper.make_opsetid("local", 1))
        self._model.ir_version = max(self._model.ir_version, 8)
        return self._finish(helper.make_node("Net", operands, self._outputs, domain="local"), "Net")

    def _rename(self, names: list[str]) -> list[str]:
        renamed = {name: f"{name} {self._level}" for name in names}
        for node in nodes_within(self._graph.node):
            node.input[:] = [renamed.get(name, name) for name in node.input]
            node.output[:] = [renamed.get(name, name) for name in node.output]
            for output in (each for graph in graphs_in(node.attribute) for each in graph.output):
                output.name = renamed.get(output.name, output.name)
        return list(renamed.values())

    def _constant(self, value: np.ndarray | np.generic) -> str:
        name = f"{self._level} constant {len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _finish(self, node: onnx.NodeProto, part: str) -> tuple[bytes, str]:
        self._graph.ClearField("node")
        self._graph.node.append(node)
        return self._model.SerializeToString(), f"0.{part}/{self._path}".rstrip("/")


def _graph(nodes, inputs: list[onnx.ValueInfoProto], outputs: list[str]) -> onnx.GraphProto:
    return helper.make_graph(nodes, "inner", inputs, [onnx.ValueInfoProto(name=y) for y in outputs])
