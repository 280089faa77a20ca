"""Verify full-size language models, and small ones of each family, as their exporters give them.

    pip install .[tokenizers] torch==2.13.0 transformers onnxruntime-genai onnxscript psutil
    python scripts/language_models.py FOLDER [NAME]...

The models are downloaded from Hugging Face, and exported into FOLDER if they are not there yet.
Each check is one run of the command, whose time and memory are printed with its report.
The exit status is 0 only if every check passes.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from huggingface_hub import hf_hub_download

FAMILIES = ("llama", "qwen2", "qwen3", "gemma", "gemma2", "phi", "phi3")
PROMPT = "The capital of France is"


def exported(folder: Path, name: str, precision: str = "") -> Path:
    path = folder / name / precision / "model.onnx"
    if not path.exists():
        exporter = Path(__file__).with_name("decoders.py")
        subprocess.run([sys.executable, exporter, folder, name], check=True)
    return path


def optimized_minilm(folder: Path) -> list[object]:
    """By onnxruntime's optimizer for BERT, whose attention takes a mask as a length."""
    source, path = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        folder / "bert.onnx",
    )
    if not path.exists():
        from onnxruntime.transformers.optimizer import optimize_model

        folder.mkdir(parents=True, exist_ok=True)
        optimize_model(source, "bert", num_heads=12, hidden_size=384).save_model_to_file(str(path))
    return [source, path]


def checks(folder: Path) -> dict[str, Callable[[], list[object]]]:
    """The arguments of `verify` for each."""

    def built(name: str, *precisions: str) -> list[object]:
        return [exported(folder, name, each) for each in precisions]

    def whisper(name: str) -> list[object]:
        return [hf_hub_download("Xenova/whisper-tiny", f"onnx/{name}.onnx")]

    found = {
        "smollm2": lambda: [*built("smollm2", "fp32"), "--steps", 16],
        "smollm2-int4": lambda: [*built("smollm2", "fp32", "int4"), "--steps", 16],
        "smollm2-prompt": lambda: [*built("smollm2", "fp32", "int4"), "--prompt", PROMPT],
        "distilgpt2": partial(built, "distilgpt2", ""),
        "whisper-encoder": partial(whisper, "encoder_model"),
        "whisper-decoder": partial(whisper, "decoder_model_merged"),
        "minilm-optimized": partial(optimized_minilm, folder),
    }
    for family in FAMILIES:
        found[family] = partial(built, family, "fp32")
        found[f"{family}-int4"] = partial(built, family, "fp32", "int4")
    return found


def measured(arguments: list[object]) -> tuple[int, float, int]:
    """The exit status, the CPU seconds, and the most bytes that all its processes held at once."""
    process = psutil.Popen([sys.executable, "-m", "luci_interp", "verify", *map(str, arguments)])
    seconds: dict[int, float] = {}
    most = 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            most = max(most, sum(each.memory_info().rss for each in family))
            seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        except psutil.Error:
            continue
        time.sleep(0.1)
    return process.returncode, sum(seconds.values()), most


def main(folder: str, *names: str) -> int:
    available, failures = checks(Path(folder)), 0
    for name in names or available:
        status, seconds, most = measured(available[name]())
        print(f"== {name}: status {status}, {seconds:.0f} CPU s, {most / 1e9:.2f} GB\n", flush=True)
        failures += status != 0
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
