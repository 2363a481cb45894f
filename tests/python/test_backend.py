"""What the torch.compile back end promises beside values: memory, writes, seeds and threads."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from ridgeline.torch_backend import backend


def test_pytorch_owns_the_outputs(compiled):
    def function(x):
        y = x.t() * 2
        return y, y[1:].t(), x[0], (x + 1).contiguous()

    x = torch.rand(5, 40)
    y, part, row, _ = actual = compiled(function)(x)
    assert_close(actual, function(x), check_stride=True)
    assert part._base is y._base or part._base is y
    assert row.data_ptr() == x.data_ptr()
    assert actual[3].resize_(1000).shape == (1000,)


def swap(a, b):
    old = a.sin()
    a.copy_(b * 2)
    b.copy_(old)
    return a.sum()


def swap_around_a_product(a, b):
    product = (a + 1) @ b
    a.mul_(b)
    b.sub_(a.t())
    return product * a


def write_parts(a, b):
    a[1:, ::2] += b[:-1, ::2]
    b[0] = a[:, 1]
    return a.view(-1)


@pytest.mark.parametrize("function", [swap, swap_around_a_product, write_parts])
@pytest.mark.parametrize("overlapping", [False, True])
def test_writes_to_inputs(compiled, function, overlapping):
    def run(call):
        memory = torch.arange(24.0 * 12).cos().view(24, 12)
        a, b = memory[:12], memory[12:] if overlapping else memory[12:].clone()
        return call(a, b), a, b, a._version > 0

    assert_close(run(compiled(function)), run(function))


def test_aten_gives_by_position_what_we_take_by_keyword(compiled, reports):
    x = torch.linspace(-3, 3, 50)
    assert_close(compiled(lambda x: F.selu(x))(x), F.selu(x))
    assert "and 0 left" in reports[0]


def test_inference_mode(compiled):
    with torch.inference_mode():
        x = torch.ones(9)
        assert_close(compiled(lambda x: x.add_(1).exp())(x), torch.full((9,), 2.0).exp())


@torch.library.custom_op("tests::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: torch.fft.fft(x + 1).mul(2).abs(), "mul: a tensor is torch.complex64"),
        (lambda x: twice(x + 1) - 1, "twice: it is no ATen operator"),
        (lambda x: x.exp().sort()[0] / 2, "sort: Ridgeline has no such operator"),
        (lambda x: x.exp()[x > 0.5] * 2, "mul: a size or a number depends on data"),
        (lambda x: torch.rand_like(x) + x, "rand"),
        (lambda x: torch.native_dropout(x + 1, 0.5, True), "random numbers must be PyTorch's"),
    ],
)
def test_the_rest_stays_with_pytorch(compiled, reports, function, reason):
    x = torch.rand(20)
    results = []
    for call in (compiled(function), function):
        torch.manual_seed(0)
        results.append(call(x))
    assert_close(*results)
    assert "  fused" in reports[0] and reason in reports[0]


def test_sparse_tensors_and_other_devices(compiled, reports):
    x = torch.eye(4).to_sparse()
    assert_close(
        compiled(lambda x: (x * 2).to_dense() + 1, fullgraph=False)(x), torch.eye(4) * 2 + 1
    )
    assert compiled(lambda x: x + 1)(torch.ones(3, device="meta")).is_meta
    assert reports[-1] == "the whole graph stays with PyTorch: it has tensors on meta"


def test_sizes_and_numbers_that_change(compiled, reports):
    def function(x, scale):
        y = (x * scale).flatten()[1::2]
        return torch.cat([y, y.exp()]) / x.shape[0], y.shape[0]

    call = compiled(function, dynamic=True)
    for shape, scale in (((4, 6), 0.5), ((7, 9), 1.5), ((30, 5), -2.0)):
        x = torch.rand(shape)
        assert_close(call(x, scale), function(x, scale))
    assert len(reports) == 1 and "in 1 kernels" in reports[0]


def test_dropout_follows_pytorchs_generator(compiled):
    call = compiled(lambda x: F.dropout(x, 0.25))
    x = torch.ones(100_000)
    torch.manual_seed(3)
    first, second = call(x), call(x)
    torch.manual_seed(3)
    assert torch.equal(call(x), first) and not torch.equal(first, second)
    assert abs((first == 0).float().mean() - 0.25) < 0.01 and first.max() == 1 / 0.75


def test_the_backward_pass_keeps_a_seed_and_no_mask(compiled):
    x = torch.ones(50, 60, requires_grad=True)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda it: saved.append(it) or it, lambda it: it):
        y = compiled(lambda x: F.dropout(x.t(), 0.5))(x)
    y.sum().backward()
    assert [it.shape for it in saved] == [()]
    assert torch.equal(x.grad, y.t())


@pytest.mark.parametrize("inside", [False, True])
def test_checkpointing_sees_the_same_mask(compiled, inside):
    def layer(x):
        return F.dropout(x, 0.5).square() @ torch.eye(40)

    def checkpointed(function):
        return lambda x: checkpoint(function, x, use_reentrant=False)

    x = torch.ones(30, 40, requires_grad=True)
    y = (compiled(checkpointed(layer)) if inside else checkpointed(compiled(layer)))(x)
    torch.rand(5)
    y.sum().backward()
    assert torch.equal(x.grad, 2 * y) and 0 < y.count_nonzero() < y.numel()


def test_dropout_of_a_size_that_depends_on_data(compiled):
    x = torch.ones(200, requires_grad=True)
    y = compiled(lambda x: F.dropout(x[x > 0], 0.5))(x)
    y.sum().backward()
    assert torch.equal(x.grad, y) and 0 < y.count_nonzero() < 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fast": 1}, 'no option "fast"'),
        ({"report": True}, "such as print"),
        ({"cuda": "no"}, "True or False"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(Exception, match=message):
        torch.compile(lambda x: x + 1, backend=backend, options=options)(torch.ones(1))


def test_kernels_run_on_pytorchs_threads_unless_a_fork_lost_them(run_python):
    output = run_python("""
        import os, re, warnings, torch, ridgeline as rl
        from pathlib import Path

        def threads_after_a_call():
            assert rl.sum(x).item() == x.numel()
            return len(os.listdir("/proc/self/task"))

        warnings.simplefilter("ignore")
        rl.set_num_threads(3)
        torch.set_num_threads(1)
        x = torch.ones(1 << 22)
        counts = [len(os.listdir("/proc/self/task")), threads_after_a_call()]
        torch.set_num_threads(3)
        x.sum()
        counts += [len(os.listdir("/proc/self/task")), threads_after_a_call()]
        if os.fork() == 0:
            assert threads_after_a_call() > 1
            names = [it.read_text() for it in Path("/proc/self/task").glob("*/comm")]
            os._exit(2 if "ridgeline\\n" in names else 3)
        whose = {2: "ours", 3: "theirs"}[os.waitstatus_to_exitcode(os.wait()[1])]
        is_gcc = not re.search(r"/libi?omp", Path("/proc/self/maps").read_text())
        print(counts[1] - counts[0], counts[3] - counts[2], is_gcc, whose)
    """)
    assert output in ("0 0 True ours", "0 0 False theirs")


def test_a_kernel_writes_only_over_results_that_are_dead(compiled):
    def function(x, weight):
        kept, dead, turned = x @ weight, weight @ x, x @ x
        first = (kept + 1) @ weight
        both = dead.exp(), dead.sin()
        return kept, first.relu(), *both, turned.t() + turned

    x, weight = torch.rand(40, 40), torch.rand(40, 40) / 40
    assert_close(compiled(function)(x, weight), function(x, weight))


def test_an_activation_takes_no_new_memory(compiled):
    call = compiled(lambda x: (x @ x).relu().view(-1))
    x = torch.rand(64, 64)
    call(x)
    with torch.profiler.profile(profile_memory=True) as profile:
        call(x)
    assert sum(max(0, it.self_cpu_memory_usage) for it in profile.events()) == x.nbytes
