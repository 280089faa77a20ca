"""The files that the debugger reads and writes: tensors and reproducers."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from luci_interp.core import DataType, InputError, TensorInfo, Value
from luci_interp.core.context import Limits
from luci_interp.core.packing import pack
from luci_interp.golden.compare.diagnosis import Excerpt, Reproducer
from luci_interp.golden.data import read_named_arrays
from luci_interp.golden.data.fitting import Fitter
from luci_interp.golden.data.onnx_files import pb_bytes, read_pb
from luci_interp.golden.data.paths import Kind, kind_of
from luci_interp.golden.data.ports import Port
from luci_interp.golden.data.raw import split_raw, warn_unless_plainly_raw
from luci_interp.golden.debugger.counterparts import Counterparts
from luci_interp.golden.debugger.session import DebugSession
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import is_float
from luci_interp.golden.output.saving import PathLike, check_destinations, new_file
from luci_interp.golden.verify.reproducer import save_reproducer


def path_of(text: str) -> Path:
    is_quoted = len(text) > 1 and text[0] == text[-1] in "'\""
    if "\0" in text:
        raise InputError("a path cannot hold a null character")
    return Path(os.path.expanduser(text[1:-1] if is_quoted else text))  # noqa: PTH111


def file_name_for(name: str, position: int, value: Value) -> str:
    """A name from a model must not choose the folder, so only its plain characters are kept."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[-60:]
    return f"{position}_{stem}".rstrip("_") + (".npy" if _suits_npy(value) else ".pb")


def _suits_npy(value: Value) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.dtype.type.__module__ == "numpy"
        and not value.dtype.hasobject
    )


@dataclass(frozen=True)
class Workplace:
    # The files that were read at the start, which nothing may replace.
    protected: Sequence[PathLike]
    arithmetic: str
    limits: Limits

    def read(self, text: str, info: TensorInfo, fitter: Fitter) -> Value:
        path = path_of(text)
        kind = kind_of(path)
        if kind is Kind.PB:
            return read_pb(path, info.container)[1]
        if kind is Kind.RAW:
            warn_unless_plainly_raw(path, fitter)
            return self._read_raw(path, info)
        arrays = read_named_arrays(path, self.limits)
        if info.name not in arrays and len(arrays) > 1:
            raise InputError(f"{path}: none of its {len(arrays)} arrays is named '{info.name}'")
        return arrays[info.name if info.name in arrays else next(iter(arrays))]

    def _read_raw(self, path: Path, info: TensorInfo) -> Value:
        if info.type is None:
            raise InputError(f"{path}: holds no type, and '{info.name}' declares none")
        self.limits.check_bytes(path.stat().st_size, str(path))
        return split_raw(path.read_bytes(), [Port(0, (info.name,), info.type)], str(path))[0]

    def save_value(self, path: Path, value: Value, info: TensorInfo) -> None:
        check_destinations([path], self.protected)
        if path.suffix not in (".npy", ".pb", ".bin", ".raw"):
            raise InputError(f"{path}: the name must end in .npy, .pb, or .bin for raw bytes")
        if path.suffix == ".npy" and not _suits_npy(value):
            raise InputError(f"{path}: .npy cannot hold this type; use .pb")
        if path.suffix != ".pb" and not isinstance(value, np.ndarray):
            raise InputError(f"{path}: only .pb can hold what is not a plain tensor")
        with new_file(path) as file:
            if path.suffix == ".npy":
                np.save(file, np.asarray(value), allow_pickle=False)
            elif path.suffix == ".pb":
                file.write(pb_bytes(info.name, value, info.container))
            else:
                file.write(pack(np.asarray(value)))

    def save_case(self, path: Path, session: DebugSession, golden: Counterparts | None) -> str:
        """The first fault if the stop is at a suspect of it or at the end, else the stop's node."""
        stop = session.stop
        node = stop.scope.node
        if golden and (reproducer := golden.diagnosis.reproducer) and golden.diagnosis.findings:
            suspects = [
                each.node_in(session.model) for each in golden.diagnosis.findings[0].suspects
            ]
            if node is None or node in suspects:
                save_reproducer(path, reproducer, self.arithmetic)
                indices = ", ".join(str(each.index) for each in reproducer.converted.nodes)
                return f"fault 1 (operator {indices}), which expects the golden's values"
        if len(stop.scopes) > 1:
            raise InputError("a node cannot be cut out of a subgraph; save its caller instead")
        if node is None or not node.writes:
            raise InputError("there is no operator with a result here")
        values = {tensor: stop.scope.live[tensor].value for tensor in node.reads}
        if any(stop.scope.graph.tensors[tensor].is_variable for tensor in node.reads):
            raise InputError(f"{node} has state, which a case cannot hold")
        for tensor in {edit.tensor for edit in session.edits}.intersection(node.reads):
            producer = stop.scope.graph.producers.get(tensor)
            if tensor not in stop.scope.graph.inputs and not (producer and producer.inputs):
                raise InputError(f"the constant #{tensor} was `set`, but a case keeps the file's")
        result = node.writes[0]
        expected = values[result] = session.fetch(stop.scope, result).tensor.value
        tolerance = Tolerance()
        if isinstance(expected, np.ndarray) and is_float(expected):
            tolerance = Tolerance.fixed(expected, DataType.from_numpy(expected.dtype))
        excerpt = Excerpt(session.model, [node], values, result)
        save_reproducer(
            path, Reproducer(excerpt, None, tolerance.rtol, tolerance.atol), self.arithmetic
        )
        return f"{node}, which expects the result of this run"
