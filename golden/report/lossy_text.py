"""The lines of a report that tell of accuracy and advice, for the terminal and the page alike."""

import json

from luci_interp.golden.output.names import distinctly_shortened
from luci_interp.golden.output.shares import percent
from luci_interp.golden.output.text import counted, listed
from luci_interp.golden.report.lossy import Advice, Flip
from luci_interp.golden.report.records import Results
from luci_interp.loaders import FORMATS

_FLIPS_SHOWN, _NODES_SHOWN, _NAME_WIDTH = 5, 6, 40


def accuracy_line(report: Results) -> str:
    accuracy = report.accuracy
    if accuracy is None:
        return ""
    other = "the converted model" if report.converted else "the runtime under test"
    one = "the source" if report.converted else "the golden"
    return (
        f"Accuracy: {percent(accuracy.source)} in {one}, {percent(accuracy.converted)} in {other}."
    )


def flips_line(report: Results) -> str:
    if not report.flipped:
        return ""
    # Those that the source had right are the loss.
    flips = sorted(report.flipped, key=lambda each: each.label != each.source)
    count = counted(len(flips), "sample")
    if report.accuracy:
        lost = sum(each.label == each.source for each in flips)
        won = sum(each.label == each.converted for each in flips)
        count += f" ({lost:,} became wrong, {won:,} right)"
    return f"Flipped: {count}: {listed([*map(_flip, flips)], _FLIPS_SHOWN)}."


def _flip(flip: Flip) -> str:
    return f"{flip.sample} from {flip.source} to {flip.converted}"


def expected(advice: Advice) -> str:
    agreement = advice.top1_agreement
    choice = "" if agreement is None else f", same top choice in {percent(agreement)}"
    return f"{advice.sqnr_db:.1f} dB{choice}"


def details(report: Results, advice: Advice) -> str:
    """What to give the quantizer, or the nodes that the advice is about."""
    is_onnxruntimes = FORMATS[report.source.format].native_runtime == "onnxruntime"
    if advice.action == "keep_float":
        names = json.dumps(advice.nodes, ensure_ascii=False)
        return (
            f"nodes_to_exclude={names}" if is_onnxruntimes else f"by their results' names: {names}"
        )
    short = distinctly_shortened(advice.nodes, _NAME_WIDTH)
    nodes = f"most at stake: {listed([*short.values()], _NODES_SHOWN)}"
    return (
        f"per_channel=True  # {nodes}"
        if advice.action == "per_channel" and is_onnxruntimes
        else nodes
    )
