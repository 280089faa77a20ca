"""Compare rounded weights with the source's, where a layer has just one set on each side.

Weights that rounding cannot have made must not be excused by the noise that rounding makes.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace

import numpy as np

from luci_interp.core import Array, Node, Trait
from luci_interp.golden.align.operation import Constant
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.values import as_float64, is_float, largest, relative_error, rms
from luci_interp.golden.report.records import Finding, Suspect
from luci_interp.kernels.elementwise.binary import Add

# Rounding to nearest is off by 0.29 steps on average; quantizers that tune it stay under 0.6.
_MOST_MEAN_STEPS, _MOST_STEPS = 0.65, 3
_MOST_SORTED_STEPS = 0.45
_NEAR_TOP = 60
_MOST_ALIKE = 8
_KEEPS_WEIGHTS = Trait.MOVES | Trait.CONVERTS | Trait.ACTIVATES | Trait.PADS | Trait.SLICES


def allow_for_rounded_source(walk: Walk) -> int | None:
    """Two roundings of one constant differ by both steps. Gives the first position that changed."""
    originals = defaultdict(list)
    for operation in walk.reference.program.operations:
        for constant in operation.constants.values():
            if constant.step is not None:
                originals[constant.array.size].append((rms(constant.array), constant))
    first = None
    for at, operation in enumerate(walk.operations if originals else ()):
        for position, ours in operation.constants.items():
            size = rms(ours.array) if is_float(ours.array) else None
            alike = originals[ours.array.size] if size is not None else []
            nearest = sorted(alike, key=lambda pair: abs(pair[0] - (size or 0)))[:_MOST_ALIKE]
            steps = (_joint_step(ours, original) for _, original in nearest)
            if (step := next((each for each in steps if each is not None), None)) is not None:
                walk.operations[at] = walk.operations[at].with_operand(
                    position, replace(ours, step=step)
                )
                first = at if first is None else first
    return first


def _joint_step(ours: Constant, original: Constant) -> Array | None:
    """None unless both are roundings of the same values."""
    arrangement = ranked(original.array, ours.array)[0][1]
    theirs = arrangement.apply(np.broadcast_to(np.asarray(original.step), original.array.shape))
    own = np.zeros(()) if ours.step is None else ours.step
    if np.array_equal(arrangement.apply(original.array), ours.array):
        return None
    step = np.hypot(own, theirs).astype(np.float32)
    return step if _is_near(as_float64(ours.array), step, original.array) else None


def withdraw_excuses(walk: Walk) -> int | None:
    """Take the rounding allowance from wrong weights. Gives the first such operation's position."""
    first = None
    for region in walk.regions():
        at, theirs = _only_weighing(region.subject), _only_weighing(region.reference)
        if at is None or theirs is None:
            continue
        operation = walk.operations[at]
        ours, original = operation.constants[1], region.reference.by_position[theirs].constants[1]
        if not _is_rounding_of(_with_both_steps(ours, original), original.array):
            walk.operations[at] = operation.with_operand(1, replace(ours, is_suspect=True))
            first = at if first is None else min(first, at)
    return first


def _with_both_steps(ours: Constant, original: Constant) -> Constant:
    if ours.step is None or original.step is None:
        return ours
    return replace(ours, step=np.hypot(ours.step, original.step.max()))


def _only_weighing(stretch: Stretch) -> int | None:
    """The one operation with weights, if nothing beside it could have been folded into them."""
    operations = stretch.by_position
    others = [
        at
        for at in operations
        if not (operations[at].has(_KEEPS_WEIGHTS) or operations[at].kernel is Add)
    ]
    if len(others) != 1:
        return None
    operation = operations[others[0]]
    is_plain = getattr(operation.params, "alpha", 1) == 1
    return (
        others[0] if is_plain and operation.has(Trait.WEIGHS) and 1 in operation.constants else None
    )


def _is_rounding_of(ours: Constant, original: Array) -> bool:
    """True, too, if the two cannot be compared."""
    if ours.step is None or not is_float(original) or not original.size:
        return True
    stored = ours.array
    step = np.broadcast_to(ours.step, stored.shape)
    # Converters merge the products of one input, such as attention's three.
    count, rest = divmod(stored.size, original.size)
    axes = [
        axis
        for axis in {0, stored.ndim - 1}
        if count and not rest and stored.ndim and stored.shape[axis] % count == 0
    ]
    blocks = [
        pair
        for axis in axes
        for pair in zip(np.split(stored, count, axis), np.split(step, count, axis))
    ]
    return not blocks or any(
        _is_shuffled(block, steps, original) or _is_near(block, steps, original)
        for block, steps in blocks
    )


def lost_to_weights(walk: Walk, tensor: int) -> float:
    """The share of a layer's result that the twin loses, where nothing but constants is rounded."""
    anchor = walk.anchors.get(tensor)
    arrays = walk.computed(tensor) if anchor and tensor in walk.program.producer else None
    if not (anchor and arrays and arrays[0].shape == anchor.arrangement.target):
        return 0.0
    return max(
        min(
            relative_error(np.asarray(form), golden)
            for form in (x, *walk.program.activated(tensor, [x]))
        )
        for x, golden in zip(arrays, walk.matcher.golden(anchor))
    )


def unexplained_weights(walk: Walk, inherited: Set[Node]) -> Iterator[Finding]:
    """Wrong weights that no repair has replaced, however little they move these samples."""
    for operation in walk.operations:
        is_suspect = any(constant.is_suspect for constant in operation.constants.values())
        if is_suspect and operation.node not in inherited:
            description = "its weights are no rounding of the source's"
            yield Finding([Suspect.of(operation.node)], [], None, description)


def _is_near(stored: Array, step: Array, original: Array) -> bool:
    for _, arrangement in ranked(original, stored)[:6]:
        with np.errstate(all="ignore"):
            steps = np.nan_to_num(np.abs(stored - arrangement.apply(original)) / step)
        # A quantizer may clip the few largest weights.
        outliers = (steps > _MOST_STEPS) & (np.abs(stored) < _NEAR_TOP * step)
        if rms(np.minimum(steps, _MOST_STEPS)) <= _MOST_MEAN_STEPS and not outliers.any():
            return True
    return False


def _is_shuffled(stored: Array, step: Array, original: Array) -> bool:
    """Converters reorder weights to suit a flattened layout. A wrong order shows in the values."""
    gaps = np.sort(stored, axis=None) - np.sort(original, axis=None)
    return rms(gaps) <= _MOST_SORTED_STEPS * rms(step) and largest(gaps) <= step.max()
