"""Explanations of a fault, each as a change to one operation that can be tried."""

from collections.abc import Iterator

from luci_interp.golden.align.walk import Walk
from luci_interp.golden.locate.frontier import Breach
from luci_interp.golden.locate.repairs.base import Repair
from luci_interp.golden.locate.repairs.options import OptionRepairs
from luci_interp.golden.locate.repairs.structure import StructureRepairs
from luci_interp.golden.locate.repairs.values import ValueRepairs

__all__ = ["Repair", "far_proposals", "proposals"]


def proposals(walk: Walk, breach: Breach, suspects: list[int]) -> Iterator[tuple[int, Repair]]:
    """The most specific kinds first, since a general repair can mimic a specific one."""
    options, values = OptionRepairs(walk, breach), ValueRepairs(walk, breach)
    structure = StructureRepairs(walk, breach)
    # An activation mends a later operator too, but only one of the branches that lost it.
    for at in (at for at in suspects if at in breach.before):
        yield from ((at, repair) for repair in options.activations(at))
    for kind in (
        options.paddings,
        options.sources_options,
        options.axis_orders,
        options.other_options,
        options.small_operands,
        structure.operand_orders,
        structure.other_operators,
        values.disarranged_constants,
        values.sources_values,
        structure.missing_steps,
        structure.extra_steps,
        structure.mere_reshapes,
        structure.missing_transpositions,
        structure.other_operands,
    ):
        for at in suspects:
            yield from ((at, repair) for repair in kind(at))


def far_proposals(walk: Walk, breach: Breach) -> Iterator[tuple[int, Repair]]:
    """For a wrong axis order that many layers have carried along without minding."""
    options = OptionRepairs(walk, breach)
    for at in breach.far:
        yield from ((at, repair) for repair in options.axis_orders(at))
