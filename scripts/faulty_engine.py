"""An ONNX engine with a planted kernel fault, to be called through `--command`.

    faulty_engine.py [--fault KIND [--at TENSOR]] MODEL NUM_INPUTS IN OUT

It rewrites the graph and runs that in optimized onnxruntime. Without --at, every kernel of that
kind has the fault. A fused one needs both its nodes, with nothing else reading the first.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import NodeProto, helper, numpy_helper


class Graph:
    def __init__(self, proto: onnx.GraphProto) -> None:
        self.proto, self.nodes = proto, list(proto.node)
        self.producers = {name: node for node in self.nodes for name in node.output}
        self.shapes = {each.name: tuple(each.dims) for each in proto.initializer}
        self._uses = [name for node in self.nodes for name in node.input]
        self._uses += [each.name for each in proto.output]
        self._added: list[NodeProto] = []

    def fused_into(self, node: NodeProto, operator: str) -> NodeProto | None:
        # Of a product's operands, it is the second whose transposition gets folded.
        operands = node.input[1:] if operator == "Transpose" else node.input
        private = (self.producers.get(n) for n in operands if self._uses.count(n) == 1)
        return next((each for each in private if each and each.op_type == operator), None)

    def shape(self, node: NodeProto, position: int) -> tuple[int, ...]:
        """Of a constant operand, even a quantized one. Empty for any other."""
        name = node.input[position] if position < len(node.input) else ""
        producer = self.producers.get(name)
        is_coded = producer and producer.op_type == "DequantizeLinear"
        return self.shapes.get(producer.input[0] if is_coded else name, ())

    def emit(self, operator: str, *operands: Any, **attributes: Any) -> str:
        name = f"planted {len(self._added)}"
        inputs = [
            each if isinstance(each, str) else f"{name}.{at}" for at, each in enumerate(operands)
        ]
        self.proto.initializer.extend(
            numpy_helper.from_array(np.asarray(each), label)
            for each, label in zip(operands, inputs)
            if not isinstance(each, str)
        )
        self._added.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def change_operand(
        self, node: NodeProto, at: int, operator: str, *more: Any, **attributes: Any
    ) -> None:
        node.input[at] = self.emit(operator, node.input[at], *more, **attributes)

    def store(self) -> None:
        """onnxruntime sorts the nodes itself."""
        self.proto.node.extend(self._added)


def _set(node: NodeProto, name: str, value: Any) -> None:
    for old in [each for each in node.attribute if each.name == name]:
        node.attribute.remove(old)
    node.attribute.append(helper.make_attribute(name, value))


def _pads(node: NodeProto) -> list[int]:
    return next((list(each.ints) for each in node.attribute if each.name == "pads"), [0])


def _drop_bias_tail(graph: Graph, node: NodeProto) -> None:
    (channels,) = graph.shape(node, 2)
    graph.change_operand(node, 2, "Mul", np.float32(np.arange(channels) < channels // 16 * 16))


def _pad_one_side(graph: Graph, node: NodeProto) -> None:
    top, left, bottom, right = _pads(node)
    _set(node, "pads", [top, left - 1, bottom, right + 1])


def _drop_last_term(graph: Graph, node: NodeProto) -> None:
    terms = graph.shape(node, 1)[0]
    graph.change_operand(node, 0, "Mul", np.float32(np.arange(terms) < terms - 1))


def _become(operator: str, **attributes: Any) -> Callable[[Graph, NodeProto], None]:
    def plant(graph: Graph, node: NodeProto) -> None:
        node.op_type = operator
        for name, value in attributes.items():
            _set(node, name, value)

    return plant


def _in_fixed_point(graph: Graph, node: NodeProto) -> None:
    graph.change_operand(node, 0, "Mul", np.float32(1024))
    graph.change_operand(node, 0, "Round")
    graph.change_operand(node, 0, "Div", np.float32(1024))


def _bias_after_relu(graph: Graph, relu: NodeProto) -> None:
    conv = graph.fused_into(relu, "Conv")
    bias = graph.emit("Reshape", conv.input.pop(), [-1, 1, 1])
    graph.change_operand(relu, 0, "Relu")
    relu.op_type = "Add"
    relu.input.append(bias)


def _transpose_as_reshape(graph: Graph, product: NodeProto) -> None:
    transpose = graph.fused_into(product, "Transpose")
    (source,), (result,) = transpose.input, transpose.output
    at = list(product.input).index(result)
    product.input[at] = graph.emit("Reshape", source, graph.emit("Shape", result))


def _add_twice(first: str) -> Callable[[Graph, NodeProto], None]:
    def plant(graph: Graph, add: NodeProto) -> None:
        at = 1 - list(add.input).index(graph.fused_into(add, first).output[0])
        graph.change_operand(add, at, "Mul", np.float32(2))

    return plant


class Fault(NamedTuple):
    operators: str
    plant: Callable[[Graph, NodeProto], Any]
    applies: Callable[[Graph, NodeProto], Any] = lambda graph, node: True
    # The operator that must come before, and be fused into it.
    after: str | None = None

    def sites(self, graph: Graph) -> list[list[NodeProto]]:
        """The nodes of each window that has the fault."""
        nodes = [n for n in graph.nodes if n.op_type in self.operators.split()]
        windows = [[graph.fused_into(n, self.after), n] if self.after else [n] for n in nodes]
        return [each for each in windows if all(each) and self.applies(graph, each[0])]


FAULTS = {
    "bias_tail": Fault("Conv", _drop_bias_tail, lambda g, n: sum(g.shape(n, 2)) % 16),
    "flipped_filter": Fault(
        "Conv",
        lambda g, n: g.change_operand(n, 1, "Slice", [-1], [-99], [3], [-1]),
        lambda g, n: g.shape(n, 1)[-1] > 1,
    ),
    "padding_side": Fault("Conv MaxPool", _pad_one_side, lambda g, n: min(_pads(n))),
    "leaky_relu": Fault("Relu", _become("LeakyRelu", alpha=0.01)),
    "hard_sigmoid": Fault("Sigmoid", _become("HardSigmoid")),
    "tanh_gelu": Fault("Gelu", _become("Gelu", approximate="tanh")),
    "epsilon": Fault("LayerNormalization", _become("LayerNormalization", epsilon=1e-3)),
    "last_term": Fault("MatMul", _drop_last_term, lambda g, n: len(g.shape(n, 1)) == 2),
    "softmax_base": Fault("Softmax", lambda g, n: g.change_operand(n, 0, "Mul", np.float32(0.69))),
    "mean_count": Fault(
        "ReduceMean GlobalAveragePool", lambda g, n: g.change_operand(n, 0, "Mul", np.float32(1.1))
    ),
    "coarse_add": Fault("Add", _in_fixed_point),
    "crash": Fault("Add Concat", lambda g, n: os.abort()),
    "hang": Fault("Softmax MaxPool GlobalAveragePool", lambda g, n: time.sleep(600)),
    "fused_relu": Fault("Relu", _bias_after_relu, lambda g, n: g.shape(n, 2), after="Conv"),
    "fused_residual": Fault("Add", _add_twice("Conv"), after="Conv"),
    "fused_bias": Fault("Add", _add_twice("MatMul"), after="MatMul"),
    "fused_transpose": Fault("MatMul", _transpose_as_reshape, after="Transpose"),
}


def planted(model: onnx.ModelProto, kind: str | None, at: str | None = None) -> onnx.ModelProto:
    graph = Graph(model.graph)
    for *_, node in FAULTS[kind].sites(graph) if kind else ():
        if at in (None, node.output[0]):
            FAULTS[kind].plant(graph, node)
    graph.store()
    return model


def open_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", choices=FAULTS)
    parser.add_argument("--at")
    for name in ("model", "count", "inputs", "outputs"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    model, feed = planted(onnx.load(arguments.model), arguments.fault, arguments.at), {}
    for at, port in enumerate(model.graph.input[: int(arguments.count)]):
        kind = helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        sizes = Path(f"{arguments.inputs}{at}.shape").read_text().split(",")
        shape = [int(size) for size in sizes if size]
        feed[port.name] = np.fromfile(f"{arguments.inputs}{at}", kind).reshape(shape)
    for at, result in enumerate(open_session(model).run(None, feed)):
        result.tofile(f"{arguments.outputs}{at}")


if __name__ == "__main__":
    main()
