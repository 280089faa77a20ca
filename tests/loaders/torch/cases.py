"""Arguments for each mapped operator, drawn at random. torch turns down those that are illegal."""

import math

import torch

FLOATS = (torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
ANY = (*FLOATS, *INTEGERS, torch.bool)
SINGLE = (torch.float32,)

CASES = {}


def case(names, draw, namespace="aten"):
    CASES.update({f"{namespace}.{name}": draw for name in names.split()})


def cases(names, namespace="aten"):
    return lambda draw: case(names, draw, namespace) or draw


class Draw:
    def __init__(self, rng):
        self.rng = rng

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return self.pick(False, True)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def maybe(self, value):
        return self.pick(None, value, value)

    def shape(self, least=0, most=4, empty=True):
        sizes = (0, *[1, 2, 3, 4, 5] * 3) if empty else (1, 2, 3, 4, 5)
        return [self.pick(*sizes) for _ in range(self.int(least, most))]

    def tensor(self, shape=None, types=ANY):
        shape, dtype = self.shape() if shape is None else shape, self.pick(*types)
        if dtype.is_floating_point:
            return torch.tensor(self.rng.standard_normal(shape) * 2).to(dtype)
        low = -6 if dtype.is_signed else 0
        return torch.tensor(self.rng.integers(low, 2 if dtype is torch.bool else 7, shape)).to(
            dtype
        )

    def like(self, x, shape=None):
        return self.tensor(x.shape if shape is None else shape, [x.dtype])

    def edgy(self, types=ANY):
        """With the values at which functions are easily got wrong."""
        x = self.tensor(types=types)
        if x.is_floating_point():
            edges = (0, -0.0, 1, -1, 0.5, 1.5, -2.5, 8, 100, math.inf, -math.inf, math.nan)
            for at in range(0, x.numel(), 3):
                x.view(-1)[at] = self.pick(*edges)
        return x

    def distinct(self, shape=None, types=ANY[:-1]):
        """For operators that may order ties as they like."""
        shape = self.shape(most=3) if shape is None else shape
        order = self.rng.permutation(math.prod(shape)).reshape(shape)
        return torch.tensor(order).to(self.pick(*types))

    def beside(self, x, types=ANY):
        """One that broadcasts with it."""
        sizes = [self.pick(size, size, 1) for size in x.shape[self.int(0, x.ndim) :]]
        return self.tensor(sizes, types)

    def number(self):
        return self.pick(2, 3, -2, 1, 0, 0.5, -1.5, 2.0, True)

    def axis(self, x, extra=0):
        rank = max(x.ndim + extra, 1)
        return self.int(-rank, rank - 1)

    def axes(self, x):
        chosen = self.rng.permutation(x.ndim)[: self.int(0, x.ndim)].tolist()
        return [axis - x.ndim * self.flag() for axis in chosen]

    def index(self, shape, size, negative=False):
        return torch.tensor(self.rng.integers(-size * negative, max(size, 1), shape))

    def image(self, rank, types=FLOATS, channels=None):
        batch = self.pick([], [1], [2], [2], [0])
        return self.tensor([*batch, channels or self.int(1, 3), *self.ints(rank, 3, 8)], types)


def call(*args, **kwargs):
    return args, kwargs


def unary(draw, types=ANY):
    return lambda d: call(d.edgy(types), *draw(d))


case(
    "acos acosh asin asinh atan atanh bitwise_not ceil cos cosh erf exp expm1 floor isinf "
    "isnan log log10 log1p log2 logical_not neg reciprocal relu round rsqrt sigmoid sign sin "
    "sinh sqrt tan tanh trunc hardsigmoid alias clone detach lift_fresh_copy nonzero any sym_numel",
    unary(lambda d: ()),
)
case("_local_scalar_dense", lambda d: call(d.tensor([1] * d.int(0, 2))))
case("hardswish mish silu", lambda d: call(d.tensor(types=FLOATS)))
case("gelu", lambda d: call(d.tensor(types=FLOATS), approximate=d.pick("none", "tanh")))
case("leaky_relu", unary(lambda d: [d.pick(0.01, 0.3, 2, -1)], FLOATS))
case("elu", unary(lambda d: [d.pick(1, 1, 0.5, 2) for _ in range(3)], FLOATS))
case("clamp", unary(lambda d: [d.maybe(d.number()), d.maybe(d.number())]))
case("hardtanh", unary(lambda d: [d.pick(-1, 0, -0.5), d.pick(1, 6, 2.5)]))
case(
    "_to_copy",
    lambda d: call(d.tensor().abs() if d.flag() else d.tensor(types=ANY[5:]), dtype=d.pick(*ANY)),
)


def pair(d):
    x = d.tensor()
    return d.pick(lambda a, b: (a, b), lambda a, b: (b, a))(x, d.beside(x))


def with_tensor(d, **options):
    return call(*pair(d), **options) if d.int(0, 3) else with_number(d, **options)


def with_number(d, **options):
    return call(d.tensor(), d.number(), **options)


for _names, _options in {
    "mul div fmod remainder eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor": lambda d: {},
    "add sub": lambda d: {"alpha": d.pick(1, 1, 2, -3, 0.5)},
}.items():
    for _name in _names.split():
        case(f"{_name}.Tensor", lambda d, options=_options: with_tensor(d, **options(d)))
        case(f"{_name}.Scalar", lambda d, options=_options: with_number(d, **options(d)))
case("div.Tensor_mode", lambda d: with_tensor(d, rounding_mode=d.pick(None, "floor", "trunc")))
case("div.Scalar_mode", lambda d: with_number(d, rounding_mode=d.pick(None, "floor", "trunc")))
case(
    "maximum minimum atan2 logical_and logical_or logical_xor pow.Tensor_Tensor",
    lambda d: call(*pair(d)),
)
case("pow.Tensor_Scalar", with_number)
case("pow.Scalar", lambda d: call(d.number(), d.tensor()))
case("where.self", lambda d: call(d.beside((xs := pair(d))[0], [torch.bool]), *xs))
case("clamp.Tensor", lambda d: call(x := d.tensor(), d.maybe(d.beside(x)), d.maybe(d.beside(x))))


def typed(d, types=ANY):
    return {"dtype": d.pick(None, *types)}


case("full", lambda d: call(d.shape(), d.number(), **typed(d)))
case("full_like", lambda d: call(d.tensor(), d.number(), **typed(d)))
case("fill.Scalar", with_number)
case("scalar_tensor", lambda d: call(d.number(), **typed(d)))
case(
    "arange.start_step",
    lambda d: d.pick(
        call(d.int(-3, 9), d.int(-3, 9), d.pick(1, 2, -1, -3), **typed(d, ANY[:-2])),
        call(d.pick(0, 0.5, -1), d.pick(1, 2.5, -4), d.pick(0.1, 1.5, -0.3), **typed(d, FLOATS)),
    ),
)

# Their values are not defined, so only types and shapes can be compared.
UNDEFINED = "empty.memory_format empty_strided rand randn rand_like randn_like randperm"
case("empty.memory_format", lambda d: call(d.shape(), **typed(d)))
case("rand randn", lambda d: call(d.shape(), **typed(d, FLOATS)))
case("empty_strided", lambda d: call([d.int(0, 3), 2], [2, 1], **typed(d)))
case("rand_like randn_like", lambda d: call(d.tensor(types=FLOATS)))
case("randperm", lambda d: call(d.int(0, 6)))
case(
    "native_dropout",
    lambda d: call(d.tensor(types=FLOATS), *d.pick((0.5, False), (0.0, True), (1.0, True))),
)


@cases("view _unsafe_view")
def view(d):
    x = d.tensor()
    sizes = [*d.rng.permutation(x.shape).tolist(), *[1] * d.int(0, 1)]
    return call(x, [-1, *sizes[d.int(1, 2) :]] if d.flag() else sizes)


case("copy", lambda d: call(x := d.tensor(), d.beside(x, (x.dtype, *ANY[5:]))))
case("unsqueeze", lambda d: call(x := d.tensor(), d.axis(x, 1)))
case("squeeze.dim", lambda d: call(x := d.tensor(), d.axis(x)))
case("sym_size.int", lambda d: call(x := d.tensor(), d.axis(x)))
case("squeeze.dims flip", lambda d: call(x := d.tensor(), d.axes(x)))
case(
    "permute",
    lambda d: call(
        x := d.tensor(), [a - x.ndim * d.flag() for a in d.rng.permutation(x.ndim).tolist()]
    ),
)
case(
    "expand",
    lambda d: call(
        x := d.tensor(),
        [*d.shape(0, 1), *(d.pick(-1, d.int(0, 3) if size == 1 else size) for size in x.shape)],
    ),
)
case("repeat", lambda d: call(x := d.tensor(), d.ints(x.ndim + d.int(0, 1), 0, 2)))
case("tril triu", lambda d: call(d.tensor(d.shape(2)), d.int(-3, 3)))
case("diagonal", lambda d: call(x := d.tensor(d.shape(2)), d.int(-3, 3), d.axis(x), d.axis(x)))
case("pixel_shuffle", lambda d: call(d.tensor([*d.shape(0, 2, False), 8, 2, 3]), d.int(1, 2)))
case("pixel_unshuffle", lambda d: call(d.tensor([*d.shape(1, 3, False), 4, 6]), d.int(1, 2)))


@cases("as_strided")
def as_strided(d):
    x, rank = d.tensor([3, 4, 5]).permute(d.rng.permutation(3).tolist()), d.int(0, 3)
    return call(x, d.ints(rank, 0, 3), d.ints(rank, 0, 7), d.maybe(d.int(0, 5)))


def resized(x, axis, size):
    return [size if at == axis % x.ndim else own for at, own in enumerate(x.shape)]


@cases("cat")
def cat(d):
    x = d.tensor(d.shape(1))
    axis = d.axis(x)
    others = [d.tensor(resized(x, axis, d.int(0, 3))) for _ in range(d.int(0, 2))]
    return call([x, *others, *[d.tensor([0])] * (not d.int(0, 4))], axis)


@cases("split_with_sizes")
def split(d):
    x, sizes = d.tensor(d.shape(1)), d.ints(d.int(1, 3), 0, 3)
    return call(d.tensor(resized(x, axis := d.axis(x), sum(sizes))), sizes, axis)


def bounds(d, x):
    return d.axis(x), d.maybe(d.int(-7, 4)), d.maybe(d.pick(d.int(-4, 7), 2**63 - 1)), d.int(1, 3)


case("slice.Tensor", lambda d: call(x := d.tensor(d.shape(1)), *bounds(d, x)))
case("unfold", lambda d: call(x := d.tensor(), d.axis(x), d.int(0, 3), d.int(1, 3)))
case("select.int", lambda d: call(x := d.tensor(d.shape(1)), d.axis(x), d.int(-2, 2)))


@cases("slice_scatter")
def slice_scatter(d):
    where = bounds(d, x := d.tensor(d.shape(1)))
    return call(x, d.like(torch.ops.aten.slice(x, *where)), *where)


@cases("select_scatter")
def select_scatter(d):
    axis = d.axis(x := d.tensor(d.shape(1)))
    return call(x, d.like(x.sum(axis).to(x.dtype)), axis, d.int(-2, 2))


case(
    "constant_pad_nd",
    lambda d: call(x := d.tensor(d.shape(1)), d.ints(2 * d.int(0, x.ndim), -1, 3), d.number()),
)
for _rank in (1, 2, 3):
    case(
        f"reflection_pad{_rank}d replication_pad{_rank}d",
        lambda d, rank=_rank: call(d.image(rank, ANY), d.ints(2 * rank, -1, 3)),
    )

case("embedding", lambda d: call(d.tensor([5, 3]), d.index(d.shape(), 5), d.int(-1, 2)))
case("masked_scatter", lambda d: call(x := d.tensor(), d.beside(x, [torch.bool]), d.like(x, [700])))


@cases("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(d):
    table, count, mode, has_end = d.tensor([5, 3], FLOATS), d.int(0, 7), d.int(0, 2), d.flag()
    offsets = torch.tensor([0, *sorted(d.ints(d.int(0, 3), 0, count)), *[count] * has_end])
    weights = None if mode else d.maybe(d.like(table, [count]))
    return call(
        table, d.index([count], 5), offsets, False, mode, False, weights, has_end, d.int(-1, 2)
    )


@cases("index_select")
def index_select(d):
    axis = d.axis(x := d.tensor())
    return call(x, axis, d.index(d.shape(0, 1), x.shape[axis] if x.ndim else 1))


def element_indices(d):
    axis = d.axis(x := d.tensor(d.shape(empty=False)))
    sizes = [d.int(1, size) for size in x.shape]
    return x, axis, d.index(sizes, x.shape[axis] if x.ndim else 1)


case("gather", lambda d: call(*element_indices(d)))
case("scatter.value", lambda d: call(*element_indices(d), d.number()))


@cases("scatter.src scatter_add")
def scatter(d):
    x, axis, index = element_indices(d)
    return call(x, axis, index, d.like(x, [size + d.int(0, 1) for size in index.shape]))


@cases("scatter_reduce.two")
def scatter_reduce(d):
    how = d.pick("sum", "prod", "mean", "amax", "amin")
    return call(*scatter(d)[0], how, include_self=d.flag())


@cases("index.Tensor _unsafe_index.Tensor")
def subscript(d):
    x, shape = d.tensor(d.shape(1)), d.shape(0, 2)
    if not d.int(0, 3):
        first = d.int(0, x.ndim - 1)
        return call(
            x, [*[None] * first, d.tensor(x.shape[first : first + d.int(1, 2)], [torch.bool])]
        )
    sizes = x.shape[: d.int(1, x.ndim)]
    indices = [d.maybe(d.index(shape[d.int(0, 1) :], size, True)) for size in sizes[:-1]]
    return call(x, [*indices, d.index(shape, sizes[-1], True)])


@cases("index_put")
def index_put(d):
    (x, indices), _ = subscript(d)
    return call(x, indices, d.beside(torch.ops.aten.index(x, indices), [x.dtype]), d.flag())


def summed(d):
    return {"dtype": d.pick(None, None, torch.float32, torch.float64)}


case(
    "sum.dim_IntList mean.dim",
    lambda d: call(x := d.tensor(), d.maybe(d.axes(x)), d.flag(), **summed(d)),
)
case("prod.dim_int", lambda d: call(x := d.tensor(d.shape(0, 3)), d.axis(x), d.flag(), **summed(d)))
case("mean prod", lambda d: call(d.tensor(d.shape(0, 2)), **summed(d)))
case("max min", lambda d: call(d.edgy()))
case("amax amin", lambda d: call(x := d.edgy(), d.axes(x), d.flag()))
case("any.dims", lambda d: call(x := d.tensor(), d.maybe(d.axes(x)), d.flag()))
case("any.dim max.dim min.dim", lambda d: call(x := d.edgy(), d.axis(x), d.flag()))
case("argmax argmin", lambda d: call(x := d.edgy(), d.maybe(d.axis(x)), d.flag()))
case("cumsum cumprod", lambda d: call(x := d.tensor(), d.axis(x), **summed(d)))
case("topk", lambda d: call(x := d.distinct(), d.int(0, 3), d.axis(x), d.flag()))
case("sort", lambda d: call(x := d.distinct(), d.axis(x), d.flag()))
case("sort.stable", lambda d: call(x := d.edgy(), stable=True, dim=d.axis(x), descending=d.flag()))
case("var.dim", lambda d: call(x := d.tensor(types=FLOATS), d.maybe(d.axes(x)), d.flag(), d.flag()))
case(
    "var.correction var_mean.correction",
    lambda d: call(
        x := d.tensor(types=FLOATS),
        d.maybe(d.axes(x)),
        correction=d.pick(None, 0, 1, 2.5),
        keepdim=d.flag(),
    ),
)
case(
    "linalg_vector_norm",
    lambda d: call(
        x := d.tensor(types=FLOATS),
        d.pick(2, 2, 1, 0, 3, 0.5, -1, math.inf, -math.inf),
        d.maybe(d.axes(x)),
        d.flag(),
        dtype=d.pick(None, None, torch.float64),
    ),
)
case("_softmax _log_softmax", lambda d: call(x := d.tensor(types=FLOATS), d.axis(x), False))


def window(d, rank):
    return d.ints(d.pick(1, rank), 2, 3), d.pick([], d.ints(rank, 1, 3)), d.ints(rank, 0, 1)


def average_pool(d, rank):
    divisor = [d.pick(None, None, 3)] * (rank > 1)
    return call(d.image(rank), *window(d, rank), d.flag(), d.flag(), *divisor)


for _rank in (1, 2, 3):
    case(f"avg_pool{_rank}d", lambda d, rank=_rank: average_pool(d, rank))
    case(
        f"{'_' * (_rank > 1)}adaptive_avg_pool{_rank}d",
        lambda d, rank=_rank: call(d.image(rank), d.ints(rank, 1, 9)),
    )
for _rank in (2, 3):
    case(
        f"adaptive_max_pool{_rank}d", lambda d, rank=_rank: call(d.image(rank), d.ints(rank, 1, 9))
    )
    case(
        f"max_pool{_rank}d_with_indices",
        lambda d, rank=_rank: call(d.image(rank), *window(d, rank), d.ints(rank, 1, 2), d.flag()),
    )


def product(d, left, right):
    rows, depth, columns = (d.pick(0, *[1, 2, 3, 4] * 3) for _ in range(3))
    a = d.tensor([*left, rows, depth])
    return a, d.like(a, [*right, depth, columns])


case("mm", lambda d: call(*product(d, [], [])))
case("bmm", lambda d: call(*product(d, batch := d.shape(1, 1), batch)))


@cases("matmul")
def matmul(d):
    a, b = product(d, d.pick([], [2], [3, 1]), d.pick([], [2], [1]))
    return call(d.pick(a, a, d.like(a, a.shape[-1:])), d.pick(b, b, d.like(b, b.shape[-2:-1])))


@cases("addmm")
def addmm(d):
    a, b = product(d, [], [])
    bias = d.beside(torch.empty(len(a), b.shape[1]), [a.dtype])
    return call(bias, a, b, beta=d.pick(1, 0, 2), alpha=d.pick(1, -2, 3))


@cases("linear")
def linear(d):
    x = d.tensor(d.shape(1), (*FLOATS, torch.int64))
    weights = d.like(x, [*d.pick([3], [3], [1], []), x.shape[-1]])
    return call(x, weights, d.maybe(d.like(x, d.pick(weights.shape[:-1], []))))


def convolution(d, rank, is_transposed=False):
    groups, inputs, outputs = d.ints(3, 1, 3)
    x = d.image(rank, channels=groups * inputs)
    channels = [groups * inputs, outputs] if is_transposed else [groups * outputs, inputs]
    weights, bias = d.like(x, [*channels, *d.ints(rank, 1, 3)]), d.like(x, [groups * outputs])
    steps = d.ints(rank, 1, 3), d.ints(d.pick(1, rank), 0, 2), d.ints(rank, 1, 2)
    return (x, weights / 4, d.maybe(bias), *steps), groups


@cases("convolution")
def any_convolution(d):
    rank, is_transposed = d.int(1, 3), d.flag()
    arguments, groups = convolution(d, rank, is_transposed)
    return call(
        *arguments,
        is_transposed,
        [d.int(0, stride - 1) * is_transposed for stride in arguments[3]],
        groups,
    )


for _rank in (1, 2, 3):
    case(f"conv{_rank}d", lambda d, rank=_rank: call(*(c := convolution(d, rank))[0], c[1]))


@cases("col2im")
def col2im(d):
    x, options = d.image(2), [d.ints(2, *span) for span in ((1, 3), (1, 2), (0, 1), (1, 2))]
    return call(d.like(torch.ops.aten.im2col(x, *options)), x.shape[-2:], *options)


def order(d):
    return d.pick(0.0, 1.0, 2.0, 0.5, 3.0, math.inf)


case("_pdist_forward", lambda d: call(d.tensor(d.ints(2, 1, 4), FLOATS), order(d)))
case(
    "_cdist_forward",
    lambda d: call(a := d.tensor([*d.shape(1, 2), 3], FLOATS), d.like(a, [2, 3]), order(d), None),
)


def epsilon(d):
    return d.pick(1e-5, 0.1)


def trailing(d):
    x = d.tensor([*d.shape(0, 2), d.int(1, 3), d.int(3, 5)], FLOATS)
    sizes = x.shape[-d.int(1, 2) :]
    return x, sizes, d.maybe(d.like(x, sizes)), d.maybe(d.like(x, sizes))


case("layer_norm native_layer_norm", lambda d: call(*trailing(d), epsilon(d)))
case("rms_norm", lambda d: call(*trailing(d)[:3], d.maybe(epsilon(d))))


def channels(d):
    x = d.tensor([d.int(3, 4), 6, *d.ints(d.int(0, 2), 2, 4)], FLOATS)
    return x, d.maybe(d.like(x, [6])), d.maybe(d.like(x, [6]))


case("_native_batch_norm_legit.no_stats", lambda d: call(*channels(d), True, 0.1, epsilon(d)))


@cases("_native_batch_norm_legit_no_training")
def batch_norm(d):
    x, *affine = channels(d)
    return call(x, *affine, d.like(x, [6]), d.like(x, [6]).abs() + 0.1, 0.1, epsilon(d))


@cases("_native_batch_norm_legit_functional")
def batch_norm_in_training(d):
    *operands, _, small = batch_norm(d)[0]
    return call(*operands, True, d.pick(0.1, 0.5), small)


@cases("native_group_norm")
def group_norm(d):
    x, *affine = channels(d)
    return call(x, *affine, len(x), 6, math.prod(x.shape[2:]), d.int(1, 2), epsilon(d))


@cases("scaled_dot_product_attention")
def attention(d):
    batch, (length, keys), shares = d.shape(0, 2, False), d.ints(2, 1, 5), d.flag()
    q = d.tensor([*batch, 4, length, 3], FLOATS)
    k, v = (d.like(q, [*batch, d.pick(1, 2 if shares else 4), keys, size]) for size in (3, 2))
    mask = d.maybe(d.tensor(d.pick([length, keys], [4, 1, keys]), [q.dtype, torch.bool]))
    is_causal = mask is None and d.flag()
    return call(q, k, v, mask, 0.0, is_causal, scale=d.maybe(0.3), enable_gqa=shares)


def grid_sample(d, rank):
    x = d.tensor([2, 2, *d.ints(rank, 1, 5)], FLOATS[:3])
    grid = d.like(x, [2, *d.ints(rank, 1, 3), rank]) / 2
    return call(x, grid, d.int(0, 2), d.int(0, 2), d.flag())


def upsample(d, rank, *options):
    x = d.tensor([d.int(0, 2), 2, *d.ints(rank, 1, 7)], FLOATS)
    if d.flag():
        return call(x, d.ints(rank, 1, 40 // rank), *options, None)
    return call(x, None, *options, [d.pick(0.5, 0.7, 1.0, 1.1, 1.5, 2.0, 2.3) for _ in range(rank)])


for _rank, _way in ((1, "linear"), (2, "bilinear"), (3, "trilinear"), (2, "bicubic")):
    case(f"upsample_nearest{_rank}d.vec", lambda d, rank=_rank: upsample(d, rank))
    case(f"upsample_{_way}{_rank}d.vec", lambda d, rank=_rank: upsample(d, rank, d.flag()))
for _rank in (2, 3):
    case(f"grid_sampler_{_rank}d", lambda d, rank=_rank: grid_sample(d, rank))


def signal(d, is_complex):
    x = d.tensor(d.shape(1, empty=False), FLOATS[:3])
    return torch.complex(x, d.like(x)) if is_complex else x


def transform(d, is_complex):
    x = signal(d, is_complex)
    return x, [axis % x.ndim for axis in d.axes(x)] or [x.ndim - 1], d.int(0, 2)


case("complex polar", lambda d: call(x := signal(d, False), d.beside(x, [x.dtype])))
case("view_as_complex", lambda d: call(d.tensor([*d.shape(), 2], FLOATS[:3])))
case("view_as_real", lambda d: call(signal(d, True)))
case("abs", lambda d: call(d.edgy() if d.int(0, 4) else signal(d, True)))
case("_fft_r2c", lambda d: call(*transform(d, False), d.flag()))
case("_fft_c2c", lambda d: call(*transform(d, True), d.flag()))


@cases("_fft_c2r")
def inverse_transform(d):
    x, axes, scaling = transform(d, False)
    return call(torch.ops.aten._fft_r2c(x, axes, 0, True), axes, scaling, x.shape[axes[-1]])


def coding(d, form, decodes):
    dtype, low, high = d.pick(
        (torch.int8, -128, 127),
        (torch.int8, -8, 7),
        (torch.uint8, 0, 255),
        (torch.int16, -999, 999),
    )
    x = d.tensor(d.shape(1), [dtype] if decodes else SINGLE)
    scale, zero = d.pick(0.01, 0.3), d.int(0, 5)

    def tied(x, step=0.125):
        """Often at halves of a step, where the order of the arithmetic shows."""
        return x if decodes or d.flag() else (x * 8).round() * (step / 2)

    def grids(*shape):
        return d.tensor(shape, FLOATS[:3]).abs() * d.int(0, 1) + 0.125, d.index(shape, 5)

    results = [d.pick(*FLOATS[:2], *FLOATS[3:])] * decodes
    if form == "channel_group":
        x, group = d.like(x, [d.int(1, 3), 8]), d.pick(2, 4, 8, 16)
        return call(tied(x), *grids(len(x), max(8 // group, 1)), low, high, dtype, group, *results)
    if form == "channel":
        grid = *grids(x.shape[axis := d.int(0, x.ndim - 1)]), axis
    elif form == "token":
        return call(tied(x), *grids(*x.shape[:-1], 1), low, high, dtype, *results)
    else:
        grid = (scale, zero) if form == "tensor" else (torch.tensor(scale), torch.tensor(zero))
    return call(tied(x, 0.125 if form == "channel" else scale), *grid, low, high, dtype)


for _form in ("channel", "channel_group", "token", "tensor", "tensor.tensor"):
    for _way in ("", "de"):
        case(
            f"{_way}quantize_per_{_form}",
            lambda d, form=_form, way=_way: coding(d, form, bool(way)),
            "quantized_decomposed",
        )


def observed(d):
    return d.tensor(d.shape(1, empty=False), SINGLE) * d.pick(1, 1, 0, 100) + d.pick(0, 0, 9, -9)


case(
    "choose_qparams.tensor",
    lambda d: call(observed(d), *d.pick((-128, 127), (0, 127)), d.pick(1e-7, 0.1), torch.int8),
    "quantized_decomposed",
)
case(
    "choose_qparams_per_token_asymmetric",
    lambda d: call(observed(d), torch.int8),
    "quantized_decomposed",
)
case(
    "add sub mul truediv floordiv mod eq ne lt le gt ge sym_max sym_min",
    lambda d: call(*(d.pick(d.int(-9, 9), d.int(-9, 9), d.int(-9, 9) / 4) for _ in range(2))),
    "python",
)
case("pow", lambda d: call(d.int(1, 5), d.pick(0, 2, 3, 0.5)), "python")
case("and_ or_", lambda d: call(*d.pick(d.ints(2, 0, 9), [d.flag(), d.flag()])), "python")
case("sym_not", lambda d: call(d.flag()), "python")
case("sym_ite", lambda d: call(d.flag(), *d.ints(2, -5, 5)), "python")
case(
    "neg sym_float sym_int trunc floor ceil _sym_sqrt",
    lambda d: call(d.pick(d.int(-9, 9), d.int(-9, 9) / 4)),
    "python",
)
