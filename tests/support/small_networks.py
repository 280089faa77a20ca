"""Seeded chains of layers, in each way that ONNX, circle and TFLite can store them."""

import itertools

import numpy as np
from onnx import numpy_helper

from luci_interp import AffineQuantization, DataType, TensorType
from luci_interp.loaders.circle.builder import CircleBuilder
from tests.support.pairs import graph

ROWS, WIDTH = 16, 16
SHAPE = ROWS, WIDTH

_FUNCTIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
    "square": np.square,
}
LAYERS = ("dense", "dense relu", "dense relu6", "residual", *list(_FUNCTIONS)[2:])


class Network:
    """`layers` are among `LAYERS`. A dense layer's weights are in `weights`, by its position."""

    def __init__(self, layers, seed=0):
        rng = np.random.default_rng(seed)
        self.layers = list(layers)
        dense = [at for at, layer in enumerate(layers) if layer.startswith("dense")]
        gains = rng.uniform(0.2, 0.8, (len(layers), WIDTH, 1))
        self.weights = {at: np.float32(rng.normal(0, gains[at], (WIDTH, WIDTH))) for at in dense}
        self.biases = {at: np.float32(rng.normal(0, 0.3, WIDTH)) for at in dense}

    def calibrate(self, seed, count=4, gain=1.0):
        """The scale and uint8 zero point of the input, and of each layer's result."""
        x = first = gain * np.random.default_rng(seed).standard_normal((count * ROWS, WIDTH))
        grids = [_grid(x)]
        for at, layer in enumerate(self.layers):
            for step in layer.split():
                if step == "dense":
                    x = x @ self.weights[at].T + self.biases[at]
                else:
                    x = x + first if step == "residual" else _FUNCTIONS[step](x)
            grids.append(_grid(x))
        return grids

    def rounded_weights(self, at, per_channel):
        scale = np.abs(self.weights[at]).max(1 if per_channel else None) / 127
        return np.int8(np.rint(self.weights[at] / np.reshape(scale, (-1, 1)))), scale

    def onnx(self, form="float", grids=None, per_channel=False):
        """As "float", "float16", "float8", "QDQ", "QOperator", or "codes": QDQ with no last DQ."""
        lines, constants = [], {"zero": np.float32(0), "six": np.float32(6)}
        names = (f"t{number}" for number in itertools.count())

        def emit(operator, *operands):
            texts = [each if isinstance(each, str) else next(names) for each in operands]
            constants.update({t: a for t, a in zip(texts, operands) if not isinstance(a, str)})
            lines.append(f"{(name := next(names))} = {operator}({', '.join(texts)})")
            return name

        def stored(x, at):
            if form == "float8":
                return emit("Cast<to=1>", emit("Cast<to=17>", x))
            if grids is None:
                return x
            codes = emit("QuantizeLinear", x, *grids[at])
            is_last = form == "codes" and at == len(self.layers)
            return codes if is_last else emit("DequantizeLinear", codes, *grids[at])

        def dense(x, at):
            if grids is None:
                return emit("Gemm<transB=1>", x, self.weights[at], self.biases[at])
            codes, scale = self.rounded_weights(at, per_channel)
            zeros = np.zeros(np.shape(scale), np.int8)
            if form != "QOperator":
                w = emit("DequantizeLinear<axis=0>", codes, scale, zeros)
                return emit("Gemm<transB=1>", x, w, self.biases[at])
            bias = np.int32(np.rint(self.biases[at] / (scale * grids[at][0])))
            operands = emit("QuantizeLinear", x, *grids[at]), *grids[at], codes, scale, zeros, bias
            y = emit("com.microsoft.QGemm<transB=1>", *operands, *grids[at + 1])
            return emit("DequantizeLinear", y, *grids[at + 1])

        x = first = emit("Cast<to=10>", "x") if form == "float16" else stored("x", 0)
        for at, layer in enumerate(self.layers):
            # Quantizers leave a rectifier's work to the range.
            for step in layer.split()[: None if grids is None else 1]:
                if step == "dense":
                    x = dense(x, at)
                elif step in ("residual", "square"):
                    x = emit("Mul", x, x) if step == "square" else emit("Add", x, first)
                else:
                    x = emit("Clip", x, "zero", "six") if step == "relu6" else emit(step.title(), x)
            x = x if form == "QOperator" and at in self.weights else stored(x, at + 1)
        lines.append(f"y = Cast<to=1>({x})" if form == "float16" else f"y = Identity({x})")
        result = "uint8" if form == "codes" else "float"
        model = graph(f"(float{[*SHAPE]} x) => ({result}{[*SHAPE]} y)", "\n".join(lines))
        for name, array in constants.items():
            array = np.asarray(array, np.float16 if form == "float16" else None)
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model

    def flatbuffer(self, format="tflite", grids=None, per_channel=False):
        """In float32, or with `grids` in int8 between a float input and a float output."""
        builder, plain = CircleBuilder(), TensorType(DataType.FLOAT32, SHAPE)
        fixed = {"sigmoid": (1 / 256, 0), "softmax": (1 / 256, 0), "tanh": (1 / 128, 128)}
        if grids:
            grids = [fixed.get(layer, grid) for layer, grid in zip(["", *self.layers], grids)]

        def declared(at):
            if grids is None:
                return plain
            scale, zero_point = grids[at]
            return TensorType(
                DataType.INT8, SHAPE, AffineQuantization(scale, int(zero_point) - 128)
            )

        def emit(operator, operands, declared, options=None):
            builder.operator(operator, operands, [result := builder.tensor(declared)], options)
            return result

        def constant(array, scale=None):
            quantization = None if scale is None else AffineQuantization(scale, 0, 0)
            kind = DataType.from_numpy(array.dtype)
            return builder.tensor(TensorType(kind, array.shape, quantization), array)

        def dense_operands(at):
            if grids is None:
                return constant(self.weights[at]), constant(self.biases[at])
            codes, scale = self.rounded_weights(at, per_channel)
            step = scale * grids[at][0]
            return constant(codes, scale), constant(np.int32(np.rint(self.biases[at] / step)), step)

        given = builder.tensor(plain, name="x")
        x = first = emit("QUANTIZE", [given], declared(0)) if grids else given
        for at, layer in enumerate(self.layers):
            if at in self.weights:
                activation = {"dense": 0, "dense relu": 1, "dense relu6": 3}[layer]
                options = "FullyConnectedOptions", {"fusedActivationFunction": activation}
                x = emit("FULLY_CONNECTED", [x, *dense_operands(at)], declared(at + 1), options)
                continue
            operator, operands, options = {
                "residual": ("ADD", [x, first], ("AddOptions", {})),
                "square": ("MUL", [x, x], ("MulOptions", {})),
                "sigmoid": ("LOGISTIC", [x], None),
                "tanh": ("TANH", [x], None),
                "softmax": ("SOFTMAX", [x], ("SoftmaxOptions", {"beta": 1.0})),
            }[layer]
            x = emit(operator, operands, declared(at + 1), options)
        builder.finish_graph([given], [emit("DEQUANTIZE", [x], plain) if grids else x])
        return builder.to_bytes(format)


def _grid(values):
    low, high = min(values.min(), 0), max(values.max(), 1e-6)
    scale = (high - low) / 255
    return np.float32(scale), np.uint8(np.rint(-low / scale))
