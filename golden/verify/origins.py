"""Where in the user's PyTorch code a finding's source node came from."""

from luci_interp.core import Model
from luci_interp.golden.report.records import Finding


def with_origin(finding: Finding, source: Model) -> Finding:
    return finding
