"""Models whose inputs are what matters."""

import numpy as np
from onnx import helper

import luci_interp as luci
from luci_interp import AffineQuantization
from tests.support.circle_models import Operand, circle_operator, result
from tests.support.onnx_models import onnx_model

node = helper.make_node


def tensor(dtype, shape):
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def proto_of(inputs, nodes=None, constants=None):
    """`inputs` maps names to ONNX types. With no nodes, each input is copied to an output."""
    nodes = nodes or [node("Identity", [name], [f"{name}_out"]) for name in inputs]
    read = {name for made in nodes for name in made.input}
    outputs = [name for made in nodes for name in made.output if name not in read]
    proto = onnx_model(nodes, {}, outputs, constants)
    proto.graph.input.extend(helper.make_value_info(*entry) for entry in inputs.items())
    return proto


def model_of(inputs, nodes=None, constants=None):
    return luci.load(proto_of(inputs, nodes, constants))


def taking(dtype, shape):
    return model_of({"x": tensor(dtype, shape)})


def quantized(shape, scale, zero_point):
    x = Operand(np.zeros(shape, np.int8), AffineQuantization(scale, zero_point))
    return luci.load(circle_operator("DEQUANTIZE", [x], [result(np.float32, shape)])[0])
