"""Find the cases that a command line names."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from luci_interp.core import DataType, InputError, LuciError, Model, Value
from luci_interp.core.feeds import as_array
from luci_interp.golden.conformance.cases import (
    Case,
    CaseData,
    CaseTolerance,
    DataSet,
    FolderCase,
    is_case,
    model_file,
    read_json,
)
from luci_interp.golden.conformance.model_cases import model_cases
from luci_interp.golden.conformance.recording import Feed
from luci_interp.loaders import load

# What ONNX's own runner allows for bfloat16: two units in the last place.
_BFLOAT16_RTOL = 2**-6


@dataclass
class NodeCase(Case):
    content: bytes = field(repr=False)
    stored: CaseData = field(repr=False)

    def model(self) -> Model:
        return load(self.content)

    def data(self, model: Model, arithmetic: str | None) -> CaseData:
        return self.stored

    def selector(self) -> list[str]:
        return ["onnx", "--filter", f"^{self.name}$"]


@cache
def node_cases() -> tuple[Case, ...]:
    """The node cases of the installed onnx package, which computes them as it imports them."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases(None)
    return tuple(map(_node_case, sorted(tests, key=lambda test: test.name)))


def _node_case(test: Any) -> Case:
    data_sets = [DataSet(*([_value(v) for v in side] for side in pair)) for pair in test.data_sets]
    types = {getattr(value, "dtype", None) for value in data_sets[0].expected}
    rtol = max(test.rtol, _BFLOAT16_RTOL) if types == {DataType.BFLOAT16.numpy} else test.rtol
    data = CaseData(data_sets, CaseTolerance(rtol, test.atol, exact_integers=True))
    return NodeCase(test.name, test.model.SerializeToString(), data)


def _value(given: Any) -> Value:
    import onnx

    if isinstance(given, onnx.TensorProto):
        return onnx.numpy_helper.to_array(given)
    if isinstance(given, list):
        return [_value(item) for item in given]
    return given if given is None or isinstance(given, dict) else as_array(given)


def folder_cases(root: Path, warn: Callable[[str], None]) -> list[Case]:
    if not root.is_dir():
        raise InputError(f"{root}: a suite is `onnx`, `generated`, a model or a folder of cases")
    index_of = cache(_index)
    cases: list[Case] = []
    bare: list[Path] = []
    for folder in _folders(root):
        if is_case(folder):
            home = folder.resolve()
            entry = index_of(home.parent).get(home.name)
            arithmetic = entry.get("arithmetic") if isinstance(entry, dict) else None
            name = home.name if folder == root else folder.relative_to(root).as_posix()
            cases.append(FolderCase(name, folder, arithmetic))
        elif model_file(folder):
            bare.append(folder)
    if not cases:
        raise InputError(f"{root}: has no case: no expected.npz and no test_data_set_0 folder")
    if bare:
        warn(f"{len(bare)} folder(s) have a model but no data, and are no cases; one is {bare[0]}")
    return cases


def _index(folder: Path) -> dict[str, Any]:
    return read_json(folder / "index.json") if (folder / "index.json").is_file() else {}


def _folders(root: Path) -> Iterator[Path]:
    """In order of name, once each however they are linked, and not below a case."""
    waiting, seen = [root], set()
    while waiting:
        folder = waiting.pop()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        yield folder
        if not is_case(folder):
            below = (f for f in folder.iterdir() if f.is_dir() and not f.name.startswith("."))
            waiting += sorted(below, reverse=True)


def find_cases(
    suites: Sequence[str],
    filters: Sequence[str] = (),
    warn: Callable[[str], None] = warnings.warn,
    feed: Feed | None = None,
) -> list[Case]:
    """A filter is a regular expression for a part of the name, or for a whole operator."""
    patterns = [_compiled(text) for text in filters]
    found: dict[str, Case] = {}
    for suite in dict.fromkeys(suites):
        for case in _cases_of(suite, feed or Feed(), warn):
            name = case.name
            while name in found:
                name = f"{Path(suite).resolve().name}/{name}"
            found[name] = case if name == case.name else replace(case, name=name)
    chosen = [case for case in found.values() if not patterns or _matches(case, patterns)]
    if not chosen:
        raise InputError(f"no case has a name or an operator that matches {' or '.join(filters)}")
    return chosen


def is_model(suite: str) -> bool:
    return suite not in ("onnx", "generated") and Path(suite).is_file()


def _cases_of(suite: str, feed: Feed, warn: Callable[[str], None]) -> Sequence[Case]:
    if is_model(suite):
        return model_cases(Path(suite), feed, warn)
    if suite == "generated":
        from luci_interp.golden.conformance.generated import generated_cases

        return generated_cases()
    return node_cases() if suite == "onnx" else folder_cases(Path(suite), warn)


def _compiled(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"the filter '{text}' is not a regular expression: {error}") from error


def _matches(case: Case, patterns: Sequence[re.Pattern[str]]) -> bool:
    if any(pattern.search(case.name) for pattern in patterns):
        return True
    try:
        return any(p.fullmatch(operator) for operator in case.operators() for p in patterns)
    except LuciError:
        return False
