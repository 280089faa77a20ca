"""Shares as percentages."""

import math


def percent(share: float) -> str:
    """With as many decimals as it takes not to call most of them all, or a few of them none."""
    if share in (0, 1) or not 0 < share < 1:
        return f"{share:.0%}"
    decimals = max(1, math.ceil(-math.log10(100 * min(share, 1 - share)) - 1e-9))
    return f"{share:.{decimals}%}"
