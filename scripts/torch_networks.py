"""PyTorch networks, and their conversions by the real tools, for scripts/torch_benchmark.py.

    pip install . torch==2.13.0 tico onnxscript transformers
    python scripts/torch_networks.py FOLDER onnx circle

litert-torch needs an environment of its own, in which the last word is `tflite`.
The first four networks have their published weights, and each has a short form that is quick to
verify: two layers, or a small input. The last two are small and seeded.
"""

import json
import sys
from pathlib import Path
from unittest import mock

import torch
import transformers
from conversion import seed_weights, write_circle, write_tflite
from networks import Inception, ResNet18
from torch import Tensor, nn


class FirstResult(nn.Module):
    """Converters take plain tensors."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


def pretrained(name: str, **options: object) -> nn.Module:
    kind = transformers.AutoModelForCausalLM if "gpt" in name else transformers.AutoModel
    return kind.from_pretrained(name, **options)


def short_gpt2() -> nn.Module:
    model = pretrained("distilbert/distilgpt2", use_cache=False, n_layer=2)
    model.resize_token_embeddings(1000)
    return FirstResult(model)


def short_whisper() -> nn.Module:
    encoder = pretrained("openai/whisper-tiny", encoder_layers=2).encoder
    encoder.embed_positions = nn.Embedding.from_pretrained(encoder.embed_positions.weight[:50])
    encoder.config.max_source_positions = 50
    return FirstResult(encoder)


def small_llama() -> nn.Module:
    config = transformers.LlamaConfig(
        vocab_size=200,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
    )
    return FirstResult(seed_weights(transformers.LlamaForCausalLM(config)))


NETWORKS = {
    "resnet18": (ResNet18, lambda: torch.randn(1, 3, 224, 224)),
    "dinov2": (
        lambda: FirstResult(pretrained("facebook/dinov2-small")),
        lambda: torch.randn(1, 3, 224, 224),
    ),
    "distilgpt2": (
        lambda: FirstResult(pretrained("distilbert/distilgpt2", use_cache=False)),
        lambda: torch.randint(50257, (1, 16)),
    ),
    "whisper": (
        lambda: FirstResult(pretrained("openai/whisper-tiny").encoder),
        lambda: torch.randn(1, 80, 3000) / 2,
    ),
    "short_resnet18": (ResNet18, lambda: torch.randn(1, 3, 64, 64)),
    "short_dinov2": (
        lambda: FirstResult(pretrained("facebook/dinov2-small", num_hidden_layers=2)),
        lambda: torch.randn(1, 3, 56, 56),
    ),
    "short_distilgpt2": (short_gpt2, lambda: torch.randint(1000, (1, 16))),
    "short_whisper": (short_whisper, lambda: torch.randn(1, 80, 100) / 2),
    "cnn": (lambda: seed_weights(Inception()), lambda: torch.randn(1, 3, 24, 24)),
    "llama": (small_llama, lambda: torch.randint(200, (1, 12))),
}
SMALL = ("cnn", "llama")


def build(name: str) -> tuple[nn.Module, Tensor]:
    """The module, and an example."""
    torch.manual_seed(0)
    module, example = NETWORKS[name]
    return module().eval(), example()


def write_onnx(module: nn.Module, inputs: tuple[Tensor, ...], path: Path) -> None:
    """With the exporter's metadata, which tells the benchmark where each node comes from."""
    torch.onnx.export(module, inputs, path, dynamo=True, verbose=False, external_data=False)


def write_recorded_circle(module: nn.Module, inputs: tuple[Tensor, ...], path: Path) -> None:
    """Beside it goes the module of each node in TICO's last graph, and of its first operand."""
    import tico.utils.convert

    def module_of(node: torch.fx.Node) -> list[str]:
        return [name for name, _ in node.meta.get("nn_module_stack", {}).values()][-1:]

    writer = tico.utils.convert.build_circle
    with mock.patch.object(tico.utils.convert, "build_circle", wraps=writer) as watched:
        write_circle(module, inputs, path)
    record = {
        node.name: [name for each in (node, *node.all_input_nodes[:1]) for name in module_of(each)]
        for node in watched.call_args.args[0].graph.nodes
        if module_of(node)
    }
    path.with_suffix(".json").write_text(json.dumps(record))


WRITERS = {"onnx": write_onnx, "circle": write_recorded_circle, "tflite": write_tflite}

if __name__ == "__main__":
    folder, *formats = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for format in formats:
        for name in (each for each in NETWORKS if (each in SMALL) == (format == "tflite")):
            if (path := Path(folder, f"{name}.{format}")).exists():
                continue
            module, example = build(name)
            try:
                WRITERS[format](module, (example,), path)
            except Exception as error:
                print(f"{name} does not convert to {format}: {str(error).strip()[:200]}")
