"""PyTorch, in this process: a module is the caller's own code, which may not survive a move."""

from dataclasses import dataclass

from luci_interp.core import Model
from luci_interp.golden.runtimes.package import Package


@dataclass
class Torch(Package):
    def shows(self, model: Model, tensor: int) -> bool:
        """A module shows its outputs. The rest come from its graph, if that holds for any input."""
        return tensor in model.graph.outputs or model.native.shows(model, tensor)


TORCH = Torch(
    "torch",
    {"pt2"},
    "torch",
    f"{__package__}.torch_session:TorchSession",
    f"{__package__}.torch_session:TorchSession",
    extra="torch",
)
