from collections.abc import Callable, Sequence

import numpy as np

from luci_interp.core import Array, ModelError, UnsupportedError
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.movement import depth_space
from luci_interp.kernels.movement.broadcast import Expand, Tile
from luci_interp.kernels.movement.concat import (
    Concat,
    ConcatParams,
    QLinearConcat,
    QLinearConcatParams,
)
from luci_interp.kernels.movement.identity import Identity
from luci_interp.kernels.movement.matrix import EyeLike, EyeLikeParams, Trilu, TriluParams
from luci_interp.kernels.movement.pad import (
    CenterCropPad,
    CenterCropPadParams,
    Pad,
    PadMode,
    PadParams,
)
from luci_interp.kernels.movement.reshape import (
    Flatten,
    FlattenParams,
    Reshape,
    ReshapeParams,
    Squeeze,
    Unsqueeze,
)
from luci_interp.kernels.movement.reverse import ReverseSequence, ReverseSequenceParams
from luci_interp.kernels.movement.slicing import Slice, SliceParams
from luci_interp.kernels.movement.split import Split, SplitParams
from luci_interp.kernels.movement.transpose import Transpose
from luci_interp.kernels.movement.update_slice import CacheMode, TensorScatter, TensorScatterParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec, Operand

maps_plainly({"Expand": Expand}, since=8)
maps_plainly({"Tile": Tile}, since=6)


@maps("Concat", since=4)
def concat(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Concat, ConcatParams(node.int("axis")))


@maps("QLinearConcat", domain=MICROSOFT)
def qlinear_concat(node: OnnxNode) -> KernelSpec:
    return KernelSpec(QLinearConcat, QLinearConcatParams(node.int("axis")))


def _params(node: OnnxNode) -> depth_space.DepthToSpaceParams:
    mode = node.choice("mode", depth_space.BlockOrder, "DCR")
    return depth_space.DepthToSpaceParams(node.int("blocksize"), Layout.CHANNELS_FIRST, mode)


@maps("DepthToSpace")
def depth_to_space(node: OnnxNode) -> KernelSpec:
    return KernelSpec(depth_space.DepthToSpace, _params(node))


@maps("SpaceToDepth")
def space_to_depth(node: OnnxNode) -> KernelSpec:
    return KernelSpec(depth_space.SpaceToDepth, _params(node))


maps_plainly({"Identity": Identity})

_CONSTANT_FORMS: dict[str, Callable[[OnnxNode, str], Array]] = {
    "value": OnnxNode.tensor,
    "sparse_value": OnnxNode.sparse_tensor,
    "value_float": lambda node, name: np.array(node.float(name), np.float32),
    "value_floats": lambda node, name: np.array(node.floats(name), np.float32),
    "value_int": lambda node, name: np.array(node.int(name), np.int64),
    "value_ints": lambda node, name: np.array(node.ints(name), np.int64),
    "value_string": lambda node, name: np.array(node.text(name), object),
    "value_strings": lambda node, name: np.array(node.texts(name), object),
}


@maps("Constant")
def constant(node: OnnxNode) -> KernelSpec:
    values = [read(node, name) for name, read in _CONSTANT_FORMS.items() if node.has(name)]
    if len(values) != 1:
        raise ModelError(f"must have one value attribute, not {len(values)}")
    return KernelSpec(Identity, operands=values)


@maps("Trilu", since=14)
def trilu(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Trilu, TriluParams(node.flag("upper")))


@maps("EyeLike", since=9)
def eye_like(node: OnnxNode) -> KernelSpec:
    output_type = node.element_type("dtype") if node.has("dtype") else None
    return KernelSpec(EyeLike, EyeLikeParams(node.int("k"), output_type))


def _mode(node: OnnxNode) -> PadMode:
    mode = node.choice("mode", PadMode)
    if mode is PadMode.SYMMETRIC:
        raise UnsupportedError(f"mode '{mode}' is not one of ONNX's")
    return mode


@maps("Pad", since=2)
def pad_by_attributes(node: OnnxNode) -> KernelSpec:
    pads = np.array(node.ints("pads"), np.int64)
    return KernelSpec(Pad, PadParams(_mode(node), node.float("value")), [*node.inputs, pads])


@maps("Pad", since=11)
def pad(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Pad, PadParams(_mode(node)))


@maps("CenterCropPad", since=18)
def center_crop_pad(node: OnnxNode) -> KernelSpec:
    axes = node.ints("axes") if node.has("axes") else None
    return KernelSpec(CenterCropPad, CenterCropPadParams(axes))


maps_plainly({"Squeeze": Squeeze, "Unsqueeze": Unsqueeze}, since=13)


@maps("Reshape", since=5)
def reshape(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Reshape, ReshapeParams(node.flag("allowzero", False)))


@maps("Flatten")
def flatten(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Flatten, FlattenParams(node.int("axis")))


@maps("Squeeze")
def squeeze_by_attribute(node: OnnxNode) -> KernelSpec:
    axes = node.ints("axes", ())
    return KernelSpec(Squeeze, operands=[*node.inputs, np.array(axes, np.int64) if axes else None])


@maps("Unsqueeze")
def unsqueeze_by_attribute(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Unsqueeze, operands=[*node.inputs, np.array(node.ints("axes"), np.int64)])


@maps("ReverseSequence", since=10)
def reverse_sequence(node: OnnxNode) -> KernelSpec:
    params = ReverseSequenceParams(node.int("batch_axis"), node.int("time_axis"))
    for name, axis in (("batch_axis", params.batch_axis), ("time_axis", params.time_axis)):
        if axis not in (0, 1):
            raise ModelError(f"{name} must be 0 or 1, not {axis}")
    return KernelSpec(ReverseSequence, params)


@maps("Slice")
def slice_by_attributes(node: OnnxNode) -> KernelSpec:
    names = ("starts", "ends", "axes") if node.has("axes") else ("starts", "ends")
    bounds = [np.array(node.ints(name), np.int64) for name in names]
    return KernelSpec(Slice, SliceParams(), [*node.inputs, *bounds])


@maps("Slice", since=10)
def slice_by_inputs(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Slice, SliceParams())


def _split(node: OnnxNode, sizes: Sequence[Operand], params: SplitParams) -> KernelSpec:
    return KernelSpec(Split, params, [node.input(0), np.array(node.int("axis"), np.int64), *sizes])


@maps("Split", since=2)
def split_by_attribute(node: OnnxNode) -> KernelSpec:
    sizes = node.ints("split", ())
    return _split(node, [np.array(sizes, np.int64)] if sizes else [], SplitParams())


@maps("Split", since=13)
def split(node: OnnxNode) -> KernelSpec:
    uneven = node.has("num_outputs")
    if uneven and node.input(1) is not None:
        raise ModelError("has both sizes and num_outputs")
    if uneven and node.int("num_outputs") != node.output_count:
        raise ModelError(f"num_outputs is {node.int('num_outputs')}, not {node.output_count}")
    return _split(node, node.inputs[1:], SplitParams(uneven))


@maps("Transpose")
def transpose(node: OnnxNode) -> KernelSpec:
    permutation = np.array(node.ints("perm"), np.int64) if node.has("perm") else None
    return KernelSpec(Transpose, operands=[*node.inputs, permutation])


@maps("TensorScatter", since=24)
def tensor_scatter(node: OnnxNode) -> KernelSpec:
    params = TensorScatterParams(node.int("axis"), node.choice("mode", CacheMode))
    return KernelSpec(TensorScatter, params)
