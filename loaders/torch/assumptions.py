"""What a module's graph takes for granted: the lengths and branches that its example met."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
import torch

from luci_interp.core import Model, Trait, Value
from luci_interp.core.graph import Origin
from luci_interp.loaders.origins import origin_in
from luci_interp.loaders.torch.graph import origin_of
from luci_interp.loaders.torch.running import GraphRun

# An input's position, and one of its axes.
Axis = tuple[int, int]
# Each with a name, if all that bear it have one size.
OpenAxes = Mapping[Axis, str | None]


@dataclass(frozen=True)
class SizeAssumption:
    condition: Any
    axes: Mapping[Any, Axis]
    origin: Origin

    @property
    def marks(self) -> set[int]:
        """The whole numbers in it."""
        return {abs(int(each)) for each in self.condition.atoms(sympy.Integer)}

    def holds(self, shapes: Sequence[Sequence[int]]) -> bool:
        sizes = {
            symbol: sympy.Integer(shapes[at][axis]) for symbol, (at, axis) in self.axes.items()
        }
        try:
            return bool(self.condition.xreplace(sizes))
        except (ArithmeticError, AssertionError, TypeError):
            return False


def size_assumptions(
    program: torch.export.ExportedProgram, model: Model, open_axes: Sequence[Axis]
) -> Iterator[SizeAssumption]:
    """The guards that tracing left, in the order in which the module met them."""
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    names = [spec.arg.name for spec in program.graph_signature.input_specs if not spec.target]
    traced = [placeholders[names[at]].meta["val"] for at in model.native.call.fed]
    sizes = {(at, axis): traced[at].shape[axis] for at, axis in open_axes}
    # `_expr` is the symbol that an axis began with, whatever torch has learnt of it since.
    axes = {s.node._expr: axis for axis, s in sizes.items() if isinstance(s, torch.SymInt)}
    for guard in traced[0].fake_mode.shape_env.guards if axes else ():
        if guard.expr.free_symbols <= axes.keys():
            own = {symbol: axes[symbol] for symbol in guard.expr.free_symbols}
            yield SizeAssumption(guard.expr, own, _origin_of(guard.sloc.framework_loc, program))
    for at, axis in open_axes:
        declared = model.inputs[at].type
        if declared and declared.shape and isinstance(size := declared.shape[axis], int):
            symbol = sympy.Symbol("size")
            yield SizeAssumption(sympy.Eq(symbol, size), {symbol: (at, axis)}, Origin())


def _origin_of(frame: Any, program: torch.export.ExportedProgram) -> Origin:
    """torch records a guard's line but not its module, which is that of the nearest node."""
    if not hasattr(frame, "filename"):
        return Origin()
    found = origin_in(None, f'File "{frame.filename}", line {frame.lineno}\n  {frame.line}')
    distances: dict[str, int] = {}
    for node in program.graph.nodes:
        trace = node.meta.get("stack_trace") or ""
        frames = [part for part in trace.split('File "') if part]
        paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
        # Each module's `forward` has one frame.
        for path, text in zip(paths, frames if len(frames) == len(paths) else ()):
            file, _, rest = text.partition('", line ')
            if file == frame.filename:
                distance = abs(int(rest.partition(",")[0]) - frame.lineno)
                distances[path] = min(distance, distances.get(path, distance))
    module = min(distances, key=distances.__getitem__, default=None)
    return found._replace(module=module) if found else Origin()


def assumes_values(model: Model) -> bool:
    return any(node.has(Trait.ASSUMES) for node in model.all_nodes())


def broken_assumptions(model: Model, inputs: Sequence[Value]) -> list[SizeAssumption]:
    shapes = [np.asarray(each).shape for each in inputs]
    return [each for each in model.native.assumptions if not each.holds(shapes)]


def departure(model: Model, inputs: Sequence[Value]) -> Origin | None:
    """Where these inputs leave the path that the graph has recorded, if they do."""
    source = model.native
    if broken := [each.origin for each in broken_assumptions(model, inputs)]:
        return next((each for each in broken if each.line), broken[0])
    if assumes_values(model):
        run = GraphRun(source.core)
        try:
            run.step(source.call.leaves(inputs))
        # Whatever stops it, the module itself is asked next.
        except Exception:
            return (run.node and origin_of(run.node)) or Origin()
    return None
