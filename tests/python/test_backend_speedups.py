"""What the torch.compile back end does for speed alone must leave eager mode's results."""

import json
import re

import pytest
import torch
import torch.nn.functional as F
from comparing import layout
from torch import nn
from torch.testing import assert_close

import ridgeline as rl
from ridgeline.torch_backend import _program


def is_left(reports, name):
    lines = (line for text in reports for line in text.splitlines())
    return any(line.startswith("  left") and f" {name}:" in line for line in lines)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("bias", [(), (333,), (1, 333)])
def test_a_product_of_one_row_is_ours(compiled, reports, dtype, transposed, bias):
    x, b = torch.randn(1, 2 * 301).to(dtype)[:, ::2], torch.randn(bias).to(dtype)
    w = (torch.randn(333, 301).t() if transposed else torch.randn(301, 333)).to(dtype)
    actual = compiled(lambda *it: torch.addmm(*it))(b, x, w)
    exact = torch.addmm(b.double(), x.double(), w.double())
    assert_close(actual, exact.to(dtype), atol=1e-5, rtol=torch.finfo(dtype).eps)
    assert not is_left(reports, "addmm")


@pytest.mark.parametrize(("rows", "is_ours"), [(2, True), (6, True), (7, False)])
def test_products_and_their_gradients(compiled, reports, rows, is_ours):
    x, w = torch.randn(rows, 300, requires_grad=True), torch.randn(400, 300, requires_grad=True)

    def results(function):
        y = function(x, w)
        return y, *torch.autograd.grad(y.square().sum(), (x, w))

    def function(x, w):
        return F.linear(x.tanh(), w) / 20

    assert_close(results(compiled(function)), results(function), atol=1e-5, rtol=1e-5)
    assert is_left(reports[:1], "mm") != is_ours


def test_products_that_stay_with_pytorch(compiled, reports):
    x, w = torch.randn(2, 300), torch.randn(300, 400)
    scaled = compiled(lambda x, w: torch.addmm(w[0], x, w, beta=2, alpha=3))
    assert_close(scaled(x, w), torch.addmm(w[0], x, w, beta=2, alpha=3))
    torch._dynamo.mark_dynamic(x, 0)
    assert_close(compiled(lambda x, w: x @ w)(x, w), x @ w)
    assert is_left(reports, "addmm") and is_left(reports, "mm")


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 8, 3, padding=1)
        self.grouped = nn.Conv2d(8, 8, 3, padding=1, groups=4)
        self.last = nn.Conv2d(8, 5, 1)

    def forward(self, x):
        hidden = self.first(x).relu()
        inner = self.grouped(hidden)
        y = self.last(F.max_pool2d(inner + hidden, 2))
        x.mul_(2)
        return y, y.view(-1).sort()[0], inner.flatten(1), hidden.as_strided((5,), (3,)) + 1


def test_convolutions_keep_their_results_and_strides(compiled):
    model = Convolutions()
    function = compiled(model)
    for shape in (2, 3, 10, 12), (3, 3, 8, 6), (1, 3, 2, 2):
        x = torch.randn(shape)
        twin = x.clone()
        with torch.no_grad():
            actual, expected = function(x), model(twin)
        assert_close((actual, x), (expected, twin))
        assert [*map(layout, actual)] == [*map(layout, expected)]
        model.first.weight.data.mul_(-1)  # No version counter sees this.


@pytest.mark.parametrize(
    "after",
    [
        lambda y: F.interpolate(y, scale_factor=1.7),
        lambda y: F.interpolate(y, scale_factor=1.5, mode="bilinear"),
        lambda y: F.pad(y, (0, int(y.shape[3] ** 0.5))),
    ],
)
def test_a_node_whose_size_we_cannot_compute_gets_its_traced_layout(compiled, after):
    convolution = nn.Conv2d(3, 8, 1)

    def function(x):
        y = after(convolution(x))
        return y, y.view(2, -1)

    fused = compiled(function)
    for x in torch.randn(2, 3, 10, 14), torch.randn(2, 3, 12, 16):
        with torch.no_grad():
            assert_close(fused(x), function(x), check_stride=True)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_nearest_resizing_after_a_convolution_takes_eager_modes_elements(compiled, memory_format):
    convolution = nn.Conv2d(3, 8, 1)
    x = torch.randn(2, 3, 2, 2).contiguous(memory_format=memory_format)

    def function(x):
        return F.interpolate(convolution(x) * 2, size=83, mode="nearest-exact")

    with torch.no_grad():
        assert_close(compiled(function)(x), function(x), check_stride=True)


def test_convolutions_are_given_channels_last(compiled, tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3))
    function, x = compiled(model), torch.randn(2, 4, 9, 9)
    with torch.no_grad():
        function(x)
        with torch.profiler.profile(record_shapes=True) as profile:
            function(x)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    given = [it["args"]["Input Strides"] for it in events if it["name"] == "aten::convolution"]
    assert [(strides[0][1], strides[1][1]) for strides in given] == [(1, 1), (1, 1)]


def test_a_write_to_a_saved_view_is_noticed(compiled):
    x, w = torch.randn(9, 4, requires_grad=True), torch.randn(2, 3, 4)
    y = compiled(lambda x, w: x @ w[1].t())(x, w)
    w.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_chains_of_views_at_any_offset(compiled):
    def function(x, w):
        q, k = (x[1:].exp() @ w).view(-1, 2, 6).split(3, 2)
        return torch.bmm(q.transpose(0, 1), k.permute(1, 2, 0)), x[2, 1:].unsqueeze(0) @ w[1:]

    fused, w = compiled(function), torch.randn(4, 12)
    for rows, offset in (5, 0), (5, 3), (8, 1):
        x = torch.randn(20, 4)[offset : offset + rows]
        assert_close(fused(x, w), function(x, w))


def test_only_equal_regions_share_a_kernel(compiled, monkeypatch):
    made = []
    wrap = _program._as_function
    monkeypatch.setattr(_program, "_as_function", lambda *it: made.append(it) or wrap(*it))

    def function(x, w):
        for factor in 2.0, 2.0, 3.0, 2.0, 0.0, -0.0:
            x = (x * factor).reciprocal().atan() @ w
        return x

    x, w = torch.randn(9, 9), torch.randn(9, 9)
    assert_close(compiled(function)(x, w), function(x, w), atol=1e-4, rtol=1e-4)
    assert len(made) == 4


def test_a_batch_norms_gradient_stores_no_temporary(compiled):
    norm = nn.BatchNorm2d(16)
    x = torch.randn(8, 16, 64, 64, requires_grad=True)

    def function(x):
        return norm(x).relu()

    y, given = compiled(function)(x), torch.randn(x.shape)
    rl.reset_peak_memory()
    before = rl.memory_stats()["allocated_bytes"]
    actual = torch.autograd.grad(y, x, given)
    assert rl.memory_stats()["peak_allocated_bytes"] - before < x.nbytes / 8
    assert_close(actual, torch.autograd.grad(function(x), x, given))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("dim", [0, -1])
def test_softmaxs_gradient_is_rounded_once(compiled, dtype, dim):
    def function(given, y):
        return torch._softmax_backward_data(given, y, dim, y.dtype)

    given = torch.randn(49, 33).to(dtype).T
    y = torch.randn(33, 49).to(dtype).softmax(dim)
    expected = function(given.double(), y.double()).to(dtype)
    assert_close(compiled(function)(given, y), expected, check_stride=True)


def test_pooling_and_its_gradient_store_no_temporary(compiled):
    x = torch.randn(4, 64, 64, 64).contiguous(memory_format=torch.channels_last).requires_grad_()

    def function(x):
        return F.max_pool2d(x.relu(), 3, 2, 1)

    given = torch.randn(4, 64, 32, 32)
    rl.reset_peak_memory()
    before = rl.memory_stats()["allocated_bytes"]
    actual = torch.autograd.grad(compiled(function)(x), x, given)
    assert rl.memory_stats()["peak_allocated_bytes"] - before < x.nbytes / 8
    assert_close(actual, torch.autograd.grad(function(x), x, given))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "part", [slice(2, 5), slice(-3, None), slice(-40, -2), slice(6, 40), slice(1, 8, 3)], ids=str
)
def test_the_gradient_of_a_slice(compiled, part, dynamic):
    def function(x):
        return x[:, part].sin()

    fused = compiled(function, dynamic=dynamic)
    for columns in 9, 12, 4:
        x = torch.randn(3, columns, 5, requires_grad=True)
        actual, expected = (torch.autograd.grad(it(x).sum(), x) for it in (fused, function))
        assert_close(actual, expected, check_stride=True)


def test_the_three_gradients_of_a_layer_norm_share_a_kernel(compiled, reports):
    norm = nn.LayerNorm(64)
    x, given = torch.randn(4, 30, 64, requires_grad=True), torch.randn(4, 30, 64)
    inputs = x, *norm.parameters()
    actual, expected = (torch.autograd.grad(it(x), inputs, given) for it in (compiled(norm), norm))
    assert_close(actual, expected, atol=2e-5, rtol=1e-5)
    assert re.match(r"backward graph: .* in 1 kernel", reports[-1])


def test_the_gradient_of_a_residual_chain_grows_linearly(compiled, reports):
    def operators_for(count):
        blocks = [nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)) for _ in range(count)]

        def function(x):
            for block in blocks:
                x = (block(x) + x).relu()
            return x.square().mean()

        torch._dynamo.reset()
        x = torch.randn(2, 4, 5, 5, requires_grad=True)
        assert_close(*(torch.autograd.grad(it(x), x) for it in (compiled(function), function)))
        return int(re.match(r"backward graph: (\d+)", reports[-1])[1])

    two, four, six = map(operators_for, (2, 4, 6))
    assert six - four == four - two
