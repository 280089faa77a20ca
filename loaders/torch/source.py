"""What a model keeps of the PyTorch program that it was read from, so that torch can run it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from luci_interp.loaders.torch.assumptions import SizeAssumption
from luci_interp.loaders.torch.calls import Call
from luci_interp.loaders.torch.graph import Place
from luci_interp.loaders.torch.saving import load_program, save_program


@dataclass
class Source:
    # What defines the results: our own copy of a module, or an exported program.
    definition: Any
    call: Call
    # The leaves of its result that are the model's outputs.
    outputs: Sequence[int]
    # The program in the operators that we map, if it could be exported, and our tensors in it.
    core: Any = None
    places: Mapping[int, Place] = field(default_factory=dict)
    # What a module's graph takes for granted about its open axes.
    assumptions: Sequence[SizeAssumption] = ()
    # Whether the graph holds for all of the user's samples.
    holds_for_samples: bool = True

    @property
    def is_module(self) -> bool:
        return isinstance(self.definition, torch.nn.Module)

    def __getstate__(self) -> dict[str, Any]:
        """pickle takes neither a program nor a class that a script defines."""
        import cloudpickle

        definition = (cloudpickle.dumps if self.is_module else save_program)(self.definition)
        saved = {"definition": definition, "core": self.core and save_program(self.core)}
        return vars(self) | saved | {"was_module": self.is_module}

    def __setstate__(self, state: dict[str, Any]) -> None:
        import cloudpickle

        vars(self).update(state)
        read = cloudpickle.loads if vars(self).pop("was_module") else load_program
        self.definition = read(self.definition)
        self.core = self.core and load_program(self.core)
