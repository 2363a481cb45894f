"""The torch.compile back end's graphs on a GPU. Fake tensors spare PyTorch from needing one."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import ridgeline as rl
from ridgeline.torch_backend import _program, backend
from ridgeline.torch_backend._cross_entropy import shorten_cross_entropy


@pytest.fixture
def traced(monkeypatch):
    """Compiles a function for tensors of 500 elements on some devices. Gives its report, and the
    program if there is one."""

    def trace(function, devices, **options):
        reports, programs = [], []

        def keep(program, inputs):
            programs.append(program)
            return function(*inputs)

        torch.compiler.reset()
        with monkeypatch.context() as patch, FakeTensorMode(allow_non_fake_inputs=True):
            patch.setattr(_program.Program, "__call__", keep)
            compiled = torch.compile(
                function, backend=backend, options=options | {"report": reports.append}
            )
            compiled(*(torch.empty(500, device=device) for device in devices))
        return reports[0], programs[0] if programs else None

    return trace


def test_they_stay_with_pytorch_unless_asked_for(traced):
    assert "whole graph stays with PyTorch" in traced(lambda x: [x + 1], ["cuda"])[0]
    assert (
        "a tensor is on cuda"
        in traced(lambda x: [x + 1, torch.ones(3, device="cuda") + 1], ["cpu"])[0]
    )


def test_a_kernel_keeps_to_one_device_and_dropout_stays(traced):
    def function(x, y):
        return [x + 1, y * 2, y * x.sum(), torch.nn.functional.dropout(y)]

    report, _ = traced(function, ["cpu", "cuda"], cuda=True)
    assert "fused   1 x mul\n" in report
    assert "mul: its tensors are on different devices" in report
    assert "native_dropout: its random numbers must be PyTorch's" in report


def test_cross_entropy_widens_first_where_log_softmax_does():
    def loss(x, target):
        logs = torch.ops.aten._log_softmax(x, 1, True)
        return torch.ops.aten.nll_loss_forward(logs, target, None, 1, -100)

    with FakeTensorMode():
        x = torch.empty(8, 500, dtype=torch.float16, device="cuda")
        module = make_fx(loss, tracing_mode="fake")(
            x, torch.empty(8, dtype=torch.int64, device="cuda")
        )
    shorten_cross_entropy(module)
    [power] = module.graph.find_nodes(op="call_function", target=torch.ops.aten.exp.default)
    assert power.meta["val"].dtype == torch.float32


def test_a_kernel_runs_where_its_tensors_are(traced, monkeypatch):
    def function(x):
        return [(x * torch.arange(500, device=x.device)).softmax(0)]

    def allocate(sizes, strides, dtype, device):
        return rl.empty_strided(sizes, strides, dtype=dtype, device=str(device))

    report, program = traced(function, ["cuda"], cuda=True)
    assert "in 1 kernels, and 0 left" in report
    monkeypatch.setattr(torch, "empty_strided", allocate)
    x = torch.rand(500) / 100
    [y] = program([rl.from_dlpack(x).cuda()])
    assert y.is_cuda
    torch.testing.assert_close([torch.from_dlpack(y.cpu())], function(x))
