"""A user's whole test set may come as one batch, far more than a look at the layers needs."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from luci_interp.core import Model, Value
from luci_interp.golden.data.samples import Sample, Samples

# A piece has so many rows, or as many as hold so many input elements. A large batch fills several.
_MOST_ROWS, _MOST_ELEMENTS, _FEWEST_PIECES = 16, 200_000, 5


def rows_of(models: Sequence[Model], sample: Sample) -> int | None:
    """The size of its batch, if all the models leave their inputs' first axes open."""
    declared = [info.type and info.type.shape for model in models for info in model.inputs]
    is_open = all(shape and len(shape) > 1 and not isinstance(shape[0], int) for shape in declared)
    rows = {len(x) if isinstance(x, np.ndarray) and x.ndim else None for x in sample.values}
    return rows.pop() if is_open and len(rows) == 1 else None


def in_small_batches(models: Sequence[Model], sample: Sample) -> Samples | None:
    """A large batch's rows, dealt out in turn: row r is in batch r modulo their number."""
    rows = rows_of(models, sample)
    if not rows:
        return None
    elements = sum(np.asarray(each).size for each in sample.values)
    size = min(_MOST_ROWS, math.ceil(_MOST_ELEMENTS * rows / max(elements, 1)))
    count = math.ceil(rows / size)
    return Samples(count, partial(_dealt, sample, count, size)) if count >= _FEWEST_PIECES else None


def _dealt(sample: Sample, count: int, size: int, first: int) -> Sample:
    """All have one size: the last ones are filled up from the start."""
    values: list[Value] = [
        np.take(np.asarray(each), first + count * np.arange(size), axis=0, mode="wrap")
        for each in sample.values
    ]
    return Sample(sample.name, values)
