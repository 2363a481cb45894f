"""Indexing, windows and scans beside PyTorch and NumPy, on random layouts and special values."""

import math
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from comparing import REFUSALS, layout
from fusing import assert_alike, assert_same_calls, counting
from hypothesis import assume, given
from hypothesis import strategies as st
from torch_strategies import specs

import ridgeline as rl

small = st.integers(1, 4)
images = st.integers(1, 3).flatmap(
    lambda rank: st.tuples(small, small, *[st.sampled_from([1, 2, 5, 7, 12, 40 // rank])] * rank)
)


def each(data, rank, strategy):
    return data.draw(st.tuples(*[strategy] * rank))


def draw_window_operator(data, shape):
    rank = len(shape) - 2
    size = each(data, rank, st.sampled_from([1, 2, 3, 5, 6]))
    regular = size, each(data, rank, small), [data.draw(st.integers(0, it // 2)) for it in size]
    flags = each(data, 2, st.booleans())
    counts = each(data, rank, st.sampled_from([1, 2, 3, 7, 24]))
    amounts = each(data, 2 * rank, st.integers(-1, 3))
    dilation = each(data, rank, st.sampled_from([1, 1, 2]))
    factors = each(data, rank, st.sampled_from([0.6, 1.0, 1.5, 2.0, 3.0]))
    linear = ["linear", "bilinear", "trilinear"][rank - 1]
    mode = data.draw(st.sampled_from(["constant", "reflect", "replicate"]))

    def pool(name):
        return getattr(F, f"{name}_pool{rank}d")

    operators = {
        "max": lambda x: pool("max")(x, *regular, dilation, flags[0], True),
        "avg": lambda x: pool("avg")(x, *regular, *flags),
        "adaptive_max": lambda x: pool("adaptive_max")(x, counts, True),
        "adaptive_avg": lambda x: pool("adaptive_avg")(x, counts),
        "pad": lambda x: F.pad(x, amounts, mode),
        "circular": lambda x: F.pad(x, [*map(abs, amounts)], "circular"),
        "nearest": lambda x: F.interpolate(x, None, factors, "nearest" + "-exact" * flags[0]),
        "nearest_to": lambda x: F.interpolate(x, counts),
        "linear": lambda x: F.interpolate(x, None, factors, linear, flags[0]),
        "linear_to": lambda x: F.interpolate(x, counts, mode=linear, align_corners=flags[0]),
        "unfold": lambda x: x.unfold(-1, size[0], regular[1][0]) * 1,
    }
    name = data.draw(st.sampled_from(sorted(operators)))
    # A dilated window may miss the input altogether, and PyTorch's gradient then writes outside it.
    assume(
        name != "max" or all(d == 1 or it > 2 for d, it in zip(dilation, shape[2:], strict=True))
    )
    return name, operators[name]


def undecorated(function, *args):
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args)
    except (*REFUSALS, NotImplementedError):
        assume(False)


@pytest.mark.parametrize("part", range(4))
@given(data=st.data(), shape=images)
def test_windows(part, data, shape):
    name, function = draw_window_operator(data, shape)
    x = data.draw(specs(shape, [torch.float32, torch.float64][part % 2])).make()
    if "linear" in name:  # Whether a weight of 0 meets an infinity depends on PyTorch's layout.
        x = x.nan_to_num(0, 9, -9)
    if part > 1:
        x = x.masked_fill(x < 2, -math.inf if "max" in name else 0)
    expected = undecorated(function, x)
    scale = x.nan_to_num(0, 0, 0).abs().max().item()
    tolerance = 1e-5 * scale if "avg" in name or "linear" in name else 0
    actual = rl.fuse(function)(x)
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance, equal_nan=True)


@pytest.mark.parametrize("part", [0, pytest.param(1, marks=pytest.mark.slow)])
@given(data=st.data(), shape=images)
def test_gradients_of_windows(part, data, shape):
    from ridgeline.torch_backend import backend

    name, function = draw_window_operator(data, shape)
    x = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(part))
    if len(shape) == 4 and data.draw(st.booleans()):
        x = x.contiguous(memory_format=torch.channels_last)

    def gradient(call):
        result = call(x.requires_grad_())
        result = result[0] if "max" in name else result
        return torch.autograd.grad(result, x, torch.arange(result.numel()).view(result.shape) % 7.0)

    expected = undecorated(gradient, function)
    torch.compiler.reset()
    torch.testing.assert_close(gradient(torch.compile(function, backend=backend)), expected)


@pytest.mark.parametrize("shape", [(2, 3, 7, 7), (2, 5, 3, 4, 6), (1, 2, 150, 130)])
@pytest.mark.parametrize("innermost", [1, -2, -1])
def test_global_pooling(shape, innermost):
    def pools(x):
        rank = len(shape) - 2
        mean = getattr(F, f"adaptive_avg_pool{rank}d")(x, 1)
        return mean, *getattr(F, f"adaptive_max_pool{rank}d")(x, 1, return_indices=True)

    x = torch.randint(30, shape, generator=torch.Generator().manual_seed(0)).double()
    x = x.movedim(innermost, -1).contiguous().movedim(-1, innermost)
    torch.testing.assert_close(rl.fuse(pools)(x), pools(x))


@pytest.mark.parametrize("size", [(9, 20), (5, 3), (2, 7), (5, 7), (3, 11, 4)])
@pytest.mark.parametrize("batch", [0, 2])
def test_linear_resizing_with_channels_last(size, batch):
    def resize(x):
        mode = "bilinear" if len(size) == 2 else "trilinear"
        return F.interpolate(x.relu()[..., 1:], size, mode=mode) + 1

    x = torch.randn(batch, *(6, 5, 8)[-len(size) :], 19).movedim(-1, 1)
    torch.testing.assert_close(rl.fuse(resize)(x), resize(x), check_stride=batch > 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 7), {"scale_factor": 1.01}),
        ((3, 7, 7), {"scale_factor": (1.01, 2.05)}),
        ((3, 4, 15), {"scale_factor": (2.05, 1.3)}),
        ((3, 130, 7), {"scale_factor": (1, 2.05)}),
        ((4, 130, 7), {"scale_factor": (1, 1.01)}),
        ((4, 3, 5, 7), {"scale_factor": 2.05}),
        ((4, 200, 4), {"size": (24, 10)}),
        ((1, 183), {"scale_factor": 1.3}),
        ((1, 6), {"size": 47, "mode": "nearest-exact"}),
        ((1, 27, 2), {"size": (95, 41), "mode": "nearest-exact"}),
        ((3, 3, 17), {"scale_factor": (0.7, 1.3), "mode": "nearest-exact"}),
    ],
    ids=str,
)
def test_the_nearest_element_is_the_one_that_pytorch_takes(shape, options, channels_last, dtype):
    from ridgeline.torch_backend import backend

    def resize(x):
        return F.interpolate(x, **options)

    x = torch.arange(math.prod(shape), dtype=dtype).view(1, *shape)
    x = x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x
    assert torch.equal(rl.fuse(resize)(x), resize(x))
    torch.compiler.reset()
    ours, theirs = (
        it(x.requires_grad_()) for it in (torch.compile(resize, backend=backend), resize)
    )
    gradients = [torch.autograd.grad(it, x, theirs.detach() % 7)[0] for it in (ours, theirs)]
    assert torch.equal(ours, theirs) and torch.equal(*gradients)


@pytest.mark.parametrize("classes", [255, 4096, 16_384, 70_001])
@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize("background", [0.0, -0.0, 2.0])
def test_long_rows_that_have_one_value_but_for_a_label(classes, dtype, background):
    def rows(labels, peak):
        hot = F.one_hot(labels, classes)
        marked = torch.where(hot.bool(), peak, background).to(dtype)
        return marked if peak else (marked[:, 1:] * 1, hot[:, :-1] * 3, torch.zeros_like(marked))

    labels = torch.tensor([0, 1, 2, classes // 2, classes - 2, classes - 1])
    for peak in (3.0, 0.0):
        ours, theirs = (it(labels, peak) for it in (rl.fuse(rows), rows))
        for a, b in zip(ours, theirs, strict=True):
            assert torch.equal(a.view(torch.uint8), b.view(torch.uint8))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_the_gradient_of_nll_loss_over_many_classes(dtype):
    from ridgeline.torch_backend import backend

    def loss(x):
        return F.nll_loss(x, torch.tensor([0, 1, -100, 60_000, 70_000]))

    x = torch.zeros(5, 70_001, dtype=dtype, requires_grad=True)
    torch.compiler.reset()
    ours, theirs = (
        torch.autograd.grad(it(x), x)[0] for it in (torch.compile(loss, backend=backend), loss)
    )
    assert torch.equal(ours, theirs)


@pytest.mark.parametrize("length", [511, 512, 3001])
@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.int64])
def test_long_rows_are_gathered_whole(length, dtype):
    table, rows = torch.randint(3, (9, length + 1)).to(dtype)[:, 1:], torch.tensor([8, 0, 8, -2])
    lookup = rl.fuse(lambda table, rows: table[rows])
    assert torch.equal(lookup(table, rows), table[rows])
    with pytest.raises(IndexError):
        lookup(table, rows + 2**40)


@pytest.mark.parametrize("count", [1, 8, 9, 5000])
@pytest.mark.parametrize("length", [20, 300])
def test_rows_of_tensors_that_outgrow_the_cache(count, length):
    def messages(x, source, target):
        return torch.zeros_like(x).index_add_(0, target, x[source] * 2)

    rows = 2_000_000 // length
    x, (source, target) = torch.randint(9, (rows, length)).float(), torch.randint(rows, (2, count))
    fused = rl.fuse(messages)
    assert torch.equal(fused(x, source, target), messages(x, source, target))
    target[-1] = 2**40
    with pytest.raises(IndexError, match=f"index {2**40} is out of range"):
        fused(x, source, target)


@pytest.mark.parametrize("size", [17, 64, 65])
def test_long_windows_that_overlap(size):
    def pools(x):
        mean = F.avg_pool1d(x, size, 1, 8)
        return mean, x.unfold(-1, size, 1).sum(-1), *F.max_pool1d(x, size, 1, 8, 1, False, True)

    x = torch.randint(300, (2, 3, 211), generator=torch.Generator().manual_seed(0)).float()
    torch.testing.assert_close(rl.fuse(pools)(x), pools(x))


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"])
@given(data=st.data(), shape=images, dtype=st.sampled_from([torch.float32, torch.int16]))
def test_scans(name, data, shape, dtype):
    x, dim = data.draw(specs(shape, dtype)).make(), data.draw(st.integers(-3, 2))
    expected = undecorated(getattr(torch, name), x, dim)
    tolerance = 1e-6 if name == "logcumsumexp" else 0
    actual = getattr(rl, name)(x, dim)
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def draw_index(data, shape, library):
    """Ints, slices, None, `...`, lists and arrays, of which at least one is an array or a list."""
    common = data.draw(st.sampled_from([(3,), (2, 3), (0,), (1,)]))

    def array(size):
        own = data.draw(st.sampled_from([common, common[-1:], (1,) * len(common)]))
        values = np.random.default_rng(data.draw(small)).integers(-size, size, own)
        return library.asarray(values.astype(data.draw(st.sampled_from(["i8", "i4"]))))

    kinds = [
        array,
        array,
        lambda size: slice(None),
        lambda size: slice(1, None, 2),
        lambda size: -1,
    ]
    items = [data.draw(st.sampled_from(kinds))(size) for size in shape]
    place = data.draw(st.integers(0, len(shape) - 1))
    items[place] = data.draw(st.sampled_from([array, lambda size: [size - 1]]))(shape[place])
    if data.draw(st.booleans()):
        items.insert(data.draw(st.integers(0, len(items))), data.draw(st.sampled_from([None, ...])))
    return tuple(items)


@pytest.mark.parametrize("library", [np, torch])
@given(data=st.data(), shape=images)
def test_indexing_by_arrays(library, data, shape):
    x = library.asarray(data.draw(specs(shape, torch.int32)).make().clone())
    index = draw_index(data, shape, library)

    def function(x, index):
        before = x[index]
        x[index] = before * 2
        x[index] += 1
        return before

    assert_same_calls(function, (x, index))
    ours, theirs = rl.fuse(lambda x, index: x[index])(x, index), x[index]
    if library is torch:
        assert layout(ours) == layout(theirs)
        eager = rl.tensor(x)
        assert function(eager, index).tolist() == function(x, index).tolist()
        assert eager.tolist() == x.tolist()


@pytest.mark.parametrize("library", [np, torch])
def test_assignment_through_a_mask(library):
    def function(x, values):
        x[x > 20] = -1
        x[x[:, 0, 0] == 0] = x[0, 0] * 2
        x[:, x[1] % 5 == 0] = values
        x[..., x[0, 0] > 4] = values[:1]

    x = library.arange(24).reshape(2, 3, 4)
    assert_same_calls(function, (x, library.asarray([100, 200])))
    with pytest.raises(ValueError, match="the mask selects 2 elements, but there are 3 values"):
        rl.fuse(function)(x, library.asarray([1, 2, 3]))
    with pytest.raises(IndexError, match="what a mask selects depends on data"):
        rl.fuse(lambda x: x[x > 0])(x)
    with pytest.raises(IndexError, match="what a mask selects depends on data"):
        rl.fuse(lambda x: x[x[..., 0] > 0, None, [0]])(x)


@pytest.mark.parametrize(("dtype", "number"), [(torch.float16, -1e9), (torch.bfloat16, 1e39)])
def test_a_number_overflows_to_a_half_types_infinity(dtype, number, compiled):
    def function(x, indices):
        where = rl.where if isinstance(x, rl.Tensor) else torch.where
        x[0] = number
        x[1, indices] = number
        x[x == 8] = number
        return where(x == 9, number, x)

    x, indices = torch.arange(12).to(dtype).view(4, 3), torch.tensor([1])
    expected = function(x.clone(), indices).tolist()
    assert np.isinf(expected).sum() == 6
    assert rl.fuse(function)(x.clone(), indices).tolist() == expected
    assert compiled(function)(x.clone(), indices).tolist() == expected
    assert function(rl.tensor(x), rl.tensor(indices)).tolist() == expected
    with pytest.raises(RuntimeError, match="beyond the range of float32"):
        rl.where(x > 0, x.float(), 1e39)


@pytest.mark.parametrize("library", [np, torch])
def test_a_computed_int_selects_a_view(library):
    def function(x, indices):
        row = x[indices.max()]
        x += 1
        row[1:] *= 10
        x[indices.min(), 0] = 0
        return row * 1

    x = library.arange(12).reshape(4, 3)
    assert_same_calls(function, (x, library.asarray([2, 1])), (x, library.asarray([-1, -1])))


@pytest.mark.parametrize("make", [rl.tensor, np.array, torch.tensor])
def test_a_bad_index_is_named_and_nothing_is_written(make):
    @rl.fuse
    def put(x, indices):
        x[indices] = 7.0

    x = make([1.0, 2.0, 3.0])
    with pytest.raises(IndexError, match="index_put_: index -4 is out of range for size 3"):
        put(x, make([0] * 100 + [-4]))
    assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("reduce", ["sum", "mean", "amax"])
def test_a_bad_index_in_the_last_row_leaves_the_first_as_it_was(dtype, reduce):
    x, index = torch.zeros(3000, 64, dtype=dtype), torch.zeros(3000, 64, dtype=torch.int64)
    index[-1, -1] = 64
    with pytest.raises(IndexError, match="index 64 is out of range for size 64"):
        rl.scatter_reduce_(x, 1, index, torch.ones_like(x), reduce)
    assert not x.any()


@pytest.mark.parametrize("weight", [None, torch.float16, torch.float64])
@pytest.mark.parametrize("target", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_cross_entropy_promotes_with_a_target_of_probabilities(reduction, target, weight):
    def function(*tensors):
        return F.cross_entropy(*tensors, reduction=reduction)

    logits = torch.linspace(-2, 2, 20).view(4, 5)
    weights = [] if weight is None else [torch.arange(5, dtype=weight)]
    assert_same_calls(function, (logits, logits.softmax(0).to(target), *weights), rtol=1e-6)


def test_smoothed_cross_entropy_is_nan_if_its_targets_have_no_weight():
    arguments = torch.ones(1, 2), torch.tensor([0]), torch.tensor([0.0, 1.0])
    for function in (F.cross_entropy, rl.fuse(F.cross_entropy)):
        assert function(*arguments, label_smoothing=0.1).isnan()


def merged_at(ufunc):
    return lambda a, i: ufunc.at(a[0], i[0], a[1, :3] * 2)


def added_at(a, i):
    np.add.at(a, (i, i[::-1]), 1)


NUMPY_CALLS = [
    *(lambda a, i: np.take(a, i), lambda a, i: a.take(i * 9, axis=1, mode="wrap")),
    *(lambda a, i: np.take(a, i * 9, 0, mode="clip"), lambda a, i: a.take(-1)),
    *(lambda a, i: np.take_along_axis(a, i, 1), lambda a, i: np.put_along_axis(a, i, 5, 1)),
    lambda a, i: a[abs(i).astype(np.uint8)],
    lambda a, i: np.bincount(abs(i[0]), minlength=4),
    lambda a, i: np.bincount(abs(i[0]), a[0, :3], 4),
    *(lambda a, i: np.cumsum(a), lambda a, i: a.T.cumsum(0), lambda a, i: np.cumprod(a[:, :3], 1)),
    *(lambda a, i: (a > 2).cumsum(-1), lambda a, i: np.minimum.accumulate(a, axis=1)),
    *map(merged_at, (np.add, np.subtract, np.multiply, np.maximum)),
    added_at,
    *(lambda a, i: np.add.at(a, (1, 2), 3), lambda a, i: np.maximum.at(a, slice(1, 3), a[0])),
    *(lambda a, i: np.add.at(a, 1, a[0]), lambda a, i: np.pad(a, 1, constant_values=a.max())),
    *(lambda a, i: np.pad(a, 2), lambda a, i: np.pad(a.T, (1, 2), constant_values=3)),
    *(lambda a, i: np.pad(a, [(0, 0), (2, 1)], "reflect"), lambda a, i: np.pad(a, 1, "wrap")),
    *(lambda a, i: np.pad(a, 9, mode="edge"), lambda a, i: np.roll(a, 7)),
    *(lambda a, i: np.roll(a.T, (1, -2), (0, 1)), lambda a, i: np.roll(a, 1, (0, 1))),
    *(lambda a, i: np.flip(a), lambda a, i: np.flip(a, -1), lambda a, i: np.triu(a, 1)),
    *(lambda a, i: np.tril(a[0]), lambda a, i: np.diff(a, 2), lambda a, i: np.diff(a > 2, axis=0)),
    lambda a, i: np.diff(a, prepend=0, append=i),
    lambda a, i: np.lib.stride_tricks.sliding_window_view(a, (2, 3)).sum((2, 3)),
    lambda a, i: (a * 2).view(f"u{a.itemsize}"),
]


@pytest.mark.parametrize("dtype", ["f4", "i2", "u1"])
@pytest.mark.parametrize("function", NUMPY_CALLS)
def test_numpys_functions(function, dtype):
    a = (np.arange(20) * 7 % 11).astype(dtype).reshape(4, 5)
    indices = np.array([[0, 3, 0], [1, -1, 2], [2, 2, 2], [-3, 0, 1]])
    assert_same_calls(function, (a, indices))


@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.maximum, np.minimum])
@pytest.mark.parametrize(
    ("start", "values"),
    [
        (np.int8(100), np.array([300, -200, 50, 7])),
        (np.uint8(100), np.array([-1.5, 2.7, 0.5, 1.0])),
        (np.int64(2**53 + 1), np.array([1, 2, 3, 4], np.uint64)),
        (np.float32(1e8), np.array([-1e8 + 1, 1e-30, 3.0, 1e8 - 1])),
        (np.float16(1e-3), np.array([1e6, 1e-6, 3.0, 2.0], np.float32)),
        (np.float16(2048), np.ones(4, np.float16)),
        (np.True_, np.array([-1, 1, 0, 2])),
        (np.int8(100), 300),
        (np.float32(1e8), -1e8 + 1),
    ],
    ids=str,
)
def test_at_merges_in_the_common_dtype_and_converts_after_each_value(ufunc, start, values):
    def function(a, indices, mask, values):
        ufunc.at(a[0], indices, values)
        ufunc.at(a[1], mask, values)
        ufunc.at(a[2:], (slice(None), indices), values)
        ufunc.at(a[2:], (indices[:, None], 5), values if np.ndim(values) == 0 else values[:, None])

    indices, mask = np.array([0, 0, 0, 1]), np.array([1, 0, 1, 1, 0, 1], bool)
    assert_same_calls(function, (np.full((40, 6), start), indices, mask, values))


def test_random_values_are_fresh_and_those_of_eager_calls():
    def draw(x):
        return rl.rand(x.shape), rl.randn_like(x), rl.randint(5, (9,)), rl.randint_like(x, -2, 2)

    x, runs = rl.ones(3, 40), []
    for function in (draw, rl.fuse(draw)):
        rl.manual_seed(3)
        runs.append([[it.tolist() for it in function(x)] for _ in range(2)])
    assert runs[0] == runs[1]
    assert runs[0][0][0] != runs[0][1][0]


def test_pytorchs_random_values_follow_its_seed_with_one_trace():
    fused, traces = counting(
        lambda x: torch.stack(
            [torch.rand(x.shape), torch.rand_like(x), torch.randn_like(x), torch.randint_like(x, 3)]
        )
    )
    runs = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        runs.append(fused(torch.ones(40_000)))
    assert_alike(runs[0], runs[1])
    assert len(traces) == 1
    assert torch.corrcoef(torch.cat(runs[1:])).fill_diagonal_(0).abs().max() < 0.03
    torch.testing.assert_close(runs[0].mean(1), torch.tensor([0.5, 0.5, 0, 1]), rtol=0, atol=0.02)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_pytorchs_normal_values_are_normal(dtype):
    x = torch.ones(400, 500).t()
    fused = rl.fuse(lambda x: (torch.randn_like(x, dtype=dtype), torch.randn(x.shape, dtype=dtype)))
    torch.manual_seed(0)
    like, sized = fused(x)
    assert (like.stride(), sized.stride()) == (x.stride(), (400, 1))
    for values in (like, sized):
        assert values.dtype == dtype
        shares = torch.special.ndtr(values.double().flatten().sort().values)
        assert (shares - torch.linspace(0, 1, x.numel())).abs().max() < 0.005
