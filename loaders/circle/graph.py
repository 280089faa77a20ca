"""Turn one subgraph of a circle or TFLite file into ours."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from luci_interp.core import DataType, Graph, ModelError, Shape, TensorType, UnsupportedError, check
from luci_interp.kernels.common.block_quantization import BlockQuantization
from luci_interp.loaders.circle import registry
from luci_interp.loaders.circle.constants import ConstantReader, custom_options
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.records import Operator, operators_of, tensors_of
from luci_interp.loaders.circle.schema import (
    OperatorKind,
    binding,
    ints,
    text,
)
from luci_interp.loaders.circle.storage import BlockDetails, Storage
from luci_interp.loaders.circle.tables import Tables
from luci_interp.loaders.circle.tensors import Role, TensorReader
from luci_interp.loaders.custom import translate_circle
from luci_interp.loaders.translation import GraphDraft, KernelSpec, Operand

# These take float16 beside float32 on purpose, so their operands stay as they are.
_TYPE_MIXERS = {"BITCAST", "CALL", "CAST", "DEQUANTIZE", "IF", "STABLEHLO_COMPOSITE", "WHILE"}
# The operands that may be quantized by block.
_BLOCK_READERS = {("EMBEDDING_LOOKUP", 1), ("FULLY_CONNECTED", 1)}


class GraphReader:
    """`warn` takes a tensor's name and what is suspect about it."""

    def __init__(
        self,
        content: memoryview,
        format: str,
        kinds: list[OperatorKind],
        storage: Storage,
        constants: ConstantReader,
        warn: Callable[[str, str], None],
        path: str,
    ) -> None:
        self._content = content
        self._format = format
        self._kinds = kinds
        self._storage = storage
        self._constants = constants
        self._warn = warn
        self._draft = GraphDraft(path)
        # The position of each float16 constant's float32 copy.
        self._widened: dict[int, int] = {}

    def read(self, view: Any) -> Graph:
        """Takes a `SubGraph`, in which the fields that the bindings misread can still be seen."""
        table, refusals = Tables.at(view), dict[int, str]()

        def in_full(index: int) -> Any:
            try:
                return self._stored(view, index)
            except UnsupportedError as error:
                refusals[index] = error.cause
                return binding("TensorT").InitFromObj(view.Tensors(index))

        tensors, operators = tensors_of(table, in_full), operators_of(table)
        inputs, outputs = (ints(table.vectors(slot, "<i4")[0]) for slot in (1, 2))
        roles = self._roles(tensors, operators, inputs, outputs)
        reader = TensorReader(
            self._constants,
            self._format,
            self._warn,
            partial(self._stored, view),
            self._marks_ranks(tensors, roles),
        )
        for index, tensor in enumerate(tensors):
            role = roles.get(index, Role.UNUSED)
            try:
                if index in refusals:
                    raise UnsupportedError(refusals[index])
                self._draft.add_tensor(reader.read(tensor, role))
            except UnsupportedError as error:
                self._draft.add_unreadable(text(tensor.name), error.cause, not role.is_computed)
        self._restate_scales(tensors, roles)
        # Constants that mappings add must not be within reach of a dangling index.
        own = tuple(self._draft.tensors)
        types = [info.type for info in own if info.type]
        self._has_halves = any(each.element_type is DataType.FLOAT16 for each in types)
        self._has_blocks = any(isinstance(each.quantization, BlockQuantization) for each in types)
        for operator in operators:
            node = CircleNode(self._kind(operator).label, operator, own, self._format)
            # Operators have no names, so ONE's tools call them by their first result.
            name = next((node.info(i).name for i in node.outputs if i is not None), "")
            translate = partial(self._translate, node)
            self._draft.add_node(node.operator, name, node.inputs, node.outputs, translate)
        for ports in (inputs, outputs):
            for index in ports:
                if not 0 <= index < len(own):
                    raise ModelError(f"a graph's input or output is tensor {index} of {len(own)}")
            if not self._draft.path:
                self._warn_of_shared_names([own[index].name for index in set(ports)])
        return self._draft.finish(inputs, outputs)

    def _marks_ranks(self, tensors: list[Any], roles: dict[int, Role]) -> bool:
        """Older writers never set `has_rank`. Nor does a new one, if it knows no tensor's rank."""
        if any(tensor.hasRank for tensor in tensors):
            return True
        computed = (t for at, t in enumerate(tensors) if roles.get(at, Role.UNUSED).is_computed)
        # Scalars alone are usual in a model with conditions and loops.
        is_alone = binding("Model").GetRootAs(self._content, 0).SubgraphsLength() == 1
        return self._format == "tflite" and is_alone and not any(ints(t.shape) for t in computed)

    def _restate_scales(self, tensors: list[Any], roles: dict[int, Role]) -> None:
        """A table of float16 scales must not make the model pass for one that computes in it."""
        infos = self._draft.tensors
        records = (tensor.quantization.details for tensor in tensors if tensor.quantization)
        scales = {record.scales for record in records if isinstance(record, BlockDetails)}
        for index in scales.intersection(range(len(infos))) - roles.keys():
            if (stored := infos[index].constant) is not None and stored.dtype.itemsize == 2:
                declared = TensorType(DataType.FLOAT32, stored.shape)
                wide = self._constants.widen(stored)
                wide.flags.writeable = False
                infos[index] = replace(infos[index], type=declared, constant=wide)

    def _roles(
        self, tensors: list[Any], operators: list[Operator], inputs: Shape, outputs: Shape
    ) -> dict[int, Role]:
        roles = dict.fromkeys(inputs, Role.INPUT)
        for operator in operators:
            is_custom = self._kind(operator).is_custom
            for index in ints(operator.inputs):
                if roles.get(index, Role.SCRATCH) is Role.SCRATCH:
                    roles[index] = Role.SCRATCH if is_custom else Role.STORED
            for index in ints(operator.outputs):
                if 0 <= index < len(tensors) and roles.get(index) in (Role.STORED, Role.SCRATCH):
                    self._note_early_read(tensors[index])
                roles[index] = Role.RESULT
        return dict.fromkeys(outputs, Role.STORED) | roles

    def _note_early_read(self, tensor: Any) -> None:
        name = text(tensor.name)
        if tensor.isVariable:
            raise UnsupportedError(
                f"variable '{name}' is read and then overwritten by an operator's result: "
                "state that is carried in this way is not supported"
            )
        self._warn(name, "is read before it is written; we sort the operators, TFLite does not")

    def _warn_of_shared_names(self, names: list[str]) -> None:
        for name, count in Counter(names).items():
            if count > 1:
                self._warn(name, "shares its name with another input or output; go by position")

    def _kind(self, operator: Any) -> OperatorKind:
        if operator.opcodeIndex >= len(self._kinds):
            raise ModelError(
                f"an operator refers to operator code {operator.opcodeIndex} of {len(self._kinds)}"
            )
        return self._kinds[int(operator.opcodeIndex)]

    def _stored(self, graph: Any, index: int) -> Any:
        count = graph.TensorsLength()
        check(0 <= index < count, f"its quantization refers to tensor {index} of {count}")
        view = graph.Tensors(index)
        return self._storage.correct(binding("TensorT").InitFromObj(view), view)

    def _translate(self, node: CircleNode) -> KernelSpec:
        kind = self._kind(node.raw)
        if kind.is_custom:
            options = custom_options(node.raw, self._content)
            return translate_circle(kind.name, options)
        if node.raw.has_quant_spec:
            raise UnsupportedError(f"{kind.name} with a quant_spec is not supported")
        spec = registry.find(kind.name)(node)
        for position in range(len(node.inputs) if self._has_blocks else 0):
            if node.is_in_blocks(position) and (kind.name, position) not in _BLOCK_READERS:
                raise UnsupportedError(
                    f"blockwise quantization of operand {position} is not supported"
                )
        return self._with_float32_weights(node, spec) if self._has_halves else spec

    def _with_float32_weights(self, node: CircleNode, spec: KernelSpec) -> KernelSpec:
        """Some converters feed float16 constants to a float32 operator, with no DEQUANTIZE."""
        types = [node.info(i).type for i in (*node.inputs, *node.outputs) if i is not None]
        mixed = {DataType.FLOAT16, DataType.FLOAT32} <= {t.element_type for t in types if t}
        if not mixed or node.operator in _TYPE_MIXERS:
            return spec
        operands = node.inputs if spec.operands is None else spec.operands
        return replace(spec, operands=[self._as_float32(operand) for operand in operands])

    def _as_float32(self, operand: Operand) -> Operand:
        if not isinstance(operand, int):
            return operand
        info = self._draft.tensors[operand]
        if info.constant is None or info.constant.dtype != np.float16:
            return operand
        if operand not in self._widened:
            copy = self._constants.widen(info.constant)
            self._widened[operand] = self._draft.add_constant(f"{info.name}:float32", copy)
        return self._widened[operand]
