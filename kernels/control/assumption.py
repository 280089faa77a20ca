"""A condition that a graph was exported under."""

from dataclasses import dataclass

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.core.data_type import BOOL


@dataclass(frozen=True)
class AssumeParams:
    # What to say if it does not hold.
    complaint: str


class Assume(Kernel[AssumeParams]):
    """Stop the run unless the operand is true everywhere."""

    gives = Arity(0)
    types = BOOL
    traits = Trait.ASSUMES

    def configure(self) -> None:
        self.check_type(self.inputs[0])

    def execute(self) -> None:
        check(self.inputs[0].data.all(), self.params.complaint)
