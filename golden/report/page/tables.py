"""The tables of outputs and of layers, as columns of text."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from luci_interp.golden.output.shares import percent
from luci_interp.golden.report.records import Layer, OutputResult, StepResult, ToleranceUsed
from luci_interp.golden.report.steps import step_columns

_BASES = {
    "model": "from rounding noise",
    "fixed": "fixed for the type",
    "given": "as given",
}
_MEANINGS = {
    "Own": "what the layer adds when it is fed the golden's values",
    "Allowed": "the most that rounding explains",
    "Inherited": "the error of its inputs in an ordinary run",
    "Total": "the error of its result in that run",
    "Cost rank": "1 for the layer whose rounding costs the most at the outputs",
    "Alone (dB)": "the outputs' SQNR if no other layer is rounded",
    "Zeroed weights": "the share that rounding has made zero",
    "Clipped": "the share of values outside the tensor's range",
    "Zeroed channels": "how many round to zero throughout",
}


class Column(NamedTuple):
    title: str
    # The cells' CSS class, which also says how they sort.
    kind: Literal["text", "name", "number", "verdict", "formula", "remark"]
    cells: list[str]

    @property
    def meaning(self) -> str | None:
        return _MEANINGS.get(self.title)


def output_columns(results: Sequence[OutputResult], samples: int) -> list[Column]:
    return _filled(
        Column("Name", "name", [each.name for each in results]),
        Column("Verdict", "verdict", [each.verdict for each in results]),
        Column("Max error", "number", [_figure(each.max_abs_error) for each in results]),
        Column("Cosine", "number", [_figure(each.cosine, ".6f") for each in results]),
        Column("SQNR (dB)", "number", [_figure(each.sqnr_db, ".1f") for each in results]),
        Column("Top-1", "number", [_share(each.top1_agreement) for each in results]),
        Column("Top-5", "number", [_share(each.top5_agreement) for each in results]),
        Column("KL divergence", "number", [_figure(each.kl_divergence) for each in results]),
        Column("Same token", "number", [_share(each.same_top_token) for each in results]),
        Column("Tolerance", "formula", [_tolerance(each.tolerance) for each in results]),
        Column("Failing samples", "remark", [_failures(each, samples) for each in results]),
        Column("Note", "remark", [each.note or "" for each in results]),
        Column("Converted name", "name", [_other_name(each) for each in results]),
    )


def step_table(steps: Sequence[StepResult]) -> list[Column]:
    return _filled(
        *(
            Column(title[0].upper() + title[1:], "text" if "token" in title else "number", cells)
            for title, cells in step_columns(steps).items()
        )
    )


def layer_columns(layers: Sequence[Layer]) -> list[Column]:
    return _filled(
        Column("Subgraph", "text", [each.path for each in layers]),
        Column("Index", "number", [str(each.index) for each in layers]),
        Column("Operator", "text", [each.operator for each in layers]),
        Column("Source node", "name", [", ".join(each.source_nodes) for each in layers]),
        Column("Verdict", "verdict", [each.verdict for each in layers]),
        Column("Own", "number", [_figure(each.own_error) for each in layers]),
        Column("Allowed", "number", [_figure(each.allowed_error) for each in layers]),
        Column("Inherited", "number", [_figure(each.inherited_error) for each in layers]),
        Column("Total", "number", [_figure(each.total_error) for each in layers]),
        Column("Cost rank", "number", [_figure(each.cost_rank, "d") for each in layers]),
        Column("Alone (dB)", "number", [_figure(each.cost_sqnr_db, ".1f") for each in layers]),
        Column("Zeroed weights", "number", [_share(each.zeroed_weights) for each in layers]),
        Column("Clipped", "number", [_figure(each.clipped, ".2%") for each in layers]),
        Column("Zeroed channels", "number", [_figure(e.collapsed_channels, "d") for e in layers]),
        Column("Tensor", "name", [each.tensor for each in layers]),
        Column("Golden tensor", "name", [each.golden_tensor for each in layers]),
    )


def _filled(*columns: Column) -> list[Column]:
    return [column for column in columns if any(column.cells)]


def _figure(value: float | None, style: str = ".2e") -> str:
    if value is None:
        return ""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞" if value > 0 else "-∞"
    return f"{value:{style}}" if value else "0"


def _share(value: float | None) -> str:
    return "" if value is None else percent(value)


def _other_name(result: OutputResult) -> str:
    return "" if result.converted_name == result.name else result.converted_name or ""


def _tolerance(used: ToleranceUsed | None) -> str:
    if used is None:
        return ""
    if used.basis not in _BASES:
        return used.basis
    return f"{used.atol:.1e} + {used.rtol:.1e}·|golden| ({_BASES[used.basis]})"


def _failures(result: OutputResult, samples: int) -> str:
    if samples == 1 or not result.failed_samples:
        return ""
    return f"{result.failed_samples:,} of {samples:,}, worst: {result.worst_sample}"
