"""Where in the user's PyTorch code a finding's source node came from."""

from dataclasses import replace

from luci_interp.core import Model
from luci_interp.core.graph import Origin
from luci_interp.golden.report.records import Finding

_BAKED_IN = (
    "the converted model keeps to the length or the branch that the first sample met at this line, "
    "as a trace does"
)


def with_origin(finding: Finding, source: Model) -> Finding:
    if departure := source.native and source.native.departure:
        return _from(departure, replace(finding, cause=_BAKED_IN, caveat=None, repair=None))
    origins = {node.name: node.origin for node in source.all_nodes() if node.origin}
    named = (origins[name] for name in finding.source_nodes if name in origins)
    return _from(next(named, Origin()), finding)


def _from(origin: Origin, finding: Finding) -> Finding:
    return replace(finding, module=origin.module, source_line=origin.line, source_text=origin.text)
