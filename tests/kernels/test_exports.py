import dataclasses
import importlib
import inspect
import pkgutil
import subprocess
import sys
import typing
from collections import Counter

import numpy as np
import pytest

from luci_interp import Kernel, kernels
from tests.support.kernels import run_kernel

# Complete enough to instantiate, but only there to be derived from.
SHARED_BASES = {"Convolving", "GeneralProduct", "MatrixProduct"}


def concrete_kernels():
    modules = [
        importlib.import_module(f"{kernels.__name__}.{module.name}")
        for module in pkgutil.iter_modules(kernels.__path__)
    ]
    return [
        member
        for module in modules
        for name, member in inspect.getmembers(module, inspect.isclass)
        if member.__module__ == module.__name__ and issubclass(member, Kernel)
        if not (name.startswith("_") or name in SHARED_BASES or inspect.isabstract(member))
    ]


def classes_in(annotation):
    """Our classes that a value of this type is made of."""
    for argument in typing.get_args(annotation):
        yield from classes_in(argument)
    if inspect.isclass(annotation) and annotation.__module__.startswith(kernels.__name__):
        yield annotation
        if dataclasses.is_dataclass(annotation) or issubclass(annotation, tuple):
            for field in typing.get_type_hints(annotation).values():
                yield from classes_in(field)


def public_classes():
    """The kernels, and all that their params need."""
    found = set(concrete_kernels())
    for kernel in concrete_kernels():
        for ancestor in kernel.__mro__:
            for base in getattr(ancestor, "__orig_bases__", ()):
                found.update(*map(classes_in, typing.get_args(base)))
    return found


def test_the_package_exports_each_kernel_and_its_params_and_nothing_else():
    assert {getattr(kernels, name) for name in kernels.__all__} == public_classes()


def test_no_two_public_classes_share_a_name():
    counts = Counter(member.__name__ for member in public_classes())
    assert [name for name, count in counts.items() if count > 1] == []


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
        "import sys; from luci_interp.kernels import fixed_point;"
        "sys.exit('luci_interp.kernels.pooling' in sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
