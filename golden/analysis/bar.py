"""How close to its source a lossy model's output must come."""

from dataclasses import dataclass
from typing import NamedTuple

from luci_interp.core import DataType, Model
from luci_interp.golden.analysis.choice import FEWEST_CHOICES, Choices
from luci_interp.golden.analysis.reductions import is_reduced, quantizes_in_operators, reductions_of
from luci_interp.golden.output.shares import percent

LEAST_AGREEMENT = 0.9
LEAST_DECIBELS, LEAST_DECIBELS_IN_FLOAT16 = 10.0, 20.0
# Under this, it takes enough of the user's own samples to tell that a model is close.
REASSURING_DECIBELS = 20.0
# Shares are not exact in binary, and one that just meets a gate passes.
SHARE_SLACK = 1e-9
# In nats: the source's next token becomes e times less likely.
MOST_DIVERGENCE = 1.0
# Up to this, a language model is called close.
REASSURING_DIVERGENCE = 0.1


class Closeness(NamedTuple):
    """Of one output. A figure is None where it has no meaning."""

    sqnr_db: float | None
    cosine: float | None = None
    choices: Choices | None = None


@dataclass(frozen=True)
class Bar:
    """The user's gates. With none, the defaults hold."""

    min_sqnr: float | None = None
    min_cosine: float | None = None
    min_top1: float | None = None
    # In percentage points. Only those who have the labels can hold a model to it.
    max_accuracy_drop: float | None = None

    @property
    def is_given(self) -> bool:
        return self != Bar()

    def missed(self, found: Closeness) -> str | None:
        """What is said of an output that falls short."""
        sqnr, choices = found.sqnr_db, found.choices
        if not self.is_given:
            if choices is None:
                return too_noisy(sqnr, LEAST_DECIBELS, "needed")
            is_enough = len(choices.source) >= FEWEST_CHOICES
            return _too_unlike(choices, LEAST_AGREEMENT if is_enough else None, "needed")
        # An output that collapsed to zero has an SQNR, but no direction.
        cosine = found.cosine or 0.0
        if self.min_cosine is not None and sqnr is not None and cosine < self.min_cosine:
            return f"has a cosine of {cosine:.6f}, under the {self.min_cosine:g} asked for"
        return too_noisy(sqnr, self.min_sqnr, "asked for") or _too_unlike(
            choices, self.min_top1, "asked for"
        )


def is_poor(found: Closeness) -> bool:
    """Under the defaults, however few the samples are."""
    if found.choices is not None and len(found.choices.source) >= FEWEST_CHOICES:
        return found.choices.agreement < LEAST_AGREEMENT
    # Among few samples, one near tie is a large share.
    has_flipped = found.choices is not None and found.choices.agreement < LEAST_AGREEMENT
    if found.sqnr_db is None:
        return has_flipped
    return found.sqnr_db < (REASSURING_DECIBELS if has_flipped else LEAST_DECIBELS)


def is_in_float16(source: Model, converted: Model) -> bool:
    """Such a model has no calibration, so any ordinary input is a fair test of it."""
    is_only_halved = reductions_of(converted) == {DataType.FLOAT16}
    return is_only_halved and not (quantizes_in_operators(converted) or is_reduced(source))


def too_noisy(sqnr: float | None, least: float | None, why: str) -> str | None:
    if sqnr is None or least is None or sqnr >= least:
        return None
    return f"has an SQNR of {sqnr:.1f} dB, under the {least:g} {why}"


def _too_unlike(choices: Choices | None, least: float | None, why: str) -> str | None:
    if choices is None or least is None or choices.agreement >= least - SHARE_SLACK:
        return None
    return (
        f"has the source's top choice in {percent(choices.agreement)} of the samples, "
        f"under the {100 * least:g}% {why}"
    )
