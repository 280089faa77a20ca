"""The float twin of operators that take their scales as operands, as ONNX's quantized ones do."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from luci_interp.core import (
    AffineQuantization,
    Array,
    DataType,
    Tensor,
    TensorType,
    Trait,
    UnsupportedError,
)
from luci_interp.golden.align.operation import Constant, Operand, Operation
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.rounding import folded_activation, honest_step
from luci_interp.golden.align.steps import DequantizeSteps, ScaledProduct, UnroundedSteps
from luci_interp.golden.analysis.reductions import grid_as_operand, operand_grid
from luci_interp.golden.numerics.values import is_float, rms
from luci_interp.kernels.common.expansion import Expandable, RealWeights
from luci_interp.kernels.common.float_form import FloatForm
from luci_interp.kernels.elementwise.binary import Add, BinaryParams, Mul
from luci_interp.kernels.elementwise.cast import Cast
from luci_interp.kernels.linear.convolution import Conv
from luci_interp.kernels.linear.matmul import Gemm, GemmParams
from luci_interp.kernels.movement.concat import Concat, ConcatParams
from luci_interp.kernels.movement.identity import Identity
from luci_interp.kernels.quantized.qlinear_products import MatMulIntegerToFloat
from luci_interp.kernels.quantized.quantize_linear import DynamicQuantizeLinear


class CodedTranslator:
    def __init__(self, program: Program, opaque: set[int], is_source: bool) -> None:
        self._twin, self._opaque, self._is_source = program, opaque, is_source
        # Tensors of codes, for which the twin holds real values.
        self._coded: set[int] = set()
        # Tensors of integers that the twin holds as floats, unrounded.
        self._steps: set[int] = set()

    def translate(self, operation: Operation) -> Operation:
        first = next(iter(operation.operands), None)
        form: FloatForm | None = getattr(operation.kernel, "float_form", None)
        if operation.has(Trait.ENCODES) and isinstance(first, int):
            plain = replace(operation, kernel=Identity, params=None, operands=(first,))
            return self._writing_codes(plain, _grid(operation, 1, operation.params.axis))
        if operation.has(Trait.DECODES):
            return self._dequantize(operation)
        if form and form.coded:
            return self._unscaled(operation, form, range(len(operation.operands))[form.coded])
        if operation.kernel is DynamicQuantizeLinear:
            self._opaque.update(operation.writes)
            self._steps.update(at for at in operation.node.outputs[::2] if at is not None)
            return replace(operation, kernel=UnroundedSteps)
        held = [
            each for each in operation.operands[:2] if each in self._coded or each in self._steps
        ]
        if form and held:
            self._hold_steps(operation.writes)
            return replace(self._integer_product(operation, 2), kernel=form.kernel)
        if operation.kernel is MatMulIntegerToFloat and held:
            product = self._integer_product(operation, 4)
            rest = (_operand_at(operation, at) for at in (6, 2, 3))
            operands = (*product.operands, *rest)
            return replace(product, kernel=ScaledProduct, params=None, operands=operands)
        if operation.kernel is Cast and held and isinstance(first, int):
            return self._cast_codes(operation, first)
        if not self._steps.isdisjoint(operation.reads) and not operation.has(Trait.CODED):
            return self._on_steps(operation)
        if operation.has(Trait.ROUNDS_INSIDE):
            if expanded := _expanded(operation):
                return expanded
            # It keeps its form, and its rounding is taken as a share of its result.
            share = 2.0 ** (4 - min(getattr(operation.params, "bits", 8), 7)) / 2
            return replace(operation, inner_step=lambda result: np.asarray(share * rms(result)))
        if isinstance(first, Constant) and operation.has(Trait.COPIES) and operation.reads:
            return self._from_table(operation, first)
        return self._on_codes(operation, first) if isinstance(first, int) else operation

    def _from_table(self, operation: Operation, table: Constant) -> Operation:
        """Codes that are picked from a constant have the scale that a later operator gives."""
        grid = grid_as_operand(self._twin.graph, operation.writes[0])
        if grid is None or grid.quantization is None or grid.quantization.is_per_channel:
            return operation
        return self._writing_codes(operation.with_operand(0, _real(table, grid)), grid)

    def _writing_codes(self, operation: Operation, grid: TensorType | None) -> Operation:
        result = operation.writes[0]
        self._coded.add(result)
        if grid is None or grid.quantization is None:
            self._opaque.add(result)
            return operation
        self._twin.grids[result] = grid
        # A quantized source may have folded a Relu into a range that starts at zero.
        return replace(operation, after=folded_activation(grid)) if self._is_source else operation

    def _dequantize(self, operation: Operation) -> Operation:
        codes, scale = operation.operands[0], operation.constants.get(1)
        if isinstance(codes, int) and codes in self._coded:
            if codes in self._twin.grids:
                self._twin.grids[operation.writes[0]] = self._twin.grids[codes]
            return replace(operation, kernel=Identity, params=None, operands=(codes,))
        if codes in self._steps:
            return replace(operation, kernel=DequantizeSteps)
        if isinstance(codes, Constant) and not operation.reads:
            executor, kind = self._twin.executor, DataType.from_numpy(codes.array.dtype)
            real = np.asarray(operation.evaluate(executor, {})[0])
            ones = replace(operation, operands=(Constant(np.ones_like(codes.array)), scale))
            step = np.asarray(ones.evaluate(executor, {})[0])
            if kind.is_float:
                step = np.abs(real) / 4
            stored = _grid(operation, 1, operation.params.axis)
            weights = Constant(
                real,
                step=honest_step(real, step, kind),
                makers=codes.makers,
                grid=stored and replace(stored, element_type=kind),
            )
            return replace(operation, kernel=Identity, params=None, operands=(weights,))
        grid = self._twin.grids.get(codes) if isinstance(codes, int) else None
        if grid and grid.element_type.is_float and scale and scale.array.size == 1:
            # A cast gave these codes, so the twin holds them as float32.
            return replace(operation, kernel=Mul, params=BinaryParams(), operands=(codes, scale))
        # Codes picked from a constant table, as by a Gather.
        return replace(operation, inner_step=lambda _: scale.array.max()) if scale else operation

    def _unscaled(self, operation: Operation, form: FloatForm, coded: range) -> Operation:
        params = operation.params
        is_by_rows = form.kernel is Conv or getattr(params, "transpose_b", False)
        grids = [_grid(operation, at + 1, 0 if is_by_rows else -1) for at in coded]
        operands = [_real(operation.operands[at], grid) for at, grid in zip(coded, grids)]
        bias = None if form.bias is None else operation.constants.get(form.bias)
        if bias is not None:
            x, w = (np.ravel(operation.constants[at + 1].array) for at in coded)
            operands.append(Constant((bias.array * x * w).astype(np.float32), step=x * w))
        if form.kernel is Gemm:
            params = GemmParams(
                params.transpose_a, params.transpose_b, alpha=params.alpha, beta=params.alpha
            )
        elif form.kernel in (Add, Mul):
            params = BinaryParams()
        elif form.kernel is Concat:
            params = ConcatParams(params.axis)
        plain = replace(operation, kernel=form.kernel, params=params, operands=tuple(operands))
        if form.result_scale not in operation.constants:
            return plain
        return self._writing_codes(plain, _grid(operation, form.result_scale, 1))

    def _integer_product(self, operation: Operation, zero_points_at: int) -> Operation:
        """With its first two operands as steps from their zero points, and no others."""
        is_convolution = operation.has(Trait.CONVOLVES)
        operands, recoding = list(operation.operands[:2]), {}
        for at, axis in enumerate((1, 0) if is_convolution else (-2, -1)):
            codes, zero = operands[at], _operand_at(operation, zero_points_at + at)
            if codes in self._steps and not isinstance(zero, Constant):
                continue
            if isinstance(zero, int):
                raise no_twin(operation.node, "its zero point is known only at run time")
            zero_point = np.ravel(zero.array) if zero else np.zeros(1)
            unit = AffineQuantization(np.ones(zero_point.size), zero_point, axis)
            if isinstance(codes, Constant):
                kind = DataType.from_numpy(codes.array.dtype)
                operands[at] = _real(codes, TensorType(kind, None, unit))
            else:
                recoding[at] = partial(_steps_of, self._scale_of(operation, codes), unit)
        return replace(operation, operands=tuple(operands), recoding=recoding)

    def _scale_of(self, operation: Operation, tensor: Operand) -> AffineQuantization | None:
        """What turns the twin's value into codes. None if it holds the codes themselves."""
        if not isinstance(tensor, int) or tensor not in self._coded:
            return None
        if tensor not in self._twin.grids:
            raise no_twin(operation.node, "it reads codes that have no fixed scale")
        return self._twin.grids[tensor].quantization

    def _hold_steps(self, tensors: Sequence[int]) -> None:
        self._steps.update(tensors)
        self._opaque.update(tensors)

    def _cast_codes(self, operation: Operation, first: int) -> Operation:
        """A cast takes codes for the numbers that they are."""
        recoding = {0: partial(_steps_of, self._scale_of(operation, first), None)}
        if not operation.params.to.is_integer:
            return replace(operation, recoding=recoding)
        self._hold_steps(operation.writes)
        return replace(operation, kernel=Identity, params=None, recoding=recoding)

    def _on_steps(self, operation: Operation) -> Operation:
        """An ordinary operator on integers, such as the Add of an int32 bias."""
        if operation.has(Trait.MEASURES):
            return operation
        for at, constant in operation.constants.items():
            is_data = operation.has(Trait.ELEMENTWISE | Trait.JOINS)
            if is_data and DataType.from_numpy(constant.array.dtype).is_integer:
                step = np.ones(()) if operation.has(Trait.ADDS) else None
                real = Constant(constant.array.astype(np.float32), step=step)
                operation = operation.with_operand(at, real)
        if not operation.has(Trait.DECIDES):
            self._hold_steps(operation.writes)
        return operation

    def _on_codes(self, operation: Operation, first: int) -> Operation:
        """An ordinary operator, such as MaxPool or Reshape, between quantized ones."""
        if first not in self._coded or operation.has(Trait.MEASURES | Trait.PICKS):
            return operation
        grid = self._twin.grids.get(first)
        for position, constant in operation.constants.items():
            if grid and constant.array.dtype == grid.element_type.numpy:
                operation = operation.with_operand(position, _real(constant, grid))
        for result in operation.writes if operation.has(Trait.SLICES) else operation.writes[:1]:
            self._coded.add(result)
            if grid is None:
                self._opaque.add(result)
            else:
                self._twin.grids[result] = grid
        return operation


def no_twin(node: object, reason: str) -> UnsupportedError:
    return UnsupportedError(f"luci-interp cannot take the rounding out of {node}: {reason}")


def _expanded(operation: Operation) -> Operation | None:
    """On the real values of its packed weights, if the kernel can tell them."""
    if operation.kernel is None or not issubclass(operation.kernel, Expandable):
        return None
    tensors = [None if each is None else Tensor() for each in operation.operands]
    for at, constant in operation.constants.items():
        tensors[at] = stored = Tensor.from_array(constant.array)
        stored.is_constant = True
    expansion = operation.kernel(tensors, [Tensor()], operation.params).expansion()
    if expansion is None:
        return None

    def operand(each: int | RealWeights | None) -> Operand:
        if not isinstance(each, RealWeights):
            return None if each is None else _operand_at(operation, each)
        kind = DataType[f"INT{each.bits}"]
        return Constant(each.values, step=honest_step(each.values, each.steps, kind))

    operands = tuple(map(operand, expansion.operands))
    return replace(operation, kernel=expansion.kernel, params=expansion.params, operands=operands)


def _operand_at(operation: Operation, position: int) -> Operand:
    return operation.operands[position] if position < len(operation.operands) else None


def _steps_of(
    scale: AffineQuantization | None, origin: AffineQuantization | None, held: Array
) -> Array:
    """The unrounded codes that `held` has on this scale, counted from the origin's zero point."""
    steps = held if is_float(held) else held.astype(np.float32)
    dtype = steps.dtype
    if scale is not None:
        size, zero_point = scale.broadcast(held.ndim)
        steps = steps / size + zero_point
    return np.asarray(steps - (origin.broadcast(held.ndim)[1] if origin else 0), dtype)


def _grid(operation: Operation, scale_at: int, axis: int) -> TensorType | None:
    arrays = {at: constant.array for at, constant in operation.constants.items()}
    return operand_grid(operation.params, axis, arrays.get(scale_at), arrays.get(scale_at + 1))


def _real(operand: Operand, grid: TensorType | None) -> Operand:
    if not isinstance(operand, Constant) or grid is None or grid.quantization is None:
        return operand
    real: Array = grid.quantization.dequantize(operand.array).astype(np.float32)
    scale = grid.quantization.broadcast(real.ndim)[0]
    kind = DataType.from_numpy(operand.array.dtype)
    return Constant(
        real, step=honest_step(real, scale, kind), grid=replace(grid, element_type=kind)
    )
