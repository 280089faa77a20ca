"""The numbers that a graph computes at run time, and the conditions that it puts on them."""

from functools import partial

from luci_interp.core import DataType
from luci_interp.kernels.control.assumption import Assume, AssumeParams
from luci_interp.kernels.creation.shape import Size
from luci_interp.kernels.elementwise import binary, logic, unary
from luci_interp.kernels.movement.identity import Identity
from luci_interp.loaders.torch.node import AtenNode, Held, KernelClass, Number
from luci_interp.loaders.torch.operators.arithmetic import bitwise, combine, logical
from luci_interp.loaders.torch.registry import maps

python = partial(maps, namespace="python")

_ARITHMETIC: dict[str, KernelClass] = {
    "add": binary.Add,
    "sub": binary.Sub,
    "mul": binary.Mul,
    "truediv": binary.Div,
    "floordiv": binary.FloorDiv,
    "mod": binary.Mod,
    "pow": binary.Pow,
    "sym_max": binary.Maximum,
    "sym_min": binary.Minimum,
}
for _name, _kernel in _ARITHMETIC.items():
    python(_name)(partial(combine, _kernel))
python("and_")(partial(bitwise, logic.And, logic.BitwiseAnd))
python("or_")(partial(bitwise, logic.Or, logic.BitwiseOr))
python("sym_not")(partial(logical, logic.Not))


@python("neg")
def negate(node: AtenNode, x: Held) -> Held:
    return node.emit(unary.Neg, x)


@python("sym_float", "sym_int", "trunc")
def convert(node: AtenNode, x: Held) -> Held:
    return node.cast(x, node.type)


@python("floor", "ceil", "_sym_sqrt")
def through_float(node: AtenNode, x: Held) -> Held:
    kernels: dict[str, KernelClass] = {"python.floor": unary.Floor, "python.ceil": unary.Ceil}
    return node.emit(kernels.get(node.operator, unary.Sqrt), node.cast(x, DataType.FLOAT64))


@maps("sym_size.int")
def size(node: AtenNode, x: Held, axis: int) -> Held:
    found = node.size(x, axis)
    return found if isinstance(found, Held) else node.emit(Identity, node.typed(found, node.type))


@maps("sym_numel")
def count(node: AtenNode, x: Held) -> Held:
    return node.emit(Size, x, to=DataType.INT64)


@maps("_local_scalar_dense")
def item(node: AtenNode, x: Held) -> Held:
    return node.reshape(x, ()) if x.rank else x


@maps("_assert_scalar", "_assert_async.msg")
def assume(node: AtenNode, condition: Number, message: str) -> None:
    line = node.origin and node.origin.line
    complaint = f"the graph was exported for other values than these, at {line or message}"
    node.emit_all(Assume, [node.typed(condition, DataType.BOOL)], AssumeParams(complaint), [])


@maps("_assert_tensor_metadata", "sym_constrain_range_for_size", "sym_constrain_range")
def hint(node: AtenNode, *_: object) -> None:
    """It only told the tracer what it could rely on."""
