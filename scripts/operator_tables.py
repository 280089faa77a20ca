"""Write docs/operators.md from the mappings: python scripts/operator_tables.py

With torch installed, it writes docs/pytorch-operators.md too.
"""

from __future__ import annotations

import ast
import importlib.util
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from luci_interp.core import DataType, Kernel, UnsupportedError
from luci_interp.core.data_type import ANY_TYPE, FLOAT8S, FLOATS, INTEGERS, SIGNED, UNSIGNED, Types
from luci_interp.loaders.circle import registry as circle
from luci_interp.loaders.circle.schema import ELEMENT_TYPES, OPERATOR_CODES
from luci_interp.loaders.onnx import registry as onnx
from luci_interp.loaders.onnx.graph import find_schema
from luci_interp.loaders.translation import KernelSpec

PAGE = Path(__file__).resolve().parents[1] / "docs" / "operators.md"
OLDEST_OPSET = 7
GROUPS = {
    "floats": FLOATS,
    "float8s": FLOAT8S,
    "integers": INTEGERS,
    "signed": SIGNED,
    "unsigned": UNSIGNED,
}

INTRODUCTION = """\
# Operators

`python scripts/operator_tables.py` writes this page from the mappings.
`luci-interp inspect MODEL` names the nodes of a model that cannot run, each with its reason.

- **Kernel** is a class of `luci_interp.kernels`. Both formats share them.
- **Types** are those that the kernel takes for its main operand, which may be more than the
  format allows; a random operator's is its shape. *floats* are bfloat16, float16, float32 and
  float64; *integers* are *signed* and *unsigned* ones of 8 to 64 bits; *float8s* are the four E4M3
  and E5M2 types.
- An operator that is not listed is refused by name, unless it is a function of the model or you
  [register a kernel](custom-operators.md) for it. So is an ONNX attribute that no mapping reads.
- [Arithmetic](arithmetic.md) has the quantized recipes, and [Runtimes](runtimes.md) the limits that
  depend on the operands.
"""

TORCH_INTRODUCTION = """\
# PyTorch's operators

`python scripts/operator_tables.py` writes this page from the mappings, for torch 2.13.
torch's own decompositions turn most other operators into these. `torch.cond` is mapped too.
[PyTorch](pytorch.md#operators) says what becomes of the rest, and how the mappings are tested.
"""

CREDITS = """\
## Credits

The codebooks of GGUF's IQ formats, in `kernels/quantized/gguf_codebooks.py`, are the ggml authors'
figures (MIT licence), as the onnx package lists them for DequantizePacked.
"""


class Reading(ast.NodeVisitor):
    """The kernels that a mapping's source can choose for one operator, and what it refuses."""

    def __init__(self, translator: Callable[..., Any], operator: str) -> None:
        self.kernels: dict[type[Kernel[Any]], None] = {}
        self.refusals: dict[str, None] = {}
        self._names: dict[str, Any] = {"node": SimpleNamespace(operator=operator)}
        closure = inspect.getclosurevars(translator).nonlocals.values()
        if specs := [value for value in closure if isinstance(value, KernelSpec)]:
            self.kernels[specs[0].kernel] = None
        else:
            self._read(translator)

    def _read(self, function: Any) -> None:
        outer, self._names = self._names, function.__globals__ | {"node": self._names["node"]}
        definition: Any = ast.parse(inspect.getsource(function)).body[0]
        self._follow(definition.body)
        self._names = outer

    def _follow(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if isinstance(statement, ast.If) and (taken := self._value(statement.test)) is not None:
                branch = statement.body if taken else statement.orelse
                self._follow(branch)
                if branch and isinstance(branch[-1], ast.Return):
                    return
            else:
                self.visit(statement)

    def _value(self, expression: ast.expr) -> Any:
        """None if it depends on more of the node than its operator."""
        try:
            return eval(ast.unparse(expression), self._names)
        except (AttributeError, NameError):
            return None

    def visit_IfExp(self, node: ast.IfExp) -> None:
        if (taken := self._value(node.test)) is None:
            self.generic_visit(node)
        else:
            self.visit(node.body if taken else node.orelse)

    def visit_Raise(self, node: ast.Raise) -> None:
        if isinstance(node.exc, ast.Call) and self._value(node.exc.func) is UnsupportedError:
            parts = getattr(node.exc.args[0], "values", node.exc.args)
            words = (str(part.value) if isinstance(part, ast.Constant) else "…" for part in parts)
            # A message that is all placeholders tells nothing.
            if not (message := "".join(words)).startswith("…"):
                self.refusals[message] = None

    def _visit_reference(self, node: ast.expr) -> None:
        value = self._value(node)
        if value is None:
            self.generic_visit(node)
        for item in value if isinstance(value, tuple) else [value]:
            if inspect.isclass(item) and issubclass(item, Kernel):
                self.kernels[item] = None
            elif inspect.isfunction(item) and ".loaders." in item.__module__:
                self._read(item)

    visit_Name = visit_Attribute = visit_Subscript = _visit_reference  # noqa: N815


def type_names(types: Types, existing: Types) -> str:
    types &= existing
    if types == existing:
        return "any"
    if len(existing - types) <= 3:
        return f"any but {type_names(existing - types, existing)}"
    names = []
    for name, members in GROUPS.items():
        if members & existing and members & existing <= types:
            names.append(name)
            types -= members
    return ", ".join(names + [str(member) for member in DataType if member in types])


def kernel_cells(kernels: Iterable[type[Kernel[Any]]], existing: Types) -> tuple[str, str]:
    names = {f"`{kernel.__name__}`": kernel.types for kernel in kernels}
    if not names:
        raise ValueError("a mapping's kernel cannot be found in its source")
    return " or ".join(names), type_names(frozenset().union(*names.values()), existing)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(header)
    lines = (names, ["---"] * len(names), *rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def refusal_table(operators_by_reason: dict[str, list[str]]) -> str:
    rows = ((", ".join(dict.fromkeys(names)), why) for why, names in operators_by_reason.items())
    return table(("Operator", "Message"), rows)


def circle_sections() -> Iterator[str]:
    rows, refused = [], defaultdict(list)
    for operator in sorted(OPERATOR_CODES.keys() - {"CUSTOM"}):
        try:
            reading = Reading(circle.find(operator), operator)
        except UnsupportedError as error:
            reason = error.cause.partition(": ")[2]
            name = "STABLEHLO_*" if operator.startswith("STABLEHLO") else operator
            refused[reason].append(name)
            continue
        name = f"{operator} (circle only)" if OPERATOR_CODES[operator] < 0 else operator
        rows.append((name, *kernel_cells(reading.kernels, frozenset(ELEMENT_TYPES.values()))))
        for reason in reading.refusals:
            refused[reason].append(operator)
    yield f"## circle and TFLite\n\n{len(rows)} builtins.\n"
    yield table(("Operator", "Kernel", "Types"), rows)
    yield "### Refused in circle and TFLite\n"
    yield refusal_table(refused)


def first_opset(domain: str, operator: str, since: int) -> int:
    opsets = range(max(since, 1 if domain else OLDEST_OPSET), onnx.NEWEST_OPSETS[domain] + 1)
    return next((opset for opset in opsets if find_schema(domain, operator, opset)), opsets[0])


def onnx_sections() -> Iterator[str]:
    rows, refused = defaultdict(list), defaultdict(list)
    for (domain, operator), versions in sorted(onnx.table().items()):
        readings = [Reading(versions[since], operator) for since in sorted(versions)]
        kernels = (kernel for reading in readings for kernel in reading.kernels)
        first, last = first_opset(domain, operator, min(versions)), onnx.NEWEST_OPSETS[domain]
        opsets = f"{first}-{last}" if first < last else str(last)
        rows[domain].append((operator, opsets, *kernel_cells(kernels, ANY_TYPE)))
        for reason in (reason for reading in readings for reason in reading.refusals):
            refused[reason].append(f"{domain}.{operator}".lstrip("."))
    yield f"## ONNX\n\nOpsets before {OLDEST_OPSET} run only where a later mapping fits them.\n"
    for domain, operators in rows.items():
        yield f"### {domain or 'Default domain'}\n\n{len(operators)} mapped.\n"
        yield table(("Operator", "Opsets", "Kernel", "Types"), operators)
    yield "### Refused in ONNX\n"
    yield refusal_table(refused)


def page() -> str:
    return "\n".join((INTRODUCTION, *circle_sections(), *onnx_sections(), CREDITS))


def core_overloads() -> list[str]:
    """Those that torch tags as its Core ATen set."""
    import torch

    from luci_interp.loaders.torch.registry import name_of

    names = (n[6:].split(".") for n in torch._C._dispatch_get_all_op_names() if n[:6] == "aten::")
    packets = ((getattr(torch.ops.aten, name, None), *rest) for name, *rest in names)
    overloads = (getattr(packet, next(iter(rest), "default"), None) for packet, *rest in packets)
    return sorted(name_of(each) for each in overloads if each and torch.Tag.core in each.tags)


def by_operator(overloads: Iterable[str]) -> str:
    """Such as `add` (Scalar, Tensor)."""
    forms = defaultdict(list)
    for overload in sorted(overloads):
        _, name, *form = overload.split(".")
        forms[name] += form or ["default"]
    return ", ".join(
        f"`{name}`" + ("" if own == ["default"] else f" ({', '.join(own)})")
        for name, own in forms.items()
    )


def torch_page() -> str:
    from luci_interp.loaders.torch.registry import table as mappings

    core, mapped = set(core_overloads()), set(mappings())
    training = {name for name in core if "backward" in name}
    writing = {"aten._native_batch_norm_legit", "aten.atan2.out", "aten.resize_"}
    groups = {
        "Core ATen, mapped": core & mapped,
        "Core ATen, for gradients: never in a graph for inference": training,
        "Core ATen, writing in place: torch replaces them before we read a graph": writing,
        "Core ATen, not mapped: they ask how a tensor lies in memory": core
        - mapped
        - training
        - writing,
        "Other ATen operators, mapped whole": {n for n in mapped - core if n.startswith("aten.")},
        "`quantized_decomposed`": {n for n in mapped if n.startswith("quantized_decomposed.")},
        "Python's functions, on sizes": {n for n in mapped if n.startswith("python.")},
    }
    rows = [(title, str(len(names)), by_operator(names)) for title, names in groups.items()]
    return f"{TORCH_INTRODUCTION}\n{table(('Group', 'Overloads', 'Operators'), rows)}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    if importlib.util.find_spec("torch"):
        PAGE.with_name("pytorch-operators.md").write_text(torch_page(), encoding="utf-8")
