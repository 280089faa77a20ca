"""The outputs come from the module or the program as it was given, the rest from its graph."""

from collections.abc import Sequence
from typing import Any

import torch

from luci_interp.core import Model, Trait, Value
from luci_interp.core.feeds import as_array
from luci_interp.golden.runtimes.base import RunError, Session, Settings
from luci_interp.loaders.torch.assumptions import broken_assumptions
from luci_interp.loaders.torch.faithfulness import agree
from luci_interp.loaders.torch.quiet import quietly
from luci_interp.loaders.torch.running import GraphRun, copy_of, results_of
from luci_interp.loaders.torch.source import Source


class TorchSession(Session):
    def __init__(self, model: Model, wanted: Sequence[int], settings: Settings) -> None:
        super().__init__(model, wanted, settings)
        source: Source = model.native
        self._source, self._outputs = source, dict(zip(model.graph.outputs, source.outputs))
        self._places = {t: source.places[t] for t in self.wanted if t not in self._outputs}
        with quietly():
            self._pristine = source.definition if source.is_module else source.definition.module()
        # A module may keep state anywhere, but a program only where its graph shows it.
        self._may_change = source.is_module or any(n.has(Trait.WRITES_STATE) for n in model.nodes)
        self.reset()

    def reset(self) -> None:
        self._module: torch.nn.Module | None = None
        self._graph = GraphRun(self._source.core) if self._places else None
        self._steps = 0

    def run(self, inputs: Sequence[Value]) -> list[Any]:
        call, seed = self._source.call, self.settings.seed + self._steps
        self._steps += 1
        if self._module is None:
            pristine = self._pristine
            self._module = (
                copy_of(pristine, shares_parameters=True) if self._may_change else pristine
            )
        leaves = results_of(self._module, call.arguments(inputs), seed)
        if any(at >= len(leaves) or leaves[at] is None for at in self._outputs.values()):
            raise RunError("it returns other results on this sample than on its example")
        values = {tensor: leaves[at] for tensor, at in self._outputs.items()}
        if self._graph:
            kept = {name for name, _ in self._places.values()}
            results = self._graph.step(call.leaves(inputs), kept, seed)
            if broken_assumptions(self.model, inputs) and not agree(results, leaves):
                raise RunError("the module leaves the path of its graph at these sizes")
            for tensor, (name, at) in self._places.items():
                found = self._graph.values[name]
                values[tensor] = found[at] if isinstance(found, list | tuple) else found
        return [as_array(values[tensor]) for tensor in self.wanted]
