"""Fused functions inside `torch.compile`, `torch.export` and PyTorch's transforms."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from fusing import counting
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import ridgeline as rl
from ridgeline.torch_backend import backend

pytestmark = pytest.mark.filterwarnings("ignore")


def rms_swiglu(x, gate, weight):
    return F.silu(gate) * x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * weight


def in_our_spelling(x, gate, weight):
    factor = rl.rsqrt(rl.add(rl.mean(rl.square(rl.to(x, rl.float32)), -1, keepdim=True), 1e-6))
    return rl.mul_(rl.mul(rl.silu(gate), x), factor) * weight


class Plain(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.weight = torch.nn.Linear(8, 8), torch.nn.Parameter(torch.randn(8))

    def norm(self, x):
        return rms_swiglu(x, x.flip(-1), self.weight)

    def forward(self, x):
        return self.norm(self.linear(x).tanh()) + 1


FUSED, OURS = rl.fuse(rms_swiglu), rl.fuse(in_our_spelling)


class WithFunction(Plain):
    def norm(self, x):
        return FUSED(x, x.flip(-1), weight=self.weight)


class WithOurOperators(Plain):
    def norm(self, x):
        return OURS(x, x.flip(-1), self.weight)


class WithMethod(Plain):
    norm = rl.fuse(Plain.norm)


class WithBoundMethod(Plain):
    def __init__(self):
        super().__init__()
        self.norm = rl.fuse(self.norm)


class Norm(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = weight

    forward = Plain.norm


class WithModule(Plain):
    def __init__(self):
        super().__init__()
        self.norm = rl.fuse(Norm(self.weight))


class WithFusedForward(Plain):
    def __init__(self):
        super().__init__()
        self.inner = type("FusedNorm", (Norm,), {"forward": rl.fuse(Plain.norm)})(self.weight)

    def norm(self, x):
        return self.inner(x)


class Checkpointed(WithOurOperators):
    def forward(self, x):
        return checkpoint(super().forward, x, use_reentrant=False)


KINDS = [WithFunction, WithOurOperators, WithMethod, WithBoundMethod, WithModule, WithFusedForward]


def pair(kind):
    models = []
    for it in (kind, Plain):
        torch.manual_seed(0)
        models.append(it())
    return models


def result_and_gradients(model, call, x):
    y = call(x)
    return y, torch.autograd.grad(y.square().sum(), [model.weight, model.linear.weight])


@pytest.mark.parametrize("compiler", [backend, "eager", "aot_eager"])
@pytest.mark.parametrize("kind", [*KINDS, Checkpointed])
def test_there_is_no_graph_break(kind, compiler):
    torch.compiler.reset()
    ours, plain = pair(kind)
    compiled = torch.compile(ours, backend=compiler, fullgraph=True)
    for rows in (3, 5, 6):
        x = torch.randn(rows, 8)
        assert_close(result_and_gradients(ours, compiled, x), result_and_gradients(plain, plain, x))


@pytest.mark.slow
def test_there_is_no_graph_break_under_inductor():
    test_there_is_no_graph_break(WithOurOperators, "inductor")


@pytest.mark.parametrize("kind", [WithFunction, WithOurOperators])
def test_it_fuses_with_its_neighbours(compiled, reports, kind):
    with torch.no_grad():
        compiled(kind())(torch.randn(32, 8))
    assert "in 1 kernels, and 1 left" in reports[0]


def test_a_fused_function_can_itself_be_compiled(compiled):
    x = torch.randn(4, 8)
    assert_close(compiled(OURS)(x, x, x[0]), rms_swiglu(x, x, x[0]))


NEEDS_A_LATER_DYNAMO = pytest.mark.skipif(torch.__version__ < "2.11", reason="Dynamo misreads it")


@NEEDS_A_LATER_DYNAMO
def test_a_fused_function_can_be_an_instances_attribute(compiled):
    model, x = torch.nn.Module(), torch.randn(4, 8)
    model.norm = FUSED
    assert_close(compiled(lambda x: model.norm(x, x, x))(x), rms_swiglu(x, x, x))


def test_a_module_whose_forward_is_fused_compiles_and_exports(compiled, reports):
    ours, plain = (it.inner if hasattr(it, "inner") else it.norm for it in pair(WithFusedForward))
    x = torch.randn(4, 8)
    assert_close(compiled(ours)(x), plain(x))
    assert reports and "silu" in ours.forward.explain(ours, x)
    assert_close(torch.export.export(ours, (x,)).module()(x), plain(x))


def test_a_module_whose_forward_was_replaced_compiles_and_exports(compiled):
    norm, x = torch.nn.LayerNorm(8), torch.randn(4, 8)
    expected, norm.forward = norm(x), rl.fuse(norm.forward)
    assert_close(compiled(norm, fullgraph=False)(x), expected)
    assert_close(torch.export.export(norm, (x,)).module()(x), expected)


def test_a_fused_method_can_itself_be_compiled(compiled):
    (ours, plain), x = pair(WithMethod), torch.randn(4, 8)
    assert_close(compiled(ours.norm)(x), plain.norm(x))


def test_a_compiled_model_follows_what_the_function_captures(compiled):
    state = {"scale": 2.0, "bias": torch.ones(2)}
    fused = rl.fuse(lambda x: x * state["scale"] + state["bias"])
    model = compiled(lambda x: fused(x) + 1)
    assert model(torch.ones(2)).tolist() == [4, 4]
    state.update(scale=3.0, bias=torch.zeros(2) - 1)
    assert model(torch.ones(2)).tolist() == [3, 3]


def test_what_dynamo_cannot_read_runs_as_a_kernel():
    table, graphs = rl.ones(2), []
    fused, traces = counting(lambda x: rl.mul(x, table) * len(x))
    torch.compiler.reset()
    compiled = torch.compile(
        lambda x: fused(x + 1) + 1, backend=lambda it, _: graphs.append(it) or it
    )
    for value in (1.0, 2.0):
        y = compiled(x := torch.full((2,), value, requires_grad=True))
        assert y.tolist() == [2 * value + 3] * 2
        assert torch.autograd.grad(y.sum(), x)[0].tolist() == [2, 2]
    assert (len(traces), len(graphs)) == (1, 2)


def test_a_disabled_function_keeps_our_kernel(compiled):
    fused, traces = counting(lambda x: x * 2)
    disabled = torch.compiler.disable(fused)
    assert compiled(lambda x: disabled(x + 1), fullgraph=False)(torch.ones(1)) == 4
    assert len(traces) == 1


def test_our_operators_on_other_arrays_stay_ours(compiled):
    compiled(OURS)(*torch.randn(3, 8))
    result = compiled(lambda a: rl.div(a, 2), fullgraph=False)(np.arange(3))
    assert (type(result), result.dtype) == (np.ndarray, np.float32)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_export_gives_pytorchs_operators(kind, strict):
    ours, plain = pair(kind)
    ours(torch.randn(3, 8))  # The warm path must not serve the export.
    rows = {0: torch.export.Dim("rows")}
    program = torch.export.export(ours, (torch.randn(3, 8),), dynamic_shapes=[rows], strict=strict)
    assert "ridgeline" not in str(program.graph)
    assert_close(program.module()(x := torch.randn(7, 8)), plain(x))


@rl.fuse
def noisy(x):
    rl.rand_like(x)
    seeded = rl.dropout(x, 0.25, seed=2**63 + 5, offset=3)
    return rl.dropout(x * 2, 0.5) + seeded + rl.randint_like(x, 9) + rl.randn_like(x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("way", [backend, "aot_eager", "export", "make_fx"])
def test_our_generator_gives_the_same_values(way, dtype):
    torch.compiler.reset()
    x = torch.randn(4, 9, dtype=dtype, requires_grad=True)
    if way == "export":
        module = type("Noisy", (torch.nn.Module,), {"forward": lambda self, x: noisy(x)})()
        recorded = torch.export.export(module, (x,)).module()
    elif way == "make_fx":
        recorded = make_fx(lambda x: noisy(x))(x)
    else:
        recorded = torch.compile(lambda x: noisy(x), backend=way, fullgraph=True)
    found = []
    for function in (recorded, noisy):
        rl.manual_seed(1)
        results = [function(x), function(x)]
        found.append((results, torch.autograd.grad(results[1].sum(), x)))
    assert_close(found[0][0], found[1][0], rtol=0, atol=0)
    assert_close(found[0][1], found[1][1])


def test_random_values_are_not_recorded_as_constants():
    fused = rl.fuse(lambda x: x + rl.rand(2))
    with pytest.raises(RuntimeError, match="cannot read these numbers"):
        make_fx(lambda x: fused(x))(torch.ones(2))


def tangent(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))).tangent


TRANSFORMS = {
    "vmap": lambda f, x: torch.func.vmap(f)(x),
    "grad": lambda f, x: torch.func.grad(lambda x: f(x).sum())(x),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x.cos(),)),
    "hessian": lambda f, x: torch.func.hessian(lambda x: f(x).sum())(x),
    "functionalize": lambda f, x: torch.func.functionalize(lambda x: f(x[1:]))(x),
    "beside vmap": lambda f, x: torch.func.vmap(lambda y: y * f(x))(x),
    "forward mode": tangent,
    "make_fx": lambda f, x: make_fx(f)(x)(x + 1),
    "make_fx before dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x)(x + 1),
    "symbolic make_fx": lambda f, x: make_fx(f, tracing_mode="symbolic")(x)(x[1:]),
    "jit.trace": lambda f, x: torch.jit.trace(f, x)(x + 1),
}


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_and_recorders_see_each_operator(name, requires_grad):
    x = torch.randn(3, 8, requires_grad=requires_grad)
    OURS(x, x, x)
    actual = TRANSFORMS[name](lambda x: OURS(x, x, x), x)
    assert_close(actual, TRANSFORMS[name](lambda x: rms_swiglu(x, x, x), x))


def test_gradients_for_each_sample():
    found = []
    for model in pair(WithMethod):

        def loss(parameters, x, model=model):
            return torch.func.functional_call(model, parameters, (x,)).sum()

        torch.manual_seed(1)
        each = torch.func.vmap(torch.func.grad(loss), in_dims=(None, 0))
        found.append(each(dict(model.named_parameters()), torch.randn(3, 8)))
    assert_close(*found)


def test_a_batch_of_gradients_for_one_backward_pass_is_refused():
    x = torch.randn(3, 8, requires_grad=True)
    y = FUSED(x, x, x)
    with pytest.raises(RuntimeError, match="apply the transform to the forward pass"):
        torch.autograd.grad(y, x, torch.randn(2, 3, 8), is_grads_batched=True)


def test_a_draw_from_our_generator_is_refused_under_vmap():
    with pytest.raises(RuntimeError, match="needs a seed"):
        torch.func.vmap(rl.fuse(lambda x: rl.dropout(x)))(torch.ones(2, 2))


def test_calls_that_name_the_special_methods_work():
    model, x = pair(WithMethod)[0], torch.randn(2, 8)
    assert_close(FUSED.__call__(x, x, x), rms_swiglu(x, x, x))
    assert_close(vars(WithMethod)["norm"].__get__(model)(x), copy.deepcopy(model).norm(x))
