"""A random one-operator model of nearly every builtin, for any element type."""

import numpy as np

from luci_interp import AffineQuantization
from tests.support.circle_models import Operand, circle_operator, constant, result
from tests.support.kernels import random_array
from tests.support.spatial import random_quantization

_UNARY = """ABS CEIL COS DENSIFY ELU FLOOR GELU HARD_SWISH NEG RELU RELU6 RELU_0_TO_1
    RELU_N1_TO_1 ROUND SIGN SIN SQUARE ZEROS_LIKE QUANTIZE MATRIX_DIAG"""
_BINARY = "ADD ADD_N ATAN2 BITWISE_XOR MUL PRELU RIGHT_SHIFT SQUARED_DIFFERENCE SUB"
_COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
_REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD"
_UNSORTED = "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN"


def _ints(*values):
    return constant(np.int32(values))


class Sampler:
    """Data operands have one type. Those that an operator only moves share their quantization."""

    def __init__(self, rng, dtype):
        self.rng, self.dtype = rng, dtype
        self.shared = self.quantization()

    def quantization(self):
        return random_quantization(self.rng, self.dtype)

    def moved(self, *shape):
        return Operand(random_array(self.rng, shape, self.dtype), self.shared)

    def scaled(self, *shape):
        return self.moved(*shape)._replace(quantization=self.quantization())

    def positive(self, *shape):
        codes = np.abs(self.moved(*shape).array // 2) + 1
        return Operand(codes.astype(self.dtype), self.shared and AffineQuantization(0.25, 0))

    def spanning(self, span, x):
        """The same codes, with a scale that makes the type's range this wide."""
        if x.quantization is None:
            return x
        scale = span / 256**x.array.itemsize
        return x._replace(quantization=AffineQuantization(scale, x.quantization.zero_point))

    def fixed(self, span, position):
        """A result whose codes cover `span`, with zero at this part of the way up them."""
        if self.shared is None:
            return result(self.dtype)
        info = np.iinfo(self.dtype)
        if self.dtype == np.int16:
            return result(self.dtype, (), AffineQuantization(2**-15, 0))
        zero_point = min(info.max, info.min + int(256 * position))
        return result(self.dtype, (), AffineQuantization(span / 256, zero_point))

    def size(self, least=1, most=4):
        return int(self.rng.integers(least, most, endpoint=True))

    def flag(self):
        return bool(self.size(0, 1))

    def indices(self, bound, *shape):
        return self.rng.integers(0, bound, shape, dtype=np.int32)

    def model(self, operator):
        inputs, outputs, *options = self.samples()[operator]
        options = (f"{options[0]}Options", options[1]) if options else None
        # LiteRT knows no first version of BROADCAST_TO.
        version = 2 if operator == "BROADCAST_TO" else 1
        return circle_operator(operator, inputs, outputs, options, version)

    def samples(self):
        """By operator: its inputs and outputs, then its options' table and their fields."""
        return self._computing() | self._moving() | self._indexing()

    def _computing(self):
        shape = (self.size(), 2 * self.size(), 2 * self.size(), self.size(2))
        x, other, image = self.scaled(*shape), self.scaled(*shape), self.moved(*shape)
        y, same = [result(self.dtype, (), self.quantization())], [self.like()]
        positive, axis = self.positive(*shape), _ints(self.size(0, 3))
        two = positive._replace(array=np.full(1, 2, self.dtype))
        window = {"padding": self.size(0, 1), "fusedActivationFunction": self.size(0, 3)}
        window |= {name: self.size(1, 2) for name in ("strideH", "strideW")}
        window |= {name: self.size(1, 2) for name in ("filterHeight", "filterWidth")}
        sizes = _ints(self.size(1, 9), self.size(1, 9))
        resizing = {str(self.rng.choice(["alignCorners", "halfPixelCenters"])): self.flag()}
        keeps = {"keepDims": self.flag()}
        sums = {"exclusive": self.flag(), "reverse": self.flag()}
        response = {"radius": self.size(), "bias": 1, "alpha": 0.1, "beta": 0.5}
        return {
            **dict.fromkeys(_UNARY.split(), ([x], y)),
            **dict.fromkeys(("LOG", "RSQRT", "SQRT"), ([positive], y)),
            **dict.fromkeys(_BINARY.split(), ([x, other], y)),
            **dict.fromkeys(("FLOOR_DIV", "FLOOR_MOD"), ([x, positive], y)),
            **dict.fromkeys(("MAXIMUM", "MINIMUM"), ([image, self.moved(shape[-1])], same)),
            **dict.fromkeys(_COMPARISONS.split(), ([x, other], [result(bool)])),
            **dict.fromkeys(_REDUCTIONS.split(), ([image, axis], same, "Reducer", keeps)),
            **{
                f"{kind}_POOL_2D": ([image], same, "Pool2D", window)
                for kind in ("AVERAGE", "L2", "MAX")
            },
            "ARG_MAX": ([x, axis], [result(np.int32)], "ArgMax", {"outputType": 2}),
            "ARG_MIN": ([x, axis], [result(np.int64)], "ArgMin", {"outputType": 4}),
            "BUCKETIZE": ([x], [result(np.int32)], "Bucketize", {"boundaries": [-1, 0.5, 9]}),
            "CAST": ([x], [result(np.float32)]),
            "CUMSUM": ([image, constant(axis.array[0])], same, "Cumsum", sums),
            "DEQUANTIZE": ([x], [result(np.float32)]),
            # LiteRT's results are undefined for tiny quotients, and for e**x beyond float32.
            "DIV": ([positive, two], y),
            "EXP": ([self.spanning(12, x)], y),
            "L2_NORMALIZATION": ([x], [self.fixed(2, 0.5)], "L2Norm", {}),
            "LEAKY_RELU": ([x], y, "LeakyRelu", {"alpha": self.rng.random()}),
            "LOCAL_RESPONSE_NORMALIZATION": ([x], y, "LocalResponseNormalization", response),
            "LOG_SOFTMAX": ([x], [self.fixed(16, 1)]),
            "LOGISTIC": ([x], [self.fixed(1, 0)]),
            "POW": ([positive, two], y),
            "RESIZE_BILINEAR": ([image, sizes], same, "ResizeBilinear", resizing),
            "RESIZE_NEAREST_NEIGHBOR": ([image, sizes], same, "ResizeNearestNeighbor", resizing),
            "SOFTMAX": ([x], [self.fixed(1, 0)], "Softmax", {"beta": 1}),
            "TANH": ([x], [self.fixed(2, 0.5)]),
        }

    def like(self):
        return result(self.dtype, (), self.shared)

    def _moving(self):
        shape = (4, 2 * self.size(), 2 * self.size(), 4 * self.size())
        x, other, element, y = self.moved(*shape), self.moved(*shape), self.moved(), [self.like()]
        axis, blocks, no_crops = self.size(0, 3), _ints(2, 2), _ints([0, 0], [0, 0])
        pads, begins = constant(self.indices(2, 4, 2)), constant(self.indices(2, 4))
        strides = constant(self.rng.choice(np.int32([-2, -1, 1, 2]), 4))
        masks = {"beginMask": self.size(0, 15), "endMask": 15}
        choice, at = random_array(self.rng, shape, bool), constant(np.int32(axis))
        lengths = 1 + self.indices(shape[1], shape[0])
        return {
            "BATCH_TO_SPACE_ND": ([x, blocks, no_crops], y),
            "BROADCAST_TO": ([self.moved(shape[2], 1), _ints(*shape)], y),
            "CONCATENATION": ([x, other], y, "Concatenation", {"axis": axis}),
            "DEPTH_TO_SPACE": ([x], y, "DepthToSpace", {"blockSize": 2}),
            "DILATE": ([x, _ints(1, 2, self.size(), 1), element], y),
            "DYNAMIC_UPDATE_SLICE": ([x, self.moved(2, 1, 1, 2), self.indices(4, 4)], y),
            "EXPAND_DIMS": ([x, at], y),
            "FILL": ([_ints(*shape), element], y),
            "MATRIX_SET_DIAG": ([self.moved(2, 3, 3), self.moved(2, 3)], y),
            "MIRROR_PAD": ([x, pads], y, "MirrorPad", {"mode": self.size(0, 1)}),
            "PACK": ([x, other], y, "Pack", {"valuesCount": 2, "axis": axis}),
            "PAD": ([x, pads], y),
            "PADV2": ([x, pads, element], y),
            "RANK": ([x], [result(np.int32)]),
            "RESHAPE": ([x, _ints(2, -1)], y),
            "REVERSE_SEQUENCE": ([x, lengths], y, "ReverseSequence", {"seqDim": 1}),
            "REVERSE_V2": ([x, _ints(axis)], y),
            "SELECT": ([choice, x, other], y),
            "SELECT_V2": ([choice, x, self.moved(shape[-1])], y),
            "SHAPE": ([x], [result(np.int32)], "Shape", {"outType": 2}),
            "SLICE": ([x, begins, _ints(2, -1, 1, -1)], y),
            "SPACE_TO_BATCH_ND": ([x, blocks, _ints([1, 1], [0, 2])], y),
            "SPACE_TO_DEPTH": ([x], y, "SpaceToDepth", {"blockSize": 2}),
            "SPLIT": ([at, x], y * 2, "Split", {"numSplits": 2}),
            "SPLIT_V": ([x, _ints(1, -1), at], y * 2, "SplitV", {"numSplits": 2}),
            "SQUEEZE": ([self.moved(1, *shape)], y, "Squeeze", {}),
            "STRIDED_SLICE": ([x, begins, _ints(*shape), strides], y, "StridedSlice", masks),
            "TILE": ([x, _ints(1, self.size(), 1, 2)], y),
            "TRANSPOSE": ([x, _ints(*self.rng.permutation(4))], y),
            "UNPACK": ([x], y * 4, "Unpack", {"num": 4}),
        }

    def _indexing(self):
        rows, y = self.size(4, 8), [self.like()]
        x, element, other = self.moved(rows, self.size(3, 5)), self.moved(), self.moved()
        chosen, places = self.indices(3, rows), self.rng.permutation(9)[:rows].astype(np.int32)
        segments = np.unique(np.sort(chosen), return_inverse=True)[1].astype(np.int32)
        three, positions = constant(np.int32(3)), result(np.int32)
        return {
            **dict.fromkeys(_UNSORTED.split(), ([x, segments, _ints(segments[-1] + 1)], y)),
            "EMBEDDING_LOOKUP": ([chosen, x], y),
            "GATHER": ([x, chosen], y, "Gather", {"axis": self.size(0, 1)}),
            "GATHER_ND": ([x, self.indices(3, rows, self.size(1, 2))], y),
            "ONE_HOT": ([chosen, three, element, other], y, "OneHot", {"axis": -1}),
            "SCATTER_ND": ([places[:, None], x, _ints(9, x.array.shape[1])], y),
            "SEGMENT_SUM": ([x, segments], y),
            "SPARSE_TO_DENSE": ([places, _ints(9), self.moved(rows), element], y),
            "TOPK_V2": ([x, three], [*y, positions]),
            "UNIQUE": ([self.moved(40)], [*y, positions], "Unique", {"idxOutType": 2}),
            "WHERE": ([x], [result(np.int64)]),
        }
