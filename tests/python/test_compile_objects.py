"""`compile` on PyTorch's own objects, whose constants and attributes printed text lacks."""

import copy
import gc
import math
import pickle
import warnings

import pytest
import torch
from torch import Tensor, nn

import ridgeline as rl

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

X = torch.tensor([[1700000123.0, -2.5, 1 / 3], [0.0, 7.0, 1e-9]], dtype=torch.float64)


def assert_exact(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1 / 7, 2 / 7, 3 / 7]))
        self.register_buffer("shift", torch.tensor(math.pi, dtype=torch.float64))

    def forward(self, x):
        return x * self.weight + self.shift


class Model(nn.Module):
    bias: Tensor | None

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict({"a-b": Layer(), "c": Layer()})
        self.gain, self.terms, self.pair = math.e, [1 / 3, 1 / 9], (torch.ones(3) / 3, 2)
        self.bias = None

    def forward(self, x):
        for layer in self.layers.values():
            x = layer(x)
        bias = self.bias
        if bias is not None:
            x = x + bias
        x = x * self.gain + self.terms[-1] + self.pair[0] * self.pair[1]
        return x * 2 if self.training else x

    @torch.jit.export
    def scaled(self, x, by: float):
        return x * by * self.gain


@pytest.mark.parametrize("number", [1700000123.0, math.pi, 1e-300 / 3, 2**53 + 1, -math.inf])
def test_a_traced_number_is_exact(number):
    traced = torch.jit.trace(lambda x: (x - number, x.long() + number), X)
    for source in (traced, traced.graph, traced.inlined_graph):
        assert_exact(rl.compile(source)(X), (X - number, X.long() + number))


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(), (3,)], ids=str)
@pytest.mark.parametrize("number", [3, 0.1])
def test_numbers_and_tensors_promote_as_in_pytorch(number, shape, dtype):
    held = torch.tensor(number, dtype=torch.float64 if number == 0.1 else torch.int64)

    def both(x):
        return x * number, x * held

    x = torch.full(shape, 5, dtype=dtype)
    assert_exact(rl.compile(torch.jit.trace(both, x))(x), both(x))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(1,), (2, 3), (40, 2, 3)], ids=str)
def test_a_tensor_constant_is_an_exact_copy(shape, dtype):
    table = (torch.rand(shape, dtype=torch.float64) * 1e12).to(dtype)
    kernel = rl.compile(torch.jit.trace(lambda x: x + table, X))
    expected = X + table
    table.share_memory_().zero_()
    assert isinstance(kernel, rl.Kernel)
    assert_exact(kernel(X), expected)
    assert_exact(pickle.loads(pickle.dumps(kernel))(X), expected)


def test_a_result_cannot_change_a_constant():
    table = torch.ones(3)
    kernel = rl.compile(torch.jit.trace(lambda x: (x + table, table[1:]), X))
    kernel(X)[1].zero_()
    assert_exact(kernel(X), (X + 1, torch.ones(2)))


MAKERS = {
    "script": torch.jit.script,
    "trace": lambda model: torch.jit.trace(model, X),
    "freeze": lambda model: torch.jit.freeze(torch.jit.script(model)),
    "freeze a trace": lambda model: torch.jit.freeze(torch.jit.trace(model, X)),
}


@pytest.mark.parametrize("how", MAKERS)
def test_a_module_is_exact_and_pickles(how):
    model = Model().eval()
    made = MAKERS[how](model)
    text, expected = str(made.inlined_graph), model(X).detach()
    kernel = rl.compile(made)
    assert str(made.inlined_graph) == text
    del model, made
    gc.collect()
    for one in (kernel, pickle.loads(pickle.dumps(kernel)), copy.deepcopy(kernel)):
        assert_exact(one(X), expected)
        assert "group" in one.explain(X)


def layer_of(model):
    return model.layers.c


CHANGES = {
    "in place": lambda model: layer_of(model).weight.data.mul_(2),
    "new data": lambda model: setattr(layer_of(model).weight, "data", torch.arange(3.0)),
    "shared memory": lambda model: layer_of(model).weight.share_memory_().data.add_(1),
    "new buffer": lambda model: setattr(layer_of(model), "shift", torch.ones(2, 1)),
    "dtype": lambda model: model.half(),
    "mode": lambda model: model.eval(),
    "number": lambda model: setattr(model, "gain", 0.1),
    "longer list": lambda model: setattr(model, "terms", [1.0, 2.0, 3.0]),
    "optional": lambda model: setattr(model, "bias", torch.ones(3)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_each_call_reads_the_module_as_it_is(change):
    model = torch.jit.script(Model())
    kernel = rl.compile(model)
    before, snapshot = kernel(X), copy.copy(kernel)
    CHANGES[change](model)
    assert not torch.equal(kernel(X), before)
    assert_exact(kernel(X), model(X).detach())
    assert_exact(snapshot(X), before)


def test_a_buffer_that_the_module_updates_is_updated():
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros_like(X))

        def forward(self, x):
            return self.total.add_(x) * 2

    module = torch.jit.script(Total())
    kernel = rl.compile(module)
    kernel(X)
    assert_exact((kernel(X), module.total), (X * 4, X * 2))


def test_a_method_takes_numbers_and_any_librarys_arrays():
    kernel = rl.compile(torch.jit.script(Model()).scaled)
    assert kernel(X.numpy(), 0.5).tolist() == (X * 0.5 * math.e).tolist()
    assert type(kernel(X.numpy(), 0.5)).__module__ == "numpy"
    with pytest.raises(TypeError, match=r"takes 2 arguments \(%x.1, %by.1\), but got 1"):
        kernel(X)


def test_a_graphs_calls_are_inlined_and_its_sizes_can_vary():
    def softsign(x):
        return nn.functional.softsign(x)

    graph = torch.jit.script(softsign).graph
    assert_exact(rl.compile(graph)(X), softsign(X))
    assert "CallFunction" in str(graph)
    assert_exact(rl.compile(torch.jit.trace(Layer(), X), dynamic=True)(X[:1]), Layer()(X[:1]))


def test_what_cannot_be_compiled_is_named():
    with pytest.raises(TypeError, match=r"not Layer; export it"):
        rl.compile(Layer())
    with pytest.raises(ValueError, match=r"attribute .weight.; compile the module itself"):
        rl.compile(torch.jit.script(Layer()).graph)
    with pytest.raises(ValueError, match=r"(?s)aten::linear is not supported.*linear\.py"):
        rl.compile(torch.jit.script(nn.Linear(3, 3)))
    roots = torch.ones(3, dtype=torch.complex64)
    with pytest.raises(TypeError, match="cannot read the constant"):
        rl.compile(torch.jit.trace(lambda x: x * roots, X))


@pytest.mark.parametrize(
    ("number", "is_doubted"),
    [(math.pi, True), (1700000123.0, True), (1e-20 / 3, True), (0.044715, False), (1e-6, False)],
)
def test_text_is_read_as_written_and_warns_where_digits_ran_out(number, is_doubted):
    text = str(torch.jit.trace(lambda x: x * number, X).graph)
    with warnings.catch_warnings(record=True, action="always") as caught:
        kernel = rl.compile(text)
    assert_exact(kernel(X), X * float(f"{number:.6g}"))
    assert ["may have been rounded" in str(it.message) for it in caught] == [True] * is_doubted


@pytest.mark.parametrize(
    "function",
    [
        *(lambda t: t > 1700000000.5, lambda t: t - 1700000000.0, lambda t: t / 3),
        *(lambda t: t + torch.full((3,), 0.1), lambda t: t * torch.arange(0, 0.25, 0.1)),
        lambda t: torch.where(t > 1700000000, 0.1, 2),
    ],
)
def test_the_default_dtype_is_followed(function):
    seconds = torch.tensor([1700000001, 1700000050, 1700000000])
    torch.set_default_dtype(torch.float64)
    try:
        kernel, expected = rl.compile(torch.jit.trace(function, seconds)), function(seconds)
    finally:
        torch.set_default_dtype(torch.float32)
    for it in (kernel, pickle.loads(pickle.dumps(kernel))):
        torch.testing.assert_close(it(seconds), expected, rtol=0, atol=0)


@pytest.mark.parametrize("how", ["script", "trace"])
def test_dropout_follows_pytorchs_generator(how):
    ones, drop = torch.ones(256), lambda x: nn.functional.dropout(x)
    script = how == "script"
    source = (
        torch.jit.script(nn.Dropout()) if script else torch.jit.trace(drop, ones, check_trace=False)
    )
    kernel, runs = rl.compile(source), []
    for _ in range(2):
        torch.manual_seed(1)
        runs.append([kernel(ones).tolist(), kernel(ones).tolist()])
    assert runs[0] == runs[1] and runs[0][0] != runs[0][1]
    state = torch.get_rng_state()
    assert torch.equal(kernel(ones, generator=rl.Generator(5)), rl.dropout(ones, seed=5))
    if script:
        source.eval()
        assert torch.equal(kernel(ones), ones)
    assert torch.equal(torch.get_rng_state(), state)


def test_random_values_follow_pytorchs_generator():
    def draw(x):
        return torch.rand(x.shape) + torch.randn_like(x) + torch.randint(9, x.shape)

    x, runs = torch.ones(256), []
    kernel = rl.compile(torch.jit.trace(draw, x, check_trace=False))
    for _ in range(2):
        torch.manual_seed(1)
        runs.append([kernel(x).tolist(), kernel(x).tolist()])
    assert runs[0] == runs[1] and runs[0][0] != runs[0][1]


def add_one(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + 1


def test_a_modules_own_hooks_are_not_dropped():
    module = nn.Tanh()
    module.register_forward_hook(add_one)
    with pytest.raises(TypeError, match="hooks"):
        rl.compile(torch.jit.script(module))
    assert rl.compile(torch.jit.script(nn.Sequential(module)))(torch.zeros(1)).item() == 1
