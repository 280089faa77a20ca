"""Networks whose misses nobody has tuned on. Once someone does, move them, and write others."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .network import TFLITE, TRACED, Network, biased, image, sequence


class Grader(nn.Module):
    """Three kinds of halving, a gate for each channel, and a grade with its odds."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.middle = nn.Conv2d(3, 6, 3, 2, 1), nn.Conv2d(6, 10, 3, 1, 1)
        self.gate, self.last = nn.Conv2d(10, 10, 1), nn.Conv2d(10, 12, 3, 2, 1)
        self.grade = nn.Linear(12, 5)

    def settle(self) -> None:
        biased(self.middle, -6, slice(7, None))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = functional.max_pool2d(functional.relu6(self.stem(x)), 3, 2, 1, ceil_mode=True)
        x = self.middle(x).relu()
        x = x * self.gate(x.mean((2, 3), keepdim=True)).sigmoid()
        scores = self.grade(functional.silu(self.last(x)).mean((2, 3)))
        return scores.argmax(1), scores.softmax(1)


class Texts(nn.Module):
    """Words in their context, weighed by a learned query. Id 2 is padding."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(2800, 10), nn.Embedding(480, 10)
        self.context, self.query = nn.Conv1d(10, 10, 3, 1, 1), nn.Linear(10, 1)
        self.head = nn.Linear(10, 7)

    def forward(self, ids: Tensor) -> Tensor:
        is_word = (ids != 2)[:, :, None]
        x = (self.words(ids) + self.places(torch.arange(ids.shape[1]))) * is_word.float()
        x = self.context(x.transpose(1, 2)).transpose(1, 2).tanh()
        shares = torch.where(is_word, self.query(x), -1e4).transpose(1, 2).softmax(2)
        x = self.head((shares @ x).squeeze(1))
        return x * torch.rsqrt((x * x).sum(1, keepdim=True) + 1e-8)


NETWORKS = {
    "held_out_grader": Network(Grader, [image(32)], (TFLITE, TRACED)),
    "held_out_texts": Network(Texts, [sequence("ids", 12)], (TFLITE, TRACED)),
}
