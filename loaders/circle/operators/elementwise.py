from luci_interp.core import DataType, Kernel, ModelError
from luci_interp.kernels.elementwise import activations, binary, logic, rectifiers, unary
from luci_interp.kernels.elementwise.cast import BitCast, BitCastParams, Cast, CastParams, Overflow
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly(
    {
        "RELU": rectifiers.Relu,
        "RELU6": rectifiers.Relu6,
        "RELU_0_TO_1": rectifiers.Relu0To1,
        "RELU_N1_TO_1": rectifiers.ReluN1To1,
        "PRELU": rectifiers.PRelu,
        "LOGISTIC": activations.Sigmoid,
        "TANH": activations.Tanh,
        "HARD_SWISH": activations.HardSwish,
    }
)


@maps("LEAKY_RELU")
def leaky_relu(node: CircleNode) -> KernelSpec:
    alpha = node.options("LeakyReluOptions").alpha
    return KernelSpec(rectifiers.LeakyRelu, rectifiers.AlphaParams(alpha))


@maps("GELU")
def gelu(node: CircleNode) -> KernelSpec:
    approximate = bool(node.options("GeluOptions").approximate)
    return KernelSpec(activations.Gelu, activations.GeluParams(approximate))


@maps("ELU")
def elu(node: CircleNode) -> KernelSpec:
    return KernelSpec(activations.Elu, rectifiers.AlphaParams())


maps_plainly(
    {
        "POW": binary.Pow,
        "SQUARED_DIFFERENCE": binary.SquaredDifference,
        "FLOOR_DIV": binary.FloorDiv,
        "ATAN2": binary.Atan2,
        "MAXIMUM": binary.Maximum,
        "MINIMUM": binary.Minimum,
    }
)

_FUSABLE: dict[str, type[Kernel[binary.BinaryParams]]] = {
    "ADD": binary.Add,
    "SUB": binary.Sub,
    "MUL": binary.Mul,
    "DIV": binary.Div,
}


@maps(*_FUSABLE)
def arithmetic(node: CircleNode) -> KernelSpec:
    table = f"{node.operator.title()}Options"
    # Only Add and Sub have the option, and only int16 tensors heed it.
    shifts = bool(getattr(node.raw.builtinOptions, "potScaleInt16", False))
    return KernelSpec(_FUSABLE[node.operator], binary.BinaryParams(node.activation(table), shifts))


@maps("ADD_N")
def add_n(node: CircleNode) -> KernelSpec:
    return KernelSpec(binary.AddN, binary.AddNParams(clamps_infinity=True))


@maps("FLOOR_MOD")
def floor_mod(node: CircleNode) -> KernelSpec:
    return KernelSpec(binary.Mod, binary.ModParams())


def _result_type(node: CircleNode) -> DataType:
    """CAST's options repeat it, but writers often leave them out."""
    declared = node.info(node.outputs[0]).type if node.outputs else None
    if declared is None:
        raise ModelError("has no result")
    return declared.element_type


@maps("CAST")
def cast(node: CircleNode) -> KernelSpec:
    return KernelSpec(Cast, CastParams(_result_type(node), overflow=Overflow.CLAMP_FLOATS))


@maps("BITCAST")
def bit_cast(node: CircleNode) -> KernelSpec:
    return KernelSpec(BitCast, BitCastParams(_result_type(node), regroup=True))


maps_plainly(
    {
        "EQUAL": logic.Equal,
        "NOT_EQUAL": logic.NotEqual,
        "LESS": logic.Less,
        "LESS_EQUAL": logic.LessOrEqual,
        "GREATER": logic.Greater,
        "GREATER_EQUAL": logic.GreaterOrEqual,
        "LOGICAL_AND": logic.And,
        "LOGICAL_OR": logic.Or,
        "LOGICAL_NOT": logic.Not,
        "BITWISE_XOR": logic.BitwiseXor,
        "SELECT": logic.Select,
        "SELECT_V2": logic.Where,
    }
)


@maps("RIGHT_SHIFT")
def right_shift(node: CircleNode) -> KernelSpec:
    params = logic.BitShiftParams(logic.ShiftDirection.RIGHT, clamp_count=True)
    return KernelSpec(logic.BitShift, params)


maps_plainly(
    {
        "ABS": unary.Abs,
        "NEG": unary.Neg,
        "SIGN": unary.Sign,
        "CEIL": unary.Ceil,
        "FLOOR": unary.Floor,
        "ROUND": unary.Round,
        "SQUARE": unary.Square,
        "SQRT": unary.Sqrt,
        "RSQRT": unary.Rsqrt,
        "EXP": unary.Exp,
        "LOG": unary.Log,
        "SIN": unary.Sin,
        "COS": unary.Cos,
        "REAL": unary.Real,
        "IMAG": unary.Imag,
        "COMPLEX_ABS": unary.ComplexAbs,
    }
)
