"""A report for the terminal: the answer, then the evidence, then the next command."""

from luci_interp.golden.output.names import distinctly_shortened
from luci_interp.golden.output.shares import percent
from luci_interp.golden.output.text import coloured, counted, listed, printable, table
from luci_interp.golden.report.lossy_text import accuracy_line, details, expected, flips_line
from luci_interp.golden.report.records import Finding, Layer, OutputResult, Results, StepResult
from luci_interp.golden.report.steps import step_columns, with_cache_as_one

_COSTLIEST_SHOWN, _NAME_WIDTH = 5, 48
_NOTABLE_SHARE = 0.001
_FIRST_STEPS, _WORST_STEPS = 17, 4


def format_report(report: Results, all_layers: bool = False, on_terminal: bool = False) -> str:
    """`on_terminal` allows colour, and leaves the warnings for the standard error."""
    first = headline(report.verdict, report.summary, on_terminal)
    blocks = [f"{first}\n{coverage_line(report)}".strip()]
    blocks += [_finding(each, "Latent") for each in report.latent if each not in report.findings]
    for position, finding in enumerate(report.findings):
        fault = "Next fault" if position else "First fault"
        fault += ", in the runtime" if report.backend and finding.blames == "runtime" else ""
        blocks.append(_finding(finding, fault if report.verdict == "fail" else "Difference"))
    if report.more_findings:
        least = "at least " if report.backend else ""
        blocks.append(f"Not shown: {least}{counted(report.more_findings, 'more fault')}.")
    blocks += [_outputs(report), _steps(report.steps)]
    blocks.append(_lines(accuracy_line(report), flips_line(report)))
    if all_layers and report.layers:
        blocks.append(_layers(report.layers))
    elif costly := [layer for layer in report.layers if layer.cost_rank]:
        costly.sort(key=lambda layer: layer.cost_rank or 0)
        title = "Costliest layers, each with the output's SQNR if it alone is rounded:"
        blocks.append(f"{title}\n{_costs(costly[:_COSTLIEST_SHOWN])}")
    blocks.append(_advice(report))
    remarks = [
        f"{result.name}: {result.note}" for result in report.outputs + report.scores if result.note
    ]
    remarks += report.notes
    if not on_terminal:
        remarks += [f"warning: {warning}" for warning in report.warnings]
    blocks.append("\n".join(map(printable, remarks)))
    if report.next_command:
        blocks.append(f"Step through it: {printable(report.next_command)}")
    return "\n\n".join(block for block in blocks if block)


def headline(verdict: str, summary: str, on_terminal: bool) -> str:
    word = coloured(verdict.upper(), verdict) if on_terminal else verdict.upper()
    return f"{word}  {printable(summary)}"


def coverage_line(report: Results) -> str:
    """What a pass rests on beyond the samples. Empty for any other verdict."""
    coverage = report.coverage
    if coverage is None or report.verdict != "pass":
        return ""
    shown, runs = (
        coverage.same + coverage.probed,
        f"{counted(coverage.shapes, 'shape')}, {counted(coverage.steps, 'step')}",
    )
    if not shown and coverage.operators and coverage.shapes == coverage.steps == 1:
        return "Covered: the samples alone. Not reached: other values, sizes and steps."
    if report.converted is None:
        operators = counted(coverage.operators, "operator")
        return f"Covered: {operators} on the samples, {runs}. Not reached: other values."
    how = f"{coverage.same:,} the same as the source's, {coverage.probed:,} probed"
    operators = f"{shown:,} of {counted(coverage.operators, 'operator')} ({how})"
    constants = (
        f"{counted(coverage.constants, 'constant')} ({coverage.constants_matched:,} matched)"
    )
    noun = "operators" if coverage.unchecked[1:] else "operator"
    missed = [f"{noun} {listed([*map(str, coverage.unchecked)], 6)}"] if coverage.unchecked else []
    missed += ["the end of the search, whose budget ran out"] if coverage.ran_out_of_budget else []
    return f"Covered: {operators}, {constants}, {runs}. Not reached: {'; '.join(missed) or 'none'}."


def _finding(finding: Finding, title: str) -> str:
    operators = [suspect.label for suspect in finding.suspects]
    place = f"operator {operators[0]}" if operators else "the model's inputs or outputs"
    if finding.together:
        place, operators = f"operators {', '.join(operators)} together", operators[:1]
    if finding.source_nodes:
        noun = "node" if len(finding.source_nodes) == 1 else "nodes"
        place += f" (source {noun} {listed(finding.source_nodes, 4)})"
    title += "" if finding.step is None else f", at step {finding.step}"
    is_located = operators or not finding.caveat
    lines = [f"{title}: {place}" if is_located else "The fault cannot be located."]
    lines += origin_lines(finding)
    if finding.cause:
        lines.append(f"Cause: {finding.cause}.")
    where = f", {finding.location}" if finding.location else ""
    lines.append(f"Effect: {finding.description}{where}.")
    if operators[1:] and not finding.cause:
        lines.append(f"Other suspects: {', '.join(operators[1:])}")
    if finding.caveat:
        lines.append(f"Note: {finding.caveat}.")
    return "\n".join(map(printable, lines))


def origin_lines(finding: Finding) -> list[str]:
    """Where in the PyTorch program it comes from, as far as that is known."""
    parts = [*filter(None, (finding.module and f"module {finding.module}", finding.source_line))]
    code = [f"    {finding.source_text}"] if finding.source_text else []
    return [f"From: {', '.join(parts)}", *code] if parts else []


def _outputs(report: Results) -> str:
    results = with_cache_as_one(report.outputs) + report.scores
    columns: dict[str, list[str]] = {
        "output": [result.name for result in results],
        "verdict": [result.verdict for result in results],
        "max error": [_figure(result.max_abs_error, ".1e") for result in results],
        "tolerance": [_tolerance(result) for result in results],
        "cosine": [_figure(result.cosine, ".6f") for result in results],
        "SQNR": [_figure(result.sqnr_db, ".1f", " dB") for result in results],
        "top-1": [_share(result.top1_agreement) for result in results],
        "top-5": [_share(result.top5_agreement) for result in results],
        "KL": [_figure(result.kl_divergence, ".1e") for result in results],
        "same token": [_share(result.same_top_token) for result in results],
        "worst sample": [
            "" if report.witness else _worst(result, report.samples) for result in results
        ],
    }
    return _columns(columns)


def _steps(steps: list[StepResult]) -> str:
    """Of many, the first ones and the furthest off."""
    ranked = sorted(
        steps[_FIRST_STEPS:], key=lambda each: (each.same_top_token, -each.kl_divergence)
    )
    shown = sorted([*steps[:_FIRST_STEPS], *ranked[:_WORST_STEPS]], key=lambda each: each.step)
    hidden = len(steps) - len(shown)
    rest = f"\nNot shown: {counted(hidden, 'closer step')}. --json has all." if hidden else ""
    return _columns(step_columns(shown)) + rest if steps else ""


def _columns(columns: dict[str, list[str]]) -> str:
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return table(zip(*filled.values()), list(filled))


def _tolerance(result: OutputResult) -> str:
    used = result.tolerance
    if used is None or used.basis == "exact":
        return "" if used is None else "exact"
    return f"{used.atol:.1e} + {used.rtol:.1e}*|y| ({used.basis})"


def _worst(result: OutputResult, samples: int) -> str:
    if samples == 1 or not result.failed_samples:
        return ""
    return f"{result.worst_sample} ({result.failed_samples} of {counted(samples, 'sample')} fail)"


def _layers(layers: list[Layer]) -> str:
    columns = {
        "operator": [layer.label for layer in layers],
        "source node": _source_nodes(layers),
        "golden tensor": _shortened([layer.golden_tensor for layer in layers]),
        "verdict": [layer.verdict for layer in layers],
        "own error": [_figure(layer.own_error, ".1e") for layer in layers],
        "allowed": [_figure(layer.allowed_error, ".1e") for layer in layers],
        "inherited": [_figure(layer.inherited_error, ".1e") for layer in layers],
    }
    if columns["source node"] == columns["golden tensor"]:
        del columns["source node"]
    return _columns(columns | _cost_columns(layers))


def _costs(layers: list[Layer]) -> str:
    places = {"operator": [layer.label for layer in layers], "source node": _source_nodes(layers)}
    return _columns(places | _cost_columns(layers))


def _cost_columns(layers: list[Layer]) -> dict[str, list[str]]:
    return {
        "alone": [_figure(layer.cost_sqnr_db, ".1f", " dB") for layer in layers],
        "zeroed weights": [_notable_share(layer.zeroed_weights) for layer in layers],
        "clipped": [_notable_share(layer.clipped) for layer in layers],
        "zeroed channels": [str(layer.collapsed_channels or "") for layer in layers],
    }


def _advice(report: Results) -> str:
    lines = ["Advice, best first:"] if report.advice else []
    for number, each in enumerate(report.advice, 1):
        lines += [
            f"{number}. {expected(each)} if you {each.description}.",
            f"   {details(report, each)}",
        ]
    return _lines(*lines)


def _lines(*lines: str) -> str:
    return "\n".join(printable(line) for line in lines if line)


def _source_nodes(layers: list[Layer]) -> list[str]:
    return _shortened([listed(layer.source_nodes, 2) for layer in layers])


def _shortened(names: list[str]) -> list[str]:
    short = distinctly_shortened(names, _NAME_WIDTH)
    return [short[name] for name in names]


def _share(value: float | None) -> str:
    return "" if value is None else percent(value)


def _notable_share(value: float | None) -> str:
    return percent(value) if value and value >= _NOTABLE_SHARE else ""


def _figure(value: float | None, style: str, unit: str = "") -> str:
    return "" if value is None else f"{value:{style}}{unit}"
