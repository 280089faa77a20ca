"""PyTorch, in this process: a module is the caller's own code, which may not survive a move."""

from dataclasses import dataclass

from luci_interp.core import Model
from luci_interp.golden.runtimes.package import Package


@dataclass
class Torch(Package):
    def shows(self, model: Model, tensor: int) -> bool:
        """A module shows its outputs. The rest come from its graph, if the samples keep to that."""
        source = model.native
        return tensor in model.graph.outputs or (
            source.holds_for_samples and tensor in source.places
        )


TORCH = Torch(
    "torch",
    {"pt2"},
    "torch",
    f"{__package__}.torch_session:TorchSession",
    f"{__package__}.torch_session:TorchSession",
    extra="torch",
)
