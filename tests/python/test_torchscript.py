"""Functions that people fuse, as PyTorch scripts and traces them, and as `fuse` traces them."""

import math
import warnings

import pytest
import torch
import torch.nn.functional as F
from comparing import assert_same
from torch import Tensor

import ridgeline as rl

FUNCTIONS = {}


def on(*shapes, dtype=torch.float32, fuses=True):
    def register(function):
        FUNCTIONS[function.__name__] = (function, shapes, dtype, fuses)
        return function

    return register


@on((6, 40), (40,))
def tanh_gelu(x, bias):
    y = x + bias
    return 0.5 * y * (1 + torch.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))


@on((6, 40), dtype=torch.bfloat16)
def geglu(x):
    value, gate = x.chunk(2, dim=-1)
    return value * F.gelu(gate, approximate="tanh"), F.glu(x)


@on((5, 33))
def activations(x):
    first = F.relu6(x) + F.hardsigmoid(x) + F.mish(x) + F.selu(x) + F.celu(x, 0.5)
    return first, F.logsigmoid(x) * F.softplus(x, 2.0) - F.hardtanh(x) + F.threshold(x, 0.5, 2.0)


@on((5, 33), fuses=False)
def written_in_python(x):
    return F.softsign(x) + F.tanhshrink(x) + F.normalize(x, dim=1)


@on((2, 3, 8, 16), (8, 8), (8, 8))
def interleaved_rotary(x, cos, sin):
    even, odd = x[..., ::2], x[..., 1::2]
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(-2)


@on((2, 3, 9, 9))
def causal_softmax(scores):
    future = torch.ones_like(scores[0, 0]).triu(1) > 0
    return torch.softmax(scores.masked_fill(future, float("-inf")) / 8, dim=-1)


@on((2, 7, 24))
def split_heads(x):
    batch, length, width = x.shape
    query, key, value = x.view(batch, length, 3, 2, width // 6).permute(2, 0, 3, 1, 4).unbind(0)
    return (query * 0.25).contiguous(), key.transpose(-1, -2).contiguous(), value + 1


@on((7, 60), (7, 60), (7, 20))
def gru_cell(from_input, from_hidden, hidden):
    reset, update, new = from_input.split([20, 20, 20], 1)
    others = from_hidden.chunk(3, 1)
    candidate = torch.tanh(new + torch.sigmoid(reset + others[0]) * others[2])
    return torch.lerp(candidate, hidden, torch.sigmoid(update + others[1]))


@on((9, 4), (5, 4))
def box_overlap(a, b):
    low = torch.max(a[:, None, :2], b[:, :2])
    extent = (torch.min(a[:, None, 2:], b[:, 2:]) - low).clamp(min=0)
    return extent[..., 0] * extent[..., 1]


@on((4, 70))
def fake_quantise(x):
    scale = x.abs().amax(dim=1, keepdim=True) / 127
    return (x / scale).round().clamp(-128, 127).to(torch.int8), scale.squeeze(1)


@on((2, 8, 5, 5), (8,))
def group_norm_written_out(x, weight):
    groups = x.reshape(x.size(0), 4, -1)
    variance, mean = torch.var_mean(groups, dim=2, unbiased=False, keepdim=True)
    return ((groups - mean) * torch.rsqrt(variance + 1e-5)).view_as(x) * weight[:, None, None]


@on((2, 8, 5, 5), (8,), (8,), fuses=False)
def frozen_batch_norm(x, mean, weight):
    return F.relu(F.batch_norm(x, mean, weight * weight + 1, weight, mean))


@on((6, 50), (6, 50), (50,), dtype=torch.float64)
def norms(x, residual, weight):
    total = x + residual
    return total, F.layer_norm(total, [50], weight, weight), F.rms_norm(x, [50], weight, 1e-6)


@on((6, 50), (6, 50), fuses=False)
def losses(x, target):
    smooth = F.smooth_l1_loss(x, target, beta=0.5) + F.huber_loss(x, target, reduction="sum")
    return F.mse_loss(x, target) + smooth, F.l1_loss(x, target, reduction="none")


@on((6, 50), (6, 50))
def similarity_and_entropy(a, b):
    lengths = torch.linalg.vector_norm(a, dim=1) * torch.norm(b, dim=1)
    entropy = -(a.softmax(1) * F.log_softmax(a, dim=1)).sum(1)
    return (a * b).sum(-1) / lengths, entropy, torch.special.expit(a).std(0)


@on((6, 50))
def extremes(x):
    values, indices = x.max(dim=1)
    return values - x.min(), indices == x.argmin(1), (x > 2).any(0) | (x < 3).all()


@on((40,), (40,), (40,), (40,))
def adam_in_place(weight, gradient, mean, variance):
    mean.mul_(0.9).add_(gradient, alpha=0.1)
    variance.abs_().mul_(0.5).addcmul_(gradient, gradient, value=0.5)
    weight.addcdiv_(mean, variance.sqrt().add_(0.125), value=-0.25)
    return weight


@on((9, 9))
def stencil_in_place(x):
    x[1:-1, 1:-1] = (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) / 4
    x[0] = 1.5
    x[:, ::2] *= 2
    return x + 0


@on((3, 21), dtype=torch.uint8)
def unpack_nibbles(packed):
    both = torch.stack([packed & 15, packed >> 4], dim=-1).reshape(packed.size(0), -1)
    return (both.float() - 8) * 0.5


@on((50,), (50,), dtype=torch.int32)
def integer_rules(a, b):
    divisor = b | 1
    return a // divisor, a % divisor, torch.div(a, 7, rounding_mode="trunc"), ~a ^ (b << 3), a / 4


@on((50,), (50,))
def choices(a, b):
    safe = torch.nan_to_num(a.log(), nan=0.0)
    return torch.where((a > 0) & ~b.isinf(), safe, torch.full_like(b, -1)), torch.atan2(a, b).sign()


def inputs_for(shapes, dtype):
    generator = torch.Generator().manual_seed(0)
    if dtype.is_floating_point:
        return [torch.randn(shape, generator=generator).to(dtype) for shape in shapes]
    return [torch.randint(-100, 100, shape, generator=generator).to(dtype) for shape in shapes]


def made_of(function, how, inputs):
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.script(function) if how == "script" else torch.jit.trace(function, inputs)


def text_of(function, how, inputs):
    return str(made_of(function, how, inputs).inlined_graph)


def assert_like_pytorch(kernel, function, inputs):
    ours = [rl.from_dlpack(x.clone()) for x in inputs]
    assert_same(kernel(*ours), function(*inputs), exact=False)
    assert_same(tuple(ours), inputs, exact=False)


@pytest.mark.filterwarnings("ignore:.*may have been rounded")
@pytest.mark.parametrize("source_of", [made_of, text_of], ids=["object", "text"])
@pytest.mark.parametrize("how", ["script", "trace"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_compile(name, how, source_of):
    function, shapes, dtype, _ = FUNCTIONS[name]
    kernel = rl.compile(source_of(function, how, inputs_for(shapes, dtype)))
    assert_like_pytorch(kernel, function, inputs_for(shapes, dtype))


@pytest.mark.parametrize("name", [name for name, (*_, fuses) in FUNCTIONS.items() if fuses])
def test_fuse(name):
    function, shapes, dtype, _ = FUNCTIONS[name]
    assert_like_pytorch(rl.fuse(function), function, inputs_for(shapes, dtype))


def test_a_branch_follows_each_calls_numbers():
    def scale(x: Tensor, factor: float, cap: float | None = None, center: bool = False):
        if center and x.dim() > 1:
            x = x - x.mean(-1, keepdim=True)
        return x * (1 / factor) if factor > 1 else x + factor**2

    kernel = rl.compile(text_of(scale, "script", ()))
    for x in inputs_for([(3, 20), (20,)], torch.float32):
        for factor, center in ((4.0, True), (0.5, True), (2.0, False)):
            actual = kernel(rl.from_dlpack(x), factor, None, center)
            assert_same(actual, scale(x, factor, None, center), exact=False)


def test_only_the_calls_that_reach_an_unsupported_operator_fail():
    def maybe_sort(x: Tensor, sort: bool):
        return x.sort()[0] if sort else x + 1

    kernel = rl.compile(text_of(maybe_sort, "script", ()))
    assert kernel(rl.ones(1), False).item() == 2
    with pytest.raises(ValueError, match=r"<text>:\d+:\d+: aten::sort is not supported"):
        kernel(rl.ones(1), True)


def test_the_casts_that_autocast_inserts():
    text = """graph(%x : Tensor, %on : bool):
      %no : bool = prim::Constant[value=0]()
      %half : int = prim::Constant[value=5]()
      %bfloat : int = prim::Constant[value=15]()
      %low : Tensor = aten::_autocast_to_reduced_precision(%x, %no, %on, %half, %bfloat)
      %full : Tensor = aten::_autocast_to_full_precision(%low, %no, %on)
      %float : Tensor = aten::_cast_Float(%low, %no)
      return (%low, %full, %float)"""
    kernel = rl.compile(text)
    for dtype in (torch.float32, torch.float64, torch.float16, torch.int32):
        (x,) = inputs_for([(9,)], dtype)
        for on in (True, False):
            low = x._autocast_to_reduced_precision(False, on, torch.half, torch.bfloat16)
            expected = (low, low._autocast_to_full_precision(False, on), low.float())
            assert_same(kernel(rl.from_dlpack(x), on), expected)
