"""What naming a fault in ResNet-18 costs, beside a plain `verify` of the clean pair.

python scripts/networks.py nets resnet18
python scripts/fault_cost.py nets/resnet18
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import luci_interp as luci
from luci_interp.loaders.circle.builder import serialize
from luci_interp.loaders.circle.schema import binding

FAULTS = {
    "weights mirrored": lambda weights: weights[:, ::-1, ::-1].copy(),
    "one channel 5% off": lambda weights: (
        weights * (1 + 0.05 * (np.arange(len(weights)) == 3))[:, None, None, None]
    ),
    # No repair works here, so all are tried.
    "weights shuffled": lambda weights: np.random.default_rng(0).permuted(weights),
}


def verify(source: Path, converted: Path, report: Path) -> tuple[float, float]:
    """Seconds, and the peak MB of the command's larger process."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "luci_interp", "verify", source, converted, "--json", report]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def plant(clean: Path, faulty: Path, operator: int, fault: str) -> None:
    model = binding("ModelT").InitFromPackedBuf(bytearray(clean.read_bytes()), 0)
    graph = model.subgraphs[0]
    tensor = graph.tensors[graph.operators[operator].inputs[1]]
    weights = model.buffers[tensor.buffer].data.view(np.float32).reshape(tensor.shape)
    weights[...] = FAULTS[fault](weights)
    faulty.write_bytes(serialize(model, "circle"))


def main(folder: Path, scratch: Path) -> None:
    source, clean = folder / "model.onnx", folder / "model.circle"
    faulty, report = scratch / "faulty.circle", scratch / "report.json"
    plain, peak = verify(source, clean, report)
    print(f"clean: {plain:.1f} s, {peak:.0f} MB")
    convolutions = [node.index for node in luci.load(clean).nodes if node.operator == "CONV_2D"]
    for fault, operator in zip(FAULTS, (convolutions[at] for at in (9, 12, 1))):
        # In a process of its own, since a child's peak starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(plant, clean, faulty, operator, fault).result()
        seconds, peak = verify(source, faulty, report)
        named = json.loads(report.read_text())["findings"][0]["suspects"][0]["index"]
        print(f"{fault} at {operator}: names {named}, {seconds / plain:.1f} times, {peak:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
