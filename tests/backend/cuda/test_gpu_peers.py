"""PyTorch's and CuPy's arrays on a real GPU."""

import pytest
import torch

import ridgeline as rl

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


def test_capture_into_a_graph_is_refused_and_the_capture_goes_on():
    x, graph = torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    rl.add(x, 1)
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match="captured into a CUDA graph"):
            rl.add(x, 1)
        x.add_(2)
    graph.replay()
    assert rl.add(x, 1).tolist() == [3] * 8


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
