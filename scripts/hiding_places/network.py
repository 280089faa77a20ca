"""How a network and its inputs are declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

CIRCLE, TFLITE, TRACED = "circle", "tflite", "traced"


@dataclass(frozen=True)
class Input:
    # The benchmark knows "ids", "mask" and "counts". Any other name holds floats.
    name: str
    shape: tuple[int, ...]
    # The axes that stay open in ONNX.
    axes: Mapping[int, str] = field(default_factory=lambda: {0: "batch"})

    def example(self) -> Tensor:
        if self.name in ("ids", "mask", "counts"):
            return torch.ones(self.shape, dtype=torch.int64)
        return torch.randn(self.shape)


@dataclass(frozen=True)
class Network:
    build: Callable[[], nn.Module]
    inputs: list[Input]
    # The converters that take it.
    targets: tuple[str, ...] = (CIRCLE, TFLITE, TRACED)


def image(size: int, *, is_open: bool = True) -> Input:
    axes = {0: "batch", 2: "height", 3: "width"} if is_open else {0: "batch"}
    return Input("image", (2, 3, size, size), axes)


def sequence(name: str, length: int, *features: int) -> Input:
    return Input(name, (2, length, *features), {0: "batch", 1: "length"})


def biased(layer: nn.Module, shift: float, channels: slice = slice(None)) -> None:
    """Training leaves some channels almost always on, and some almost always off."""
    layer.bias.data[channels] += shift
