"""Make the models that `luci-interp demo` verifies, in luci_interp/examples.

pip install . torch==2.13.0 tico onnxscript
python scripts/make_examples.py
"""

from pathlib import Path

import flatbuffers
import numpy as np
import torch
from circle_schema.v0_10 import circle
from conversion import convert_both_ways, seed_weights
from torch import nn

EXAMPLES = Path(__file__).resolve().parents[1] / "luci_interp" / "examples"


class SmallClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU())
        self.down = nn.Sequential(nn.Conv2d(8, 12, 3, stride=2, padding=1), nn.ReLU())
        self.branch = nn.Sequential(nn.Conv2d(12, 12, 3, padding=1), nn.BatchNorm2d(12))
        self.head = nn.Linear(12, 5)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.down(self.stem(image))
        x = torch.relu(x + self.branch(x))
        return torch.softmax(self.head(x.mean((2, 3))), dim=1)


def with_shifted_padding(content: bytes) -> bytes:
    """Pad the strided convolution's rows as TensorFlow's SAME leans: all at the end."""
    model = circle.Model.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    pad_code = circle.BuiltinOperator.BuiltinOperator.PAD
    pad = next(
        op for op in graph.operators if model.operatorCodes[op.opcodeIndex].builtinCode == pad_code
    )
    pads = np.int32([[0, 0], [0, 2], [1, 1], [0, 0]])
    model.buffers[graph.tensors[pad.inputs[1]].buffer].data = np.frombuffer(
        pads.tobytes(), np.uint8
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"CIR0")
    return bytes(builder.Output())


if __name__ == "__main__":
    torch.manual_seed(0)
    convert_both_ways(seed_weights(SmallClassifier()), (torch.randn(1, 3, 16, 20),), EXAMPLES)
    faulty = with_shifted_padding((EXAMPLES / "model.circle").read_bytes())
    (EXAMPLES / "faulty.circle").write_bytes(faulty)
