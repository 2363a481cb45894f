"""The torch.compile back end under PyTorch's settings: memory budgets, modes, the default dtype."""

import pytest
import torch
import torch._functorch.config
import torch.nn.functional as F
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint

from ridgeline.torch_backend import backend

# Each is linear in x, so for an x of ones the gradient is the result, if both saw the same draws.
RANDOM_SCALINGS = {
    "dropout": lambda x: F.dropout(x * 3, 0.5),
    "two dropouts": lambda x: F.dropout(F.dropout(x, 0.5) @ torch.eye(64), 0.75),
    "checkpoint": lambda x: F.dropout(checkpoint(F.dropout, x * 2, use_reentrant=False)),
    "PyTorch's mask": lambda x: torch.mul(*torch.native_dropout(x * 3, 0.5, True)),
    "rand_like": lambda x: x * torch.rand_like(x),
    "channel dropout": lambda x: F.dropout1d(x, 0.5),
}


@pytest.mark.parametrize("budget", [0.0, 0.01, 0.5])
@pytest.mark.parametrize("name", RANDOM_SCALINGS)
def test_both_passes_see_the_same_draws_under_a_memory_budget(compiled, name, budget):
    call = compiled(RANDOM_SCALINGS[name])
    x = torch.ones(64, 64, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=budget):
        first, second = call(x), call(x)
        state = torch.get_rng_state()
        for y in (first, second):
            assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(first, second) and torch.equal(torch.get_rng_state(), state)


@pytest.mark.skipif(
    not hasattr(torch.autograd.graph, "region_activation_memory_budget"),
    reason="this PyTorch has no budgets for regions",
)
def test_a_memory_budget_for_a_region(compiled):
    def function(x):
        with torch.autograd.graph.region_activation_memory_budget(0.0):
            return F.rms_norm(x, (64,), eps=0.0).detach() * F.dropout(x * 3, 0.5)

    x = torch.ones(64, 64, requires_grad=True)
    y = compiled(function)(x)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)


def test_a_dropout_rate_near_one_stays_with_pytorch(compiled, reports):
    def function(x):
        return F.dropout(x, 1 - 2.0**-18)

    x = torch.ones(1 << 21, requires_grad=True)
    torch.manual_seed(0)
    y = compiled(function)(x)
    assert set(y.unique().tolist()) == {0, 2**18}
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert "native_dropout: its random numbers must be PyTorch's" in reports[0]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: TwoTensor(x, -x)], ids=["plain", "subclass"]
)
def test_backward_twice_after_a_backward_that_kept_nothing(compiled, wrap, dynamic):
    def function(x, weight):
        return F.dropout(((x @ weight).tanh() @ weight).softmax(-1), 0.25) @ weight

    inputs = [wrap(torch.randn(20, 20)).requires_grad_() for _ in range(2)]
    call = compiled(function, dynamic=dynamic)
    torch.manual_seed(0)
    expected = torch.autograd.grad(call(*inputs).square().sum(), inputs)
    torch.manual_seed(0)
    loss = call(*inputs).square().sum()
    for retain in (True, True, False):
        actual = torch.autograd.grad(loss, inputs, retain_graph=retain)
        assert all(map(torch.equal, actual, expected))


@pytest.mark.parametrize("mode", torch._inductor.list_mode_options())
def test_inductors_modes_are_accepted(mode):
    torch.compiler.reset()
    assert torch.compile(lambda x: x + 1, backend=backend, mode=mode)(torch.ones(1)).item() == 2


def test_an_unknown_mode_is_refused():
    torch.compiler.reset()
    with pytest.raises(Exception, match=r'no mode "fastest"; its modes are .*max-autotune'):
        torch.compile(lambda x: x + 1, backend=backend, mode="fastest")(torch.ones(1))


@pytest.fixture(params=[torch.float64, torch.float16, torch.bfloat16], ids=str)
def default_dtype(request):
    torch.set_default_dtype(request.param)
    yield request.param
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_default_dtype_is_followed(compiled, reports, default_dtype, dynamic):
    def function(whole):
        compared = [whole > 1700000000.5, whole <= 2049.5, whole == 16777217.0]
        mixed = [whole * 0.1, 0.5 - whole, whole.clamp(max=2.5), torch.where(whole > 3, whole, 0.1)]
        divided = [whole / 3, whole / whole.flip(0), whole / whole.shape[0], whole // 2.5]
        made = [torch.full((3,), 0.1), torch.ones(2) / 3, torch.arange(0, 1, 0.25)]
        functions = [whole.sqrt(), whole.log(), whole.sigmoid(), 1.5 ** (whole % 5)]
        return compared + mixed + divided + made + [whole.sum(dtype=torch.float32)], functions

    whole = torch.tensor([1, 3, 2049, 2050, 16777216, 16777217, 1700000001, 1700000000])
    exact, functions = compiled(function, dynamic=dynamic)(whole)
    expected = function(whole)
    assert_close(exact, expected[0], rtol=0, atol=0, equal_nan=True)
    assert_close(functions, expected[1], rtol=2 * torch.finfo(default_dtype).eps, atol=0)
    assert "another dtype" not in reports[0]


NORMS = {
    "layer": lambda x: F.layer_norm(x, (48,)),
    "rms": lambda x: F.rms_norm(x, (48,), eps=1e-6),
    "rms module": torch.nn.RMSNorm(48, 1e-6, elementwise_affine=False),
    "group": lambda x: F.group_norm(x, 2),
    "instance": lambda x: F.instance_norm(x),
    "batch": lambda x: F.batch_norm(x.transpose(0, 1), None, None, training=True).transpose(0, 1),
}


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_that_overflows_gives_nan(compiled, name, training):
    x = torch.randn(2, 4, 48)
    x[0] *= 1e25
    y = compiled(NORMS[name])(x.requires_grad_(training))
    assert y[0].isnan().all()
    assert_close(y[1], NORMS[name](x)[1])


def test_other_roots_of_infinity_are_still_zero(compiled):
    def function(x, variance):
        by_hand = x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()
        return by_hand, F.batch_norm(x, torch.zeros(4), variance)

    for y in compiled(function)(torch.full((2, 4), 1e25), torch.full((4,), torch.inf)):
        assert torch.equal(y, torch.zeros(2, 4))


def test_an_older_pytorch_is_named(run_python):
    output = run_python("""
        import torch

        torch.__version__ = "2.9.1+cpu"
        try:
            import ridgeline.torch_backend
        except ImportError as error:
            print(error)
    """)
    assert output.endswith("needs PyTorch 2.10 or later, but this is PyTorch 2.9.1+cpu")


def test_a_mask_applied_with_another_scale_keeps_that_scale(compiled):
    def function(x):
        return torch.ops.aten.native_dropout_backward(x, torch.native_dropout(x, 0.5, True)[1], 1.0)

    assert set(compiled(function)(torch.ones(256)).tolist()) == {0, 1}
