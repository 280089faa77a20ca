"""Ways to damage a model: in its bytes, or in its structure so that it still parses."""

import struct
from contextlib import suppress

import numpy as np
import onnx
from google.protobuf.message import Message

from luci_interp.loaders.circle.builder import serialize
from luci_interp.loaders.circle.schema import binding

SMALL_INTS = [-3, -2, -1, 0, 0, 1, 2, 3, 4, 5, 7, 64, 127]
WILD_INTS = [*SMALL_INTS, 1000, 65_536, 10**6, 10**9, 2**31 - 1, -(2**31)]
WILD_LONGS = [*WILD_INTS, 2**40, 2**63 - 1, -(2**63)]
WILD_FLOATS = [0.0, -1.0, 1e-45, 1e-20, 1e6, 3e38, np.inf, -np.inf, np.nan]


def damage(content, rng):
    """A damaged copy, and what was done to it."""
    edit = _edit_circle if content[4:8] in (b"CIR0", b"TFL3") else _edit_onnx
    for _ in range(10 if rng.random() < 0.7 else 0):
        # The value drawn may not fit its field, or the model may have nothing of the kind.
        with suppress(TypeError, ValueError, OverflowError, IndexError, AttributeError):
            return edit(content, rng)
    mutation = pick(rng, [_cut, _flip_bytes, _wild_word, _splice])
    return bytes(mutation(bytearray(content), rng)), mutation.__name__.strip("_")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def _cut(content, rng):
    return content[: rng.integers(len(content))]


def _flip_bytes(content, rng):
    for position in rng.integers(len(content), size=rng.integers(1, 5)):
        content[position] ^= pick(rng, [1, 2, 4, 0x80, 0xFF])
    return content


def _wild_word(content, rng):
    """In a flatbuffer, this often makes an offset or a vector's length point beyond the file."""
    struct.pack_into("<i", content, 4 * rng.integers(len(content) // 4), pick(rng, WILD_INTS))
    return content


def _splice(content, rng):
    source, target = rng.integers(len(content), size=2)
    content[target : target + 16] = content[source : source + 16]
    return content


def _changed(value, rng, integers):
    """Another value of the same kind. Small indices make cycles, large ones dangle."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return pick(rng, [*integers, value + 1, value - 1, -value])
    if isinstance(value, float):
        return pick(rng, WILD_FLOATS)
    if isinstance(value, bytes):
        return pick(rng, [b"", b"\xff", value[:-1], value * 2])
    items = list(value)
    position = rng.integers(len(items)) if items else 0
    if items and isinstance(items[0], int | float) and rng.random() < 0.7:
        items[position] = _changed(items[position], rng, integers)
        return items
    return pick(rng, [[], items[:position], items[::-1], items + items[position:][:1]])


def wild_element(array, rng):
    """A copy of an array of numbers, such as a shape or indices, with one of them changed."""
    changed = np.array(array)
    if changed.size and changed.dtype.kind in "iuf":
        wild = pick(rng, WILD_FLOATS if changed.dtype.kind == "f" else WILD_LONGS)
        with np.errstate(all="ignore"):
            changed.flat[rng.integers(changed.size)] = np.array(wild).astype(changed.dtype)
    return changed


def _edit_circle(content, rng):
    model = binding("ModelT").InitFromPackedBuf(content)
    graph = pick(rng, model.subgraphs)
    options = [o.builtinOptions for o in graph.operators or [] if o.builtinOptions]
    records = [tensor.quantization for tensor in graph.tensors if tensor.quantization]
    groups = [options, options, records, graph.tensors, graph.operators, list(_tables(model))]
    edits = []
    for _ in range(rng.integers(1, 3)):
        if rng.random() < 0.25:
            edit = pick(
                rng, [_share_buffer, _wild_constant, _wild_constant, _wild_shape, _wild_shape]
            )
            edit(model, graph, rng)
            edits.append(edit.__name__.strip("_"))
            continue
        table = pick(rng, pick(rng, [group for group in groups if group]))
        fields = [(name, value) for name, value in vars(table).items() if value is not None]
        name, value = pick(rng, fields)
        value = value.tolist() if isinstance(value, np.ndarray) else value
        is_table = hasattr(value, "Pack")
        setattr(table, name, None if is_table else _changed(value, rng, WILD_INTS))
        edits.append(f"{type(table).__name__[:-1]}.{name} = {getattr(table, name)!s:.60}")
    return serialize(model, "circle" if content[4:8] == b"CIR0" else "tflite"), "; ".join(edits)


def _tables(table):
    yield table
    for value in vars(table).values():
        for item in value if isinstance(value, list) else [value]:
            if hasattr(item, "Pack"):
                yield from _tables(item)


def _share_buffer(model, graph, rng):
    buffer = pick(rng, graph.tensors).buffer
    for tensor in graph.tensors:
        tensor.buffer = buffer if rng.random() < 0.7 else tensor.buffer


def _wild_constant(model, graph, rng):
    dtypes = {0: np.float32, 2: np.int32, 4: np.int64}
    buffers = [(model.buffers[t.buffer], dtypes[t.type]) for t in graph.tensors if t.type in dtypes]
    buffer, dtype = pick(rng, [entry for entry in buffers if entry[0].data is not None])
    buffer.data = wild_element(np.asarray(buffer.data, np.uint8).view(dtype), rng).view(np.uint8)


def _wild_shape(model, graph, rng):
    tensor = graph.tensors[pick(rng, graph.inputs)]
    tensor.shape = _changed([int(size) for size in tensor.shape], rng, SMALL_INTS)


def _edit_onnx(content, rng):
    model = onnx.load_from_string(content)
    messages = list(_messages(model))
    attributes = [m for m in messages if isinstance(m, onnx.AttributeProto)]
    words = [value.name for value in model.graph.input] + ["", "../x"]
    words += [word for node in model.graph.node for word in (node.op_type, *node.output)]
    edits = []
    for _ in range(rng.integers(1, 3)):
        message = pick(rng, attributes if attributes and rng.random() < 0.5 else messages)
        field, value = pick(rng, message.ListFields())
        if field.name in ("name", "type") and rng.random() < 0.8:
            field, value = pick(rng, message.ListFields())
        if isinstance(value, Message):
            message.ClearField(field.name)
        elif isinstance(value, str):
            setattr(message, field.name, pick(rng, words))
        elif isinstance(value, int | float | bytes):
            setattr(message, field.name, _changed(value, rng, WILD_LONGS))
        elif isinstance(value[0], str) and rng.random() < 0.7:
            value[rng.integers(len(value))] = pick(rng, words)
        else:
            items = _changed(value, rng, WILD_LONGS)
            del value[:]
            value.extend(items)
        shown = " ".join(str(getattr(message, field.name)).split())
        edits.append(f"{type(message).__name__}.{field.name} = {shown:.60}")
    return model.SerializeToString(), "; ".join(edits)


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if isinstance(value, Message) else value:
                yield from _messages(item)
