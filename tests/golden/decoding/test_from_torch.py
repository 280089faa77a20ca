"""The small decoder as a torch module, with a cache and without."""

import numpy as np
import pytest

import luci_interp as luci
from tests.golden.decoding.support import WINDOW, blamed, form
from tests.support.decoders import GROUPS, HEADS, LAYERS, SIZE, VOCABULARY, WIDTH, rotary_tables
from tests.support.pairs import weights

torch = pytest.importorskip("torch")
functional = torch.nn.functional


class Llama(torch.nn.Module):
    def __init__(self):
        super().__init__()
        rows = {"q": WIDTH, "k": GROUPS * SIZE, "v": GROUPS * SIZE, "o": WIDTH, "f": WIDTH}
        sizes = {f"{name}{at}": count for name, count in rows.items() for at in range(LAYERS)}
        for name, count in (sizes | {"head": VOCABULARY, "table": VOCABULARY}).items():
            self.register_buffer(name, torch.from_numpy(weights(name, (count, WIDTH))))
        self.register_buffer("turns", torch.from_numpy(np.stack(rotary_tables(1e4))))
        self.eval()

    def dense(self, x, name):
        return functional.linear(x, getattr(self, name))

    def rotated(self, x, positions):
        (a, b), (cos, sin) = x.chunk(2, -1), self.turns[:, positions].unsqueeze(2).unbind()
        return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)

    def run(self, ids, positions, mask, past):
        x, present = 8 * functional.embedding(ids, self.table), []
        behind = positions[:, None, :, None] - torch.arange(mask.shape[1])
        visible = (behind >= 0) & (behind < WINDOW) & mask[:, None, None].bool()
        for at in range(LAYERS):
            normal = functional.layer_norm(x, [WIDTH])
            q, k, v = (
                self.dense(normal, f"{name}{at}").unflatten(2, (-1, SIZE)).transpose(1, 2)
                for name in "qkv"
            )
            q, k = self.rotated(q, positions), self.rotated(k, positions)
            if past:
                k, v = torch.cat([past[2 * at], k], 2), torch.cat([past[2 * at + 1], v], 2)
            present += [k, v]
            k, v = (each.repeat_interleave(HEADS // GROUPS, 1) for each in (k, v))
            shares = torch.where(visible, q @ k.mT / 2, -1e9).softmax(-1)
            x = x + self.dense((shares @ v).transpose(1, 2).flatten(2), f"o{at}")
            x = x + self.dense(x, f"f{at}").tanh()
        return self.dense(x, "head"), *present


class WholeText(Llama):
    def forward(self, idx, use_cache=True):
        positions = torch.arange(idx.shape[1]).expand_as(idx)
        logits, *present = self.run(idx, positions, torch.ones_like(idx), None)
        return (logits, present) if use_cache else logits


class WithCache(Llama):
    def forward(self, ids, mask, positions, past):
        return self.run(ids, positions, mask, past)


def test_a_module_without_a_cache_needs_no_example():
    report = luci.verify(WholeText(), form("fixed", fault="window"))
    assert blamed(report) == ("guilty", WINDOW)
    assert max(each.max_abs_error for each in report.steps[:WINDOW]) < 1e-4
    assert report.findings[0].source_line.startswith("test_from_torch.py")


def test_a_module_with_a_cache_goes_on_from_its_example():
    torch.manual_seed(0)
    ids, past = torch.tensor([[4, 5, 6]]), list(torch.randn(2 * LAYERS, 1, GROUPS, 5, SIZE))
    example = [ids, torch.ones(1, 8, dtype=torch.long), torch.tensor([[5, 6, 7]]), past]
    report = luci.verify(WithCache(), form("fused", fault="window"), [example])
    assert blamed(report) == ("guilty", 3)
