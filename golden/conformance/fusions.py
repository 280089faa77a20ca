"""The short chains of a model's layers that an optimizer could fuse.

It can fuse layers only if nothing else needs the results between them.
"""

from collections.abc import Sequence

from luci_interp.core import Node, Trait
from luci_interp.golden.runtimes.pieces import Pieces, Unit

# Enough for a layer norm that is spelled out, with the product and the sums before it.
_LONGEST = 12
# What runtimes absorb into the layer with weights that comes after it.
_ABSORBED = Trait.MOVES | Trait.PADS | Trait.GIVES_CODES


class Fusions:
    def __init__(self, pieces: Pieces, units: Sequence[Unit]) -> None:
        self._pieces, self._graph = pieces, pieces.model.graph
        sizing = self._sizing()
        self._units = [unit for unit in units if unit[0] not in sizing and self._can_join(unit)]
        self._turns = {unit: at for at, unit in enumerate(self._units)}
        self._givers = {t: unit for unit in self._units for node in unit for t in node.writes}

    def chains(self) -> list[list[Unit]]:
        """Each pair, and each longer chain that is not part of another."""
        pairs = [
            [earlier, unit]
            for unit in self._units
            for earlier in self._feeding(unit)
            if self._is_private(earlier, [unit])
        ]
        longer: list[list[Unit]] = []
        for chain in map(self._ending_in, reversed(self._units)):
            if len(chain) > 2 and not any(set(chain) <= set(other) for other in longer):
                longer.append(chain)
        return [*pairs, *longer]

    def _ending_in(self, last: Unit) -> list[Unit]:
        """It reaches back to the layers with weights, and what those absorb."""
        chain, closed = [last], {last} if self._has_weights(last) else set()
        for unit in chain:
            for earlier in self._feeding(unit):
                is_open = unit not in closed or self._is_absorbed(earlier)
                has_room = len(chain) < _LONGEST and earlier not in chain
                if is_open and has_room and self._is_private(earlier, chain):
                    chain.append(earlier)
                    if unit in closed or self._has_weights(earlier):
                        closed.add(earlier)
        return sorted(chain, key=self._turns.__getitem__)

    def _feeding(self, unit: Unit) -> list[Unit]:
        givers = (self._givers.get(tensor) for tensor in sorted(self._pieces.operands(unit)))
        return [each for each in dict.fromkeys(givers) if each and each != unit]

    def _is_private(self, unit: Unit, readers: Sequence[Unit]) -> bool:
        nodes = [node for each in (unit, *readers) for node in each]
        return not any(self._givers.get(t) == unit for t in self._pieces.leaving(nodes))

    def _has_weights(self, unit: Unit) -> bool:
        graph, node = self._graph, unit[0]
        return node.has(Trait.CONTRACTS | Trait.ROUNDS_INSIDE | Trait.CODED) and any(
            graph.tensors[t].constant is not None or graph.producers.get(t) in self._pieces.fixed
            for t in node.reads
        )

    def _is_absorbed(self, unit: Unit) -> bool:
        return unit[0].has(_ABSORBED) and not self._has_weights(unit)

    def _can_join(self, unit: Unit) -> bool:
        """Not where the least rounding before it would change its result outright."""
        node = unit[0]
        is_crossing = node.has(Trait.ENCODES | Trait.DECODES) and not node.has(Trait.CODED)
        is_widening = node.has(Trait.CONVERTS) and getattr(node.params, "to", None) is not None
        if is_widening:
            return bool(node.params.to.is_float)
        return not (is_crossing or node.has(Trait.DECIDES | Trait.CALLS))

    def _sizing(self) -> set[Node]:
        """The nodes that work on shapes, not on the data."""
        graph, found = self._graph, set(self._pieces.fixed)
        for node, _ in graph.schedule:
            computed = (t for t in node.reads if graph.tensors[t].constant is None)
            if node.has(Trait.MEASURES) or all(graph.producers.get(t) in found for t in computed):
                found.add(node)
        return found
