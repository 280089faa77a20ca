"""The correct conversions in which faults are planted."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime

import luci_interp
from luci_interp.core import Array, Model, Tensor, TensorType

from .circle_graph import CircleGraph
from .graph import Graph, Handle
from .onnx_graph import OnnxGraph

FLOAT, QUANTIZED, FLOAT16, NETWORKS = "float", "quantized", "float16", "networks"

SAMPLES = 3
CALIBRATION_SAMPLES = 32
_LARGE_BYTES = 10 << 20
_TWINS = ("anomaly", "resnet", "resnet_large", "vww")
_MADE_LOSSY = ("resnet", "mobilenet", "unet", "encoder", "tf_mobile", "examples")


@dataclass(eq=False)
class Pair:
    name: str
    group: str
    source: Path | bytes
    convert: Callable[[], bytes]

    @cached_property
    def converted(self) -> bytes:
        return self.convert()

    @property
    def is_large(self) -> bool:
        return len(self.converted) > _LARGE_BYTES

    @property
    def is_lossy(self) -> bool:
        return self.group in (QUANTIZED, FLOAT16)

    def open(self) -> Graph:
        """A fresh copy of the converted model to edit."""
        graph = open_graph(self.converted)
        graph.shapes |= self._shapes
        return graph

    def finish(self, graph: Graph) -> tuple[bytes, float]:
        """The edited file, and how far its outputs moved as a fraction of their norm.

        Raises a `LuciError` if it no longer runs.
        """
        # Stale shapes in the file would give the edit away.
        graph.shapes = self._trace(graph, graph.to_bytes())
        edited = graph.to_bytes()
        return edited, max(map(_movement, self._outputs, self._run(edited)))

    @cached_property
    def _samples(self) -> list[list[Array]]:
        return _draw_samples(self.converted, SAMPLES)

    @cached_property
    def _shapes(self) -> dict[Handle, tuple[int, ...]]:
        return self._trace(open_graph(self.converted), self.converted)

    @cached_property
    def _outputs(self) -> list[Array]:
        return self._run(self.converted)

    def _trace(self, graph: Graph, model: bytes) -> dict[Handle, tuple[int, ...]]:
        tensors = computed_tensors(graph, luci_interp.load(model), self._samples[0])
        return {handle: tensor.shape for handle, tensor in tensors}

    def _run(self, data: bytes) -> list[Array]:
        """Each output's real values, with the samples stacked."""
        model = luci_interp.load(data)
        runs = [luci_interp.Interpreter(model).run(sample) for sample in self._samples]
        return [
            real_values(np.stack(codes), info.type) for info, *codes in zip(model.outputs, *runs)
        ]


def computed_tensors(
    graph: Graph, model: Model, sample: list[Array]
) -> Iterator[tuple[Handle, Tensor]]:
    """Those of the main graph, each as soon as it is written."""
    main = set(map(id, model.graph.nodes))
    for step in luci_interp.Interpreter(model).steps(sample):
        if id(step.node) in main:
            op = graph.ops[step.node.index]
            if op.kind != "VAR_HANDLE":
                yield from zip(op.outputs, step.outputs)


def open_graph(data: bytes) -> Graph:
    return CircleGraph(data) if data[4:8] in (b"CIR0", b"TFL3") else OnnxGraph(data)


def real_values(codes: Array, declared: TensorType) -> Array:
    values = codes.astype(np.float64)
    if quantization := declared.quantization:
        return (values - quantization.zero_point[0]) * quantization.scale[0]
    return values


def _movement(before: Array, after: Array) -> float:
    if before.shape != after.shape or not np.isfinite(after).all():
        return np.inf
    return float(np.linalg.norm(after - before) / np.linalg.norm(before))


def _draw_samples(model: bytes | Path, count: int) -> list[list[Array]]:
    rng = np.random.default_rng(0)

    def draw(declared: TensorType) -> Array:
        shape = [size if isinstance(size, int) else 1 for size in declared.shape]
        if declared.is_quantized:
            return rng.integers(-128, 128, shape, np.int8)
        return rng.standard_normal(shape, np.float32)

    inputs = luci_interp.load(model).inputs
    return [[draw(each.type) for each in inputs] for _ in range(count)]


def _anonymous(data: bytes) -> bytes:
    graph = open_graph(data)
    graph.sort(lambda ready: ready[0])
    graph.scramble(np.random.default_rng(0))
    return graph.to_bytes()


def anonymous_copy(source: Path) -> bytes:
    return _anonymous(source.read_bytes())


def _written_by(write: Callable[[str], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        write(str(path))
        return anonymous_copy(path)


def optimized(source: Path) -> bytes:
    def write(path: str) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = path
        onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])

    return _written_by(write)


def quantized(
    source: Path,
    form: str,
    samples: list[list[Array]] | None = None,
    operators: list[str] | None = None,
) -> bytes:
    from onnxruntime import quantization

    names = [each.name for each in luci_interp.load(source).inputs]
    samples = samples or _draw_samples(source, CALIBRATION_SAMPLES)
    feeds = (dict(zip(names, sample)) for sample in samples)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    if form == "QOperator":
        # The other operators' QOperator forms are onnxruntime's own, and not ONNX's.
        operators = ["Conv", "MatMul"]
    return _written_by(
        lambda path: quantization.quantize_static(
            onnx.load(source),
            path,
            reader,
            quantization.QuantFormat[form],
            op_types_to_quantize=operators,
            per_channel=True,
        )
    )


def in_float16(source: Path) -> bytes:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = convert_float_to_float16(onnx.load(source), keep_io_types=True)
    return _anonymous(model.SerializeToString())


def _with_padded_averages(source: Path) -> bytes:
    """No converted network pads an average, and only there does the divisor's rule show."""
    graph = open_graph(source.read_bytes())
    for op in graph.ops:
        if op.kind == "AveragePool":
            op.options |= {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
    return graph.to_bytes()


def _conversions(folder: Path, group: str) -> Iterator[Pair]:
    source = folder / "model.onnx"
    for path in sorted([*folder.glob("model*.circle"), *folder.glob("model*.tflite")]):
        name = folder.name + path.name.removeprefix("model")
        yield Pair(name, QUANTIZED if "int8" in path.name else group, source, path.read_bytes)
    yield Pair(f"{folder.name}.onnx", group, source, partial(anonymous_copy, source))
    if group == NETWORKS:
        return
    yield Pair(f"{folder.name}_optimized.onnx", group, source, partial(optimized, source))
    if folder.name in _MADE_LOSSY:
        for form in ("QDQ", "QOperator"):
            name = f"{folder.name}_{form.lower()}.onnx"
            yield Pair(name, QUANTIZED, source, partial(quantized, source, form))
        yield Pair(f"{folder.name}_float16.onnx", FLOAT16, source, partial(in_float16, source))


def find_pairs(data: Path | None, networks: Path | None = None) -> list[Pair]:
    """Those of the two folders. With no data folder, the package's example stands in."""
    if data is None:
        pairs = list(_conversions(Path(luci_interp.__file__).parent / "examples", FLOAT))
    else:
        pairs = [
            pair
            for source in sorted(data.glob("pairs/*/model.onnx"))
            for pair in _conversions(source.parent, FLOAT)
        ]
        padded = _with_padded_averages(data / "pairs" / "unet" / "model.onnx")
        pairs.append(Pair("unet_padded.onnx", FLOAT, padded, partial(_anonymous, padded)))
        for source in sorted(data.glob("nets/*_float/model.tflite")):
            net = source.parent.name.removesuffix("_float")
            pairs.append(
                Pair(f"{net}_float.tflite", FLOAT, source, partial(anonymous_copy, source))
            )
            if net in _TWINS:
                twin = data / "nets" / f"{net}_int8" / "model.tflite"
                pairs.append(Pair(f"{net}_int8.tflite", QUANTIZED, source, twin.read_bytes))
    for source in sorted(networks.glob("*/model.onnx")) if networks else ():
        pairs += _conversions(source.parent, NETWORKS)
    return pairs
