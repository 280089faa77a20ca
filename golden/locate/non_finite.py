"""Trace the first NaN or infinity to its operator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Node, Value
from luci_interp.golden.align.route import can_unroll, route_of
from luci_interp.golden.align.unrolled import original_of
from luci_interp.golden.align.unrolling import unroll
from luci_interp.golden.numerics.values import is_float
from luci_interp.golden.report.records import Finding, Suspect
from luci_interp.golden.runtimes.interpreter import InterpreterSession


class Origin(NamedTuple):
    node: Node
    what: str

    def __str__(self) -> str:
        return f"the first {self.what} arises at {self.node}"

    def noted_in(self, finding: Finding) -> Finding:
        """If it is among the finding's suspects, it is the likeliest short of a proven cause."""
        suspect = Suspect.of(self.node)
        if suspect not in finding.suspects:
            return finding
        ordered = finding.suspects if finding.cause else [suspect, *finding.suspects]
        description = f"{self}; {finding.description}"
        caveat = finding.caveat if finding.cause else None
        suspects = list(dict.fromkeys(ordered))
        return replace(finding, suspects=suspects, description=description, caveat=caveat)


def first_non_finite(session: InterpreterSession, inputs: Sequence[Value]) -> Origin | None:
    """Only one that reaches an output counts: a pad or a mask of infinity is gone by then."""
    model = session.model
    if can_unroll(model):
        flat = unroll(model, route_of(model, session.events(inputs)))
        origin = _first_origin(InterpreterSession(flat, (), session.settings), inputs)
        if origin:
            return origin._replace(node=original_of(origin.node))
    return _first_origin(session, inputs)


def _first_origin(session: InterpreterSession, inputs: Sequence[Value]) -> Origin | None:
    origins: dict[int, Origin] = {}
    for written in session.writes(inputs):
        node, array = written.node, written.array
        if node is None or array is None or not is_float(array) or np.isfinite(array).all():
            continue
        earlier = [origins[tensor] for tensor in node.reads if tensor in origins]
        own = Origin(node, "NaN" if np.isnan(array).any() else "infinity")
        origins[written.tensor] = min(earlier, key=lambda origin: origin.node.index, default=own)
    reaching = [origins[tensor] for tensor in session.model.graph.outputs if tensor in origins]
    return min(reaching, key=lambda origin: origin.node.index, default=None)
