"""onnxruntime: with graph optimizations off, so that it runs the file as written, or as shipped."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from luci_interp.core import Array, DataType, Model, Value
from luci_interp.core.packing import pack, unpack
from luci_interp.golden.runtimes.base import DeclinedError, Session, Settings
from luci_interp.golden.runtimes.package import DeviceSession
from luci_interp.loaders.onnx.definite import with_definite_results
from luci_interp.loaders.onnx.reader import proto_of
from luci_interp.loaders.onnx.tensors import element_type
from luci_interp.loaders.onnx.unsigned import with_unsigned_weights

# onnx stamps new files with an IR version that onnxruntime, a release behind, turns down.
_NEWEST_IR_VERSION = 13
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
        self._session = self._start(proto)
        results = {result.name: result.type for result in self._session.get_outputs()}
        self._has_foreign_results = any(_is_foreign(results[name]) for name in self._names)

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
        if isinstance(origin := self.model.origin, Path):
            folder_key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(folder_key, str(origin.absolute().parent))
        return options

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        feed = {info.name: value for info, value in zip(self.model.inputs, inputs)}
        names = list(dict.fromkeys(self._names))
        if self._has_foreign_results:
            wrapped = {name: _wrap(np.asarray(value)) for name, value in feed.items()}
            values = map(_unwrap, self._session.run_with_ort_values(names, wrapped))
        else:
            values = self._session.run(names, {n: _wrap_if_foreign(v) for n, v in feed.items()})
        results = dict(zip(names, values))
        return [results[name] for name in self._names]


class FairOnnxRuntimeSession(OnnxRuntimeSession):
    """Steers round its products of uint8 by int8, which saturate on some CPUs, and round what
    its own operators leave open.
    """

    def proto(self) -> onnx.ModelProto:
        origin = self.model.origin
        folder = origin.parent if isinstance(origin, Path) else None
        return with_definite_results(with_unsigned_weights(super().proto(), folder))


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


def _provider(device: str) -> str:
    offered: list[str] = onnxruntime.get_available_providers()
    for name in offered:
        if device.lower() in (name.lower(), name.removesuffix("ExecutionProvider").lower()):
            return name
    raise DeclinedError(f"this onnxruntime has no provider '{device}'; it has {', '.join(offered)}")


def _is_foreign(onnx_type: str) -> bool:
    """Whether NumPy itself lacks the type, so that it must cross as raw bytes."""
    return any(
        part in onnx_type for part in ("bfloat", "float8", "float6", "float4", "int4", "int2")
    )


def _wrap_if_foreign(value: Value) -> Any:
    is_foreign = isinstance(value, np.ndarray) and _is_foreign(
        str(DataType.from_numpy(value.dtype))
    )
    return _wrap(np.asarray(value)) if is_foreign else value


def _wrap(array: Array) -> Any:
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(array.shape), code)
    raw = pack(array)
    ctypes.memmove(value.data_ptr(), raw, min(len(raw), value.tensor_size_in_bytes()))
    return value


def _unwrap(value: Any) -> Value:
    kind = element_type(value.element_type())
    if not _is_foreign(str(kind)):
        return np.array(value.numpy())
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return unpack(raw, kind, tuple(value.shape()))
