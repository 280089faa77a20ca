"""Read a circle or TFLite file."""

from __future__ import annotations

import struct
from functools import partial
from pathlib import Path
from typing import Any

from luci_interp.core import Graph, Model, ModelError, UnsupportedError
from luci_interp.core.model import Format, Signature
from luci_interp.loaders.circle import registry
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.schema import OPERATOR_NAMES, WIDE_OPERATOR_CODE, binding, text
from luci_interp.loaders.circle.tensors import TensorReader
from luci_interp.loaders.translation import GraphDraft, KernelSpec


def read_circle(content: memoryview, origin: Path | bytes) -> Model:
    format: Format = "circle" if bytes(content[4:8]) == b"CIR0" else "tflite"
    try:
        root = binding("Model").GetRootAs(content, 0)
        if root.SubgraphsLength() == 0:
            raise ModelError("has no graph")
        reader = _GraphReader(root, content, format)
        graphs = tuple(reader.read(position) for position in range(root.SubgraphsLength()))
        signatures = tuple(
            _signature(root.SignatureDefs(i)) for i in range(root.SignatureDefsLength())
        )
    # The bindings follow offsets unchecked, so damage shows as a read outside the file.
    except (struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"is a cut-off or damaged {format} model") from error
    return Model(format, graphs, origin, signatures=signatures)


class _GraphReader:
    def __init__(self, root: Any, content: memoryview, format: Format) -> None:
        self._root = root
        self._format = format
        self._tensors = TensorReader(root, content)
        self._operators = [
            _operator_name(root.OperatorCodes(i)) for i in range(root.OperatorCodesLength())
        ]

    def read(self, position: int) -> Graph:
        stored = binding("SubGraphT").InitFromObj(self._root.Subgraphs(position))
        draft = GraphDraft(f"subgraph {position}" if position else "")
        inputs, outputs = _indices(stored.inputs), _indices(stored.outputs)
        operators = stored.operators or []
        computed = {*inputs, *(i for operator in operators for i in _indices(operator.outputs))}
        for index, tensor in enumerate(stored.tensors or []):
            try:
                draft.add_tensor(self._tensors.read(tensor, index in computed))
            except UnsupportedError as error:
                draft.add_unreadable(text(tensor.name), error.cause, index not in computed)
        for operator in operators:
            node = CircleNode(
                self._operators[operator.opcodeIndex], operator, draft.tensors, self._format
            )
            # Operators have no names, so ONE's tools call them by their first result.
            name = next((node.info(i).name for i in node.outputs if i is not None), "")
            draft.add_node(
                node.operator, name, node.inputs, node.outputs, partial(_translate, node)
            )
        return draft.finish(inputs, outputs)


def _translate(node: CircleNode) -> KernelSpec:
    if node.operator not in registry.table():
        raise UnsupportedError(f"{node.operator} is not supported")
    return registry.table()[node.operator](node)


def _operator_name(code: Any) -> str:
    # Not TFLite's maximum of the two fields, which would read circle's negative codes as ADD.
    narrow = code.DeprecatedBuiltinCode()
    number = code.BuiltinCode() if narrow in (0, WIDE_OPERATOR_CODE) else narrow
    name = OPERATOR_NAMES.get(number, f"BUILTIN_{number}")
    return text(code.CustomCode()) or name if name == "CUSTOM" else name


def _signature(stored: Any) -> Signature:
    signature = binding("SignatureDefT").InitFromObj(stored)
    inputs, outputs = (
        {text(port.name): port.tensorIndex for port in ports or []}
        for ports in (signature.inputs, signature.outputs)
    )
    return Signature(text(signature.signatureKey), signature.subgraphIndex, inputs, outputs)


def _indices(vector: Any) -> list[int]:
    return [] if vector is None else list(vector.tolist())
