"""What the search starts from, and what it can end with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from luci_interp.core import Value
from luci_interp.golden.compare.comparison import Comparison, SampleResult
from luci_interp.golden.data import DataOptions, Samples
from luci_interp.golden.data.second_sample import second_sample
from luci_interp.golden.numerics.measure import Total
from luci_interp.golden.report.records import Finding

# A trial may ask for no larger tensor, unless the samples did.
MOST_TENSOR_BYTES = 256 << 20


@dataclass(frozen=True)
class Base:
    """Samples on which the models agree."""

    comparison: Comparison
    samples: Samples
    # One for each of the comparison's targets.
    totals: Sequence[Total]
    # What made the samples, and the part of that which the user gave.
    data: DataOptions
    given: DataOptions
    is_real_data: bool
    # Whether the outputs must keep float16's least SQNR on every ordinary input.
    is_held_to_float16: bool = False

    def beside_another(self, first: list[Value]) -> list[list[Value]]:
        source, is_lossy = self.comparison.source, self.comparison.is_lossy
        return [first, second_sample(source, first, self.samples, self.data, is_lossy)]


class Focus(NamedTuple):
    """Where fault location can see a witness's fault."""

    comparison: Comparison
    inputs: list[Value]


@dataclass(frozen=True)
class Witness:
    """Inputs for the source on which the models differ, as the reference runtime confirms."""

    description: str
    # The difference shows at the last of them.
    steps: list[list[Value]]
    # The base's, perhaps with more targets or with the earlier steps as its history.
    comparison: Comparison
    result: SampleResult
    focus: Focus | None
    # What the search itself knows of the fault.
    findings: list[Finding] = field(default_factory=list)
    # The step that shows it, and an earlier one whose cache, which does not count, differs already.
    step: int | None = None
    origin: int | None = None


class Latent(NamedTuple):
    """A difference that no ordinary input was found to show."""

    finding: Finding
    # An unusual input that shows it, if one was found.
    steps: Sequence[list[Value]] = ()


@dataclass
class Budget:
    """Counted in runs of a model, not in seconds, so that a verdict repeats."""

    total: float
    spent: float = 0
    ran_out: bool = False

    def spend(self, runs: float) -> bool:
        self.spent += runs
        self.ran_out = self.ran_out or self.spent > self.total
        return not self.ran_out
