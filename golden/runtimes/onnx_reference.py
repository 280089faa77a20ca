"""The evaluator that comes with the onnx package."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx.reference.ops

from luci_interp.core import Value
from luci_interp.golden.runtimes.base import Session
from luci_interp.loaders.onnx.external_data import embed_external_data
from luci_interp.loaders.onnx.reader import proto_of


class OnnxReferenceSession(Session):
    def run(self, inputs: Sequence[Value]) -> list[Any]:
        model = self.model
        source = proto_of(model)
        embed_external_data(source, model.origin)
        feed = {info.name: value for info, value in zip(model.inputs, inputs)}
        names = [model.graph.tensors[tensor].name for tensor in self.wanted]
        return list(onnx.reference.ReferenceEvaluator(source).run(names, feed))
