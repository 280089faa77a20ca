"""What `verify` found."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from luci_interp.core import Array, Model, Node
from luci_interp.core.graph import Origin
from luci_interp.golden.output.text import listed
from luci_interp.golden.report.lossy import Accuracy, Advice, Flip
from luci_interp.golden.report.neighbourhood import Neighbourhood

FORMAT_VERSION = 1
MOST_SUSPECTS, MOST_FINDINGS = 12, 8

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class ToleranceUsed:
    """Elements agree if |converted - golden| <= atol + rtol * |golden|."""

    rtol: float
    atol: float
    # "model" (its rounding noise), "fixed" (for the type), "given" (by the user) or "exact".
    basis: str


@dataclass(frozen=True)
class OutputResult:
    """One output over all samples. A figure is None where it has no meaning."""

    name: str
    verdict: Verdict
    max_abs_error: float | None = None
    cosine: float | None = None
    sqnr_db: float | None = None
    # That of the worst sample. None if the verdict comes from the layers.
    tolerance: ToleranceUsed | None = None
    worst_sample: str | None = None
    failed_samples: int = 0
    converted_name: str | None = None
    # The converted model's layout, where it is not the source's.
    layout: str | None = None
    top1_agreement: float | None = None
    top5_agreement: float | None = None
    note: str | None = None
    # Of logits, over the steps: the mean in nats, and the share with the same likeliest token.
    kl_divergence: float | None = None
    same_top_token: float | None = None
    # The next step takes it in.
    is_cache: bool = False


@dataclass(frozen=True)
class StepResult:
    """The next token's distribution after a step of the decode loop. Step 0 takes the prompt."""

    step: int
    kl_divergence: float
    same_top_token: bool
    max_abs_error: float
    # What each side finds likeliest, for the first sequence. With a tokenizer, also as text.
    token: int
    converted_token: int
    text: str | None = None
    converted_text: str | None = None


@dataclass(frozen=True)
class Layer:
    """One tensor of the converted model beside its counterpart.

    Errors are root mean squares, as fractions of the golden tensor's.
    """

    index: int
    operator: str
    tensor: str
    golden_tensor: str
    # "pass", "fail", or "warning" for a layer that differs under outputs that agree.
    verdict: str
    # What the layer adds when fed the golden's values, and the most that rounding explains.
    own_error: float | None = None
    allowed_error: float | None = None
    # In an ordinary run: the error of the layer's inputs, and of its result.
    inherited_error: float | None = None
    total_error: float | None = None
    # Lossy conversions: rank by what its rounding costs at the outputs (1 is the costliest), the
    # share of values outside the tensor's range, and how many channels round to zero.
    cost_rank: int | None = None
    clipped: float | None = None
    collapsed_channels: int | None = None
    # As in `Suspect`.
    path: str = ""
    # By the names that quantizers take.
    source_nodes: tuple[str, ...] = ()
    # The worst output's SQNR if no other layer is rounded, and the share of weights made zero.
    cost_sqnr_db: float | None = None
    zeroed_weights: float | None = None

    @property
    def label(self) -> str:
        return _label(self.index, self.operator, self.path)


@dataclass(frozen=True)
class Suspect:
    index: int
    operator: str
    name: str
    # The subgraph that `index` counts in, such as "3.body". Empty for the main graph.
    path: str = ""

    @classmethod
    def of(cls, node: Node) -> Suspect:
        return cls(node.index, node.operator, node.name, node.path)

    @property
    def label(self) -> str:
        return _label(self.index, self.operator, self.path)

    def node_in(self, model: Model) -> Node:
        return next(each for each in model.graphs if each.path == self.path).nodes[self.index]


def _label(index: int, operator: str, path: str) -> str:
    return f"{index} {operator} in {path}" if path else f"{index} {operator}"


class Evidence(NamedTuple):
    """The first tensors that differ, for one sample, as real values of one shape."""

    name: str
    golden: Array
    converted: Array


@dataclass(frozen=True)
class Mend:
    """The repair behind a cause, in terms of the converted model's `Program`."""

    # An `Operation` to put at each of these positions.
    operations: Mapping[int, Any] = field(default_factory=dict)
    # Tensors of a lossy model to hold unrounded.
    unrounded: tuple[int, ...] = ()

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """It holds live kernels, so a pickled report goes without."""
        return type(None), ()


def guess_among(equals: list[Suspect]) -> str | None:
    """The caveat for a first suspect that the evidence does not tell from these."""
    if not equals:
        return None
    names = listed([each.label for each in equals], 4)
    return f"this operator is a guess: the evidence fits {names} as well"


@dataclass(frozen=True)
class Finding:
    """One fault. It has a `cause` only if mending that restored agreement on other samples."""

    # Likeliest first. Empty if the fault lies in no operator, or cannot be located.
    suspects: list[Suspect]
    source_nodes: list[str]
    cause: str | None
    description: str
    # Where in the tensor the error lies.
    location: str | None = None
    evidence: Evidence | None = field(default=None, repr=False, metadata={"stored": False})
    # Why the first suspect is only a guess, or why there is none.
    caveat: str | None = None
    repair: Mend | None = field(default=None, repr=False, compare=False, metadata={"stored": False})
    neighbourhood: Neighbourhood | None = field(
        default=None, repr=False, compare=False, metadata={"stored": False}
    )
    # "runtime" if one file gives other values in two runtimes.
    blames: Literal["model", "runtime"] = "model"
    # The suspects are a window that fails as a whole, and not rivals.
    together: bool = False
    # Where the source's node came from in PyTorch: its module, file and line, and that line's code.
    module: str | None = None
    source_line: str | None = None
    source_text: str | None = None
    # The first step that shows it, in a model that carries a cache or keeps state.
    step: int | None = None

    def coming_from(self, origin: Origin | None) -> Finding:
        module, line, text = origin or Origin()
        return replace(self, module=module, source_line=line, source_text=text)


@dataclass(frozen=True)
class Coverage:
    """What was checked beyond the samples."""

    # Of the converted model's main graph: all, those like the source's, and those that took probes.
    operators: int
    same: int
    probed: int
    # The indices of the rest, which only the samples have tested.
    unchecked: list[int]
    # Its weights, and those that are the source's own, up to their order and rounding.
    constants: int = 0
    constants_matched: int = 0
    # How many sets of input shapes, and how many steps in a row, were compared.
    shapes: int = 1
    steps: int = 1
    ran_out_of_budget: bool = False


@dataclass(frozen=True)
class FileRecord:
    path: str
    format: str
    sha256: str


@dataclass(frozen=True, repr=False)
class Results:
    verdict: Verdict
    # One line that says why.
    summary: str
    # "exact", "lossy", or "runtime" for one model against a runtime or stored tensors.
    mode: str
    golden: str
    samples: int
    source: FileRecord
    converted: FileRecord | None
    outputs: list[OutputResult]
    # The tensors before a final softmax, sigmoid, tanh or argmax, named by their outputs.
    scores: list[OutputResult]
    # Empty unless the layers were aligned.
    layers: list[Layer]
    layers_checked: int
    layers_total: int
    findings: list[Finding]
    # How the models were paired, such as an input that was moved to channels-last.
    notes: list[str]
    warnings: list[str]
    seed: int
    # The other options, as given, so that the run can be repeated.
    settings: dict[str, Any]
    versions: dict[str, str]
    # A command that opens the debugger at the first fault.
    next_command: str | None = None
    # Differences that no ordinary input was found to show.
    latent: list[Finding] = field(default_factory=list)
    # None unless the samples agree.
    coverage: Coverage | None = None
    # The kind of input that shows a fault which the samples do not.
    witness: str | None = None
    # What ran the converted model, if it was not luci-interp alone.
    backend: str | None = None
    # How many faults `findings` leaves out, at least.
    more_findings: int = 0
    # With labels.
    accuracy: Accuracy | None = None
    # The user's samples on which the top choice is not the source's.
    flipped: list[Flip] = field(default_factory=list)
    # On request: changes to the quantization, best first.
    advice: list[Advice] = field(default_factory=list)
    # Of a language model.
    steps: list[StepResult] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON's values only: a figure that is not finite becomes None."""
        return {"format_version": FORMAT_VERSION, **_plain(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        stored = (each.name for each in fields(value) if each.metadata.get("stored", True))
        return {name: _plain(getattr(value, name)) for name in stored}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
