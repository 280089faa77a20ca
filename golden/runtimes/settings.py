"""How a verification is run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from luci_interp.core.context import Limits


@dataclass(frozen=True)
class Settings:
    arithmetic: str
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    # By the position of the source's output.
    rtol: Mapping[int, float] = field(default_factory=dict)
    atol: Mapping[int, float] = field(default_factory=dict)
