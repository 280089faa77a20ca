"""Non-maximum suppression: of boxes that overlap, keep the one with the best score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.core.domains import Within
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    read_int,
    read_scalar,
    widen,
)


class _Boxes:
    """Boxes from two opposite corners, each an array of [box, coordinate]."""

    def __init__(self, corner: Array, opposite: Array) -> None:
        self._low, self._high = np.minimum(corner, opposite).T, np.maximum(corner, opposite).T
        self._areas = (self._high - self._low).prod(0)

    def overlaps(self, box: int, others: Array) -> Array:
        """Intersection over union, which is 0 where a box has no area."""
        high = np.minimum(self._high[:, box, None], self._high[:, others])
        low = np.maximum(self._low[:, box, None], self._low[:, others])
        shared = np.maximum(high - low, 0).prod(0)
        return np.where(shared > 0, shared / (self._areas[box] + self._areas[others] - shared), 0)

    def select(
        self,
        scores: Array,
        limit: int,
        threshold: float | None,
        suppresses: Callable[[Array], Array],
        sigma: float = 0,
    ) -> dict[int, float]:
        """The chosen boxes with their scores, best first. Of equal scores, the earlier wins."""
        left = np.arange(scores.size) if threshold is None else np.flatnonzero(scores > threshold)
        scores = scores[left]
        chosen: dict[int, float] = {}
        while left.size and len(chosen) < limit:
            best = int(scores.argmax())
            chosen[int(left[best])] = float(scores[best])
            overlaps = self.overlaps(left[best], left)
            stays = ~suppresses(overlaps)
            stays[best] = False
            if sigma > 0:
                scores = scores * np.exp(-0.5 / sigma * overlaps**2)
                stays &= scores > threshold
            left, scores = left[stays], scores[stays]
        return chosen


def _read_overlap_threshold(tensor: Tensor) -> float:
    threshold = float(read_scalar(tensor, "the IoU threshold"))
    check(0 <= threshold <= 1, f"the IoU threshold {threshold} is not from 0 to 1")
    return threshold


@dataclass(frozen=True)
class NonMaxSuppressionParams:
    # Whether a box is its centre and its size, not two corners.
    center_point_box: bool = False


class NonMaxSuppression(Kernel[NonMaxSuppressionParams]):
    """Choose boxes for each image and class, as rows of (image, class, box).

    A box is dropped if it overlaps a chosen one by more than the threshold.
    """

    takes = Arity(2, optional=3)
    types = FLOATS
    traits = Trait.DECIDES
    domains = {2: Within(1, 5), 3: Within(0.2, 0.8)}

    def configure(self) -> None:
        boxes, scores, limit, overlap, score = self.inputs
        self.check_type(boxes)
        check_same_type(boxes, scores, overlap, score)
        check_rank(scores, 3, "the scores")
        check_shape(boxes, (scores.shape[0], scores.shape[2], 4), "the boxes")
        self._limit = 0 if limit.is_omitted else read_int(limit, "the number of boxes")
        self._overlap = 0 if overlap.is_omitted else _read_overlap_threshold(overlap)
        self._score = None if score.is_omitted else read_scalar(score, "the score threshold")
        self.output.resize((None, 3), DataType.INT64)

    def execute(self) -> None:
        rows = []
        for image, scores in enumerate(widen(self.inputs[1].data)):
            first, second = np.hsplit(widen(self.inputs[0].data[image]), 2)
            if self.params.center_point_box:
                first, second = first - second / 2, first + second / 2
            boxes = _Boxes(first, second)
            for label, row in enumerate(scores):
                chosen = boxes.select(row, self._limit, self._score, lambda x: x > self._overlap)
                rows += [(image, label, box) for box in chosen]
        self.output.write(np.array(rows, np.int64).reshape(-1, 3))


class PaddedNonMaxSuppression(Kernel[None]):
    """TensorFlow's form, for one image and class: the chosen boxes, padded, and their number.

    A box is dropped if its overlap with a chosen one reaches the threshold. Given a sigma, lesser
    overlaps lower its score, and the chosen scores are the second of three results.
    """

    takes = Arity(5, optional=1)
    gives = Arity(2, variadic=True)
    types = FLOATS
    domains = {2: Within(1, 5), 3: Within(0.2, 0.8), 5: Within(0, 0.5)}

    def configure(self) -> None:
        boxes, scores, limit, overlap, score, sigma = self.inputs
        self.check_type(boxes)
        check_same_type(boxes, scores, overlap, score, sigma)
        check_rank(scores, 1, "the scores")
        check_shape(boxes, (scores.size, 4), "the boxes")
        count = 2 if sigma.is_omitted else 3
        check(len(self.outputs) == count, f"takes {count} outputs, not {len(self.outputs)}")
        self._limit = read_int(limit, "the number of boxes")
        check(self._limit >= 0, f"the number of boxes is {self._limit}")
        self._overlap = _read_overlap_threshold(overlap)
        self._score = read_scalar(score, "the score threshold")
        self._sigma = 0 if sigma.is_omitted else read_scalar(sigma, "sigma")
        check(self._sigma >= 0, f"sigma is {self._sigma}")
        self.output.resize((self._limit,), DataType.INT32)
        if not sigma.is_omitted:
            self.outputs[1].resize((self._limit,), scores.element_type)
        self.outputs[-1].resize((), DataType.INT32)

    def execute(self) -> None:
        corners, scores = (widen(operand.data) for operand in self.inputs[:2])
        chosen = _Boxes(*np.hsplit(corners, 2)).select(
            scores, self._limit, self._score, lambda x: x >= self._overlap, self._sigma
        )
        if len(set(chosen.values())) < len(chosen):
            self.context.warn("chose boxes with equal scores, which LiteRT may order otherwise")
        results = np.array(list(chosen)), np.array(list(chosen.values()))
        for output, values in zip(self.outputs[:-1], results):
            output.write_rounded(np.pad(values, (0, self._limit - len(chosen))))
        self.outputs[-1].write(np.int32(len(chosen)))
