from luci_interp.kernels.elementwise import unary
from luci_interp.loaders.circle.registry import maps_plainly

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
