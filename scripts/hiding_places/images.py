"""Networks that read images."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .network import TFLITE, TRACED, Network, biased, image


class Pooled(nn.Module):
    """A max pool of values that are seldom negative, and channels that seldom fire."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.lift = nn.Conv2d(3, 6, 3, 2, 1), nn.Conv2d(6, 6, 1)
        self.sparse, self.mix = nn.Conv2d(6, 10, 3, 2, 1), nn.Conv2d(10, 8, 1)
        self.head = nn.Linear(8, 5)

    def settle(self) -> None:
        self.stem.weight.data *= 0.4
        biased(self.lift, 4)
        biased(self.sparse, -9, slice(0, 4))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self.lift(functional.hardswish(self.stem(x))), 3, 2, 1)
        x = functional.relu6(self.mix(self.sparse(x - 4).relu()) * 0.3)
        return self.head(x.mean((2, 3), keepdim=True).squeeze(3).squeeze(2)).softmax(1)


class Squeezed(nn.Module):
    """Pools that round their size up, as SqueezeNet's do."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.middle = nn.Conv2d(3, 6, 4, 2, 1), nn.Conv2d(6, 8, 3, 1, 1)
        self.down, self.head = nn.Conv2d(8, 8, 3, 2), nn.Conv2d(8, 4, 1)

    def settle(self) -> None:
        self.stem.weight.data *= 0.4

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(functional.relu6(self.stem(x)), 2, ceil_mode=True)
        x = functional.avg_pool2d(self.middle(x).relu(), 2, ceil_mode=True)
        x = self.head(self.down(functional.pad(x, (1, 1, 1, 1))).relu())
        return x.mean(3, keepdim=True).squeeze(3).mean(2)


class Boxes(nn.Module):
    """Boxes in pixels beside scores that are near zero wherever there is no object."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.body = nn.Conv2d(3, 8, 4, 4), nn.Conv2d(8, 12, 2, 2)
        self.boxes, self.classes = nn.Linear(12, 4), nn.Linear(12, 5)

    def settle(self) -> None:
        self.stem.weight.data *= 0.5
        biased(self.stem, 2.5)
        biased(self.body, -12, slice(0, 3))
        biased(self.classes, -20)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(functional.silu(self.stem(x)), 5, 1, 2)
        x = self.body(x - 3).relu().flatten(2).transpose(1, 2)
        return torch.cat([self.boxes(x).sigmoid() * 640, self.classes(x).sigmoid()], 2)


class Landmarks(nn.Module):
    """Points with a confidence each, from a standardized image."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.filter = nn.Conv2d(3, 8, 4, 2, 1), nn.Conv2d(8, 8, 3, 1, 1, groups=8)
        self.expand, self.project = nn.Conv2d(8, 14, 1), nn.Conv2d(14, 8, 1)
        self.points, self.confidence = nn.Linear(8, 6), nn.Linear(8, 3)

    def settle(self) -> None:
        self.stem.weight.data *= 0.4
        biased(self.filter, 4)
        biased(self.expand, -10, slice(9, None))
        biased(self.confidence, -19)

    def forward(self, x: Tensor) -> Tensor:
        x = self.filter(functional.hardtanh(self.stem(x), -5.0, 5.0))
        x = functional.max_pool2d(functional.max_pool2d(x, 3, 1, 1), 2, ceil_mode=True)
        x = functional.hardswish(self.project(self.expand(x - 4.5).relu()) * 0.25)
        x = x.mean((2, 3), keepdim=True).squeeze(3).squeeze(2)
        x = x * torch.rsqrt((x * x).mean(1, keepdim=True) + 1e-6)
        return torch.cat([self.points(x).tanh() * 200 + 200, self.confidence(x).sigmoid()], 1)


NETWORKS = {
    "pooled": Network(Pooled, [image(24)]),
    "squeezed": Network(Squeezed, [image(32)], (TFLITE, TRACED)),
    "boxes": Network(Boxes, [image(24, is_open=False)]),
    "landmarks": Network(Landmarks, [image(20)], (TFLITE, TRACED)),
}
