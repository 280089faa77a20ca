"""onnxruntime: with graph optimizations off, so that it runs the file as written, or as shipped."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

from luci_interp.core import Array, DataType, Model, Value
from luci_interp.core.packing import byte_count, pack, unpack
from luci_interp.golden.runtimes.base import DeclinedError, Session, Settings
from luci_interp.golden.runtimes.package import DeviceSession
from luci_interp.loaders.onnx.definite import with_definite_results
from luci_interp.loaders.onnx.external_data import resolve_external_data
from luci_interp.loaders.onnx.reader import proto_of
from luci_interp.loaders.onnx.tensors import element_type
from luci_interp.loaders.onnx.unsigned import with_unsigned_weights

# onnx stamps new files with an IR version that onnxruntime, releases behind, turns down. The later
# ones only add element types, which it takes or refuses by themselves.
_NEWEST_IR_VERSION = 10
_FATAL_ONLY = 4
_CPU = "CPUExecutionProvider"


class OnnxRuntimeSession(Session):
    def __init__(self, model: Model, wanted: Sequence[int], settings: Settings) -> None:
        super().__init__(model, wanted, settings)
        self._names = [model.graph.tensors[index].name for index in self.wanted]
        proto = self.proto()
        proto.ir_version = min(proto.ir_version, _NEWEST_IR_VERSION)
        outputs = {output.name for output in proto.graph.output}
        extra = [name for name in dict.fromkeys(self._names) if name not in outputs]
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in extra)
        self._folder = resolve_external_data(proto, model.origin)
        self._session = self._start(proto)
        types = {result.name: result.type for result in self._session.get_outputs()}
        # The element type of each result that NumPy lacks. Such results cross as raw bytes.
        self._foreign = {name: kind for name in self._names if (kind := _foreign(types[name]))}
        ports = [
            *(port.type for port in self._session.get_inputs()),
            *(types[n] for n in self._names),
        ]
        # But then all must, and only tensors of numbers can. Otherwise, they cross as float32.
        self._widened: dict[str, str] = {}
        if self._foreign and not all(map(_is_numeric, ports)):
            self._widened = {name: _add_float32_output(proto, name) for name in self._foreign}
            del self._session
            self._session = self._start(proto)

    def proto(self) -> onnx.ModelProto:
        return proto_of(self.model)

    def _start(self, proto: onnx.ModelProto) -> Any:
        options = self._options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_cpu_mem_arena = False
        return onnxruntime.InferenceSession(
            proto.SerializeToString(), options, [_CPU], enable_fallback=False
        )

    def _options(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if self._folder:
            folder_key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(folder_key, str(self._folder))
        return options

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        feed = {info.name: value for info, value in zip(self.model.inputs, inputs)}
        names = list(dict.fromkeys(self._names))
        if self._foreign and not self._widened:
            wrapped = {name: _wrap(np.asarray(value)) for name, value in feed.items()}
            values = map(_unwrap, self._session.run_with_ort_values(names, wrapped))
        else:
            fetched = [self._widened.get(name, name) for name in names]
            values = self._session.run(fetched, {n: _wrap_if_foreign(v) for n, v in feed.items()})
        results: dict[str, Any] = dict(zip(names, values))
        for name in self._widened:
            results[name] = results[name].astype(self._foreign[name].numpy)
        return [results[name] for name in self._names]


class FairOnnxRuntimeSession(OnnxRuntimeSession):
    """Steers round its products of uint8 by int8, which saturate on some CPUs, and round what
    its own operators leave open.
    """

    def proto(self) -> onnx.ModelProto:
        return with_definite_results(with_unsigned_weights(super().proto(), self.model.origin))


class OptimizedOnnxRuntimeSession(OnnxRuntimeSession, DeviceSession):
    """With its default options. The device is an execution provider."""

    def __init__(
        self,
        model: Model,
        wanted: Sequence[int],
        settings: Settings,
        device: str,
        options: Mapping[str, str],
    ) -> None:
        self._provider = _provider(device), dict(options)
        super().__init__(model, wanted, settings)

    @classmethod
    def precision_on(cls, device: str, options: Mapping[str, str]) -> DataType:
        _provider(device)
        return DataType.FLOAT32

    def _start(self, proto: onnx.ModelProto) -> Any:
        session = onnxruntime.InferenceSession(
            proto.SerializeToString(), self._options(), [self._provider], enable_fallback=False
        )
        # It goes on with the CPU if a provider's libraries are missing.
        if self._provider[0] not in session.get_providers():
            raise DeclinedError(f"onnxruntime could not start {self._provider[0]}")
        return session


class UnsaturatedOnnxRuntimeSession(OptimizedOnnxRuntimeSession):
    """As it ships, but for its switch to slower products of codes that never saturate."""

    def _options(self) -> Any:
        options = super()._options()
        options.add_session_config_entry("session.x64quantprecision", "1")
        return options


def _provider(device: str) -> str:
    offered: list[str] = onnxruntime.get_available_providers()
    for name in offered:
        if device.lower() in (name.lower(), name.removesuffix("ExecutionProvider").lower()):
            return name
    raise DeclinedError(f"this onnxruntime has no provider '{device}'; it has {', '.join(offered)}")


def _is_numeric(onnx_type: str) -> bool:
    return onnx_type.startswith("tensor(") and onnx_type != "tensor(string)"


def _foreign(onnx_type: str) -> DataType | None:
    """The element type of such as "tensor(bfloat16)", if NumPy itself lacks it."""
    kind = DataType.__members__.get(onnx_type.removeprefix("tensor(").removesuffix(")").upper())
    return kind if kind and _is_foreign(kind.numpy) else None


def _is_foreign(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__module__ != "numpy"


def _add_float32_output(proto: onnx.ModelProto, name: str) -> str:
    """float32 holds every value of the narrow types."""
    wide = f"{name} (as float32)"
    proto.graph.node.append(
        onnx.helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.FLOAT)
    )
    proto.graph.output.add(name=wide)
    return wide


def _wrap_if_foreign(value: Value) -> Any:
    return _wrap(value) if isinstance(value, np.ndarray) and _is_foreign(value.dtype) else value


def _wrap(array: Array) -> Any:
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(array.shape), code)
    raw = pack(array)
    ctypes.memmove(value.data_ptr(), raw, len(raw))
    return value


def _unwrap(value: Any) -> Value:
    kind = element_type(value.element_type())
    if not _is_foreign(kind.numpy):
        return np.array(value.numpy())
    shape = tuple(value.shape())
    return unpack(ctypes.string_at(value.data_ptr(), byte_count(kind, shape)), kind, shape)
