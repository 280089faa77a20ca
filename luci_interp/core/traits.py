"""What a kernel is, for analyses that must not know it by name."""

from __future__ import annotations

from enum import Flag, auto
from functools import cache


class Trait(Flag):
    """A kernel has those in its `traits`, those of its bases, and those that they imply."""

    # Each element of the result is one of the first operand's.
    COPIES = auto()
    # It copies a block, or each element once, or each element once and in their flat order.
    SLICES = auto()
    MOVES = auto()
    RESHAPES = auto()
    # It copies the first operand and surrounds it; or copies all operands; or all but the first.
    PADS = auto()
    JOINS = auto()
    MERGES = auto()
    # It ignores its operand's values.
    MEASURES = auto()
    # It keeps the values up to rounding: in the type that the result declares, to codes, or back.
    CONVERTS = auto()
    ENCODES = auto()
    DECODES = auto()

    # It works on codes whose scales are operands. It may give codes, or round where nobody sees.
    CODED = auto()
    GIVES_CODES = auto()
    ROUNDS_INSIDE = auto()

    ELEMENTWISE = auto()
    ADDS = auto()
    # Graphs compute indices with it.
    COUNTS = auto()
    ACTIVATES = auto()
    # Its result stops following its operand: at fixed bounds, or so as to hide large changes.
    SATURATES = auto()
    RECTIFIES = auto()
    SQUASHES = auto()
    NORMALIZES = auto()
    # The least change of a float operand can flip its result, which may be the places of the best
    # scores along its `axis`, or of the very best.
    DECIDES = auto()
    RANKS = auto()
    PICKS = auto()
    # It tells which of two operands is the greater.
    COMPARES = auto()
    # Sums and extremes: no element of its result falls when an element of its data rises.
    MONOTONE = auto()
    # Sums, products and extremes alone, so that a few values in general position tell it.
    ALGEBRAIC = auto()

    # Linear in its first operand, with the second as weights and the third as a bias.
    WEIGHS = auto()
    CONVOLVES = auto()
    # Sums of products of two operands, whose rounding depends on their order.
    CONTRACTS = auto()
    # Many elements give one: of any kind, their mean, or one of them.
    REDUCES = auto()
    AVERAGES = auto()
    SELECTS = auto()
    # Each result mixes a few terms, which may cancel.
    BLENDS = auto()
    # It weighs elements by angles, or by coordinates, that it works out itself.
    TRANSFORMS = auto()
    RESAMPLES = auto()
    # Runtimes compute it from polynomials, with an error that is absolute, not relative.
    APPROXIMATED = auto()

    # Another graph may spell it out as several products in a row, as it does attention.
    FUSES = auto()
    CALLS = auto()
    # It computes nothing, and stops a run on inputs that the graph was not made for.
    ASSUMES = auto()
    # It reads or writes a variable that outlives the run.
    READS_STATE = auto()
    WRITES_STATE = auto()
    # Two runtimes may rightly give different results. `Kernel.is_random` declares it too.
    RANDOM = auto()


# Any of a key's traits implies all of its value's. Each comes before those that it implies.
_IMPLIED = {
    Trait.RESHAPES: Trait.MOVES,
    Trait.MOVES: Trait.COPIES,
    Trait.SLICES: Trait.COPIES,
    Trait.GIVES_CODES: Trait.CODED,
    Trait.ROUNDS_INSIDE: Trait.CODED,
    Trait.ADDS: Trait.COUNTS,
    Trait.RECTIFIES: Trait.ACTIVATES | Trait.SATURATES | Trait.ALGEBRAIC,
    Trait.NORMALIZES: Trait.ACTIVATES | Trait.SQUASHES,
    Trait.PICKS: Trait.RANKS | Trait.SQUASHES,
    Trait.RANKS: Trait.DECIDES,
    Trait.COMPARES: Trait.DECIDES,
    Trait.SQUASHES: Trait.SATURATES,
    Trait.WEIGHS: Trait.CONTRACTS,
    Trait.AVERAGES: Trait.REDUCES | Trait.MONOTONE,
    Trait.COPIES | Trait.PADS | Trait.JOINS | Trait.SELECTS: Trait.MONOTONE,
    Trait.MONOTONE | Trait.CONTRACTS | Trait.COUNTS: Trait.ALGEBRAIC,
}


@cache
def has_trait(kernel: type | None, wanted: Trait) -> bool:
    """Whether the kernel has any of the wanted traits."""
    found = Trait.RANDOM if getattr(kernel, "is_random", False) else Trait(0)
    for base in kernel.__mro__ if kernel else ():
        if isinstance(declared := vars(base).get("traits"), Trait):
            found |= declared
    for trait, implied in _IMPLIED.items():
        found |= implied if trait & found else Trait(0)
    return bool(found & wanted)
