"""Verify full-size public models, which stay out of the repository.

    pip install . torch==2.13.0 tico onnxscript safetensors huggingface_hub
    python scripts/real_models.py FOLDER [NAME]...

The models are downloaded from Hugging Face, or converted into FOLDER if they are not there yet.
Each is verified with --quick and then without, and the times are compared.
The exit status is 0 only if every check gives the verdict that it should.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import luci_interp as luci

MINILM = "Xenova/all-MiniLM-L6-v2"
WHISPER = "Xenova/whisper-tiny"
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


def voice(**options: bool) -> luci.Report:
    """Two made-up sentences of phonemes, with both noise scales at zero."""
    phonemes = np.random.default_rng(0).integers(3, 120, (2, 1, 24))
    scales = np.float32([0, 1, 0])
    samples = [[ids, np.array([ids.size]), scales] for ids in phonemes]
    return luci.verify(hf_hub_download(*VOICE), inputs=samples, **options)


def checks(folder: Path) -> dict[str, Callable[..., luci.Report]]:
    def minilm(name: str) -> str:
        return hf_hub_download(MINILM, f"onnx/{name}.onnx")

    def verifying(*models: Callable[[], str | Path]) -> Callable[..., luci.Report]:
        return lambda **options: luci.verify(*(model() for model in models), **options)

    plain, quantized = partial(minilm, "model"), partial(minilm, "model_quantized")
    decoder, small_decoder = (
        partial(hf_hub_download, WHISPER, f"onnx/decoder_model_merged{end}.onnx")
        for end in ("", "_quantized")
    )
    source = partial(resnet, folder)
    qdq, qoperator = (partial(quantized_resnet, folder, form) for form in ("QDQ", "QOperator"))
    return {
        "minilm": verifying(plain),
        "minilm-quantized": verifying(quantized),
        "minilm-lossy": verifying(plain, quantized),
        "resnet18": verifying(source, partial(resnet, folder, "model.circle")),
        "resnet18-qdq": verifying(qdq),
        "resnet18-qoperator": verifying(qoperator),
        "resnet18-qdq-lossy": verifying(source, qdq),
        "resnet18-qoperator-lossy": verifying(source, qoperator),
        "voice": voice,
        "whisper": verifying(decoder),
        "whisper-quantized": verifying(small_decoder),
        "whisper-lossy": verifying(decoder, small_decoder),
    }


def timed(check: Callable[..., luci.Report], quick: bool) -> tuple[luci.Report, float]:
    start = time.perf_counter()
    return check(quick=quick), time.perf_counter() - start


def main(folder: str, *names: str) -> int:
    available, failures = checks(Path(folder)), 0
    for name in names or available:
        # The first run may download or convert the model, and starts the runtime's process.
        (_, _), (_, quick), (report, full) = (
            timed(available[name], q) for q in (True, True, False)
        )
        print(f"== {name} ({full:.1f} s, {full / quick:.1f} times --quick)\n{report}\n", flush=True)
        failures += report.verdict != "pass"
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
