"""The one place where evidence becomes a verdict."""

from dataclasses import dataclass
from typing import NamedTuple

from luci_interp.golden.report.records import Verdict


@dataclass(frozen=True)
class Grounds:
    """What the checks have shown. A text says why something proves nothing."""

    outputs_fail: bool = False
    outputs_doubt: str | None = None
    # The outputs have no tolerance, or none of them can be compared.
    rests_on_layers: bool = False
    layers_fail: bool = False
    # Why no layer was compared, if none was.
    layers_obstacle: str | None = None
    # Each operator that differs has met values for which runtimes promise no result.
    undefined: str | None = None
    # What differs agrees in another layout, which may be the one that is meant.
    layout_doubt: str | None = None
    other_doubt: str | None = None
    # Nothing that was compared follows the inputs; but that is only an activation's doing.
    is_static: bool = False
    is_saturated: bool = False
    # There are latent findings, and the user wants those to fail.
    fails_strictly: bool = False


class Decision(NamedTuple):
    verdict: Verdict
    # Why it is inconclusive.
    doubt: str | None = None
    warning: str | None = None


def decide(grounds: Grounds) -> Decision:
    if reason := grounds.undefined or grounds.layout_doubt:
        return Decision("inconclusive", reason)
    if grounds.outputs_fail or grounds.fails_strictly:
        return Decision("fail")
    if grounds.outputs_doubt:
        return Decision("inconclusive", grounds.outputs_doubt)
    if grounds.rests_on_layers and grounds.layers_fail:
        return Decision("fail")
    if doubt := (grounds.rests_on_layers and grounds.layers_obstacle) or grounds.other_doubt:
        return Decision("inconclusive", doubt)
    if grounds.is_static and not grounds.is_saturated:
        return Decision("inconclusive", "nothing that was compared varies between samples")
    saturated = "the outputs are saturated: the verdict rests on the layers before them"
    return Decision("pass", warning=saturated if grounds.is_static else None)
