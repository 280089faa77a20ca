"""Which runtime gives the golden values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from luci_interp.core import InputError, Model
from luci_interp.golden.runtimes.base import Oracle
from luci_interp.golden.runtimes.dump import Dump, Stored
from luci_interp.golden.runtimes.interpreter import Ours
from luci_interp.golden.runtimes.isolated import IsolatedOnnxRuntime
from luci_interp.golden.runtimes.settings import Settings

GOLDEN_NAMES = ("onnxruntime", "litert", "luci-interp")


def choose_runtime(source: Model, is_alone: bool, given: str | None) -> str:
    own = "onnxruntime" if source.format == "onnx" else "litert"
    name = given or (own if is_alone or source.format == "onnx" else Ours.name)
    if name not in GOLDEN_NAMES:
        raise InputError(f"the golden must be one of {', '.join(GOLDEN_NAMES)}, not {name!r}")
    if name == Ours.name and is_alone:
        raise InputError(f"{source.name}: checking luci-interp against itself would show nothing")
    if name not in (own, Ours.name):
        raise InputError(f"{source.name}: {name} cannot run {source.format} models")
    return name


@dataclass(frozen=True)
class Golden:
    """Opens the chosen oracle on the source. Unlike an oracle, it can be sent to a worker."""

    name: str
    model: Model
    settings: Settings
    dump: Dump | None = None

    def has(self, tensor: int) -> bool:
        return self.dump is None or tensor in self.dump.keys

    def open(self, wanted: Sequence[int]) -> Oracle:
        if self.dump is not None:
            return Stored(self.model, self.dump, wanted)
        if self.name == "onnxruntime":
            return IsolatedOnnxRuntime(self.model, wanted)
        if self.name == "litert":
            from luci_interp.golden.runtimes.litert import LiteRT

            return LiteRT(self.model, wanted)
        return Ours(self.model, self.settings, wanted)
