"""Conversions between element types."""

from dataclasses import dataclass

from luci_interp.core import DataType, Kernel
from luci_interp.core.data_type import BOOL, NUMBERS


@dataclass(frozen=True)
class CastParams:
    to: DataType


class Cast(Kernel[CastParams]):
    types = NUMBERS | BOOL

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        self.output.resize(self.inputs[0].shape, self.params.to)
        self.check_type(self.output, role="a result")

    def execute(self) -> None:
        self.output.write_rounded(self.inputs[0].data)
