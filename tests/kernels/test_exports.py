import importlib
import inspect
import pkgutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from luci_interp import Kernel, kernels
from luci_interp.kernels import movement
from luci_interp.kernels.exports import exports_of
from tests.support.kernels import run_kernel


def test_no_two_public_classes_share_a_name():
    families = [m.name for m in pkgutil.iter_modules(kernels.__path__) if m.ispkg]
    modules = [importlib.import_module(f"{kernels.__name__}.{name}") for name in families]
    classes = {getattr(module, name) for module in modules for name in module.__all__}
    assert [name for name, n in Counter(each.__name__ for each in classes).items() if n > 1] == []


def test_a_family_exports_its_own_kernels_and_their_params():
    assert {"Pad", "PadParams", "PadMode"} <= set(movement.__all__)
    assert not {"Conv", "Kernel", "Tensor"} & set(movement.__all__)


def test_bases_and_helpers_are_not_exported():
    assert not {"Convolving", "MatrixProduct", "Unary", "Recipe", "Slide"} & set(kernels.__all__)
    exported = (getattr(kernels, name) for name in kernels.__all__)
    assert not any(issubclass(each, Kernel) and inspect.isabstract(each) for each in exported)


def test_a_kernel_in_a_new_file_is_exported_with_no_further_step(tmp_path, monkeypatch):
    (tmp_path / "family").mkdir()
    (tmp_path / "family/__init__.py").touch()
    source = "from luci_interp.kernels import Pad\nclass Frame(Pad): pass"
    (tmp_path / "family/frame.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert exports_of("family")[1]() == ["Frame", "PadMode", "PadParams"]


def test_a_kernel_runs_with_the_exported_names_alone():
    from luci_interp.kernels import Layout, MaxPool, MaxPoolParams, Window

    params = MaxPoolParams((2,), Window(strides=(2,)), Layout.CHANNELS_FIRST)
    pooled = run_kernel(MaxPool, np.float32([[[1, 3, 2, 0]]]), params=params)
    assert pooled.tolist() == [[[3, 2]]]


def test_names_are_listed_for_completion():
    assert "Conv" in dir(kernels)


@pytest.mark.parametrize("name", ["Convolve", "no_such_module"])
def test_an_unknown_name_is_an_attribute_error(name):
    with pytest.raises(AttributeError, match=name):
        getattr(kernels, name)


def test_one_module_loads_without_the_others():
    program = (
        "import sys; from luci_interp.kernels.common import fixed_point;"
        "sys.exit('luci_interp.kernels.reduction.pooling' in sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
