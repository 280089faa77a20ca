"""Read a circle or TFLite file."""

import struct
from collections import defaultdict
from pathlib import Path
from typing import Any

from luci_interp.core import Graph, Model, ModelError
from luci_interp.core.context import Limits
from luci_interp.core.model import Signature
from luci_interp.loaders.circle.constants import ConstantReader
from luci_interp.loaders.circle.graph import GraphReader
from luci_interp.loaders.circle.integrity import check_integrity
from luci_interp.loaders.circle.schema import (
    TFLITE_VERSION,
    OperatorKind,
    binding,
    format_in,
    operator_kind,
    text,
    unpack_all,
)
from luci_interp.loaders.circle.storage import Storage
from luci_interp.loaders.circle.tables import Tables


def read_circle(content: memoryview, origin: Path | bytes, limits: Limits | None = None) -> Model:
    format = format_in(content)
    check_integrity(content, format)
    # The names of the tensors of which each thing is said.
    remarks: dict[str, list[str]] = defaultdict(list)

    def warn(name: str, remark: str) -> None:
        remarks[remark].append(name)

    try:
        root = binding("Model").GetRootAs(content, 0)
        version = root.Version()
        kinds = _kinds(content, format)
        storage = Storage(content, origin)
        constants = ConstantReader(storage.buffers, limits or Limits())
        graphs = tuple(
            GraphReader(
                content, format, kinds, storage, constants, warn, f"subgraph {at}" if at else ""
            ).read(root.Subgraphs(at))
            for at in range(root.SubgraphsLength())
        )
        signatures = [_signature(stored) for stored in unpack_all(root, "SignatureDef")]
    # A scalar field, or a vector in the options of an operator that we refuse, lies outside.
    except (struct.error, TypeError, ValueError) as error:
        raise ModelError(f"is a cut-off or damaged {format} model") from error
    if not graphs:
        raise ModelError("has no graph")
    warnings = [_summary(names, remark) for remark, names in remarks.items()]
    warnings += [
        f"signature '{signature.key}' is ignored: it refers to tensors that are not there"
        for signature in signatures
        if not _fits(signature, graphs)
    ]
    if format == "tflite" and version != TFLITE_VERSION:
        warnings.append(f"the schema version is {version}; TFLite loads only {TFLITE_VERSION}")
    usable = tuple(signature for signature in signatures if _fits(signature, graphs))
    arithmetic = "luci" if format == "circle" else "tflite"
    return Model(format, graphs, origin, 0, usable, tuple(warnings), arithmetic)


def _kinds(content: memoryview, format: str) -> list[OperatorKind]:
    codes = Tables.root(content).items(1)
    narrow, wide = codes.numbers(0, "i1").tolist(), codes.numbers(3, "<i4").tolist()
    names = [None if name is None else name.tobytes() for name in codes.vectors(1, "u1")]
    return [operator_kind(*each, format) for each in zip(narrow, wide, names)]


def _summary(names: list[str], remark: str) -> str:
    others = f" (like {len(names) - 1} more)" if len(names) > 1 else ""
    return f"tensor '{names[0]}'{others} {remark}"


def _signature(stored: Any) -> Signature:
    inputs, outputs = (
        {text(port.name): port.tensorIndex for port in ports or []}
        for ports in (stored.inputs, stored.outputs)
    )
    return Signature(text(stored.signatureKey), stored.subgraphIndex, inputs, outputs)


def _fits(signature: Signature, graphs: tuple[Graph, ...]) -> bool:
    ports = (*signature.inputs.values(), *signature.outputs.values())
    return signature.graph < len(graphs) and all(
        index < len(graphs[signature.graph].tensors) for index in ports
    )
