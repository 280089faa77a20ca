"""Many models declare an open batch axis, then reshape to a batch of 1."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import LuciError, Model
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.opening import Inputs, open_samples
from luci_interp.golden.data.samples import DataOptions, Samples
from luci_interp.golden.data.shapes import has_open_axes


class Fallback(NamedTuple):
    samples: Samples
    warning: str


def retry_at_stored_sizes(
    model: Model,
    inputs: Inputs,
    options: DataOptions,
    attempt: Callable[[Samples], object],
    failure: LuciError,
) -> Fallback | None:
    """After a failure, attempt a batch of 1 and the stored sizes. None if that does not help."""
    if not has_open_axes(model):
        return None
    stored = replace(options, stored_sizes=True)
    try:
        samples = open_samples(model, inputs, stored)
        attempt(samples)
    except LuciError:
        return None
    arrays = (x for x in samples[0].values if isinstance(x, np.ndarray))
    shapes = ", ".join(format_shape(x.shape) for x in arrays)
    cause = f"{failure.node}: {failure.cause}" if failure.node else failure.cause
    warning = f"ran with the shapes {shapes}, as the open axes are not free ({cause})"
    return Fallback(samples, warning)
