"""A generated network of any depth and width, as ONNX with external data and as circle."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from luci_interp import DataType, TensorType
from luci_interp.core import Array
from luci_interp.loaders.circle.builder import CircleBuilder

# Orthogonal weights keep a signal, and a fault, alive at any depth. Wider ones take long to find.
_WIDEST_ORTHOGONAL = 512


@dataclass(frozen=True)
class Chain:
    """Each layer is two nodes: a square matrix product, then a constant addend."""

    folder: Path
    layers: int
    width: int
    batch: int = 1

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def circle(self) -> Path:
        return self.folder / "model.circle"

    @property
    def weight_bytes(self) -> int:
        return self.layers * (self.width + 1) * self.width * 4

    @property
    def live_bytes(self) -> int:
        """The largest set of live tensors: one node's input and its result."""
        return 2 * self.batch * self.width * 4

    @property
    def faulty_operator(self) -> int:
        """The product in the middle."""
        return self.layers // 2 * 2

    def write(self) -> None:
        self.folder.mkdir()
        rng = np.random.default_rng(0)
        for layer in self._constants("w+"):
            layer[:] = rng.standard_normal(layer.shape, np.float32) / self.width**0.5
            if self.width <= _WIDEST_ORTHOGONAL:
                layer[:-1] = np.linalg.qr(layer[:-1].astype(np.float64)).Q
        self._write_onnx()
        self.write_circle()

    def write_circle(self, with_fault: bool = False) -> None:
        """The fault is one matrix that is stored transposed."""
        builder = CircleBuilder()

        def add(shape: tuple[int, ...], constant: Array | None = None) -> int:
            return builder.tensor(TensorType(DataType.FLOAT32, shape), constant)

        rows = (self.batch, self.width)
        first = x = add(rows)
        for at, layer in enumerate(self._constants("r")):
            matrix = layer[:-1].T if with_fault and 2 * at == self.faulty_operator else layer[:-1]
            operands, product = [x, add(matrix.shape, matrix), None], add(rows)
            builder.operator("FULLY_CONNECTED", operands, [product], ("FullyConnectedOptions", {}))
            operands, x = [product, add((self.width,), layer[-1])], add(rows)
            builder.operator("ADD", operands, [x], ("AddOptions", {}))
        builder.finish_graph([first], [x])
        with self.circle.open("wb") as file:
            builder.write(file)

    def _constants(self, mode: str) -> Array:
        """For each layer, the matrix and then the addend as one more row."""
        shape = (self.layers, self.width + 1, self.width)
        return np.memmap(self.folder / "weights", np.float32, mode, shape=shape)

    def _write_onnx(self) -> None:
        nodes, constants = [], []
        row_bytes = self.width * 4
        for at in range(self.layers):
            start = at * (self.width + 1) * row_bytes
            constants.append(_external(f"w{at}", (self.width, self.width), start))
            constants.append(_external(f"b{at}", (self.width,), start + self.width * row_bytes))
            nodes.append(helper.make_node("Gemm", [f"x{at}", f"w{at}"], [f"p{at}"], transB=1))
            nodes.append(helper.make_node("Add", [f"p{at}", f"b{at}"], [f"x{at + 1}"]))
        x, y = (
            helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, (self.batch, self.width))
            for at in (0, self.layers)
        )
        graph = helper.make_graph(nodes, "chain", [x], [y], constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), self.onnx)


def _external(name: str, shape: tuple[int, ...], offset: int) -> TensorProto:
    tensor = TensorProto(
        name=name, data_type=TensorProto.FLOAT, dims=shape, data_location=TensorProto.EXTERNAL
    )
    for key, value in (("location", "weights"), ("offset", offset)):
        tensor.external_data.add(key=key, value=str(value))
    return tensor
