"""A case is a model with inputs and expected outputs. Here is how a folder holds one."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from luci_interp.core import Array, InputError, Model, TensorInfo, Value
from luci_interp.core.arithmetic import PROFILES
from luci_interp.core.context import Limits
from luci_interp.core.feeds import as_array
from luci_interp.golden.data.numpy_files import read_npz
from luci_interp.golden.data.onnx_files import pb_bytes, read_pb
from luci_interp.golden.data.stored import first_bytes, reading
from luci_interp.loaders import FORMATS, load
from luci_interp.loaders.detect import format_of

FORMAT_VERSION = 1
# Where a folder has several, the expected values belong to the first.
MODEL_NAMES = tuple(f"model.{name}" for name in FORMATS)
_DATA_SET = "test_data_set_"


@dataclass(frozen=True)
class CaseTolerance:
    """As in `numpy.isclose`. It covers quantized outputs' codes too, unless they are exact."""

    rtol: float
    atol: float
    exact_integers: bool = False
    # How far codes may be off in any case.
    steps: int = 0
    # What an optimized runtime gets, where that is more.
    optimized_steps: int = 1
    optimized_atol: float = 0

    def for_optimized(self) -> Self:
        steps, atol = max(self.steps, self.optimized_steps), max(self.atol, self.optimized_atol)
        return replace(self, steps=steps, atol=atol)


ONNX_TOLERANCE = CaseTolerance(1e-3, 1e-7, exact_integers=True)


class DataSet(NamedTuple):
    inputs: Sequence[Value]
    expected: Sequence[Value]


class CaseData(NamedTuple):
    data_sets: Sequence[DataSet]
    tolerance: CaseTolerance | None = None
    arithmetic: str | None = None


@dataclass
class Case(ABC):
    """Nothing is read or computed until it is asked for, which may be in a worker."""

    name: str
    # Whether our own interpreter gives the expected values.
    is_generated: ClassVar[bool] = False

    @abstractmethod
    def model(self) -> Model: ...

    @abstractmethod
    def data(self, model: Model, arithmetic: str | None) -> CaseData:
        """`arithmetic` matters only where the expected values are computed."""

    @abstractmethod
    def selector(self) -> list[str]:
        """The words of a command line that choose this case alone."""

    def operators(self) -> list[str]:
        return operators_of(self.model())


def operators_of(model: Model) -> list[str]:
    return list(dict.fromkeys(node.operator for node in model.all_nodes()))


def is_case(folder: Path) -> bool:
    """Any part of the data will do, so that a case which has lost the rest is not passed over."""
    has_settings = (folder / "data.json").exists() and model_file(folder)
    has_arrays = any((folder / name).exists() for name in ("inputs.npz", "expected.npz"))
    return bool(has_settings or has_arrays or any(folder.glob(f"{_DATA_SET}*")))


def model_file(folder: Path) -> Path | None:
    return next((folder / name for name in MODEL_NAMES if (folder / name).exists()), None)


@dataclass
class FolderCase(Case):
    folder: Path
    # From the suite's index.json.
    arithmetic: str | None = None

    def model(self) -> Model:
        path = model_file(self.folder)
        if path is None:
            raise InputError(f"{self.folder}: has none of {', '.join(MODEL_NAMES)}")
        return load(path)

    def data(self, model: Model, arithmetic: str | None) -> CaseData:
        path = self.folder / "data.json"
        settings = read_json(path) if path.exists() else {}
        if settings.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(f"{path}: its format_version is not {FORMAT_VERSION}")
        profile = settings.get("arithmetic", self.arithmetic)
        if profile not in (None, *PROFILES):
            raise InputError(f"{self.folder}: its arithmetic must be {' or '.join(PROFILES)}")
        return CaseData(self._data_sets(model), _tolerance(settings, path), profile)

    def selector(self) -> list[str]:
        # A bare `onnx` or `generated` would name the built-in suite.
        return [str(self.folder) if len(self.folder.parts) > 1 else f"./{self.folder}"]

    def files(self) -> list[Path]:
        patterns = ("model.*", "*.npz", "data.json", "../index.json", f"{_DATA_SET}*/*")
        return [path for pattern in patterns for path in self.folder.glob(pattern)]

    def _data_sets(self, model: Model) -> list[DataSet]:
        folders = sorted(self.folder.glob(f"{_DATA_SET}*"), key=lambda f: (len(f.name), f.name))
        if folders:
            return [
                DataSet(_read_pbs(f, "input", model.inputs), _read_pbs(f, "output", model.outputs))
                for f in folders
            ]
        inputs = _read_arrays(self.folder / "inputs.npz", model.inputs)
        return [DataSet(inputs, _read_arrays(self.folder / "expected.npz", model.outputs))]


def read_json(path: Path) -> dict[str, Any]:
    first_bytes(path)
    with reading(path, "JSON file"):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict):
        raise InputError(f"{path}: is not a JSON object")
    return content


def _tolerance(settings: dict[str, Any], path: Path) -> CaseTolerance | None:
    if not settings.keys() & {"rtol", "atol", "steps", "optimized_steps", "optimized_atol"}:
        return None
    # Without a version, the file is ONNX's own.
    default = CaseTolerance(0, 0) if "format_version" in settings else ONNX_TOLERANCE
    given = {key: settings.get(key, value) for key, value in asdict(default).items()}
    if not all(isinstance(v, int | float) and 0 <= v < math.inf for v in given.values()):
        raise InputError(f"{path}: rtol, atol and steps must be finite numbers, and not negative")
    return CaseTolerance(**given)


def _read_pbs(folder: Path, side: str, ports: Sequence[TensorInfo]) -> list[Value]:
    count = len(list(folder.glob(f"{side}_*.pb")))
    if count != len(ports):
        raise InputError(f"{folder}: has {count} {side} file(s), but the model has {len(ports)}")
    return [read_pb(folder / f"{side}_{at}.pb", p.container)[1] for at, p in enumerate(ports)]


def _read_arrays(path: Path, ports: Sequence[TensorInfo]) -> list[Value]:
    first_bytes(path)
    stored, keys = read_npz(path), [str(at) for at in range(len(ports))]
    if stored.keys() != set(keys):
        raise InputError(f"{path}: has the arrays {list(stored)}, but the model needs {keys}")
    return [_typed(stored[key].read(Limits()), port) for key, port in zip(keys, ports)]


def _typed(array: Array, port: TensorInfo) -> Array:
    """A type that NumPy lacks is stored as untyped bytes."""
    wanted = port.type.element_type.numpy if port.type else array.dtype
    is_untyped = array.dtype == np.dtype(f"V{wanted.itemsize}") and not wanted.hasobject
    return as_array(array.view(wanted) if is_untyped else array)


def _untyped(value: Value) -> Array:
    array = np.asarray(value)
    if array.dtype.hasobject:
        return array.astype(str)
    return array if array.dtype.type.__module__ == "numpy" else array.view(f"V{array.itemsize}")


def write_case(
    folder: Path,
    content: bytes,
    format: str,
    inputs: Sequence[Value],
    expected: Sequence[Value],
    *,
    rtol: float | None = None,
    atol: float | None = None,
    arithmetic: str | None = None,
) -> None:
    """Write a case into an existing folder. `rtol` or `atol` alone makes the other 0."""
    tolerance = None if rtol is None and atol is None else CaseTolerance(rtol or 0, atol or 0)
    path = Path(folder, f"model.{format}")
    path.write_bytes(content)
    write_data(
        path.parent, load(path), CaseData([DataSet(inputs, expected)], tolerance, arithmetic)
    )


def write_data(folder: Path, model: Model, data: CaseData) -> None:
    settings: dict[str, Any] = {"format_version": FORMAT_VERSION, "arithmetic": data.arithmetic}
    if tolerance := data.tolerance:
        settings |= {"rtol": float(tolerance.rtol), "atol": float(tolerance.atol)}
        usual = asdict(CaseTolerance(tolerance.rtol, tolerance.atol))
        settings |= {key: value for key, value in asdict(tolerance).items() if value != usual[key]}
    given = {key: value for key, value in settings.items() if value is not None}
    (folder / "data.json").write_text(json.dumps(given, indent=2) + "\n")
    # Where no type is declared, a value may be more than an array.
    if format_of(model).declared_types_bind and len(data.data_sets) == 1:
        for name, values in zip(("inputs", "expected"), data.data_sets[0]):
            arrays: dict[str, Any] = {str(at): _untyped(v) for at, v in enumerate(values)}
            np.savez(folder / f"{name}.npz", **arrays)
        return
    for number, data_set in enumerate(data.data_sets):
        home = folder / f"{_DATA_SET}{number}"
        home.mkdir()
        for side, ports, values in zip(
            ("input", "output"), (model.inputs, model.outputs), data_set
        ):
            for at, (port, value) in enumerate(zip(ports, values, strict=True)):
                (home / f"{side}_{at}.pb").write_bytes(pb_bytes(port.name, value, port.container))
