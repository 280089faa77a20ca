"""Convert networks of several kinds with TICO, for the benchmarks.

    pip install . torch==2.13.0 tico onnxscript safetensors huggingface_hub
    python scripts/networks.py FOLDER [NAME]...

`resnet18` has the weights of timm/resnet18.a1_in1k. The others are small and seeded.
"""

import sys
from pathlib import Path

import torch
from conversion import convert_both_ways, seed_weights
from torch import Tensor, nn
from torch.nn import functional


class ResidualBlock(nn.Module):
    """The attribute names are those of timm's checkpoint."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else ()))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        for stage, width in enumerate((64, 128, 256, 512), 1):
            first = ResidualBlock(max(64, width // 2), width, min(stage, 2))
            self.add_module(f"layer{stage}", nn.Sequential(first, ResidualBlock(width, width, 1)))
        self.fc = nn.Linear(512, 1000)
        self.load_state_dict(
            load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        )

    def forward(self, image: Tensor) -> Tensor:
        x = functional.max_pool2d(self.bn1(self.conv1(image)).relu(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean((2, 3)))


class Inception(nn.Module):
    """Parallel branches that meet in a concatenation."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 12, 3, 2, 1)
        self.point = nn.Conv2d(12, 6, 1)
        self.wide = nn.Sequential(
            nn.Conv2d(12, 6, (1, 5), padding=(0, 2)),
            nn.ReLU(),
            nn.Conv2d(6, 6, (5, 1), padding=(2, 0)),
        )
        self.pooled = nn.Sequential(nn.MaxPool2d(3, 1, 1), nn.Conv2d(12, 6, 1))
        self.mix = nn.Sequential(
            nn.Conv2d(18, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU6(), nn.AvgPool2d(2)
        )
        self.head = nn.Linear(16 * 6 * 6, 7)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x).relu()
        x = torch.cat([branch(x).relu() for branch in (self.point, self.wide, self.pooled)], 1)
        return self.head(self.mix(x).flatten(1))


class Detector(nn.Module):
    """A feature pyramid with two heads."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Conv2d(a, b, 3, 2, 1) for a, b in ((3, 8), (8, 16), (16, 16))
        )
        self.lateral, self.smooth = nn.Conv2d(16, 16, 1), nn.Conv2d(16, 16, 3, padding=1, groups=16)
        self.boxes, self.classes = nn.Conv2d(16, 4, 1), nn.Conv2d(16, 4, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        fine = functional.silu(self.stages[1](functional.leaky_relu(self.stages[0](x), 0.1)))
        coarse = functional.interpolate(
            self.stages[2](fine).relu(), scale_factor=2.0, mode="nearest"
        )
        x = self.smooth(self.lateral(fine) + coarse).relu()
        return self.boxes(x).permute(0, 2, 3, 1), self.classes(x).sigmoid().permute(0, 2, 3, 1)


class Mixer(nn.Module):
    """As many tokens as channels, so that a wrong axis keeps its shape."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, 16, 4, 4)
        self.norms = nn.ModuleList(nn.LayerNorm(16) for _ in range(4))
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(16, 24), nn.GELU(), nn.Linear(24, 16)) for _ in range(4)
        )
        self.head = nn.Linear(16, 6)

    def forward(self, x: Tensor) -> Tensor:
        x = self.patches(x).flatten(2).transpose(1, 2)
        for at, (norm, layer) in enumerate(zip(self.norms, self.layers)):
            y = norm(x)
            x = x + (layer(y) if at % 2 else layer(y.transpose(1, 2)).transpose(1, 2))
        return self.head(x.mean(1))


class CrossAttention(nn.Module):
    """Two inputs of one shape, a mask of -1e4 and a gate."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out, self.gate = (
            nn.Linear(16, 16) for _ in range(5)
        )
        self.register_buffer("mask", torch.full((8, 8), -1e4).triu(1))

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        q, k, v = (
            y.reshape(1, 8, 2, 8).transpose(1, 2)
            for y in (self.query(x), self.key(memory), self.value(memory))
        )
        mixed = (q @ k.transpose(2, 3) / 8**0.5 + self.mask).softmax(-1) @ v
        y = self.out(mixed.transpose(1, 2).reshape(1, 8, 16))
        return (x - y * self.gate(x).sigmoid()).tanh()


class Dense(nn.Module):
    """Each layer normalizes before it convolves, and reads all the earlier ones."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 5, 2, 2)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, 4, 3, padding=1))
            for width in (8, 12, 16)
        )
        self.head = nn.Sequential(nn.Conv2d(20, 9, 1), nn.AvgPool2d(2))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for layer in self.layers:
            x = torch.cat([x, layer(x)], 1)
        return self.head(x).mean((2, 3)).softmax(1)


class Inverted(nn.Module):
    """Wide depthwise filters, then channels-last layers with a learned scale."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 12, 2, 2)
        self.filters = nn.ModuleList(nn.Conv2d(12, 12, 7, padding=3, groups=12) for _ in range(2))
        self.layers = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(12), nn.Linear(12, 36), nn.GELU(), nn.Linear(36, 12))
            for _ in range(2)
        )
        self.scales = nn.Parameter(torch.rand(12) + 0.2)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for depthwise, layer in zip(self.filters, self.layers):
            x = x + (layer(depthwise(x).permute(0, 2, 3, 1)) * self.scales).permute(0, 3, 1, 2)
        return x


NETWORKS = {
    "resnet18": (ResNet18, [(1, 3, 224, 224)]),
    "inception": (lambda: seed_weights(Inception()), [(1, 3, 24, 24)]),
    "detector": (lambda: seed_weights(Detector()), [(1, 3, 32, 32)]),
    "mixer": (lambda: seed_weights(Mixer()), [(1, 3, 16, 16)]),
    "dense": (lambda: seed_weights(Dense()), [(1, 3, 24, 24)]),
    "inverted": (lambda: seed_weights(Inverted()), [(1, 3, 24, 24)]),
    "cross_attention": (lambda: seed_weights(CrossAttention()), [(1, 8, 16), (1, 8, 16)]),
}

if __name__ == "__main__":
    for name in sys.argv[2:] or NETWORKS:
        torch.manual_seed(0)
        build, shapes = NETWORKS[name]
        convert_both_ways(build(), tuple(map(torch.randn, shapes)), Path(sys.argv[1]) / name)
