"""Seeded ONNX and circle models of one operator or a few. Our interpreter gives their values."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

from luci_interp.core import DataType, Model
from luci_interp.core.interpreter import Interpreter
from luci_interp.golden.conformance.cases import Case, CaseData, CaseTolerance, DataSet
from luci_interp.golden.conformance.generated import (
    circle_chains,
    circle_layers,
    circle_math,
    circle_movement,
    onnx_chains,
    onnx_layers,
    onnx_math,
    onnx_movement,
)
from luci_interp.golden.conformance.generated.draws import Draw, Flavour
from luci_interp.golden.conformance.generated.recipes import Call, Row
from luci_interp.golden.conformance.leeway import Leeway
from luci_interp.golden.runtimes.base import Settings
from luci_interp.loaders import load
from luci_interp.loaders.detect import format_of

_ROWS: list[tuple[str, Row]] = [
    *(("onnx", row) for table in (onnx_math, onnx_movement, onnx_layers) for row in table.ROWS),
    *(("circle", r) for table in (circle_math, circle_movement, circle_layers) for r in table.ROWS),
    *(("onnx", row) for row in onnx_chains.ROWS),
    *(("circle", row) for row in circle_chains.ROWS),
]
# The coarsest type in a case decides. Values are of the order of 1, which gives `atol` its meaning.
_TOLERANCES = {
    DataType.FLOAT16: (4e-3, 4e-3),
    DataType.FLOAT32: (1e-4, 1e-5),
    DataType.FLOAT64: (1e-7, 1e-9),
}


@dataclass
class GeneratedCase(Case):
    row: int
    operator: str
    type_name: str
    flavour: Flavour
    is_generated = True

    @property
    def _operators(self) -> list[str]:
        is_qdq = _ROWS[self.row][0] == "onnx" and self.type_name.startswith("q")
        named = self.operator.split("-")
        return ["DequantizeLinear", *named, "QuantizeLinear"] if is_qdq else named

    @property
    def _call(self) -> Call:
        draw = Draw(self.name, self.operator, self.type_name, self.flavour)
        return _ROWS[self.row][1].recipe(draw)

    def model(self) -> Model:
        call, last = self._call, self._operators[-1]
        results = Interpreter(load(call.content(last, None))).run(call.inputs)
        return load(call.content(last, results))

    def data(self, model: Model, arithmetic: str | None) -> CaseData:
        inputs = self._call.inputs
        profile = arithmetic or model.arithmetic if format_of(model).declared_types_bind else None
        expected = Interpreter(model, arithmetic=profile).run(inputs)
        types = {DataType.from_numpy(array.dtype) for array in (*inputs, *expected)}
        limits = [limit for kind, limit in _TOLERANCES.items() if kind in types]
        rtol, atol = limits[0] if limits and not _ROWS[self.row][1].is_exact else (0, 0)
        leeway = Leeway(model, inputs, expected, Settings(profile or model.arithmetic))
        tolerance = CaseTolerance(rtol, atol, True, optimized_steps=leeway.optimized_steps)
        return CaseData([DataSet(inputs, expected)], tolerance, profile)

    def selector(self) -> list[str]:
        return ["generated", "--filter", f"^{self.name}$"]

    def operators(self) -> list[str]:
        return list(dict.fromkeys(self._operators))


def _flavours(words: str, type_name: str) -> list[Flavour]:
    flavours = [Flavour(word) for word in words.split()]
    return [f for f in flavours if f is not Flavour.NONFINITE or "float" in type_name]


@cache
def generated_cases() -> tuple[Case, ...]:
    cases = []
    taken: Counter[str] = Counter()
    for number, (format, row) in enumerate(_ROWS):
        for operator in row.operators.split():
            for type_name in row.types.split():
                for flavour in _flavours(row.flavours, type_name):
                    stem = f"{format}_{operator}_{type_name}_{flavour}"
                    name = f"{stem}_{taken[stem]}"
                    cases.append(GeneratedCase(name, number, operator, type_name, flavour))
                    taken[stem] += 1
    return tuple(cases)
