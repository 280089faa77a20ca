"""Convert the networks in which the fault benchmark hides faults. They go to FOLDER/hidden.

    pip install torch==2.13.0 tico onnxscript
    python scripts/hidden_networks.py FOLDER [NAME]...

litert-torch wants an environment of its own:

    pip install torch==2.13.0 litert-torch
    python scripts/hidden_networks.py FOLDER [NAME]... --tflite
"""

import argparse
from pathlib import Path

import torch
from conversion import seed_weights, write_circle, write_onnx, write_tflite
from hiding_places import choices, held_out, images, signals, tokens
from hiding_places.network import CIRCLE, TFLITE, TRACED, Network

NETWORKS = images.NETWORKS | tokens.NETWORKS | signals.NETWORKS | choices.NETWORKS
NETWORKS |= held_out.NETWORKS


def convert(network: Network, folder: Path, to_tflite: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    module = seed_weights(network.build()).eval()
    if hasattr(module, "settle"):
        module.settle()
    inputs = tuple(each.example() for each in network.inputs)
    if to_tflite:
        if TFLITE in network.targets:
            write_tflite(module, inputs, folder / "model.tflite")
        return

    axes = {each.name: dict(each.axes) for each in network.inputs}
    names = list(axes)
    write_onnx(
        module, inputs, folder / "model.onnx", input_names=names, dynamic_shapes=[*axes.values()]
    )
    if TRACED in network.targets:
        path = folder / "model_traced.onnx"
        torch.onnx.export(module, inputs, path, dynamo=False, input_names=names, dynamic_axes=axes)
    if CIRCLE in network.targets:
        write_circle(module, inputs, folder / "model.circle")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(NETWORKS))
    parser.add_argument("--tflite", action="store_true", help="convert with litert-torch")
    arguments = parser.parse_args()
    for name in arguments.names:
        convert(NETWORKS[name], arguments.folder / "hidden" / name, arguments.tflite)


if __name__ == "__main__":
    main()
