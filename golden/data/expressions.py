"""Axes whose names are formulas of other axes, such as "2*past + 1"."""

import ast
import math
import operator
import re
from collections.abc import Callable, Hashable, Mapping
from fractions import Fraction
from typing import Any

_WORD = re.compile(r"[A-Za-z_]\w*")
_LONGEST = 200
_OPERATORS: Mapping[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
# As onnxruntime's shape inference and torch's exporter spell them.
_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "floor": math.floor,
    "ceiling": math.ceil,
    "min": min,
    "max": max,
}


def variables(name: str) -> list[str] | None:
    """The axes that a formula is made of. None for any other name."""
    words = [word for word in _WORD.findall(name) if word.lower() not in _FUNCTIONS]
    is_formula = not name.isidentifier() and size_of(name, dict.fromkeys(words, 64)) is not None
    return words if is_formula else None


def size_of(formula: str, sizes: Mapping[Hashable, int]) -> int | None:
    """None if it is no formula of these axes."""
    try:
        return math.floor(_value(ast.parse(formula[:_LONGEST].strip(), mode="eval").body, sizes))
    except (SyntaxError, ValueError, LookupError, TypeError, ZeroDivisionError):
        return None


def substituted(name: str, sizes: Mapping[Any, int]) -> str | int:
    """With the axes that have a size put in."""
    if name in sizes or variables(name) is None:
        return sizes.get(name, name)
    formula = _WORD.sub(lambda word: str(sizes.get(word[0], word[0])), name)
    size = size_of(formula, {})
    return formula if size is None else max(size, 0)


def _value(node: ast.expr, sizes: Mapping[Hashable, int]) -> Fraction:
    match node:
        case ast.Constant(int(number)):
            return Fraction(number)
        case ast.Name(name):
            return Fraction(sizes[name])
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, sizes)
        case ast.BinOp(left, sign, right):
            return Fraction(_OPERATORS[type(sign)](_value(left, sizes), _value(right, sizes)))
        case ast.Call(ast.Name(name), arguments, []):
            return Fraction(_FUNCTIONS[name.lower()](*(_value(each, sizes) for each in arguments)))
    raise ValueError(node)
