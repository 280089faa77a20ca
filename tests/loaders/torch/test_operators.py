"""Each mapping against torch. A graph of one node is built by hand, as exporting is slow."""

import math
import operator
import os
import warnings

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed
from torch.utils import _pytree as pytree

from luci_interp import Interpreter, Model
from luci_interp.core import TensorInfo
from luci_interp.core.feeds import as_array
from luci_interp.loaders.torch.graph import GraphReader
from luci_interp.loaders.torch.registry import table
from luci_interp.loaders.torch.running import as_reference
from luci_interp.loaders.torch.tensors import type_of
from tests.loaders.torch.cases import CASES, UNDEFINED, Draw

COUNT = int(os.environ.get("LUCI_INTERP_TORCH_CASES", 25))
# By the narrowest float among the operands and results.
TOLERANCES = {
    torch.bfloat16: 2**-6,
    torch.float16: 2**-9,
    torch.float32: 1e-5,
    torch.complex64: 1e-5,
    torch.float64: 1e-12,
    torch.complex128: 1e-12,
}
# Their other results are not mapped.
FIRST_RESULT_ONLY = ("_embedding_bag", "_no_training", "adaptive_max_pool")
WITHOUT_RESULTS = ("_assert", "sym_constrain")


def target_of(name):
    namespace, packet, *overload = name.split(".")
    if namespace == "python":
        return next(getattr(m, packet) for m in (operator, math, torch) if hasattr(m, packet))
    return getattr(getattr(getattr(torch.ops, namespace), packet), *overload or ["default"])


def one_node_model(target, args, kwargs, expected, feeds_numbers):
    graph, fed = torch.fx.Graph(), {}

    def placeholder(value):
        if not (feeds_numbers or isinstance(value, torch.Tensor)):
            return value
        fed[node := graph.placeholder(f"x{len(fed)}")] = value
        return node

    node = graph.call_function(target, pytree.tree_map(placeholder, args), kwargs)
    node.meta["val"] = expected
    parts = range(len(expected)) if isinstance(expected, list | tuple) else ()
    graph.output([graph.call_function(operator.getitem, (node, at)) for at in parts] or [node])
    graphs = []
    reader = GraphReader(type("Holder", (), {"graph": graph}), graphs)
    for each, value in fed.items():
        reader.values[each] = reader.add_tensor(TensorInfo(each.name, type_of(value)), value)
    inputs = [each.index for each in reader.values.values()]
    reader.finish(inputs, [each.index for each in reader.read_nodes()])
    return Model("pt2", tuple(graphs), b""), list(fed.values())


def legal_cases(name, rng):
    draw, found = Draw(rng), 0
    for _ in range(40 * COUNT):
        try:
            with warnings.catch_warnings(action="ignore"), as_reference(0):
                args, kwargs = CASES[name](draw)
                expected = target_of(name)(*args, **kwargs)
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError, AssertionError):
            continue
        yield args, kwargs, expected[:1] if any(p in name for p in FIRST_RESULT_ONLY) else expected
        if (found := found + 1) == COUNT:
            return
    pytest.fail(f"torch took only {found} cases")


def assert_close(actual, expected, tolerance):
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
    else:
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        actual, expected = actual.astype(wide), expected.astype(wide)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        np.testing.assert_allclose(actual, expected, tolerance, tolerance * min(scale, 8))


@pytest.mark.parametrize("name", sorted(CASES))
def test_a_mapping_agrees_with_torch(name, rng):
    for args, kwargs, expected in legal_cases(name, rng):
        model, feed = one_node_model(target_of(name), args, kwargs, expected, "python" in name)
        results = pytree.tree_leaves(expected)
        tensors = [x for x in (*feed, *results) if isinstance(x, torch.Tensor)]
        tolerance = max((TOLERANCES.get(x.dtype, 0) for x in tensors), default=1e-12)
        try:
            for actual, wanted in zip(
                Interpreter(model).run(feed), map(as_array, results), strict=True
            ):
                assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
                if name.removeprefix("aten.") not in UNDEFINED.split():
                    assert_close(actual, wanted, tolerance)
        except Exception as error:
            error.add_note(f"{name} of {args} with {kwargs}")
            raise


def test_every_mapping_with_a_result_has_cases():
    assert {name for name in table() if not any(p in name for p in WITHOUT_RESULTS)} == set(CASES)
