"""Engines to pass as `backend=`, and a network for them to get wrong."""

import os
import time

import numpy as np
import onnx

from scripts.faulty_engine import open_session, planted
from tests.support.oracles import in_litert
from tests.support.pairs import graph

# Operators 0 to 9.
_BODY = """a = Conv<pads=[1,1,1,1]>(x, w1, b1)  b = Relu(a)
    c = Conv<pads=[1,1,1,1]>(b, w2, b2)  d = Sigmoid(c)
    e = Conv(d, w3, b3)  f = Add(e, b)  g = GlobalAveragePool(f)  h = Flatten(g)
    i = MatMul(h, w4)  y = Softmax(i)"""


def network():
    filters = {"w1": (16, 3, 3, 3), "w2": (20, 16, 3, 3), "w3": (16, 20, 1, 1), "w4": (16, 5)}
    biases = {"b1": (16,), "b2": (20,), "b3": (16,)}
    return graph("(float[1,3,6,6] x) => (float[1,5] y)", _BODY, **filters, **biases)


def proto_of(model):
    origin = model.origin
    return onnx.load_from_string(origin if isinstance(origin, bytes) else origin.read_bytes())


class Engine:
    """Optimized onnxruntime with a fault of scripts/faulty_engine.py, in this process."""

    name, formats, version = "engine", ("onnx",), "1.0"

    def __init__(self, *faults):
        self.faults, self.opened = faults, 0

    def __reduce__(self):
        raise TypeError("it stays in this process")

    def open(self, model):
        self.opened += 1
        proto = proto_of(model)
        for fault in self.faults:
            proto = planted(proto, fault)
        return _Session(open_session(proto), model)


class _Session:
    def __init__(self, session, model):
        self._session, self._names = session, [each.name for each in model.inputs]

    def run(self, inputs):
        return self._session.run(None, dict(zip(self._names, inputs)))


class Breaking:
    """Crashes or hangs on a Sigmoid. It pickles, so it runs in a child process."""

    def __init__(self, hangs):
        self.hangs = hangs

    def open(self, model):
        if any(node.operator == "Sigmoid" for node in model.nodes):
            time.sleep(60) if self.hangs else os.abort()
        return Engine().open(model)


class BiasTail:
    """What a package would register."""

    def open(self, model):
        return Engine("bias_tail").open(model)


class Altering:
    """LiteRT, with `alter(operator, result, step)` applied to what each operator gives out."""

    def __init__(self, alter):
        self._alter = lambda *given: alter(*given)

    def open(self, model):
        return _Altered(model, self._alter)


class _Altered:
    def __init__(self, model, alter):
        self._session, self._alter, self._step = in_litert(model), alter, 0
        self._nodes = [model.graph.producers[tensor] for tensor in model.graph.outputs]

    def run(self, inputs):
        results, self._step = self._session.run(inputs), self._step + 1
        pairs = zip(self._nodes, results)
        return [self._alter(node, np.asarray(each), self._step - 1) for node, each in pairs]
