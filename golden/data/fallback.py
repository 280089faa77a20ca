"""Many models declare axes as open, and then take one size only: a batch of 1, or 3,000 frames."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from luci_interp.core import LuciError, Model
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.opening import Inputs, open_samples
from luci_interp.golden.data.ports import ports_of
from luci_interp.golden.data.samples import DataOptions, Samples
from luci_interp.golden.data.shapes import choose_shapes, has_open_axes
from luci_interp.golden.data.size_search import accepted_shapes
from luci_interp.golden.output.text import listed

Options = TypeVar("Options", bound=DataOptions)
Error = TypeVar("Error", bound=LuciError)

_MOST_NAMED = 5


@dataclass(frozen=True)
class Fallback(Generic[Options]):
    samples: Samples
    warning: str
    # What made the samples.
    options: Options


def retry_at_other_sizes(
    model: Model,
    inputs: Inputs,
    options: Options,
    attempt: Callable[[Samples], object],
    failure: LuciError,
) -> Fallback[Options] | None:
    """After a failure. None if no other sizes help."""
    for other in _alternatives(model, options, inputs is None) if has_open_axes(model) else ():
        with suppress(LuciError):
            samples = open_samples(model, inputs, other)
            attempt(samples)
            arrays = (x for x in samples[0].values if isinstance(x, np.ndarray))
            shapes = listed([format_shape(x.shape) for x in arrays], _MOST_NAMED)
            cause = f"{failure.node}: {failure.cause}" if failure.node else failure.cause
            warning = f"ran with the shapes {shapes}, as the open axes are not free ({cause})"
            return Fallback(samples, warning, other)
    return None


def _alternatives(model: Model, options: Options, is_generated: bool) -> Iterator[Options]:
    """A batch of 1 and the stored sizes; a cache that is not empty; what the operators ask for."""
    yield (stored := replace(options, stored_sizes=True))
    if not is_generated:
        return
    roles = options.roles_in(model)
    if roles.growing and roles.starts_empty:
        yield replace(stored, roles=replace(roles, starts_empty=False))
    if shapes := accepted_shapes(model, stored):
        yield replace(stored, shape=shapes)


def naming_guesses(error: Error, model: Model, options: DataOptions) -> Error:
    """The error of a run on generated inputs, with the sizes that we chose for them."""
    ports = ports_of(model, options)
    guesses = [
        f"{port.name}={'x'.join(map(str, shape))}"
        for port, shape in zip(ports, choose_shapes(model, ports, options.stored_sizes))
        if port.type and not port.type.is_static
    ]
    if guesses:
        error.args = (
            f"{error.cause}; the sizes of open axes were guessed as "
            f"{listed(guesses, _MOST_NAMED)}: give the right ones with --shape",
        )
    return error
