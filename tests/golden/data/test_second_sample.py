import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import graph


@pytest.mark.parametrize("seed", range(3))
def test_one_input_from_any_seed_is_enough(seed):
    def model(operator):
        return graph("(float[2,8] x) => (float[2,8] y)", f"y = {operator}(x)")

    inputs = [[np.random.default_rng(seed).standard_normal((2, 8)).astype(np.float32)]]
    assert luci.verify(model("Neg"), model("Neg"), inputs).verdict == "pass"
    assert luci.verify(model("Neg"), model("Abs"), inputs).verdict == "fail"


@pytest.mark.parametrize("index", range(3))
def test_one_index_of_few_is_enough(index):
    model = graph("(int64 x) => (float[4] y)", "y = Gather(t, x)", t=(3, 4))
    assert luci.verify(model, model, [[np.array(index)]]).verdict == "pass"
