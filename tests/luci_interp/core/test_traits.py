import numpy as np

import luci_interp as luci
from luci_interp import Trait, kernels
from luci_interp.core.traits import has_trait
from luci_interp.golden.data import open_samples
from luci_interp.loaders import custom
from tests.support.onnx_text import parse


def test_a_kernel_has_its_bases_traits_and_those_that_they_imply():
    assert has_trait(kernels.Relu6, Trait.ELEMENTWISE)
    assert has_trait(kernels.Relu6, Trait.SATURATES)
    assert has_trait(kernels.Flatten, Trait.COPIES | Trait.WEIGHS)
    assert has_trait(kernels.Bernoulli, Trait.RANDOM)
    assert not has_trait(kernels.Transpose, Trait.RESHAPES | Trait.RANDOM)
    assert not has_trait(None, ~Trait(0))


def test_a_custom_kernels_domain_shapes_the_generated_inputs(monkeypatch):
    monkeypatch.setattr(custom, "_KERNELS", {})

    @luci.custom_operator("Pick", domain="local")
    class Pick(kernels.Identity):
        takes = luci.Arity(3)
        domains = {1: luci.Index(table=0), 2: luci.Within(5, 6)}  # noqa: RUF012

    ports = "(float[40] t, int64[500] a, float[50] b) => (float[40] y)"
    _, a, b = open_samples(luci.load(parse(f"g {ports} {{ y = local.Pick(t, a, b) }}")))[0].values
    assert (a.min(), a.max()) == (0, 39)
    assert np.all((b >= 5) & (b <= 6))


def test_reals_on_a_tie_become_the_code_away_from_zero():
    grid = luci.TensorType(luci.DataType.INT8, None, luci.AffineQuantization(0.5, 1))
    assert grid.nearest(np.array([0.25, 1.25, -0.25, 1e9])).tolist() == [2, 4, 0, 127]
