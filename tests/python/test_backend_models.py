"""Whole models under the torch.compile back end, beside eager mode."""

import copy

import pytest
import torch
import torch.nn.functional as F
from blocks import NAMES, block
from comparing import layout
from torch.testing import assert_close

import ridgeline as rl
from ridgeline import _C
from ridgeline.torch_backend._dropout import SEED_LIMIT

HEAVY = ("mm:", "convolution", "_scaled_dot_product", "randint")
LEFT_ON_A_GPU = ("native_dropout", "_thnn_fused_lstm_cell", "cudnn_batch_norm")


def dropout_with_our_mask(x, p=0.5, training=True, inplace=False):
    if not training or p == 0:
        return x
    return x * rl.dropout(torch.ones_like(x), p, seed=int(torch.randint(SEED_LIMIT, ())))


def step(function, model, x, seed=1):
    """The output, the gradients and the buffers."""
    model.zero_grad()
    x = x.clone().requires_grad_(x.is_floating_point())
    torch.manual_seed(seed)
    y = function(x)
    y.backward(torch.arange(y.numel()).cos().view(y.shape).to(y))
    return y, x.grad, [it.grad for it in model.parameters()], list(model.buffers())


def assert_all_close(actual, expected, share):
    """To within a share of each tensor's largest element, since gradients are sums that cancel."""
    leaves = [torch.utils._pytree.tree_leaves(it) for it in (actual, expected)]
    for ours, theirs in zip(*leaves, strict=True):
        if theirs is not None:
            assert_close(ours, theirs, rtol=0, atol=share * theirs.abs().max().item())


def left_to_pytorch(reports):
    return [line for text in reports for line in text.splitlines() if line.startswith("  left")]


@pytest.mark.parametrize("name", NAMES)
def test_inference(compiled, name, torch_device):
    model, x = (it.to(torch_device) for it in block(name, large=False, dropout=0.1))
    with torch.no_grad():
        actual, expected = compiled(model.eval())(x), model(x)
    assert_close(actual, expected)
    assert layout(actual) == layout(expected) and not actual.requires_grad


@pytest.mark.parametrize(
    ("name", "p"), [*((it, 0.0) for it in NAMES), ("gpt2", 0.2), ("llama", 0.2)]
)
def test_training_step(compiled, reports, monkeypatch, name, p, torch_device):
    model, x = (it.to(torch_device) for it in block(name, large=False, dropout=p))
    twin = copy.deepcopy(model)
    actual = step(compiled(model), model, x)
    if x.is_cpu:
        monkeypatch.setattr(F, "dropout", dropout_with_our_mask)
    assert_all_close(actual, step(twin, twin, x), 1e-5)
    assert len(reports) == 2
    allowed = HEAVY if x.is_cpu else HEAVY + LEFT_ON_A_GPU
    assert [
        line for line in left_to_pytorch(reports) if not any(it in line for it in allowed)
    ] == []


@pytest.mark.parametrize("name", NAMES)
def test_gradcheck(compiled, name):
    model, x = block(name, large=False, dropout=0.2)
    function = compiled(model.double())

    def with_one_mask(x):
        torch.manual_seed(0)
        return function(x)

    assert torch.autograd.gradcheck(with_one_mask, x.double().requires_grad_(), fast_mode=True)


def test_autocast(compiled, torch_device):
    model, x = (it.to(torch_device) for it in block("gpt2", large=False))
    twin = copy.deepcopy(model)
    cast = torch.autocast(torch_device, torch.bfloat16)
    assert_all_close(step(cast(compiled(model)), model, x), step(cast(twin), twin, x), 0.03)


def test_a_new_length_of_the_same_class_compiles_nothing(compiled, reports):
    model, _ = block("llama", large=False)
    twin, function = copy.deepcopy(model), compiled(model, dynamic=True)
    for length in (35, 41, 50, 37):
        before = _C.compilations()
        x = torch.randn(2, length, 32)
        assert_all_close(step(function, model, x), step(twin, twin, x), 1e-5)
        assert length == 35 or _C.compilations() == before
    assert len(reports) == 2


@pytest.mark.parametrize("foreach", [False, True])
def test_adamw(compiled, reports, foreach, torch_device):
    def run(wrap):
        torch.manual_seed(0)
        weights = [
            torch.randn(shape, requires_grad=True, device=torch_device)
            for shape in ((300, 200), (7,))
        ]
        optimiser = torch.optim.AdamW(weights, lr=0.1, foreach=foreach)
        advance = wrap(lambda: optimiser.step())
        for _ in range(4):
            for weight in weights:
                weight.grad = torch.randn_like(weight)
            rl.reset_peak_memory()
            advance()
            assert rl.memory_stats()["peak_allocated_bytes"] == rl.memory_stats()["allocated_bytes"]
        return weights, list(optimiser.state.values())

    runs = run(lambda it: compiled(it, fullgraph=False)), run(lambda it: it)
    # Dynamo moves the count of steps to the weights' device.
    assert_all_close(*torch.utils._pytree.tree_map(torch.Tensor.cpu, runs), 1e-5)
    assert len(reports) == 1 and "in 2 kernels, and 0 left" in reports[0]


def test_a_training_run_follows_the_eager_one(compiled, monkeypatch):
    def losses(wrap):
        model, x = block("gpt2", large=False, dropout=0.1)
        function, optimiser = wrap(model), torch.optim.SGD(model.parameters(), lr=0.5)
        history = []
        for _ in range(30):
            optimiser.zero_grad()
            history.append(F.mse_loss(function(x), x.roll(1, 1)))
            history[-1].backward()
            optimiser.step()
        return torch.stack(history).detach()

    actual = losses(compiled)
    monkeypatch.setattr(F, "dropout", dropout_with_our_mask)
    assert_close(actual, losses(lambda it: it), rtol=1e-4, atol=0)
    assert actual[-1] < actual[0] / 2


@pytest.mark.slow
@pytest.mark.parametrize("training", [False, True])
def test_distilgpt2(compiled, reports, monkeypatch, training):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager"
    )
    twin = copy.deepcopy(model.train(training))
    ids = torch.randint(50000, (2, 48), generator=torch.Generator().manual_seed(0))

    def loss_of(network):
        return lambda ids: network(ids, labels=ids, use_cache=False).loss

    actual = step(loss_of(compiled(model, fullgraph=False)), model, ids)
    monkeypatch.setattr(F, "dropout", dropout_with_our_mask)
    assert_all_close(actual, step(loss_of(twin), twin, ids), 1e-3)
    print(*reports, sep="\n")
    assert "_softmax" in reports[0]


@pytest.mark.slow
@pytest.mark.parametrize("training", [False, True])
def test_resnet18(compiled, reports, training):
    from transformers import AutoModel

    model = AutoModel.from_pretrained("microsoft/resnet-18").to(memory_format=torch.channels_last)
    twin = copy.deepcopy(model.double().train(training))
    x = torch.randn(2, 3, 96, 96).double().contiguous(memory_format=torch.channels_last)

    def features_of(network):
        return lambda x: network(x).pooler_output

    # In float32, a rounding that flips one relu changes a gradient by more than any tolerance.
    actual = step(features_of(compiled(model)), model, x)
    assert_all_close(actual, step(features_of(twin), twin, x), 1e-9)
    print(*reports, sep="\n")
    with torch.no_grad():
        actual = features_of(compiled(model.float().eval()))(x.float())
        assert_all_close(actual, features_of(twin.float().eval())(x.float()), 1e-5)
