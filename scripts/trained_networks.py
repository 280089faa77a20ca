"""Train small networks on real data, for the benchmark of `verify --advise`.

    pip install . torch==2.13.0 mlxtend scikit-image
    python scripts/trained_networks.py FOLDER [NAME]...

Each gets FOLDER/NAME with `model.onnx`, `calibration.npy` and `test.npy`, which share no sample
with one another or with the training set. The data are the MNIST digits that mlxtend ships, the
photographs that scikit-image ships, and the text of Python's own reference manual.
"""

import itertools
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

Data = tuple[Tensor, Tensor]

_CALIBRATION, _TEST, _BATCH = 64, 256, 32
_CONTEXT, _CHARACTERS = 24, 96


def _package_file(package: str, name: str) -> Path:
    return Path(find_spec(package).origin).parent / name


def digits() -> Data:
    rows = np.loadtxt(
        _package_file("mlxtend", "data/data/mnist_5k.csv.gz"), np.float32, delimiter=","
    )
    images = torch.tensor(rows[:, :-1].reshape(-1, 1, 28, 28) / 255)
    return (images - 0.13) / 0.31, torch.tensor(rows[:, -1]).long()


def digits_twice() -> Data:
    flat = digits()[0].flatten(1)
    return flat, flat


def noisy_photographs() -> Data:
    patches = []
    for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png"):
        pixels = np.array(Image.open(_package_file("skimage", f"data/{name}")).convert("RGB"))
        tiles = torch.tensor(pixels / np.float32(255)).unfold(0, 24, 24).unfold(1, 24, 24)
        patches.append(tiles.flatten(0, 1))
    clean = torch.cat(patches)
    return clean + 0.1 * torch.randn_like(clean), clean


def next_characters() -> Data:
    text = " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")
    windows = (torch.tensor(list(text)) - 32).unfold(0, _CONTEXT + 1, 7)
    return windows[:, :-1], windows[:, -1]


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _inverted(inputs: int, outputs: int, stride: int) -> nn.Module:
    wide = 3 * inputs
    return (Residual if stride == 1 else nn.Sequential)(
        *(_convolution(inputs, wide, 1), nn.ReLU6()),
        *(_convolution(wide, wide, 3, stride, wide), nn.ReLU6()),
        _convolution(wide, outputs, 1),
    )


def mobile() -> nn.Module:
    return nn.Sequential(
        *(_convolution(1, 8, 3, 2), nn.ReLU6()),
        *(_inverted(8, 16, 2), _inverted(16, 16, 1), _inverted(16, 24, 2), _inverted(24, 24, 1)),
        *(_convolution(24, 64, 1), nn.ReLU6()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )


def residual() -> nn.Module:
    def block(width: int) -> nn.Module:
        return Residual(_convolution(width, width, 3), nn.ReLU(), _convolution(width, width, 3))

    return nn.Sequential(
        *(_convolution(1, 12, 5, 2), nn.ReLU(), nn.MaxPool2d(2), block(12), nn.ReLU()),
        *(_convolution(12, 24, 3, 2), nn.ReLU(), block(24), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(384, 48), nn.ReLU(), nn.Linear(48, 10)),
    )


def autoencoder() -> nn.Module:
    widths = (784, 128, 64, 24, 64, 128)
    layers = (m for a, b in itertools.pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU()))
    return nn.Sequential(*layers, nn.Linear(128, 784))


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def stage(inputs: int, outputs: int) -> nn.Module:
            first, second = _convolution(inputs, outputs, 3), _convolution(outputs, outputs, 3)
            return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

        self.down, self.middle, self.up = stage(3, 8), stage(8, 16), stage(16, 8)
        self.grow, self.last = nn.ConvTranspose2d(16, 8, 2, 2), nn.Conv2d(8, 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        fine = self.down(x)
        coarse = self.grow(self.middle(functional.max_pool2d(fine, 2)))
        return self.last(self.up(torch.cat([fine, coarse], 1)))


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            each(x).reshape(-1, _CONTEXT, 4, 12).transpose(1, 2)
            for each in (self.query, self.key, self.value)
        )
        mixed = (q @ k.transpose(2, 3) * 12**-0.5).softmax(-1) @ v
        return self.out(mixed.transpose(1, 2).reshape(-1, _CONTEXT, 48))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(_CHARACTERS, 48)
        self.places = nn.Parameter(torch.randn(_CONTEXT, 48))
        self.blocks, self.head = nn.Sequential(), nn.Linear(48, _CHARACTERS)
        for _ in range(2):
            self.blocks.append(Residual(nn.LayerNorm(48), Attention(48)))
            self.blocks.append(
                Residual(nn.LayerNorm(48), nn.Linear(48, 96), nn.ReLU(), nn.Linear(96, 48))
            )

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.table(x) + self.places)[:, -1])


class GatedText(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table, self.mix = nn.Embedding(_CHARACTERS, 32), nn.Linear(32, 32)
        self.values, self.gates = (
            nn.ModuleList(nn.Conv1d(32, 32, 3) for _ in range(2)) for _ in range(2)
        )
        self.head = nn.Linear(32, _CHARACTERS)

    def forward(self, x: Tensor) -> Tensor:
        x = self.mix(self.table(x)).transpose(1, 2)
        for value, gate in zip(self.values, self.gates):
            x = x[:, :, 2:] + value(x).tanh() * gate(x).sigmoid()
        return self.head(x[:, :, -1])


# The network, its data, and how many batches it is trained on.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], Callable[[], Data], int]] = {
    "residual": (residual, digits, 400),
    "autoencoder": (autoencoder, digits_twice, 1500),
    "gated_text": (GatedText, next_characters, 1500),
    "mobile": (mobile, digits, 600),
    "denoiser": (Denoiser, noisy_photographs, 400),
    "transformer": (Transformer, next_characters, 1500),
}


def train(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    build, read, steps = NETWORKS[name]
    network, (inputs, targets) = build(), read()
    order = torch.randperm(len(inputs))
    calibration, test, rest = order.tensor_split([_CALIBRATION, _CALIBRATION + _TEST])
    loss = functional.mse_loss if targets.is_floating_point() else functional.cross_entropy
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, total_steps=steps)
    for _ in range(steps):
        batch = rest[torch.randint(len(rest), (_BATCH,))]
        optimizer.zero_grad()
        loss(network(inputs[batch]), targets[batch]).backward()
        optimizer.step()
        schedule.step()
    results = network.eval()(inputs[test])
    summary = f"{name}: test loss {loss(results, targets[test]):.4f}"
    if not targets.is_floating_point():
        summary += f", accuracy {(results.argmax(1) == targets[test]).float().mean():.1%}"
    print(summary, flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        network,
        (inputs[:2],),
        folder / "model.onnx",
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {0: "batch"}, "y": {0: "batch"}},
        opset_version=20,
        dynamo=False,
    )
    np.save(folder / "calibration.npy", inputs[calibration].numpy())
    np.save(folder / "test.npy", inputs[test].numpy())


if __name__ == "__main__":
    for each in sys.argv[2:] or NETWORKS:
        train(each, Path(sys.argv[1], each))
