"""A change to an operator of a subgraph holds for each visit, such as each trip of a loop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from luci_interp.golden.align.operation import Constant, Operand, Operation
from luci_interp.golden.align.unrolled import Copy


def on_later_visits(
    operations: Sequence[Operation], at: int, changed: Operation
) -> Iterator[tuple[int, Operation]]:
    """The later copies of the operation at this position, each changed likewise."""
    node = operations[at].node
    if not isinstance(node, Copy) or node.is_joint:
        return
    for later, other in enumerate(operations[at + 1 :], at + 1):
        if isinstance(other.node, Copy) and other.node.original is node.original:
            tensors = {ours: other.node.visit.tensors[t] for t, ours in node.visit.tensors.items()}
            if moved := _moved(operations[at], changed, other, tensors):
                yield later, moved


def _moved(
    old: Operation, changed: Operation, other: Operation, tensors: Mapping[int, int]
) -> Operation | None:
    """None if the change rests on a tensor or a value that only the first visit has.

    `tensors` gives the other visit's copy of each of the first one's.
    """
    added = set(changed.reads) - set(old.reads)
    # Only a plain operator reads by its operands. A composite one holds its tensors inside.
    if added and (type(changed) is not Operation or not added <= tensors.keys()):
        return None
    if len(old.operands) != len(other.operands):
        return None
    pairs = dict(zip(old.operands, other.operands)) | {t: tensors[t] for t in added}
    dropped = (each for each in old.constants.values() if each not in changed.operands)
    if not all(_are_equal(each, pairs[each]) for each in dropped):
        return None
    operands = tuple(pairs.get(each, each) for each in changed.operands)
    if changed.before and not isinstance(operands[changed.before[0]], int):
        return None
    return replace(changed, node=other.node, operands=operands)


def _are_equal(constant: Constant, other: Operand) -> bool:
    return isinstance(other, Constant) and np.array_equal(constant.array, other.array)
