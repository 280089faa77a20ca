"""For one sample: the golden's value for each tensor of a model, and the faults among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from luci_interp.core import (
    Array,
    DataType,
    Graph,
    InputError,
    LuciError,
    Model,
    TensorType,
    UnsupportedError,
)
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.unrolled import Copy, Visit
from luci_interp.golden.analysis.pairing import find_layout
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.data import Sample, Samples, open_samples
from luci_interp.golden.debugger.session import Scope
from luci_interp.golden.debugger.steps import at_step
from luci_interp.golden.debugger.weights import Original, original_of_constant
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.layers import counterparts
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import is_float, real_values
from luci_interp.golden.verify.examination import examine, examine_backend
from luci_interp.golden.verify.options import Question
from luci_interp.golden.verify.origins import with_origin
from luci_interp.golden.verify.preparation import Prepared, comparison_of, entered, prepare
from luci_interp.golden.verify.shipping import converted_on
from luci_interp.golden.verify.weighing import Weighing
from luci_interp.loaders import load


@dataclass(frozen=True)
class Counterpart:
    name: str
    # In the layout of the model's tensor, and real where that is quantized.
    values: Array
    # The type of the model's tensor, if it rounds to a grid.
    grid: TensorType | None
    # None in a lossy conversion, where no threshold tells right from wrong.
    tolerance: Tolerance | None

    def stored_as(self, dtype: np.dtype[np.generic] | None) -> Array:
        """The nearest values that the model's tensor can hold."""
        stored = self.values if self.grid is None else self.grid.nearest(self.values)
        if dtype is not None and is_float(np.empty(0, dtype)):
            # After ONNX's DequantizeLinear, floats lie on a grid.
            stored = real_values(stored, self.grid)
        return stored if dtype is None else stored.astype(dtype, copy=False)


def sample_at(samples: Samples, position: int) -> Sample:
    if not 0 <= position < len(samples):
        raise InputError(f"there is no sample {position}; there are {len(samples)}, from 0 on")
    return samples[position]


class Counterparts:
    """A `source` that is the model's own file stands for the format's own runtime."""

    def __init__(
        self, model: Model, source: Path, question: Question, position: int, step: int | None = None
    ) -> None:
        """A `step` of the decode loop stands in for the sample at `position`."""
        self.model = model = model if question.signature else entered(model, question)
        self._prepared, inputs = _prepare(model, source, question, position, step), None
        if step is not None:
            (self._prepared, self.model, inputs), position = at_step(self._prepared, step), 0
        comparison = self._comparison = self._prepared.comparison
        self.source, self.settings = comparison.source, comparison.settings
        self.samples = self._prepared.samples
        self.sample = sample_at(self.samples, position)
        self.inputs = inputs or comparison.pairing.converted_inputs(self.sample.values)
        self.label = (
            comparison.other_side.runtime.name if comparison.shares_graph else self.source.name
        )
        self.warnings = list(comparison.pairing.warnings)
        self.diagnosis = Diagnosis()
        # Judged only in an exact conversion.
        self.outputs_agree: bool | None = None
        # Why faults could not be looked for, if they could not.
        self.obstacle: LuciError | None = None
        self._alignment: Alignment | None = None
        self._anchors: dict[int, Anchor] = {}
        self._originals: dict[int, Original | None] = {}
        try:
            self._diagnose(position)
        except LuciError as error:
            self.obstacle = error
            if comparison.shares_graph:
                # With no runtime there is nothing to debug against.
                outputs = filter(comparison.other_side.shows, self.source.graph.outputs)
                comparison.other_side.open(outputs).run(self.sample.values)
            self.warnings.append(
                f"tensors are paired by name, as the layers could not be compared: {error}"
            )

        paired = self._output_pairs() if self._alignment else self._pairs_by_name()
        self._sources = paired | {t: anchor.source for t, anchor in self._anchors.items()}

    @property
    def is_aligned(self) -> bool:
        """Whether tensors are paired by their values, not their names."""
        return self._alignment is not None

    def knows(self, scope: Scope) -> bool:
        """Whether any tensor of this run of a graph can have a counterpart."""
        is_main = scope.graph is self.model.graph
        return is_main or scope.visit <= len(self._visits.get(scope.graph.path, ()))

    def name_of(self, scope: Scope, tensor: int) -> str | None:
        """The counterpart's name, or None if the tensor has no counterpart."""
        if self.knows(scope) and (original := self._original(self._unrolled(scope, tensor))):
            return original.name
        source = self._sources.get(self._unrolled(scope, tensor)) if self.knows(scope) else None
        return None if source is None else self._source_graph.tensors[source].name

    def _original(self, tensor: int) -> Original | None:
        if self._alignment and tensor not in self._originals:
            self._originals[tensor] = original_of_constant(self._alignment.walk, tensor)
        return self._originals.get(tensor)

    def _unrolled(self, scope: Scope, tensor: int) -> int:
        if scope.graph is self.model.graph:
            return tensor
        return self._visits[scope.graph.path][scope.visit - 1].tensors[tensor]

    @cached_property
    def _visits(self) -> dict[str, list[Visit]]:
        nodes = self._alignment.comparison.converted.nodes if self._alignment else ()
        visits: dict[str, list[Visit]] = {}
        for visit in dict.fromkeys(node.visit for node in nodes if isinstance(node, Copy)):
            visits.setdefault(visit.graph.path, []).append(visit)
        return visits

    @property
    def _source_graph(self) -> Graph:
        return (self._alignment.comparison if self._alignment else self._comparison).source.graph

    def of(self, scope: Scope, tensor: int) -> Counterpart:
        declared, tensor = scope.graph.tensors[tensor].type, self._unrolled(scope, tensor)
        alignment, anchor = self._alignment, self._anchors.get(tensor)
        if original := self._original(tensor):
            kind = DataType.from_numpy(original.values.dtype)
            slack = None if self._comparison.is_lossy else Tolerance.fixed(original.values, kind)
            return Counterpart(*original, slack)
        source = self._sources[tensor]
        grid = declared if declared and declared.is_quantized else None
        if alignment and anchor:
            walk = alignment.walk
            values, grid = walk.matcher.golden(anchor)[0], walk.program.grids.get(tensor, grid)
            tolerance = walk.reference.tolerance(source)
        else:
            values = self._ask_golden(source, declared)
            kind = DataType.from_numpy(values.dtype)
            tolerance = Tolerance.fixed(values, kind) if is_float(values) else Tolerance()
        info = self._source_graph.tensors[source]
        real = real_values(values, info.type)
        return Counterpart(info.name, real, grid, None if self._comparison.is_lossy else tolerance)

    def _ask_golden(self, source: int, declared: TensorType | None) -> Array:
        given = dict(zip(self.source.graph.inputs, self.sample.values))
        if source not in given:
            (given[source],) = self._comparison.other_side.open([source]).run(self.sample.values)
        value = given[source]
        if not isinstance(value, np.ndarray):
            raise UnsupportedError("the golden's value is not a plain tensor")
        order = find_layout(value.shape, declared.shape) if declared and declared.shape else None
        return value.transpose(order) if order else value

    def _diagnose(self, position: int) -> None:
        comparison = self._comparison
        result = check_sample(comparison, self.sample.values)
        failed = [t for t, found in zip(comparison.targets, result.measures) if not found.agrees]
        self.outputs_agree = None if comparison.is_lossy else not failed
        if comparison.backend:
            alignment, inputs = None, self.sample.values
            self.diagnosis = examine_backend(self._prepared, inputs, failed, result.breakdown)
        else:
            alone = self._prepared
            if not comparison.reference.runtime.can_run_again and comparison.shares_graph:
                # It would go on to the dump's other runs.
                alone, position = alone._replace(samples=self.samples[position : position + 1]), 0
            self.diagnosis, _, alignment = examine(
                alone, [position], failed, result.disputes_golden
            )
            weighing = Weighing(
                alone._replace(samples=alone.samples[position : position + 1]),
                self.diagnosis,
                alignment,
            )
            if weighing.is_too_costly:
                weighing.blame_the_costliest()
        # A difference under agreeing outputs is still worth stopping at.
        findings = (*self.diagnosis.findings, *self.diagnosis.differences)
        self.diagnosis.findings = [with_origin(each, comparison) for each in findings]
        self._alignment, self._anchors = alignment, counterparts(alignment) if alignment else {}

    def _output_pairs(self) -> dict[int, int]:
        return {t.converted.output: t.source.output for t in self._comparison.targets}

    def _pairs_by_name(self) -> dict[int, int]:
        ours, theirs = self._comparison.converted.graph, self.source.graph
        computed = [*ours.inputs, *ours.producers]
        if self._comparison.shares_graph:
            shows = self._comparison.other_side.shows
            return {t: t for t in computed if t in ours.inputs or shows(t)}
        named = {theirs.tensors[t].name: t for t in (*theirs.inputs, *theirs.producers)}
        named.pop("", None)
        pairs = {t: named[name] for t in computed if (name := ours.tensors[t].name) in named}
        return pairs | self._output_pairs()


def _prepare(
    model: Model, path: Path, question: Question, position: int, step: int | None
) -> Prepared:
    is_own = isinstance(model.origin, Path) and path.exists() and path.samefile(model.origin)
    if question.names_backend or question.expected or all(node.kernel for node in model.nodes):
        if is_own:
            return prepare(path, None, question)
        prepared = prepare(path, model, replace(question, casts=None))
        there = at_step(prepared, step).prepared if prepared.backend and step else prepared
        if prepared.backend and not _is_file_at_fault(there, position):
            return converted_on(prepared.backend, prepared)
        return prepared
    # `prepare` refuses a model that cannot run to its end, but the golden can carry it on.
    source = model if is_own else load(path, limits=question.limits)
    comparison = comparison_of(source, model, question, is_own)
    return Prepared(comparison, open_samples(source, question.inputs, question), question)


def _is_file_at_fault(prepared: Prepared, position: int) -> bool:
    comparison = prepared.comparison
    result = check_sample(comparison, sample_at(prepared.samples, position).values)
    if not comparison.is_lossy or result.breakdown:
        return result.clearly_fails
    return bool(examine(prepared, [position], [], result.disputes_golden).diagnosis.findings)
