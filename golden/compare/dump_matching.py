"""Find by their values which tensors a dump's arrays are, and how their elements lie."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, Trait, Value
from luci_interp.golden.analysis.pairing import find_layout
from luci_interp.golden.numerics.arrangement import Arrangement, ranked
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.numerics.values import are_equal, as_float64, is_float, real_values, rms
from luci_interp.golden.runtimes.dump import Dump
from luci_interp.golden.runtimes.interpreter import InterpreterSession, Written

# Distances, as shares of a tensor's spread: that of rounding, and that of a tensor with a fault.
_NEAR, _RELATED = 0.05, 0.9
_QUANTILES = np.linspace(0.02, 0.98, 25)
# Arrays of one size that are tried for a tensor, and their orders. Then runs that test a guess.
_MOST_RIVALS, _MOST_ORDERS, _MOST_GUESSES = 6, 3, 48


class _Match(NamedTuple):
    distance: float
    tensor: int
    key: str
    arrangement: Arrangement


def match_by_value(dump: Dump, session: InterpreterSession, inputs: Sequence[Value]) -> int:
    """Add to what the dump knows by name. Gives how many arrays have found their tensor so."""
    named = len(dump.keys)
    _Matcher(dump, session, inputs).run()
    return len(dump.keys) - named


class _Matcher:
    """Each run puts the matched arrays in, so that a fault does not spoil the tensors after it."""

    def __init__(self, dump: Dump, session: InterpreterSession, inputs: Sequence[Value]) -> None:
        self._dump, self._session, self._inputs = dump, session, inputs
        self._graph, self._arrays = dump.model.graph, Trace()
        self._unnamed: dict[int, dict[str, Array]] = defaultdict(dict)
        for key in dump.names:
            array = self._arrays[key] = dump.array(key)
            if key in dump.unmatched and _is_numeric(array):
                self._unnamed[array.size][key] = _profile(array)
        self._guesses = _MOST_GUESSES

    def run(self) -> None:
        matches, agreeing = self._look()
        while near := [each for each in _mutual(matches) if each.distance < _NEAR] or self._guess(
            matches, agreeing
        ):
            for match in near:
                self._take(match)
            matches, agreeing = self._look()
        self._forget_copies()

    def _forget_copies(self) -> None:
        """An engine may dump one tensor under two names."""
        dump, arrays = self._dump, self._arrays
        for key in dump.unmatched:
            if any(are_equal([arrays[key]], [arrays[other]]) for other in dump.keys.values()):
                dump.names.remove(key)

    def _take(self, match: _Match) -> None:
        self._dump.keys[match.tensor] = match.key
        self._dump.arrangements[match.tensor] = match.arrangement
        del self._unnamed[np.asarray(self._arrays[match.key]).size][match.key]

    def _guess(self, matches: list[_Match], agreeing: set[int]) -> list[_Match]:
        """An array that is far from its tensor counts if later tensors follow from it."""
        likely = [each for each in _mutual(matches) if each.distance < _RELATED]
        for match in dict.fromkeys((*likely, *matches)):
            self._guesses -= 1
            if self._guesses < 0:
                break
            later, now_agreeing = self._look(match)
            follows = any(each.distance < _NEAR for each in _mutual(later))
            if follows or now_agreeing - agreeing:
                self._guesses += 1
                return [match]
        # Two faults in a row confirm nothing. But a named tensor that differs needs some cause.
        named = self._dump.keys.keys() & self._graph.producers.keys()
        return likely[:1] if named - agreeing - self._dump.arrangements.keys() else []

    def _look(self, guess: _Match | None = None) -> tuple[list[_Match], set[int]]:
        """The pairs that could be made, in the graph's order, and the known tensors that agree."""
        matches: list[_Match] = []
        agreeing: set[int] = set()
        for written in self._session.writes(self._inputs):
            ours, tensor = written.array, written.tensor
            if ours is None or not _is_numeric(ours):
                continue
            if guess and guess.tensor == tensor:
                self._put_in(written, guess)
            elif tensor not in self._dump.keys:
                matches += (
                    m for m in self._rivals(written, ours) if not guess or m.key != guess.key
                )
            elif written.node and (match := self._known(written, ours)):
                agreeing |= {tensor} if match.distance < _NEAR else set()
                self._put_in(written, match)
        return matches, agreeing

    def _rivals(self, written: Written, ours: Array) -> Iterator[_Match]:
        profiles = self._unnamed.get(ours.size, {})
        forms = {False: ours, True: real_values(ours, self._graph.tensors[written.tensor].type)}
        own = [_profile(each) for each in forms.values()] if profiles else []
        alike = sorted(profiles, key=lambda key: min(rms(profiles[key] - each) for each in own))
        for key in alike[:_MOST_RIVALS]:
            yield min(self._ways(written, key, self._orders(written, key)), key=_distance)

    def _known(self, written: Written, ours: Array) -> _Match | None:
        """It keeps its place, but an inner tensor may turn out to lie in another order."""
        dump, tensor, node = self._dump, written.tensor, written.node
        key = dump.keys[tensor]
        stored = np.asarray(self._arrays[key])
        if stored.size != ours.size or not _is_numeric(stored):
            return None
        if tensor in dump.arrangements:
            return next(self._ways(written, key, [dump.arrangements[tensor]]))
        order = find_layout(ours.shape, stored.shape)
        plain = Arrangement(ours.shape, ours.shape, tuple(range(ours.ndim)), stored.shape)
        usual = Arrangement.transposing(ours.shape, order) if order else plain
        # Another order would hide the fault of an operator that only reorders.
        is_bound = tensor in self._graph.outputs or (
            node
            and node.has(Trait.MOVES)
            and ours.shape == stored.shape
            and not self._is_turned(ours)
        )
        best, *others = self._ways(
            written, key, [usual, *([] if is_bound else self._orders(written, key))]
        )
        if best.distance >= _NEAR:
            best = min(
                (best, *(each for each in others if each.distance < _RELATED)), key=_distance
            )
        if tensor not in self._graph.outputs and not best.arrangement.is_identity:
            dump.arrangements[tensor] = best.arrangement
        return best

    def _is_turned(self, ours: Array) -> bool:
        """Whether the dump has other tensors of this rank in another order."""
        known = self._dump.arrangements.values()
        return any(len(each.origin) == ours.ndim and not each.is_reshape for each in known)

    def _orders(self, written: Written, key: str) -> list[Arrangement]:
        found = ranked(*self._alike(written, key))[:_MOST_ORDERS]
        return [arrangement for _, arrangement in found]

    def _ways(self, written: Written, key: str, orders: list[Arrangement]) -> Iterator[_Match]:
        ours, stored = (_tamed(each) for each in self._alike(written, key))
        spread = float(ours.std()) or rms(ours) or 1
        for order in orders:
            yield _Match(rms(order.undo(stored) - ours) / spread, written.tensor, key, order)

    def _alike(self, written: Written, key: str) -> tuple[Array, Array]:
        """A dump may hold the real values of a quantized tensor."""
        ours, stored = np.asarray(written.array), np.asarray(self._arrays[key])
        declared = self._graph.tensors[written.tensor].type
        return real_values(ours, declared) if is_float(stored) else ours, stored

    def _put_in(self, written: Written, match: _Match) -> None:
        ours, declared = np.asarray(written.array), self._graph.tensors[written.tensor].type
        array = match.arrangement.undo(np.asarray(self._arrays[match.key]))
        if declared and declared.is_quantized and is_float(array):
            array = declared.nearest(array)
        if is_float(array) == is_float(ours):
            written.replace(array.astype(ours.dtype))


def _mutual(matches: list[_Match]) -> list[_Match]:
    """Each array with the nearest tensor that no nearer array takes, in the graph's order."""
    chosen: list[_Match] = []
    taken: set[int | str] = set()
    nearest: dict[str, float] = {}
    for match in sorted(matches, key=_distance):
        # An array must not fall back on a worse tensor: its own may have two arrays.
        is_best = match.distance <= nearest.setdefault(match.key, match.distance)
        if is_best and taken.isdisjoint((match.tensor, match.key)):
            taken |= {match.tensor, match.key}
            chosen.append(match)
    return sorted(chosen, key=matches.index)


def _distance(match: _Match) -> float:
    return match.distance


def _is_numeric(array: Array) -> bool:
    return bool(array.size) and not (
        array.dtype.hasobject or DataType.from_numpy(array.dtype).is_complex
    )


def _tamed(array: Array) -> Array:
    return np.asarray(np.nan_to_num(as_float64(array), posinf=1e38, neginf=-1e38))


def _profile(array: Array) -> Array:
    """It is the same in any layout."""
    return np.asarray(np.quantile(_tamed(array), _QUANTILES))
