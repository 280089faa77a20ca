"""Verify full-size public models, which stay out of the repository.

    pip install . torch==2.13.0 tico onnxscript safetensors huggingface_hub
    python scripts/real_models.py FOLDER [NAME]...

The models are downloaded from Hugging Face, or converted into FOLDER if they are not there yet.
The exit status is 0 only if every check gives the verdict that it should.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import luci_interp as luci

MINILM = "Xenova/all-MiniLM-L6-v2"
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def resnet(folder: Path, file: str = "model.onnx") -> Path:
    if not (folder / "resnet18" / file).exists():
        converter = Path(__file__).with_name("networks.py")
        subprocess.run([sys.executable, converter, folder, "resnet18"], check=True)
    return folder / "resnet18" / file


def quantized_resnet(folder: Path, form: str) -> Path:
    """By onnxruntime's own quantizer, with its defaults."""
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            images = np.random.default_rng(0).standard_normal((8, 1, 3, 224, 224), np.float32)
            self._feeds = iter({"image": image} for image in images)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self._feeds, None)

    path = folder / "resnet18" / f"{form}.onnx"
    if not path.exists():
        format = quantization.QuantFormat[form]
        quantization.quantize_static(resnet(folder), path, Calibration(), quant_format=format)
    return path


def voice() -> luci.Report:
    """Two made-up sentences of phonemes, with both noise scales at zero."""
    phonemes = np.random.default_rng(0).integers(3, 120, (2, 1, 24))
    scales = np.float32([0, 1, 0])
    samples = [[ids, np.array([ids.size]), scales] for ids in phonemes]
    return luci.verify(hf_hub_download(*VOICE), inputs=samples)


def checks(folder: Path) -> dict[str, Callable[[], luci.Report]]:
    def minilm(name: str) -> str:
        return hf_hub_download(MINILM, f"onnx/{name}.onnx")

    return {
        "minilm": lambda: luci.verify(minilm("model")),
        "minilm-quantized": lambda: luci.verify(minilm("model_quantized")),
        "minilm-lossy": lambda: luci.verify(minilm("model"), minilm("model_quantized")),
        "resnet18": lambda: luci.verify(resnet(folder), resnet(folder, "model.circle")),
        "resnet18-qdq": lambda: luci.verify(quantized_resnet(folder, "QDQ")),
        "resnet18-qoperator": lambda: luci.verify(quantized_resnet(folder, "QOperator")),
        "resnet18-qdq-lossy": lambda: luci.verify(resnet(folder), quantized_resnet(folder, "QDQ")),
        "resnet18-qoperator-lossy": lambda: luci.verify(
            resnet(folder), quantized_resnet(folder, "QOperator")
        ),
        "voice": voice,
    }


def main(folder: str, *names: str) -> int:
    available, failures = checks(Path(folder)), 0
    for name in names or available:
        start = time.perf_counter()
        report = available[name]()
        print(f"== {name} ({time.perf_counter() - start:.1f} s)\n{report}\n", flush=True)
        failures += report.verdict != "pass"
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
