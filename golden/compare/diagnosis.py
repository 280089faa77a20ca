"""What looking at the layers has shown."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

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
    # Further results, without which the fault does not show.
    others: tuple[int, ...] = ()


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
    # How many findings were left out. For a backend, that is a lower bound.
    more_findings: int = 0
    notes: list[str] = field(default_factory=list)
    # Ctrl-C cut it short.
    is_interrupted: bool = False

    def include(self, other: Diagnosis) -> None:
        """Take in what a run through other subgraphs has shown, short of a fault."""
        self.layers = merged_layers([*self.layers, *other.layers])
        self.warnings += other.warnings
        self.doubt = self.doubt or other.doubt


def as_warning(finding: Finding) -> str:
    places = (f"operator {each.label}" for each in finding.suspects)
    what = finding.cause or finding.description
    return f"{next(places, 'the graph')} differs, though the outputs agree: {what}"


def distinct_findings(findings: Iterable[Finding]) -> list[Finding]:
    """An operator in a subgraph is faulty on each visit, which is no further fault."""
    kept: list[Finding] = []
    for finding in findings:
        first = finding.suspects[:1]
        if not (first and first[0].path and any(first == each.suspects[:1] for each in kept)):
            kept.append(finding)
    return kept


def merged_layers(layers: Iterable[Layer]) -> list[Layer]:
    """One row for each result of an operator: that of its worst visit."""
    visits: dict[object, list[Layer]] = {}
    for layer in layers:
        visits.setdefault((layer.path, layer.index, layer.tensor), []).append(layer)
    rows = [
        max(each, key=lambda layer: (layer.verdict != "pass", layer.own_error or 0))
        for each in visits.values()
    ]
    costly = [at for at, row in enumerate(rows) if row.cost_rank]
    for rank, at in enumerate(sorted(costly, key=lambda at: -(rows[at].own_error or 0)), 1):
        rows[at] = replace(rows[at], cost_rank=rank)
    return rows
