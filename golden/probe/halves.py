"""Look for ordinary inputs on which a float16 model loses the signal, such as large positions."""

import itertools
from collections.abc import Sequence

from luci_interp.core import Trait, Value
from luci_interp.golden.probe.base import Base, Witness
from luci_interp.golden.probe.candidates import Candidates
from luci_interp.golden.probe.ordinary import Nature, Span, ordinary_spans
from luci_interp.golden.probe.referee import Referee

_LEAST_SPREAD = 0.1


def noisy_in_float16(base: Base, referee: Referee) -> Witness | None:
    if not base.is_held_to_float16:
        return None
    spans, sample = ordinary_spans(base), base.samples[0].values
    noisy = (
        witness
        for each in Candidates(spans, sample, base.comparison.settings.seed).ordinary()
        if _keeps_spread(spans, sample, each.inputs)
        if (witness := referee.confirm_noise(each.description, each.inputs))
    )
    # One input may happen to tie two scores that the model picks between.
    needed = 1 + any(node.has(Trait.RANKS) for node in base.comparison.source.all_nodes())
    found = list(itertools.islice(noisy, needed))
    return found[0] if len(found) == needed else None


def _keeps_spread(spans: Sequence[Span], sample: Sequence[Value], inputs: Sequence[Value]) -> bool:
    """Of values that are all but equal, a normalization makes noise in any right model."""
    return all(
        span.real(new).std() >= _LEAST_SPREAD * span.real(old).std()
        for span, old, new in zip(spans, sample, inputs)
        if span.nature is Nature.REAL
    )
