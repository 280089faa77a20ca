"""The commands that change a run: set and unset."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from luci_interp.cli.debug.files import Workplace
from luci_interp.cli.debug.inspection import Inspector, plain
from luci_interp.cli.debug.references import Mention
from luci_interp.cli.debug.value_views import select
from luci_interp.core import Array, InputError, LuciError, Tensor, TensorType, Value
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.fitting import Fitter
from luci_interp.golden.data.ports import Port
from luci_interp.golden.debugger.replay import Edit, Place, is_bypassed
from luci_interp.golden.debugger.session import DebugSession


@dataclass(frozen=True)
class _Target(Port):
    """Lets any tensor be filled as an input is."""

    def __str__(self) -> str:
        return f"{self.name} ({self.container or self.type})"


class Editor:
    def __init__(self, session: DebugSession, inspector: Inspector, workplace: Workplace) -> None:
        self._session, self._inspector, self._workplace = session, inspector, workplace

    def listing(self) -> list[str]:
        lines = [f"{n}  {edit.description}" for n, edit in enumerate(self._session.edits, 1)]
        return lines or ["Nothing is set."]

    def set(self, reference: Mention, source: str) -> Iterator[str]:
        if source == "golden" and not reference.index:
            later = self._inspector.stand_in(reference)
            if later != reference and self._current(reference) is not None:
                yield self._inspector.excuse(reference, later)
                reference = later
        place = self._place_for(reference)
        current = self._current(reference)
        fitter = Fitter(self._workplace.limits)
        value = self._new_value(reference, current, source, fitter)
        yield from (f"warning: {note}" for note in fitter.notes.values())
        is_result = reference.tensor in place.node.writes
        trip = f", visit {place.visit}" if place.node.path else ""
        part = "a part of " if reference.index else ""
        when = f"{'after' if is_result else 'before'} {place.node}{trip}"
        description = f"{part}{reference} is set to {source} {when}"
        bypasses = is_result and (current is None or is_bypassed(self._session.edits, place))
        edit = Edit(place, reference.tensor, value, description, bypasses)
        kept = [e for e in self._session.edits if (e.place, e.tensor) != (place, edit.tensor)]
        self._session.change_edits([*kept, edit])
        yield description

    def unset(self, words: str) -> Iterator[str]:
        edits = list(self._session.edits)
        dropped = [edit for n, edit in enumerate(edits, 1) if words in ("", str(n))]
        if not dropped:
            raise InputError(
                f"there is no change {words}; `set` lists them" if edits else "nothing is set"
            )
        self._session.change_edits([edit for edit in edits if edit not in dropped])
        yield from (f"Undone: {edit.description}" for edit in dropped)

    def _place_for(self, reference: Mention) -> Place:
        """A value still to be read changes now. Any other changes where it arises."""
        scope, stop = reference.scope, self._session.stop
        if scope is not stop.scope:
            raise InputError(f"{reference} is outside this subgraph; `return` from it first")
        graph, tensor = scope.graph, reference.tensor
        producer, readers = graph.producers.get(tensor), graph.readers[tensor]
        is_awaited = tensor in graph.outputs or not all(map(scope.has_run, readers))
        if stop.place and tensor in scope.live and is_awaited:
            return stop.place
        if producer is None and not readers:
            raise InputError(f"no operator reads {reference}")
        first_reader = (node for node, _ in graph.schedule if node in readers)
        return Place(producer or next(first_reader), scope.visit)

    def _current(self, reference: Mention) -> Tensor | None:
        """None for the result of a node that cannot run."""
        try:
            return self._session.fetch(reference.scope, reference.tensor).tensor
        except LuciError as error:
            if error.node is None:
                raise
            return None

    def _new_value(
        self, reference: Mention, current: Tensor | None, source: str, fitter: Fitter
    ) -> Value:
        kind = current.type if current and current.holds_array else reference.info.type
        if source == "golden":
            counterpart = self._inspector.counterpart(reference)
            given: Value = counterpart.stored_as(kind.element_type.numpy if kind else None)
        elif (given := _literal(source)) is None:
            given = self._workplace.read(source, replace(reference.info, type=kind), fitter)
        if reference.index:
            if current is None:
                raise InputError(f"{reference} has no value yet, so it can be set only as a whole")
            return _with_part(reference, plain(current, reference), given, source, fitter)
        if kind is not None and kind.is_static and isinstance(given, np.ndarray) and not given.ndim:
            given = np.broadcast_to(given, tuple(int(size or 0) for size in kind.shape or ()))
        # An operand's shape may be the very reason for a failure, and a result's the fault.
        if kind is not None and (source == "golden" or (current and self._session.stop.failure)):
            kind = replace(kind, shape=None)
        if kind is None and isinstance(given, np.ndarray) and _literal(source) is not None:
            raise InputError(f"the type of {reference} is not known; set it from an .npy file")
        return fitter.value(_target(reference, kind), given, source)


def _target(reference: Mention, kind: TensorType | None) -> _Target:
    return _Target(0, (str(reference),), kind, reference.info.container or "")


def _with_part(
    reference: Mention, current: Tensor, given: Value, source: str, fitter: Fitter
) -> Array:
    """`given` has the shape of the whole tensor, or broadcasts to that of the slice."""
    whole, part = current.data.copy(), np.asarray(given)
    selection = reference.selection(whole.shape)
    if part.shape == whole.shape:
        part = select(part, selection)
    # Fitted as a whole, each element meets its own channel's scale.
    spread = np.zeros(whole.shape, part.dtype) if not part.dtype.hasobject else whole.copy()
    try:
        select(spread, selection)[...] = part
    except ValueError:
        wanted = format_shape(select(whole, selection).shape)
        raise InputError(
            f"{source} is {format_shape(part.shape)}, but the slice is {wanted}"
        ) from None
    fitted = np.asarray(fitter.value(_target(reference, current.type), spread, source))
    select(whole, selection)[...] = select(fitted, selection)
    return whole


def _literal(text: str) -> Array | None:
    """A number or nested lists of numbers. None if it is neither, and so names a file."""
    with suppress(ValueError):
        return np.array(float(text) if not text.lstrip("+-").isdecimal() else int(text))
    if not text.startswith("[") and text.lower() not in ("true", "false"):
        return None
    with suppress(ValueError, RecursionError):
        if (array := np.array(json.loads(text.lower()))).dtype.kind in "biuf":
            return array
    raise InputError(f"{text} is not a list like [[1, 2], [3, 4]]")
