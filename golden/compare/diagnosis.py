"""What looking at the layers has shown."""

from dataclasses import dataclass, field

from luci_interp.core import Model, Node, Value
from luci_interp.golden.report.records import Finding, Layer


@dataclass(frozen=True)
class Excerpt:
    """Some nodes of a model, with values for what they read and for what they should give."""

    model: Model
    nodes: list[Node]
    # By position in the graph's tensors.
    values: dict[int, Value]
    result: int


@dataclass(frozen=True)
class Reproducer:
    converted: Excerpt
    source: Excerpt | None = None
    # In the result's own units: its codes, if it is quantized.
    rtol: float = 0.0
    atol: float = 0.0


@dataclass
class Diagnosis:
    findings: list[Finding] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Why the layers, though none is at fault, cannot be said to pass.
    doubt: str | None = None
    # Like findings, but under outputs that agree.
    differences: list[Finding] = field(default_factory=list)
    # For the first finding.
    reproducer: Reproducer | None = None


def as_warning(finding: Finding) -> str:
    places = (f"operator {each.index} {each.operator}" for each in finding.suspects)
    what = finding.cause or finding.description
    return f"{next(places, 'the graph')} differs, though the outputs agree: {what}"
