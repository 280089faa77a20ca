import numpy as np

from luci_interp.core import ModelError, UnsupportedError
from luci_interp.kernels.movement import slicing
from luci_interp.kernels.movement.broadcast import BroadcastTo, Tile
from luci_interp.kernels.movement.concat import Concat, ConcatParams, Pack, PackParams
from luci_interp.kernels.movement.depth_space import DepthToSpace, DepthToSpaceParams, SpaceToDepth
from luci_interp.kernels.movement.identity import Identity
from luci_interp.kernels.movement.matrix import MatrixDiag, MatrixSetDiag
from luci_interp.kernels.movement.pad import Dilate, Pad, PadMode, PadParams
from luci_interp.kernels.movement.reshape import Reshape, ReshapeParams, Squeeze, Unsqueeze
from luci_interp.kernels.movement.reverse import Reverse, ReverseSequence, ReverseSequenceParams
from luci_interp.kernels.movement.space_batch import BatchToSpaceND, SpaceToBatchND
from luci_interp.kernels.movement.split import Split, SplitParams, Unpack, UnpackParams
from luci_interp.kernels.movement.transpose import Transpose
from luci_interp.kernels.movement.update_slice import DynamicUpdateSlice
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"BROADCAST_TO": BroadcastTo, "TILE": Tile})
maps_plainly({"MATRIX_DIAG": MatrixDiag, "MATRIX_SET_DIAG": MatrixSetDiag})
maps_plainly({"DILATE": Dilate})
maps_plainly({"EXPAND_DIMS": Unsqueeze})
maps_plainly({"REVERSE_V2": Reverse})
maps_plainly({"SPACE_TO_BATCH_ND": SpaceToBatchND, "BATCH_TO_SPACE_ND": BatchToSpaceND})
maps_plainly({"TRANSPOSE": Transpose})
maps_plainly({"DYNAMIC_UPDATE_SLICE": DynamicUpdateSlice})


@maps("CONCATENATION")
def concatenation(node: CircleNode) -> KernelSpec:
    table = "ConcatenationOptions"
    return KernelSpec(Concat, ConcatParams(node.options(table).axis, node.activation(table)))


@maps("PACK")
def pack(node: CircleNode) -> KernelSpec:
    options = node.options("PackOptions")
    if options.valuesCount != len(node.inputs):
        raise ModelError(f"packs {options.valuesCount} values, but has {len(node.inputs)} inputs")
    return KernelSpec(Pack, PackParams(options.axis))


@maps("DEPTH_TO_SPACE")
def depth_to_space(node: CircleNode) -> KernelSpec:
    return KernelSpec(
        DepthToSpace, DepthToSpaceParams(node.options("DepthToSpaceOptions").blockSize)
    )


@maps("SPACE_TO_DEPTH")
def space_to_depth(node: CircleNode) -> KernelSpec:
    return KernelSpec(
        SpaceToDepth, DepthToSpaceParams(node.options("SpaceToDepthOptions").blockSize)
    )


# Sparse tensors are made dense when they are read.
maps_plainly({"DENSIFY": Identity})


_MIRROR_MODES = {0: PadMode.REFLECT, 1: PadMode.SYMMETRIC}


@maps("PAD", "PADV2")
def pad(node: CircleNode) -> KernelSpec:
    return KernelSpec(Pad, PadParams())


@maps("MIRROR_PAD")
def mirror_pad(node: CircleNode) -> KernelSpec:
    code = node.options("MirrorPadOptions").mode
    if code not in _MIRROR_MODES:
        raise UnsupportedError(f"mode {code} is not supported")
    return KernelSpec(Pad, PadParams(_MIRROR_MODES[code]))


@maps("RESHAPE")
def reshape(node: CircleNode) -> KernelSpec:
    if _has_shape_operand(node):
        return KernelSpec(Reshape, ReshapeParams())
    stored = node.options("ReshapeOptions").newShape
    # Old converters wrote a scalar's shape as [0].
    sizes = [] if stored is None or list(stored) == [0] else stored
    return KernelSpec(Reshape, ReshapeParams(), [node.input(0), np.array(sizes, np.int32)])


def _has_shape_operand(node: CircleNode) -> bool:
    """The option holds the shape unless the second operand is a vector."""
    if node.input(1) is None:
        return False
    declared = node.info(node.input(1)).type
    return declared is None or declared.shape is None or len(declared.shape) == 1


@maps("SQUEEZE")
def squeeze(node: CircleNode) -> KernelSpec:
    stored = node.options("SqueezeOptions").squeezeDims
    axes = None if stored is None or len(stored) == 0 else np.array(stored, np.int32)
    return KernelSpec(Squeeze, operands=[*node.inputs, axes])


@maps("REVERSE_SEQUENCE")
def reverse_sequence(node: CircleNode) -> KernelSpec:
    options = node.options("ReverseSequenceOptions")
    return KernelSpec(ReverseSequence, ReverseSequenceParams(options.batchDim, options.seqDim))


@maps("SLICE")
def slice_by_size(node: CircleNode) -> KernelSpec:
    return KernelSpec(slicing.Slice, slicing.SliceParams(by_size=True))


@maps("STRIDED_SLICE")
def strided_slice(node: CircleNode) -> KernelSpec:
    options = node.options("StridedSliceOptions")
    params = slicing.StridedSliceParams(
        options.beginMask,
        options.endMask,
        options.ellipsisMask,
        options.newAxisMask,
        options.shrinkAxisMask,
        bool(options.offset),
    )
    return KernelSpec(slicing.StridedSlice, params)


def _check_count(node: CircleNode, parts: int) -> None:
    if parts != len(node.outputs):
        raise ModelError(f"makes {parts} parts, but has {len(node.outputs)} outputs")


@maps("SPLIT")
def split(node: CircleNode) -> KernelSpec:
    _check_count(node, node.options("SplitOptions").numSplits)
    return KernelSpec(Split, SplitParams(), [node.input(1), node.input(0)])


@maps("SPLIT_V")
def split_by_sizes(node: CircleNode) -> KernelSpec:
    _check_count(node, node.options("SplitVOptions").numSplits)
    operands = [node.input(0), node.input(2), node.input(1)]
    return KernelSpec(Split, SplitParams(open_size=True), operands)


@maps("UNPACK")
def unpack(node: CircleNode) -> KernelSpec:
    options = node.options("UnpackOptions")
    _check_count(node, options.num)
    return KernelSpec(Unpack, UnpackParams(options.axis))
