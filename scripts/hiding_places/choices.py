"""Networks that give out only a choice, and not the scores behind it."""

import torch
from torch import Tensor, nn

from .network import TFLITE, TRACED, Input, Network


class Scorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Sequential(nn.Linear(12, 16), nn.ReLU(), nn.Linear(16, 10))


class Ranker(Scorer):
    def forward(self, x: Tensor) -> Tensor:
        return self.scores(x).topk(3).indices


class Spotter(Scorer):
    def forward(self, x: Tensor) -> Tensor:
        return (self.scores(x).sigmoid() > 0.7).float()


class Labeller(Scorer):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("labels", torch.randperm(90)[:10].int())

    def forward(self, x: Tensor) -> Tensor:
        return torch.index_select(self.labels, 0, self.scores(x).argmax(1))


_FEATURES = [Input("features", (2, 12))]
NETWORKS = {
    "ranker": Network(Ranker, _FEATURES, (TFLITE, TRACED)),
    "spotter": Network(Spotter, _FEATURES),
    "labeller": Network(Labeller, _FEATURES),
}
