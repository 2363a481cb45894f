"""PyTorch's generator, default dtype, gradients and recorders, beside our calls."""

import contextlib
import copy
import operator

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from fusing import assert_alike, assert_same_calls, counting
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import ridgeline as rl

drop = rl.fuse(lambda x: F.dropout(x, 0.5))


def test_dropout_follows_pytorchs_generator_and_leaves_ours_alone():
    fused, x = rl.fuse(lambda x: (F.dropout(x), torch.dropout(x, 0.5, True))), torch.ones(200)
    offset = rl.default_generator.get_offset()
    runs = []
    for _ in range(2):  # The first call also traces, and must draw no more than the others.
        torch.manual_seed(5)
        runs.append([*fused(x), *fused(x), torch.rand(1)])
    assert_alike(*runs)
    assert len({tuple(it.tolist()) for it in runs[0]}) == 5
    assert rl.default_generator.get_offset() == offset


def test_our_dropout_keeps_our_generator_beside_pytorchs():
    rl.manual_seed(3)
    ours, _ = rl.fuse(lambda x: (rl.dropout(x, 0.5), F.dropout(x)))(torch.ones(50))
    assert_alike(ours, rl.dropout(torch.ones(50), 0.5, seed=3))


def test_only_the_trace_that_runs_draws():
    fused, x = rl.fuse(lambda x, p: F.dropout(x, p) if len(x) > 2 else x), torch.ones(2)
    fused(x, 0.5), fused(torch.ones(3), 0.0), fused(torch.ones(3), 0.5)
    state = torch.get_rng_state()
    fused(x, 0.5), fused(torch.ones(3), 0.0), fused.explain(torch.ones(3), 0.5)
    assert torch.equal(torch.get_rng_state(), state)


class Masks(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return drop(torch.ones(100))


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")
def test_data_loader_workers_differ_and_repeat_with_the_seed():
    def epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Masks(), batch_size=None, num_workers=2)
        return [tuple(mask.tolist()) for _ in range(2) for mask in loader]

    masks = epochs()
    assert len(set(masks)) == 8 and masks == epochs()


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_draws_the_same_mask_again(use_reentrant):
    weight = torch.ones(100, requires_grad=True)
    result = checkpoint(lambda w: w * drop(torch.ones(100)), weight, use_reentrant=use_reentrant)
    result.sum().backward()
    assert torch.equal(weight.grad, result)


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: (t / 3, t / t, torch.div(2, t), t * 0.1, 0.1 + t, t**0.5, t.sqrt()),
        lambda t: (t > 16777217.5, torch.eq(t, 16777217.0), t.clamp(max=2.5), t // 1.5),
        lambda t: (torch.where(t > 3, 0.1, 2), torch.where(t > 3, t, 0.1), t.where(t > 3, 0.1)),
        lambda t: (t.float(), t.sum(dtype=torch.float32), t.to(torch.float32) / 3, t + 1),
        lambda t: (torch.zeros(t.shape), torch.full(t.shape, 0.1), torch.tensor([0.1]) * 1),
        lambda t: (torch.arange(t.shape[0]) / 3, torch.arange(0, 1, 0.5) + t[0]),
    ],
)
def test_the_default_dtype_is_followed(function):
    fused, t = rl.fuse(function), torch.tensor([4, 16777216, 1])
    for dtype in (torch.float32, torch.float64, torch.float32, torch.float64):
        with default_dtype(dtype):
            assert_alike(fused(t), function(t), rtol=torch.finfo(dtype).eps)


def test_factories_take_sizes_and_need_no_new_trace():
    def function(x):
        total = torch.zeros(x.shape[0], 1, dtype=x.dtype) + x.new_ones(x.shape) + rl.ones(x.shape)
        total += torch.arange(1, x.size(-1) + 1, dtype=x.dtype) + x.new_full((1,), x.numel())
        return total, torch.full(x.shape[:1], x.shape[1]), torch.as_tensor(x, dtype=torch.int8)

    assert assert_same_calls(function, (torch.ones(2, 3),), (torch.ones(4, 5),)) == 1


def test_numpys_scalars_are_plain_numbers_to_pytorch():
    calls = [(torch.arange(3), np.float64(i)) for i in range(3)]
    assert assert_same_calls(lambda t, s: (t * s, t.float() * np.sqrt(s)), *calls) == 1
    assert_same_calls(lambda t, s: t * np.sqrt(s), *calls)


def test_a_captured_parameter_gets_its_gradient():
    weight, x = torch.nn.Parameter(torch.tensor([2.0, 1.0])), torch.tensor([3.0, 5.0])
    uses = rl.fuse(lambda x: x * weight), rl.fuse(lambda x: x * weight.msort())
    detached, traces = counting(lambda x: x * weight.detach() + weight.data + weight.shape[0])
    for _ in range(2):
        with torch.no_grad():
            weight += 1
            assert_alike([it(x) for it in uses], [x * weight, x * weight.msort()])
        assert_alike(detached(x), (x + 1) * weight.detach() + 2)
        assert not detached(x).requires_grad
        gradients = [torch.autograd.grad(it(x).sum(), weight)[0].tolist() for it in uses]
        assert gradients == [[3, 5], [5, 3]]
    assert len(traces) == 1


def test_a_tensor_in_a_list_gets_its_gradient():
    fused, x = rl.fuse(lambda tensors: tensors[0] * 2), torch.ones(1, requires_grad=True)
    assert not fused([torch.ones(1)]).requires_grad
    fused([x]).backward()
    assert x.grad == 2


def test_functions_on_lists_of_tensors():
    def step(weights, gradients, rate):
        norms = torch._foreach_norm(gradients)
        scaled = torch._foreach_div(gradients, norms)
        torch._foreach_maximum_(scaled, 0.1)
        torch._foreach_addcmul_(weights, scaled, gradients, [rate, -rate])
        torch._foreach_add_(weights, torch._foreach_pow(scaled, 2), alpha=-rate)
        return torch._foreach_sqrt(scaled)

    found, gradients = [], [torch.randn(3), torch.randn(2, 2)]
    for function in (rl.fuse(step), step):
        weights = [torch.ones(3), torch.ones(2, 2)]
        found.append((function(weights, gradients, 0.5), weights))
    assert type(found[0][0]) is type(found[1][0])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(
    "function",
    [
        *(F.l1_loss, F.mse_loss, F.huber_loss, F.smooth_l1_loss, F.cross_entropy),
        F.binary_cross_entropy_with_logits,
        lambda x, y: F.kl_div(x, y, reduction="batchmean"),
        lambda x, y: F.nll_loss(x, y.argmax(1), y[0]),
        lambda x, y: F.pad(x, (1, 1), "reflect"),
        lambda x, y: F.pad(x, (1, 1)),
        lambda x, y: x.prod(0),
        *(
            lambda x, y, pool=pool: pool(x[None, None], 1)
            for pool in (F.max_pool3d, F.avg_pool3d, F.adaptive_avg_pool3d, F.adaptive_max_pool3d)
        ),
    ],
)
def test_autocast_widens_what_it_would_unfused(function):
    fused, (x, y) = rl.fuse(function), torch.rand(2, 3, 4).bfloat16()
    assert fused(x, y).dtype == torch.bfloat16
    with torch.autocast("cpu"):
        torch.testing.assert_close(fused(x, y), function(x, y))


def calls_of(kind):
    """Ways to double a tensor. Each has been called, so that its warm path is the one tried."""
    held = [torch.ones(2)]
    captured = rl.fuse(lambda: held[0] * 2)
    call = {
        "operator": lambda x: rl.mul(x, 2),
        "fused": rl.fuse(lambda x: x * 2),
        "captured": lambda x: (held.__setitem__(0, x), captured())[1],
        "shared": lambda x: torch.from_dlpack(rl.from_dlpack(x) * 2),
        "copied": lambda x: torch.from_dlpack(rl.tensor(x) * 2),
    }[kind]
    call(torch.ones(2))
    return call


KINDS = ["operator", "shared", "copied"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_tangent_is_not_dropped(kind):
    double, x = calls_of(kind), torch.ones(2)
    with forward_ad.dual_level():
        assert double(x).tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="tangent"):
            double(forward_ad.make_dual(x, x))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("record", "message"),
    [
        (lambda f, x: make_fx(f)(x), "make_fx cannot see"),
        (lambda f, x: make_fx(f, pre_dispatch=True)(x), "make_fx cannot see"),
        (lambda f, x: torch.jit.trace(f, x), "torch.jit.trace cannot see"),
        (lambda f, x: torch.func.jvp(f, (x,), (x,)), "torch.func"),
        (lambda f, x: torch.func.vmap(f)(x), "torch.func"),
        (lambda f, x: torch.func.functionalize(f)(x), "torch.func"),
        (lambda f, x: torch.func.functionalize(lambda y: f(y[1:]))(x), "torch.func"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_recorders_and_transforms_are_refused(kind, record, message):
    double = calls_of(kind)
    with pytest.raises(RuntimeError, match=message):
        record(lambda x: double(x) + 1, torch.ones(2))


@pytest.mark.parametrize("kind", ["fused", "captured"])
@pytest.mark.filterwarnings("ignore")
def test_recorders_and_transforms_see_a_fused_functions_operators(kind):
    double, x = calls_of(kind), torch.ones(2)
    assert make_fx(lambda x: double(x))(x)(x + 1).tolist() == [4, 4]
    assert torch.func.vmap(double)(x).tolist() == [2, 2]
    with forward_ad.dual_level():
        assert forward_ad.unpack_dual(double(forward_ad.make_dual(x, x))).tangent.tolist() == [2, 2]


def test_modes_that_only_watch_are_no_obstacle():
    with FlopCounterMode(display=False):
        assert calls_of("fused")(torch.ones(1)).item() == 2


MOVES = [
    lambda t: t.share_memory_(),
    lambda t: t.resize_(1 << 20),
    lambda t: (t.untyped_storage().resize_(0), t.untyped_storage().resize_(4 << 16)),
]


@pytest.mark.parametrize("move", MOVES)
def test_our_tensors_follow_a_storage_that_pytorch_moves(move):
    tensor = torch.zeros(1 << 16)
    fused = rl.fuse(lambda: tensor[:3] * 1)
    views = [rl.from_dlpack(tensor)[2::-1] for _ in range(6)]
    fused(), move(tensor)
    tensor[:3] = torch.tensor([3.0, 2.0, 1.0])
    assert fused().tolist() == [3, 2, 1]
    readers = (
        rl.Tensor.tolist,
        np.asarray,
        np.from_dlpack,
        rl.tensor,
        rl.abs,
        lambda it: map(float, it),
    )
    assert [[*map(float, read(it))] for read, it in zip(readers, views, strict=True)] == [
        [1, 2, 3]
    ] * 6
    views[0] += 1
    assert tensor[:3].tolist() == [4, 3, 2]


def test_a_storage_that_pytorch_has_shrunk_is_an_error():
    tensor = torch.zeros(100)
    ours = rl.from_dlpack(tensor)
    tensor.untyped_storage().resize_(8)
    assert ours[:2].tolist() == [0, 0]
    for use in (rl.neg, rl.Tensor.tolist, repr, lambda it: it[50].item()):
        with pytest.raises(RuntimeError, match="shrunk to 8 bytes"):
            use(ours)


def descend(parameters, momenta, rate):
    with torch.no_grad():
        for parameter in parameters:
            if parameter.grad is not None:
                parameter -= rate * momenta[parameter].mul_(0.5).add_(parameter.grad)


def descend_clipped(parameters, momenta, rate):
    torch.nn.utils.clip_grad_norm_(parameters, 0.5)
    descend(parameters, momenta, rate)
    for parameter in parameters:
        parameter.grad = None


def accumulate(parameters, momenta, rate):
    (parameters[0] * parameters[1].exp()).sum().backward()


@pytest.mark.parametrize("step", [descend, descend_clipped, accumulate])
def test_a_step_over_captured_parameters_sees_their_gradients(step):
    def train(decorate):
        parameters = [torch.nn.Parameter(torch.ones(3)) for _ in range(2)]
        momenta = {it: torch.zeros(3) for it in parameters}
        function, seen = decorate(lambda rate: step(parameters, momenta, rate)), []
        for count in (0, 0, 1, 2, 2):
            for parameter in parameters[:count]:
                parameter.grad = torch.arange(3.0) + len(seen)
            function(0.25)
            seen.append(copy.deepcopy([[it.data, it.grad] for it in parameters]))
        return seen

    assert_alike(train(rl.fuse), train(lambda function: function))


def test_gradients_of_arguments_are_inputs():
    fused, traces = counting(lambda p: p.sub_(p.grad))
    parameter = torch.zeros(2)
    for value in (1.0, 2.0):
        parameter.grad = torch.full((2,), value)
        fused(parameter)
    assert (parameter.tolist(), len(traces)) == ([-3, -3], 1)


def test_autograds_state_of_an_input_is_real():
    look = lambda x: (x.grad_fn is None, x.is_leaf, x.requires_grad)  # noqa: E731
    leaf = torch.ones(2, requires_grad=True)
    tensors = [leaf.detach(), leaf, leaf * 2] * 2
    with torch.no_grad():
        assert [*map(rl.fuse(look), tensors)] == [*map(look, tensors)]


def test_a_detached_result_has_no_gradient():
    weight = torch.nn.Parameter(torch.ones(2))
    fused = rl.fuse(lambda: (weight.detach(), weight.data, weight))
    for _ in range(2):
        assert [it.requires_grad for it in fused()] == [False, False, True]


def test_an_argument_gets_a_gradient_that_the_function_switches_on():
    fused = rl.fuse(torch.enable_grad()(lambda x: x * 2))
    with torch.no_grad():
        assert not fused(torch.ones(1)).requires_grad
        y = fused(x := torch.ones(1, requires_grad=True))
    assert torch.autograd.grad(y, x)[0] == 2


def subtract_in_place(tensor, array):
    tensor -= array
    return tensor


@pytest.mark.filterwarnings("ignore:__array_wrap__")
@pytest.mark.parametrize(
    "function",
    [
        lambda t, a: (a * 2, t * 2, np.sqrt(t.shape[0]), rl.zeros(t.shape)),
        lambda t, a: np.ones(t.shape[0]),
        lambda t, a: (t * a, t / a, t == a, np.square(t), np.add(a, t), np.clip(t, 0, a)),
        lambda t, a: (np.where(t > 1, t, 0).std(), np.zeros_like(t), np.reshape(t, -1)),
        subtract_in_place,
    ],
)
def test_each_result_is_of_its_own_library(function):
    assert_same_calls(function, (torch.arange(4.0), np.arange(1, 5)), rtol=1e-6)


def test_a_computed_scalar_keeps_its_range_beside_a_half_type():
    x = torch.tensor([0.001, 0]).half()
    for combine in (operator.mul, operator.truediv, operator.sub, operator.add):
        function = lambda x, power, combine=combine: combine(np.exp2(power), x)  # noqa: E731
        assert_same_calls(function, (x, 17.0), (x * 1e3, -20.0), (x, 3.0))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.FloatTensor(x.size()).zero_(),
        lambda x: (x.shape[0], torch.Tensor(x.shape).zero_()),
        lambda x: [isinstance(x, it) for it in (torch.ByteTensor, (int, torch.FloatTensor))],
    ],
)
def test_the_older_classes_of_tensors(function):
    assert_same_calls(function, (torch.ones(4, 3),), (torch.ones(2, 3, dtype=torch.uint8),))


def test_naming_the_class_of_tensors_reads_no_size():
    function = lambda x: x / x.shape[0] if isinstance(x, torch.Tensor) else None  # noqa: E731
    assert assert_same_calls(function, (torch.ones(2),), (torch.ones(4),)) == 1


ACTIVATIONS = "CELU ELU Hardsigmoid Hardswish Hardtanh LeakyReLU Mish ReLU ReLU6 SELU SiLU"


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("name", [*ACTIVATIONS.split(), "Threshold"])
def test_activation_modules(name, inplace):
    module = getattr(torch.nn, name)(*[0.5, 2.0] * (name == "Threshold"), inplace=inplace)
    assert_same_calls(module, (torch.tensor([-2.0, 1.0, 7.0]),), rtol=1e-6)


def test_a_custom_autograd_function_runs_its_forward_pass():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 2

    assert_same_calls(lambda x: Double.apply(x) + 1, (torch.ones(2),), (torch.zeros(3),))


def test_numpys_bools_are_floats_to_pytorch():
    function = lambda t, flag: (t * flag, t.clamp(min=flag), torch.full((2,), flag))  # noqa: E731
    assert_same_calls(function, (torch.arange(2), np.True_), (torch.arange(2), np.False_))


def test_variable_takes_real_tensors_and_refuses_placeholders():
    weight, variable = torch.ones(2), torch.autograd.Variable
    function = lambda x: x * variable(weight) if isinstance(x, variable) else None  # noqa: E731
    assert assert_same_calls(function, (torch.zeros(2),), (torch.ones(2),)) == 1
    with pytest.raises(RuntimeError, match="no data yet"):
        rl.fuse(lambda x: variable(x).shape)(torch.ones(4))


@pytest.mark.parametrize(
    "rewrap",
    [
        lambda x: torch.Tensor(x),
        lambda x: (x + 1).as_subclass(torch.Tensor),
        lambda x: torch.Tensor._make_subclass(torch.nn.Parameter, x),
    ],
)
def test_a_placeholder_is_never_taken_for_its_empty_tensor(rewrap):
    def forgiving(x):
        try:
            return x * rewrap(x).numel()
        except RuntimeError:
            return x

    for function in (lambda x: x * len(rewrap(x)), forgiving):
        with pytest.raises(RuntimeError, match=r"cannot be given another class.*line \d+"):
            rl.fuse(function)(torch.ones(4))
