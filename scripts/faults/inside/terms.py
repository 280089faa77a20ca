"""What the shells of both formats share, so that two enclosed models are still a pair."""

import numpy as np

import luci_interp
from luci_interp.core import Array

FLAG = "enabled"
TRIPS, FACTOR = 3, -0.8


def blank_outputs(data: bytes) -> list[Array]:
    """Real zeros, in the shapes and types that a run gives."""
    model = luci_interp.load(data)
    shapes = ([n if isinstance(n, int) else 1 for n in each.type.shape] for each in model.inputs)
    inputs = [np.ones(shape, x.type.element_type.numpy) for x, shape in zip(model.inputs, shapes)]
    results = luci_interp.Interpreter(model).run(inputs)
    return [info.type.nearest(np.zeros(y.shape)) for info, y in zip(model.outputs, results)]
