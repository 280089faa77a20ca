"""Convert a torch module with the real tools: PyTorch's ONNX exporter, TICO and litert-torch."""

from pathlib import Path

import torch
from torch import nn


def seed_weights(module: nn.Module) -> nn.Module:
    """Weights that keep the signal alive, and normalizations that are not the identity."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.2)
        elif isinstance(layer, nn.BatchNorm2d | nn.LayerNorm | nn.GroupNorm):
            nn.init.uniform_(layer.weight, 0.6, 1.2)
            nn.init.normal_(layer.bias, std=0.2)
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.running_mean, std=0.2)
            nn.init.uniform_(layer.running_var, 0.6, 1.6)
    return module


# Each converter is imported where it is used, as no one environment can hold them all.
def write_circle(module: nn.Module, inputs: tuple[torch.Tensor, ...], path: Path) -> None:
    import tico

    tico.convert(module, inputs).save(str(path))


def write_tflite(module: nn.Module, inputs: tuple[torch.Tensor, ...], path: Path) -> None:
    import litert_torch

    litert_torch.convert(module, inputs).export(str(path))


def write_onnx(
    module: nn.Module, inputs: tuple[torch.Tensor, ...], path: Path, **options: object
) -> None:
    import onnx

    proto = torch.onnx.export(module, inputs, dynamo=True, verbose=False, **options).model_proto
    # The exporter records stack traces, with this machine's paths in them.
    graphs = [proto.graph]
    for graph in graphs:
        graphs += [each.g for node in graph.node for each in node.attribute if each.HasField("g")]
        for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
            del part.metadata_props[:]
    onnx.save(proto, path)


def convert_both_ways(module: nn.Module, inputs: tuple[torch.Tensor, ...], folder: Path) -> None:
    """Write model.onnx and model.circle."""
    folder.mkdir(parents=True, exist_ok=True)
    module.eval()
    write_circle(module, inputs, folder / "model.circle")
    write_onnx(module, inputs, folder / "model.onnx")
