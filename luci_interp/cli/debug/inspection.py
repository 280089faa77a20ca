"""The commands that look at a tensor: print, stats, diff and explain."""

from collections.abc import Generator, Iterator

from luci_interp.cli.debug.references import Mention, short_name
from luci_interp.cli.debug.value_views import diff_lines, select, stats_lines, value_lines
from luci_interp.core import InputError, Tensor
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.debugger.counterparts import Counterpart, Counterparts
from luci_interp.golden.debugger.session import DebugSession
from luci_interp.golden.numerics.values import real_values
from luci_interp.golden.output.text import table

PRINT_WORDS = ("real", "golden", "all")


def plain(tensor: Tensor, reference: Mention) -> Tensor:
    if not tensor.holds_array:
        raise InputError(f"{reference} is {tensor.describe()}, not a plain tensor")
    return tensor


def _follows_inputs(reference: Mention) -> bool:
    graph = reference.scope.graph
    reached = set(graph.inputs)
    for node, _ in graph.schedule:
        reached.update(() if reached.isdisjoint(node.reads) else node.writes)
    return reference.tensor in reached


class Inspector:
    def __init__(self, session: DebugSession, golden: Counterparts | None) -> None:
        self._session, self._golden = session, golden

    @property
    def golden(self) -> Counterparts:
        if self._golden is None:
            raise InputError("there is no golden; start the debugger with --against SOURCE")
        return self._golden

    def print(self, reference: Mention, words: list[str]) -> Iterator[str]:
        is_whole = "all" in words
        if "golden" in words:
            counterpart = self.counterpart(reference)
            values = counterpart.values
            layout = f"{reference} {format_shape(values.shape)}"
            yield f"{self._named(counterpart)}, laid out as {layout}"
            yield from value_lines(select(values, reference.selection(values.shape)), is_whole)
            return
        tensor = yield from self._headed(reference)
        if not (tensor.holds_array or reference.index):
            yield from value_lines(tensor.value, is_whole)
            return
        values = plain(tensor, reference).data
        values = real_values(values, tensor.type) if "real" in words else values
        yield from value_lines(select(values, reference.selection(values.shape)), is_whole)

    def stats(self, reference: Mention) -> Iterator[str]:
        tensor = plain((yield from self._headed(reference)), reference)
        yield from stats_lines(tensor, reference.selection(tensor.shape))

    def diff(self, reference: Mention) -> Iterator[str]:
        if not reference.index and (later := self.stand_in(reference)) != reference:
            yield self.excuse(reference, later)
            reference = later
        counterpart = self.counterpart(reference)
        tensor = plain((yield from self._headed(reference)), reference)
        selection = reference.selection(tensor.shape)
        yield f"against {self._named(counterpart)}"
        yield from diff_lines(tensor.data, counterpart, selection)

    def explain(self, reference: Mention) -> Iterator[str]:
        node = reference.scope.graph.producers.get(reference.tensor)
        if node is None or not hasattr(node.kernel, "explain"):
            raise InputError(f"{reference} is not from a convolution or fully connected layer")
        step = self._session.step_of(reference.scope, node)
        shape = step.outputs[0].shape
        position = tuple(item for item in reference.selection(shape) if isinstance(item, int))
        if len(position) < len(shape):
            example = format_shape((0,) * len(shape))
            raise InputError(
                f"name one element of {format_shape(shape)}, as in `explain Y{example}`"
            )
        rows = step.explain(position)
        ahead = "" if reference.scope.has_run(node) else ", computed ahead"
        yield f"{reference} at {format_shape(position)}, from {node}{ahead}"
        if any(
            edit.place.node is node and edit.tensor == reference.tensor
            for edit in self._session.edits
        ):
            rows.append(("set to", str(step.outputs[0].data[position])))
        if step.outputs[0].is_quantized:
            real = real_values(step.outputs[0].data, step.outputs[0].type)
            rows.append(("real value", f"{real[position]:.7g}"))
        if self._has_counterpart(reference):
            values = self.counterpart(reference).values
            rows += [("golden", f"{values[position]:.7g}")] if values.shape == shape else []
        yield from (f"  {line}" for line in table(rows).splitlines())

    def counterpart(self, reference: Mention) -> Counterpart:
        later = self.stand_in(reference)
        if later != reference:
            raise InputError(self.excuse(reference, later))
        return self.golden.of(reference.scope, reference.tensor)

    def stand_in(self, reference: Mention) -> Mention:
        """The tensor if it has a counterpart, else the first that depends on it and has one."""
        golden, graph = self.golden, reference.scope.graph
        if not golden.knows(reference.scope):
            raise InputError("the golden has no values for the tensors inside this subgraph")
        if self._has_counterpart(reference):
            return reference
        reached = {reference.tensor}
        # Weights have no later tensor that could stand for them.
        is_computed = reference.tensor in graph.producers and _follows_inputs(reference)
        for node, _ in graph.schedule if is_computed else ():
            if not reached.isdisjoint(node.reads):
                reached.update(node.writes)
                results = (Mention(reference.scope, tensor) for tensor in node.writes)
                for later in filter(self._has_counterpart, results):
                    return later
        raise InputError(f"{reference} has no counterpart in {golden.label}")

    def excuse(self, reference: Mention, later: Mention) -> str:
        producer = later.scope.graph.producers[later.tensor]
        return f"{reference} has no counterpart; the next is #{later.tensor}, of {producer}"

    def _named(self, counterpart: Counterpart) -> str:
        return f"'{short_name(self.golden.source.graph, counterpart.name)}' of {self.golden.label}"

    def _has_counterpart(self, reference: Mention) -> bool:
        golden = self._golden
        return golden is not None and golden.name_of(reference.scope, reference.tensor) is not None

    def _headed(self, reference: Mention) -> Generator[str, None, Tensor]:
        """Yields a line that says which tensor this is, and returns the tensor."""
        tensor, ahead = self._session.fetch(reference.scope, reference.tensor)
        if tensor.holds_array:
            reference.selection(tensor.shape)
        remarks = [str(tensor.quantization)] if tensor.quantization else []
        if ahead is not None:
            remarks.append("computed ahead")
        yield f"{reference} {tensor.describe()}" + (f" ({'; '.join(remarks)})" if remarks else "")
        return tensor
