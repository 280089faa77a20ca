"""Small modules, with comments on the lines that tests expect findings to name."""

from pathlib import Path

import torch
from torch import nn


def line_of(comment):
    lines = Path(__file__).read_text().splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return f"modules.py:{number}"


class Block(nn.Module):
    def __init__(self, slope):
        super().__init__()
        self.dense, self.slope = nn.Linear(4, 4), slope

    def forward(self, x):
        y = self.dense(x)  # dense
        return nn.functional.leaky_relu(y, self.slope)  # slope


class Stack(nn.Module):
    def __init__(self, slopes=(0.1, 0.2)):
        super().__init__()
        torch.manual_seed(0)
        self.blocks = nn.Sequential(*map(Block, slopes))

    def forward(self, x):
        return self.blocks(x)


class Nested(nn.Module):
    def forward(self, x, pair, doubles=False, *, mask=None):
        y = (x * mask + pair[0]) * (2 if doubles else 1)
        return {"sum": y.sum(-1), "rest": (y[:, : x.shape[1] // 2], None, pair[1], y.shape[1])}


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(4))

    def forward(self, x):
        self.total.mul_(0.5).add_(x.sum(0))  # update
        return x.mul_(2) + self.total


class Forgetting(nn.Module):
    """The first call of `Running`."""

    def forward(self, x):
        return x * 2 + (0.5 + x.sum(0))


class Masking(nn.Module):
    """Its trace is right only for a mask as long as the input."""

    def forward(self, x, mask):
        return x + mask if mask.shape[0] == x.shape[0] else x - mask


class Climbing(Stack):
    """With an operator that we do not map."""

    def forward(self, x):
        return self.blocks(x.cummax(0).values)


class ClimbingByRow(Stack):
    def forward(self, x):
        return self.blocks(torch.stack([x[: row + 1].amax(0) for row in range(3)]))


class Choosing(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y * 3 + 1, (x,))


class ByLength(Stack):
    def forward(self, x):
        length = len(x)  # length
        return self.blocks(x).sum(0) / length


class Reshaping(Stack):
    def forward(self, x):
        return self.blocks(x).reshape(int(x.shape[0]), 2, 2)  # reshape


class BySize(Stack):
    def forward(self, x):
        if x.shape[0] > 20:  # size
            x = x / 2
        return self.blocks(x)


class ByPeak(Stack):
    def forward(self, x):
        y = self.blocks(x)
        return y / y.abs().max().item()  # peak


class Caching(Stack):
    def forward(self, x):
        return object(), self.blocks(x)


class Gate(nn.Module):
    def forward(self, x):
        if x.mean() > 0:  # branch
            return x * 2
        return x - 1


class Sly(nn.Module):
    def forward(self, x):
        return x * (2 if torch.compiler.is_exporting() else 3)


class Counting(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


class ThroughNumPy(Stack):
    def forward(self, x):
        return self.blocks(torch.from_numpy(x.numpy() * 2))


class Doubling(Stack):
    def forward(self, x):
        return self.blocks(x * 2)


class Turning(nn.Module):
    def __init__(self):
        super().__init__()
        self.turns = torch.polar(torch.ones(2), torch.tensor([0.5, 2.0]))
        self.cos, self.sin = self.turns.real.clone(), self.turns.imag.clone()

    def forward(self, x):
        return torch.view_as_real(torch.view_as_complex(x.reshape(3, 2, 2)) * self.turns)


class TurningInParts(Turning):
    def forward(self, x):
        a, b = x.reshape(3, 2, 2).unbind(-1)
        return torch.stack([a * self.cos - b * self.sin, a * self.sin + b * self.cos], -1)


class Quantized(nn.Module):
    """A dense layer as PT2E leaves it."""

    def __init__(self, dense):
        super().__init__()
        self.register_buffer("scales", dense.weight.detach().abs().amax(1) / 127)
        self.register_buffer("codes", (dense.weight / self.scales[:, None]).round().to(torch.int8))
        self.bias = dense.bias

    def forward(self, x):
        ops, grid = torch.ops.quantized_decomposed, (0.03, 3, -127, 127, torch.int8)
        weights = ops.dequantize_per_channel(self.codes, self.scales, None, 0, *grid[2:])
        x = ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *grid), *grid)
        return nn.functional.linear(x, weights, self.bias)
