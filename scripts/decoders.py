"""Export language models as their users do, for `language_models.py`.

    python scripts/decoders.py FOLDER NAME...

A name is `smollm2`, `distilgpt2`, or one of the families of small random decoders.
"""

import os
import runpy
import sys
from pathlib import Path

# Or transformers would fetch code for its layers.
os.environ["USE_HUB_KERNELS"] = "0"

import torch
import transformers
from huggingface_hub import hf_hub_download

SMOLLM2, DISTILGPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
_SMALL = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 128,
    "initializer_range": 0.15,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
_WINDOWS = {"sliding_window": 10, "layer_types": ["sliding_attention", "full_attention"]}
# By transformers' name for the family: what differs from the above.
FAMILIES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {},
    "gemma": {},
    "gemma2": _WINDOWS | {"query_pre_attn_scalar": 16},
    "phi": {"hidden_size": 128, "head_dim": 32},
    "phi3": {"original_max_position_embeddings": 128},
}


def downloaded(repository: str, *names: str) -> Path:
    files = ("config.json", "generation_config.json", *_TOKENIZER_FILES, *names)
    paths = [Path(hf_hub_download(repository, name)) for name in files]
    return paths[0].parent


def build(weights: Path, folder: Path) -> None:
    """With onnxruntime-genai's builder, in float32 and in int4."""
    for precision in ("fp32", "int4"):
        options = ["-o", folder / precision, "-p", precision, "-e", "cpu", "-c", folder / "cache"]
        # In this process, as its imports take longer than a small model does.
        sys.argv = ["builder", *map(str, ["-i", weights, *options])]
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")


def small_decoder(family: str, folder: Path) -> None:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **(_SMALL | FAMILIES[family]))
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder / "torch")
    # The builder copies a tokenizer, whether or not it suits the model.
    transformers.AutoTokenizer.from_pretrained(downloaded(SMOLLM2)).save_pretrained(
        folder / "torch"
    )
    build(folder / "torch", folder)


class _WithCache(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids, mask, positions, past):
        cache = transformers.DynamicCache(zip(past[::2], past[1::2]))
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def distilgpt2(folder: Path) -> None:
    """With torch's exporter, which names the mask's length by an expression."""
    weights = downloaded(DISTILGPT2, "model.safetensors")
    model = transformers.AutoModelForCausalLM.from_pretrained(weights, attn_implementation="eager")
    names = [f"{at}.{part}" for at in range(model.config.n_layer) for part in ("key", "value")]
    past = [torch.zeros(2, 12, 5, 64) for _ in names]
    ids, free = torch.zeros(2, 3, dtype=torch.long), torch.export.Dim.DYNAMIC
    torch.onnx.export(
        _WithCache(model).eval(),
        (ids, torch.ones(2, 8, dtype=torch.long), ids + torch.arange(5, 8), past),
        folder / "model.onnx",
        input_names=["input_ids", "attention_mask", "position_ids"]
        + [f"past_key_values.{name}" for name in names],
        output_names=["logits"] + [f"present.{name}" for name in names],
        dynamic_shapes=(*[{0: free, 1: free}] * 3, [{0: free, 2: free}] * len(past)),
    )


def main(root: str, *names: str) -> None:
    for name in names:
        folder = Path(root, name).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if name == "smollm2":
            build(downloaded(SMOLLM2, "model.safetensors"), folder)
        elif name == "distilgpt2":
            distilgpt2(folder)
        else:
            small_decoder(name, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
