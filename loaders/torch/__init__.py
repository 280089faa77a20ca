"""The PyTorch front end. torch is imported only once such a model is given."""

import sys

from luci_interp.loaders.format import Format

PT2 = Format(
    "pt2",
    "PyTorch",
    mark=None,
    reader=f"{__name__}.reader:read_pt2",
    mappings=f"{__name__}.registry:table",
    cutter=None,
    native_runtime="torch",
    prefers_native_runtime=True,
    channels_first=True,
    declared_types_bind=False,
    packages=("torch",),
    needs_trust=True,
)

TRAINING_MODE = "the module is in training mode: call .eval() on it before you export or verify it"


# Whoever holds such an object has imported its class already.
def is_module(given: object) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch.nn"), "Module", ()))


def is_program(given: object) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch.export"), "ExportedProgram", ()))
