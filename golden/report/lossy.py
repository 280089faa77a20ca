"""What a report says of a lossy model's accuracy, and of the ways to win it back."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Accuracy:
    """The share of the samples on which each model picks the label."""

    source: float
    converted: float


@dataclass(frozen=True)
class Flip:
    """A sample on which the models pick different classes."""

    sample: str
    source: int
    converted: int
    label: int | None = None


@dataclass(frozen=True)
class Advice:
    """One change to the quantization, with the figures that a trial of it gave."""

    action: Literal["keep_float", "per_channel", "recalibrate"]
    # The source's nodes that it concerns, those that matter most first.
    nodes: list[str]
    # Of the worst output.
    sqnr_db: float
    top1_agreement: float | None
    description: str
