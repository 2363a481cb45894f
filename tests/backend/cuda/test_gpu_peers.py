"""PyTorch's and CuPy's arrays on a real GPU."""

import gc
import itertools
import subprocess
import sys

import pytest
import torch

import ridgeline as rl
from ridgeline.torch_backend import backend

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")


def delay():
    """Holds up PyTorch's current stream, so that work on any other would overtake it."""
    torch.cuda._sleep(100_000_000)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_operators_take_and_return_torch_tensors(dtype):
    x, y = (torch.randn(300, 300, device="cuda", dtype=dtype) for _ in range(2))
    fused = rl.fuse(lambda a, b: torch.relu(a * b + b.t()))
    assert torch.equal(fused(x, y), torch.relu(x * y + y.t()))
    torch.testing.assert_close(rl.softmax(x, -1), torch.softmax(x, -1))
    torch.testing.assert_close(rl.sin(x), torch.sin(x))
    assert rl.from_dlpack(x).data_ptr() == x.data_ptr()
    assert torch.equal(rl.dropout(x, 0.3, seed=1).cpu(), rl.dropout(x.cpu(), 0.3, seed=1))


def test_calls_follow_torchs_current_stream():
    x = torch.zeros(1 << 20, device="cuda")
    rl.add(x, 1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        delay()
        x.fill_(5)
        assert rl.add(x, 1).min().item() == 6
        delay()
        x.fill_(7)
        assert rl.from_dlpack(x).amin().item() == 7


def test_results_come_from_torchs_allocator():
    x = torch.randn(64, 1024, device="cuda")
    gc.collect()
    rl.cuda.synchronize()  # Earlier tests' arrays are let go.
    before = torch.cuda.memory_allocated()
    whole, row, turned = rl.fuse(lambda a: (y := a + 1, y[3], (a * 2).t()))(x)
    assert torch.cuda.memory_allocated() - before == 2 * x.nbytes
    assert row.data_ptr() == whole[3].data_ptr() and whole._base is None
    assert torch.equal(whole, x + 1) and torch.equal(turned, (x * 2).t())
    del whole, turned
    assert torch.cuda.memory_allocated() - before == x.nbytes
    assert torch.equal(row, x[3] + 1)


def test_record_stream_keeps_a_result_until_that_stream_has_read_it():
    x, side = torch.ones(1 << 20, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(side):
        x.clone()  # A first allocation may wait for all streams.
    y = rl.add(x, 1)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        delay()
        copy = y.clone()
    y.record_stream(side)
    del y
    rl.add(x, 7)
    torch.cuda.synchronize()
    assert copy.max().item() == 2


def test_a_graph_replays_our_calls_on_the_present_values():
    x, graph = torch.randn(300, 700, device="cuda"), torch.cuda.CUDAGraph()
    bias = rl.randn(700, device="cuda") * 2
    centred = rl.fuse(lambda a, b: torch.softmax(a - a.mean(0) + b, -1))
    with torch.cuda.graph(graph):
        y = centred(x * 2, bias) * 3
        with pytest.raises(RuntimeError, match="captured into a CUDA graph"):
            rl.add(x, torch.tensor(2.0))
        with pytest.raises(RuntimeError, match="make the captured stream current"):
            bias * 2
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert torch.equal(y, centred(x * 2, bias) * 3)


@pytest.mark.parametrize("drop", [rl.dropout, rl.fuse(lambda x: torch.nn.functional.dropout(x))])
def test_a_replayed_dropout_draws_a_new_mask(drop):
    x, graph = torch.ones(10_000, device="cuda"), torch.cuda.CUDAGraph()
    drop(x)
    with torch.cuda.graph(graph):
        masks = drop(x), drop(x)
    seen = []
    for _ in range(3):
        graph.replay()
        seen += [mask.clone() for mask in masks]
    for a, b in itertools.combinations(seen, 2):
        assert 0.45 < (a == b).float().mean() < 0.55


def test_a_graph_keeps_our_memory_until_it_is_destroyed():
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    x, y = rl.ones(1 << 20, device="cuda"), torch.zeros(1 << 20, device="cuda")
    with torch.cuda.graph(graph, stream=stream), rl.cuda.stream(stream):
        rl.add(x * 2, 1, out=y)
    del x
    others = [rl.full([1 << 20], 9.0, device="cuda") for _ in range(4)]
    graph.replay()
    assert y.unique().tolist() == [3] and all(it.amin().item() == 9 for it in others)
    del graph
    rl.cuda.synchronize()


def test_a_bad_index_fails_pytorchs_own_wait():
    program = """import torch, ridgeline as rl
x = torch.ones(8, device="cuda")
print(rl.gather(x, 0, torch.tensor([8], device="cuda")).item())"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "an index is out of range" in done.stderr and "device-side assert" in done.stderr
    assert done.stdout == ""


def test_a_compiled_graph_may_have_work_on_both_devices():
    def function(x, y):
        return (x + 1).relu(), (y * 2).sin() + x.sum(), (y + 1).cpu() * x

    reports, x, y = [], torch.randn(500), torch.randn(500, device="cuda")
    compiled = torch.compile(
        function, backend=backend, options={"report": reports.append, "cuda": True}
    )
    torch.testing.assert_close(compiled(x, y), function(x, y))
    assert "  fused" in reports[0] and "on different devices" in reports[0]


def test_a_graph_replays_a_compiled_function_with_new_masks():
    def function(x):
        return torch.nn.functional.dropout(x.softmax(-1) + 1) * 2

    compiled, graph = (
        torch.compile(function, backend=backend, options={"cuda": True}),
        torch.cuda.CUDAGraph(),
    )
    x = torch.randn(100, 100, device="cuda")
    compiled(x)
    with torch.cuda.graph(graph):
        y = compiled(x)
    masks = []
    for _ in range(2):
        x.normal_()
        graph.replay()
        masks.append(y != 0)
        torch.testing.assert_close(y, (x.softmax(-1) + 1) * 4 * masks[-1])
    assert 0.45 < (masks[0] == masks[1]).float().mean() < 0.55


def test_cupys_array_lives_until_our_work_on_it_ends():
    cupy = pytest.importorskip("cupy")
    stream = torch.cuda.Stream()
    with rl.cuda.stream(stream):
        rl.ones(1 << 20, device="cuda") + 1  # Compiling would outlast the delay.
        ours = rl.from_dlpack(cupy.full(1 << 20, 3, dtype="float32"))
        with torch.cuda.stream(stream):
            delay()
        result = ours + 1
        del ours
    cupy.full(1 << 20, 7, dtype="float32")
    assert result.amax().item() == 4


def test_a_tensor_outlives_cupys_stream():
    cupy = pytest.importorskip("cupy")
    x = rl.zeros(1 << 20, device="cuda")
    for _ in range(20):
        with rl.cuda.stream(cupy.cuda.Stream(non_blocking=True)):
            x = x + 1
    assert x.amin().item() == x.amax().item() == 20


def test_cupy_shares_memory_across_streams():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        theirs = cupy.full(1 << 24, 3, dtype="float32")
        ours = rl.from_dlpack(theirs)
        assert ours.data_ptr() == theirs.data.ptr
        assert float(cupy.from_dlpack(ours * 2).min()) == 6
        with rl.cuda.stream(stream):
            ours.add_(1)
        assert float(theirs.min()) == 4
