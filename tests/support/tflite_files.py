"""What only TFLite's own schema can write: scales by block, external buffers and signatures."""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

from luci_interp import DataType
from luci_interp.core.packing import pack
from luci_interp.loaders.circle.schema import TYPE_CODES


def filled(table, **fields):
    made = getattr(schema, f"{table}T")()
    assert fields.keys() <= vars(made).keys()
    vars(made).update(fields)
    return made


def opened(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _add_constant(model, array):
    model.buffers.append(filled("Buffer", data=np.frombuffer(pack(array), np.uint8)))
    kind, tensors = TYPE_CODES[DataType.from_numpy(array.dtype)], model.subgraphs[0].tensors
    buffer = len(model.buffers) - 1
    tensors.append(filled("Tensor", name="blocks", type=kind, shape=array.shape, buffer=buffer))
    return len(tensors) - 1


def with_blocks(content, tensor, scale, zero_point=None, **fields):
    """The model with that tensor of its first graph quantized by block."""
    model = opened(content)
    stored = model.subgraphs[0].tensors[tensor]
    usual = {
        "scales": _add_constant(model, scale),
        "zeroPoints": -1 if zero_point is None else _add_constant(model, zero_point),
        "blockSize": stored.shape[-1] // scale.shape[-1],
    }
    stored.quantization = filled(
        "QuantizationParameters",
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=filled("BlockwiseQuantization", **usual | fields),
    )
    return packed(model)


def with_external_weights(model, folder, name="weights.bin"):
    """Move the data of the opened model's constants to a file in the folder."""
    content, ids = bytearray(64), {}
    model.externalBuffers = []
    model.externalBufferGroups = [filled("ExternalBufferGroup", name=each) for each in (None, name)]
    for at, buffer in enumerate(model.buffers):
        if buffer.data is not None and len(buffer.data) >= 64:
            ids[at] = 0x80000000 + 256 * at
            place = {"offset": len(content), "length": len(buffer.data)}
            model.externalBuffers.append(filled("ExternalBuffer", id=ids[at], group=1, **place))
            content += bytes(buffer.data) + bytes(-len(buffer.data) % 64)
            buffer.data = None
    for tensor in (tensor for graph in model.subgraphs for tensor in graph.tensors):
        if tensor.buffer in ids:
            tensor.buffer, tensor.externalBuffer = 0, ids[tensor.buffer]
    (folder / name).write_bytes(content)
    return model


def optimized_litert(content):
    """Its reference kernels refuse blocks that the file gives by their size alone."""
    kernels = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return interpreter.Interpreter(model_content=content, experimental_op_resolver_type=kernels)


def run_in_optimized_litert(content, feed):
    runner = optimized_litert(content)
    runner.allocate_tensors()
    for port, x in zip(runner.get_input_details(), feed, strict=True):
        runner.set_tensor(port["index"], x)
    runner.invoke()
    return [runner.get_tensor(port["index"]) for port in runner.get_output_details()]
