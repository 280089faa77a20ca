"""Networks that read ids."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .network import TFLITE, TRACED, Input, Network, biased, sequence

WIDTH = 12


def positions_of(ids: Tensor) -> Tensor:
    return torch.arange(ids.shape[1])


class Attention(nn.Module):
    def __init__(self, cap: float | None = None) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.cap = cap

    def forward(self, x: Tensor, is_visible: Tensor) -> Tensor:
        scores = self.query(x) @ self.key(x).transpose(1, 2) / WIDTH
        if self.cap:
            scores = (scores / self.cap).tanh() * self.cap
        return x + torch.where(is_visible, scores, -1e9).softmax(2) @ self.value(x)


class Tagger(nn.Module):
    """A local encoder that takes id 0 for padding."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(3000, WIDTH), nn.Embedding(512, WIDTH)
        self.norm, self.attention = nn.LayerNorm(WIDTH, 1e-12), Attention()
        self.head = nn.Linear(WIDTH, 5)

    def forward(self, ids: Tensor) -> Tensor:
        at = positions_of(ids)
        is_near = (at[:, None] - at[None, :]).float().abs() < 48
        x = self.norm(self.words(ids) + self.places(at))
        return self.head(self.attention(x, torch.logical_and(is_near, (ids != 0)[:, None, :])))


class Windowed(nn.Module):
    """A causal decoder with a sliding window and capped scores."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(2500, WIDTH), nn.Embedding(700, WIDTH)
        self.attention = Attention(cap=20.0)
        self.up, self.down = nn.Linear(WIDTH, 20), nn.Linear(20, WIDTH)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        at = positions_of(ids)
        gap = at[:, None] - at[None, :]
        is_visible = torch.logical_and(torch.logical_and(gap >= 0, gap < 100), mask[:, None, :] > 0)
        x = self.attention(self.words(ids) + self.places(at), is_visible)
        x = x * torch.rsqrt((x * x).mean(2, keepdim=True) + 1e-6)
        return x + self.down(functional.silu(self.up(x)))


class Bag(nn.Module):
    """The mean of a text's words without its padding, as a unit vector."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(5000, 8)
        self.hidden, self.head = nn.Linear(8, 16), nn.Linear(16, 6)

    def settle(self) -> None:
        biased(self.hidden, -2.5, slice(0, 5))

    def forward(self, ids: Tensor) -> Tensor:
        is_word = (ids != 0).float()[:, :, None]
        x = (self.words(ids) * is_word).sum(1) / is_word.sum(1).clamp(min=1e-9)
        x = self.head(self.hidden(x).relu())
        return x / (x * x).sum(1, keepdim=True).sqrt().clamp(min=1e-12)


class Recommender(nn.Module):
    """Items from a table, and counts that are hashed, put in buckets and capped."""

    def __init__(self) -> None:
        super().__init__()
        self.items, self.hashed = nn.Embedding(4000, 6), nn.Embedding(97, 6)
        self.hidden, self.head = nn.Linear(6, 12), nn.Linear(12, 3)

    def forward(self, ids: Tensor, counts: Tensor) -> Tensor:
        level = ((counts.float() + 40) / 16).floor().clamp(max=50.0)
        x = self.items(ids) + self.hashed(counts % 97) * level[:, :, None] * 0.2
        return functional.softplus(self.head(self.hidden(x.mean(1)).tanh()))


class Reader(nn.Module):
    """Two local layers with windows of their own, and a pooled answer. Id 1 is padding."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(3500, WIDTH), nn.Embedding(400, WIDTH)
        self.layers = nn.ModuleList(Attention() for _ in range(2))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4)

    def forward(self, ids: Tensor) -> Tensor:
        at, is_word = positions_of(ids), ids != 1
        gap = at[:, None] - at[None, :]
        x = self.words(ids) * 0.7 + self.places(at)
        for window, layer in zip((37, 150), self.layers):
            is_near = torch.logical_and(gap <= window, gap >= -window)
            x = layer(x, torch.logical_and(is_near, is_word[:, None, :]))
        return self.head((self.norm(x) * is_word.float()[:, :, None]).sum(1) / ids.shape[1])


NETWORKS = {
    "tagger": Network(Tagger, [sequence("ids", 20)]),
    "windowed": Network(Windowed, [sequence("ids", 16), sequence("mask", 16)]),
    "bag": Network(Bag, [sequence("ids", 14)]),
    "recommender": Network(
        Recommender, [Input("ids", (2, 5)), Input("counts", (2, 5))], (TFLITE, TRACED)
    ),
    "reader": Network(Reader, [sequence("ids", 18)]),
}
