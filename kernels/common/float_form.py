"""What an operator on codes computes, once its operands are real values."""

from typing import Any, NamedTuple

from luci_interp.core import Kernel


class FloatForm(NamedTuple):
    """A kernel declares one as its `float_form`. The numbers are positions of its operands."""

    kernel: type[Kernel[Any]]
    # Each is followed by its scale and its zero point. None if the operator takes no scales.
    coded: slice | None = None
    # Followed by the result's zero point.
    result_scale: int = 0
    bias: int | None = None


ONE_OPERAND, TWO_OPERANDS = slice(0, 1), slice(0, 4, 3)
