"""Networks that read frames of features, with guards, steps and branches."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .network import TFLITE, TRACED, Input, Network, biased, sequence


class Spectral(nn.Module):
    """A log spectrum, pooled over time by attention."""

    def __init__(self) -> None:
        super().__init__()
        self.real, self.imaginary = (nn.Linear(16, 10, bias=False) for _ in range(2))
        self.gain, self.energy = nn.Linear(16, 10), nn.Linear(16, 1)
        self.skip, self.head = nn.Linear(16, 10), nn.Linear(10, 4)

    def forward(self, x: Tensor) -> Tensor:
        real, imaginary = self.real(x), self.imaginary(x)
        level = (real * real + imaginary * imaginary + 1e-7).log().clamp(-30.0, 8.0)
        frames = level * self.gain(x).sigmoid() + self.skip(x).tanh()
        return self.head((self.energy(x).transpose(1, 2).softmax(2) @ frames).squeeze(1))


class Density(nn.Module):
    """A mixture's scales and its log-likelihood."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(10, 16)
        self.scales, self.weights = nn.Linear(16, 5), nn.Linear(16, 5)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = functional.softplus(self.hidden(x)).sum(1) / x.shape[1]
        weights = self.weights(x)
        return functional.softplus(self.scales(x)), weights - weights.logsumexp(1, keepdim=True)


class Depth(nn.Module):
    """Valid readings, put on two grids."""

    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse, self.valid = (nn.Linear(9, 8) for _ in range(3))
        self.head = nn.Linear(8, 3)

    def forward(self, x: Tensor) -> Tensor:
        y = self.fine((x * 2).round() * 0.25) + self.valid((x > 0).float())
        y = y + self.coarse(torch.where(x <= 100, x, 0.0))
        unit = x * torch.rsqrt((x * x).sum(2, keepdim=True) + 1e-7)
        return self.head(functional.relu6(y * 0.4 + self.fine(unit) * 0.4))


class Voxels(nn.Module):
    """Points put in cells, and the strongest of some saturating features."""

    def __init__(self) -> None:
        super().__init__()
        self.cells, self.features = nn.Linear(3, 8), nn.Linear(3, 8)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.cells(((x + 8) * 2).floor() - 16 + x.round())
        return cells.mean(1), functional.relu6(self.features(x) * 0.4 + 2).argmax(2)


class Experts(nn.Module):
    """Each frame takes one expert, and the router seldom picks the last two."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.router = nn.LayerNorm(10, 1e-6), nn.Linear(10, 4)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(10, 12), nn.GELU(), nn.Linear(12, 10)) for _ in range(4)
        )

    def settle(self) -> None:
        biased(self.router, -7, slice(2, None))

    def forward(self, x: Tensor) -> Tensor:
        choice, normed = self.router(x).argmax(2)[:, :, None], self.norm(x)
        for at, expert in enumerate(self.experts):
            x = x + expert(normed) * (choice == at).float()
        return x


class Stacked(nn.Module):
    """The experts' weights are rows of one table."""

    def __init__(self) -> None:
        super().__init__()
        self.router, self.head = nn.Linear(8, 12), nn.Linear(6, 4)
        self.experts = nn.Parameter(torch.randn(12, 8, 6) * 0.3)

    def settle(self) -> None:
        biased(self.router, -4, slice(7, None))

    def forward(self, x: Tensor) -> Tensor:
        weights = torch.index_select(self.experts, 0, self.router(x).argmax(1))
        return self.head((x[:, None, :] @ weights).squeeze(1).tanh())


class Gated(nn.Module):
    """Loud frames and silent ones have layers of their own."""

    def __init__(self) -> None:
        super().__init__()
        self.usual, self.loud, self.silent = (nn.Linear(12, 8) for _ in range(3))
        self.head = nn.Linear(8, 4)

    def forward(self, x: Tensor) -> Tensor:
        power = (x * x).mean(2, keepdim=True)
        y = torch.where(power > 25, self.loud(x * 0.1), self.usual(x))
        return self.head(torch.where(power > 1e-3, y, self.silent(x * 30)).relu())


class Branching(Gated):
    """The same choices for a whole batch, which ONNX makes with If."""

    def forward(self, x: Tensor) -> Tensor:
        y = torch.cond(x.max() > 20, lambda x: self.loud(x).tanh(), lambda x: self.usual(x), (x,))
        is_biased = x.mean() < -2
        return self.head(torch.cond(is_biased, lambda: y + self.silent(x), lambda: y.relu()))


class Monitor(nn.Module):
    """Standardized sensors, a path for spikes, a seldom used specialist, and an alarm."""

    def __init__(self) -> None:
        super().__init__()
        self.steady, self.spiky, self.specialist, self.ticks = (nn.Linear(7, 9) for _ in range(4))
        self.router, self.attend, self.alarm = nn.Linear(7, 1), nn.Linear(9, 9), nn.Linear(9, 6)

    def settle(self) -> None:
        biased(self.router, -7)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        centered = x - x.mean(2, keepdim=True)
        z = centered / ((centered * centered).mean(2, keepdim=True) + 1e-6).sqrt()
        y = torch.where(x.sum(2, keepdim=True) >= 40, self.spiky(z), self.steady(z))
        y = y + self.specialist(z) * (self.router(x) > 0).float()
        y = y + self.ticks((x * 4).round() * 0.1 + (x >= 0).float())
        pooled = (self.attend(y).softmax(2) * y.tanh()).sum(1) / x.shape[1]
        return pooled, (self.alarm(y).sigmoid() > 0.9).float()


class Forecaster(nn.Module):
    """A series scaled by its own size, a path for surges, and a spread that stays positive."""

    def __init__(self) -> None:
        super().__init__()
        self.usual, self.surge, self.trigger = nn.Linear(6, 8), nn.Linear(6, 8), nn.Linear(6, 1)
        self.level, self.spread = nn.Linear(8, 3), nn.Linear(8, 3)

    def settle(self) -> None:
        biased(self.trigger, -8)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scaled = x / (x.abs().mean(2, keepdim=True) + 1e-5)
        y = torch.where(self.trigger(x) > 0, self.surge(x), self.usual(scaled))
        y = y.clamp(-60.0, 60.0).sum(1) / x.shape[1]
        return self.level(y), functional.softplus(self.spread(y))


NETWORKS = {
    "spectral": Network(Spectral, [sequence("frames", 6, 16)]),
    "density": Network(Density, [sequence("frames", 6, 10)], (TFLITE, TRACED)),
    "depth": Network(Depth, [sequence("frames", 5, 9)]),
    "voxels": Network(Voxels, [sequence("points", 6, 3)], (TFLITE, TRACED)),
    "experts": Network(Experts, [sequence("frames", 5, 10)]),
    "stacked": Network(Stacked, [Input("features", (2, 8))]),
    "gated": Network(Gated, [sequence("frames", 5, 12)]),
    "branching": Network(Branching, [sequence("frames", 5, 12)], ()),
    "forecaster": Network(Forecaster, [sequence("frames", 5, 6)]),
    "monitor": Network(Monitor, [sequence("frames", 4, 7)]),
}
