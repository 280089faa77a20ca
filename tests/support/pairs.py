"""Small pairs of models for `verify`, and ways to break one of them."""

from pathlib import Path

import numpy as np
from onnx import numpy_helper, parser

from luci_interp import examples
from luci_interp.loaders.circle.builder import serialize
from luci_interp.loaders.circle.schema import OPERATOR_NAMES, binding

SOURCE, CONVERTED, FAULTY = (
    Path(examples.__file__).with_name(name)
    for name in ("model.onnx", "model.circle", "faulty.circle")
)


def graph(signature, body, opset=21, **constants):
    """An ONNX model from its text. A constant that is given as a shape gets seeded weights."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = parser.parse_model(f"{header} g {signature} {{ {body} }}")
    for name, given in constants.items():
        array = weights(name, given) if isinstance(given, tuple) else np.asarray(given)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def weights(name, shape):
    draws = np.random.default_rng(list(name.encode())).standard_normal(shape, np.float32)
    return draws / np.float32(np.sqrt(np.prod(shape[1:])))


class Editable:
    """A circle or TFLite model as objects to change."""

    def __init__(self, path):
        content = path if isinstance(path, bytes) else path.read_bytes()
        self.format = "circle" if content[4:8] == b"CIR0" else "tflite"
        self.model = binding("ModelT").InitFromPackedBuf(bytearray(content), 0)
        self.graph = self.model.subgraphs[0]

    def find(self, *names):
        codes = [
            max(code.builtinCode, code.deprecatedBuiltinCode) for code in self.model.operatorCodes
        ]
        operators = enumerate(self.graph.operators)
        return [at for at, each in operators if OPERATOR_NAMES[codes[each.opcodeIndex]] in names]

    def operand(self, operator, position):
        return self.graph.tensors[self.graph.operators[operator].inputs[position]]

    def result(self, operator):
        return self.graph.tensors[self.graph.operators[operator].outputs[0]]

    def constant(self, operator, position, dtype=np.float32):
        """A view to write to, or None if the operand is not a constant."""
        tensor = self.operand(operator, position)
        data = self.model.buffers[tensor.buffer].data
        return None if data is None or not len(data) else data.view(dtype).reshape(tensor.shape)

    def to_bytes(self):
        return serialize(self.model, self.format)


def first_suspect(report):
    assert report.verdict == "fail"
    return report.findings[0].suspects[0].index
