"""What both models are fed, before either has chosen a token."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from luci_interp.core import Array, Model, Value
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.data import Samples
from luci_interp.golden.data.cursor import Cursor, Entry
from luci_interp.golden.data.prompts import Tokenizer
from luci_interp.golden.data.roles import roles_of, table_rows
from luci_interp.loaders import load

# Where no table says how many tokens there are.
_FEW_TOKENS = 10


@dataclass(frozen=True)
class Script:
    """Step 0 takes the prompt, and each later one the token that the reference has chosen."""

    # For the source: the first cache, and the inputs that stay as they are.
    start: list[Value]
    # As [batch, position]. A model that takes no tokens gets one of the samples at each step.
    prompt: Array | None
    samples: Samples
    steps: int
    seed: int
    # Whether other signatures may take the prompt.
    uses_prefill: bool
    # The prompt's, to spell the tokens.
    tokenizer: Tokenizer | None

    def first_sample(self, source: Entry) -> list[Value]:
        """With the prompt, as far as it takes that at once. Given as inputs, it runs this again."""
        if self.prompt is None:
            return self.start
        return Cursor(source, self.start).run(source, self.prompt[:, : source.width]).inputs

    def converted(self, pairing: Pairing, samples: Samples) -> "Script":
        """For the converted model alone, which has these samples."""
        return replace(self, start=pairing.converted_inputs(self.start), samples=samples)


def vocabulary_of(entry: Entry) -> int | None:
    return None if entry.roles.tokens is None else table_rows(entry.model, entry.roles.tokens)


def drawn_tokens(like: Array, count: int, vocabulary: int | None, seed: Sequence[int]) -> Array:
    """So many more of these tokens, or of these embeddings."""
    random, shape = np.random.default_rng(seed), (len(like), count, *like.shape[2:])
    if like.dtype.kind in "iu":
        return random.integers(0, vocabulary or _FEW_TOKENS, shape).astype(like.dtype)
    return np.asarray(random.standard_normal(shape) * like.astype(float).std()).astype(like.dtype)


def decoding_signature(model: Model) -> str | None:
    """Of several that share a cache, the one that gives the logits for the fewest tokens."""
    entries = _signatures(model) if model.signatures[1:] else {}
    decoding = [key for key, each in entries.items() if each.roles.logits is not None]
    key = min(decoding, key=lambda key: entries[key].width or np.inf, default=None)
    return key if key and prefills_of(entries[key]) else None


def prefills_of(main: Entry) -> dict[str, Entry]:
    """The other signatures that fill its cache, and need no other input. The narrowest first."""
    model = main.model
    known = {model.names_of(tensor)[-1] for tensor in model.graph.inputs}
    found = {
        key: each
        for key, each in (_signatures(model) if model.signatures[1:] else {}).items()
        if each.model.entry != model.entry and each.width != 1
        if _cache_of(each).items() <= _cache_of(main).items()
        if all(
            at == each.roles.tokens or at in each.roles.followers or names[-1] in known
            for at, names in enumerate(map(each.model.names_of, each.model.graph.inputs))
        )
    }
    return dict(sorted(found.items(), key=lambda item: item[1].width or np.inf))


def _signatures(model: Model) -> dict[str, Entry]:
    """Those that take tokens and carry a cache."""
    entered = {each.key: load(model, signature=each.key) for each in model.signatures}
    entries = {key: Entry(each, roles_of(each)) for key, each in entered.items()}
    return {k: e for k, e in entries.items() if e.roles.carried and e.roles.tokens is not None}


def _cache_of(entry: Entry) -> dict[str, object]:
    return {name: entry.model.inputs[at].type for at, name in entry.cache_names.items()}
