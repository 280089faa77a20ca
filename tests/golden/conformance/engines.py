"""Engines with one planted fault each, of the kinds that vector code and fusion bring."""

import numpy as np

from luci_interp.core import Trait
from luci_interp.golden.conformance.runner import Plan, run_cases
from luci_interp.golden.runtimes.base import Runtime
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.loaders import FORMATS

BLOCK = 16


class Engine(Runtime):
    """Calls `before(frame, node)` and `after(frame, node)` around each operator."""

    name, formats = "engine", tuple(FORMATS)

    def __init__(self, before=None, after=None, is_optimized=False):
        self.hooks, self.is_optimized = {False: before, True: after}, is_optimized

    def version(self):
        return "1"

    def open(self, model, wanted, settings):
        session = InterpreterSession(model, wanted, settings)

        def run(inputs):
            results = {}
            for frame, node, _, has_run in session.events(inputs):
                if node and self.hooks[has_run]:
                    self.hooks[has_run](frame, node)
                if node and has_run:
                    results |= {tensor: frame.tensor(tensor).value for tensor in node.writes}
            return [results[tensor] for tensor in wanted]

        session.run = run
        return session


def failing(engine, cases):
    results = [result for each in run_cases(Plan([(engine, [])]), cases) for result in each]
    assert {result.verdict for result in results} <= {"pass", "fail"}, results
    return {result.name for result in results if result.verdict == "fail"}


def clear_tail(frame, tensor, axis):
    """What lies after the last full block, if there is one. No axis means the flat order."""
    values = frame.tensor(tensor).data.copy()
    view = values.reshape(-1) if axis is None else np.moveaxis(values, axis, 0)
    if len(view) > BLOCK:
        view[len(view) // BLOCK * BLOCK :] = 0
        frame.overwrite(tensor, values)


def drop_bias_tail(frame, node):
    if node.has(Trait.WEIGHS) and node.operands[2:] and node.operands[2] is not None:
        clear_tail(frame, node.operands[2], None)


def skip_inner_tail(frame, node):
    if node.has(Trait.CONTRACTS):
        clear_tail(frame, node.operands[0], 1 if node.operator == "Conv" else -1)


def skip_last_columns(frame, node):
    if node.has(Trait.CONVOLVES):
        clear_tail(frame, node.writes[0], 3 if node.operator == "Conv" else 2)


def skip_last_elements(frame, node):
    clear_tail(frame, node.writes[0], None)


def pad_wrong_side(frame, node):
    """Only where the window that reads it has absorbed the padding."""
    if node.has(Trait.PADS) and frame.graph.readers[node.writes[0]]:
        pads = frame.tensor(node.operands[1]).data
        swapped = pads[:, ::-1] if pads.ndim == 2 else np.roll(pads, len(pads) // 2)
        frame.overwrite(node.operands[1], swapped.copy())


def fold_norm_without_bias(frame, node):
    readers = frame.graph.readers[node.writes[0]]
    if node.has(Trait.CONVOLVES) and [each.operator for each in readers] == ["BatchNormalization"]:
        frame.overwrite(node.operands[2], np.zeros_like(frame.tensor(node.operands[2]).data))


def move_codes(steps):
    def after(frame, node):
        values = frame.tensor(node.writes[0]).data
        if values.dtype == np.int8:
            moved = np.clip(values.astype(int) + steps, -128, 127)
            frame.overwrite(node.writes[0], moved.astype(np.int8))

    return after
