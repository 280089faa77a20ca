"""The plan of the search: sizes, then steps, then regions."""

from collections import Counter
from dataclasses import dataclass, field

from luci_interp.core import Graph, LuciError, Node
from luci_interp.core.interpreter import check_supported
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.output.memory import holding
from luci_interp.golden.probe.base import Base, Budget, Latent, Witness
from luci_interp.golden.probe.constants import are_weights
from luci_interp.golden.probe.halves import noisy_in_float16
from luci_interp.golden.probe.overflow import overflow_beyond_samples
from luci_interp.golden.probe.referee import Referee
from luci_interp.golden.probe.regions import RegionSurvey, Status
from luci_interp.golden.probe.sameness import Sameness
from luci_interp.golden.probe.sizes import SizeSurvey
from luci_interp.golden.probe.steps import StepSurvey
from luci_interp.golden.report.records import Coverage

DEFAULT_STEPS = 8
_SEARCH_RUNS = 400


@dataclass
class Exploration:
    witness: Witness | None = None
    coverage: Coverage | None = None
    latent: list[Latent] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@holding("both models' values on inputs beyond the samples", "--quick, or fixed sizes by --shape")
def explore(base: Base, steps: int, alignment: Alignment | None) -> Exploration:
    """`alignment` is one that the samples needed, if it has mended nothing."""
    comparison, referee, budget = base.comparison, Referee(base), Budget(_SEARCH_RUNS)
    sizes, episodes = SizeSurvey(base, referee), StepSurvey(base, referee, steps)
    witness = sizes.run() or episodes.run() or noisy_in_float16(base, referee)
    found = Exploration(witness, None, episodes.latent, sizes.notes)
    graph, statuses = comparison.converted.graph, {}
    weights = matched = sum(
        are_weights(info.constant) for info in graph.tensors if info.constant is not None
    )
    if comparison.shares_graph or Sameness(comparison.converted, comparison.source).of_models(
        comparison.pairing
    ):
        statuses = dict.fromkeys(graph.nodes, Status.SAME)
    elif found.witness is None:
        matched = 0
        try:
            check_supported(comparison.source)
            alignment = alignment or Alignment(
                comparison, base.beside_another(base.samples[0].values), True
            )
            regions = RegionSurvey(base, alignment, referee, budget)
            found.witness, statuses = regions.run(), regions.statuses
            weights, matched = len(regions.weights), len(regions.matched)
            found.latent += regions.latent + overflow_beyond_samples(base)
        except LuciError as error:
            found.warnings.append(f"the layers could not be probed: {error}")
    found.warnings += referee.warnings
    statuses = _completed(
        graph, statuses, Status.PROBED if episodes.count > 1 else Status.UNCHECKED
    )
    counts = Counter(statuses.values())
    found.coverage = Coverage(
        len(graph.nodes),
        counts[Status.SAME],
        counts[Status.PROBED],
        sorted(node.index for node, status in statuses.items() if status is Status.UNCHECKED),
        weights,
        matched,
        sizes.count,
        episodes.count,
        budget.ran_out,
    )
    return found


def _completed(graph: Graph, known: dict[Node, Status], of_state: Status) -> dict[Node, Status]:
    """A node that only makes constants goes with its readers. One without any is never seen."""
    statuses = dict(known)
    for node, _ in reversed(graph.schedule):
        if node not in statuses:
            readers = [statuses[each] for tensor in node.writes for each in graph.readers[tensor]]
            is_output = not set(graph.outputs).isdisjoint(node.writes)
            statuses[node] = (
                Status.UNCHECKED
                if is_output
                else max(readers, default=Status.SAME if node.writes else of_state)
            )
    return statuses
