from luci_interp import Kernel
from luci_interp.golden import roles
from luci_interp.loaders.circle import registry as circle
from luci_interp.loaders.onnx import registry as onnx


def test_every_name_in_a_role_is_a_kernel():
    circle.table(), onnx.table()
    kernels = [Kernel]
    for kernel in kernels:
        kernels += kernel.__subclasses__()
    named = set().union(*(each for each in vars(roles).values() if isinstance(each, frozenset)))
    assert named - {kernel.__name__ for kernel in kernels} == set()
