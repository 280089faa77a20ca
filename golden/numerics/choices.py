"""What each model picks, where an output has class scores, or one number, for each item."""

import math
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array

_BEST_FEW = 5


class Picks(NamedTuple):
    """For each row: the best class, or the number itself where `classes` is 1."""

    golden: Array
    actual: Array
    classes: int
    # Sums over the rows: of the share of the best five that both have, and of `_lead`.
    shared: float = 0.0
    lead: float = 0.0


def picks_of(actual: Array, golden: Array) -> Picks | None:
    """Only for what looks like [batch, classes] or [batch], give or take 1s."""
    sizes = [size for size in golden.shape[golden.ndim > 1 :] if size != 1]
    if len(sizes) > 1 or golden.size == 0:
        return None
    if not sizes:
        return Picks(golden.ravel(), actual.ravel(), 1)
    rows = [scores.reshape(-1, sizes[0]).astype(np.float64) for scores in (actual, golden)]
    ours, theirs = (np.argsort(-each, axis=1, kind="stable")[:, :_BEST_FEW] for each in rows)
    shared = (ours[:, :, None] == theirs[:, None, :]).sum() / ours.shape[1]
    lead = _lead(rows[1], np.take_along_axis(rows[1], theirs[:, :2], 1))
    return Picks(theirs[:, 0].copy(), ours[:, 0].copy(), sizes[0], float(shared), lead)


def _lead(rows: Array, best_two: Array) -> float:
    """How far the best is ahead of the next, as a multiple of what normal noise would give."""
    with np.errstate(all="ignore"):
        by_chance = rows.std(axis=1) / math.sqrt(2 * math.log(rows.shape[1]))
        return float(np.nan_to_num((best_two[:, 0] - best_two[:, 1]) / by_chance, posinf=0).sum())
