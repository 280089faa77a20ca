"""A piece of the source, run on the converted model's tensors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, Trait, Value
from luci_interp.golden.align.matching import Anchor
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.align.walk import Walk

_LONGEST = 48


@dataclass(frozen=True)
class Borrowed:
    stretch: Stretch
    # The converted model's tensors that it needs, with their counterparts.
    needs: Mapping[int, Anchor]

    @classmethod
    def of(cls, walk: Walk, at: int, result: int, given: int | None = None) -> Borrowed | None:
        """What computes the source's `result` from `given` and from what is known before `at`.

        None if that takes a layer with weights: a whole layer put in would explain nothing.
        """
        source, producer = walk.reference.program, walk.program.producer
        known = {each.source: t for t, each in walk.anchors.items() if producer.get(t, -1) < at}
        positions = source.upstream([result], lambda t: t != given and t not in known)
        stretch = Stretch.of(source, positions, result)
        entries = [each for each in stretch.entries if each != given]
        is_small = len(positions) <= _LONGEST and not any(
            each.has(Trait.WEIGHS) for each in stretch.operations
        )
        if not (is_small and known.keys() >= set(entries)):
            return None
        return cls(stretch, {known[each]: walk.anchors[known[each]] for each in entries})

    def run(self, values: Mapping[int, Value], given: Mapping[int, Value]) -> Array:
        """`values` are the converted model's, and `given` are the source's."""
        entries = {
            anchor.source: anchor.arrangement.undo_at_any_size(np.asarray(values[tensor]))
            for tensor, anchor in self.needs.items()
        }
        return np.asarray(self.stretch.run({**entries, **given})[self.stretch.result])
