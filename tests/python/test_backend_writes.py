"""What the back end makes of writes to part of a tensor, and of cross-entropy's memory."""

import pytest
import torch
import torch.nn.functional as F
from torch.profiler import profile

import ridgeline as rl


def peak_bytes(function, *args):
    """The most that PyTorch has allocated at once during a warm call."""
    function(*args)
    with profile(profile_memory=True) as recorded:
        function(*args)
    events = [it for it in recorded.profiler.kineto_results.events() if it.name() == "[memory]"]
    changes = [it.nbytes() for it in sorted(events, key=lambda it: it.start_ns())]
    return max(torch.tensor([0, *changes]).cumsum(0).tolist())


def by_slice(cache, position, value):
    cache[:, 5:6] = value * 2
    return value + 1


def by_nested_slices(cache, position, value):
    cache[1:, :, 3:][0, 7] = value[0, 0, 3:]
    cache[0, 8] = cache[1, 7]
    return value + 1


def by_slices_that_leave_little_out(cache, position, value):
    cache[:, 1:, 1:][:, 9:10] = value[..., 1:]
    return value + 1


def by_index_and_read_by_pytorch(cache, position, value):
    cache.index_copy_(1, position, value * 2)
    return value @ cache.transpose(1, 2)


def by_index_twice_and_returned(cache, position, value):
    cache[:, position] += value
    cache[:, position + 1] = value
    return cache


WRITES = [by_slice, by_nested_slices, by_slices_that_leave_little_out]
WRITES += [by_index_and_read_by_pytorch, by_index_twice_and_returned]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_part_of_an_input_copies_no_more(compiled, write):
    cache, others = torch.randn(2, 4096, 64), (torch.tensor([5]), torch.randn(2, 1, 64))
    ours, fast = cache.clone(), compiled(write)
    torch.testing.assert_close((fast(ours, *others), ours), (write(cache, *others), cache))
    rl.reset_peak_memory()
    before = rl.memory_stats()["peak_allocated_bytes"]
    assert peak_bytes(fast, ours, *others) < cache.nbytes / 8
    assert rl.memory_stats()["peak_allocated_bytes"] - before < cache.nbytes / 8


def test_a_read_of_the_old_values_comes_before_the_write(compiled):
    def function(cache, position):
        old = cache.clone()
        cache[position] = 0.0
        return old @ cache.T, cache[1:] * 2

    cache = torch.randn(8, 8)
    ours, position = cache.clone(), torch.tensor([2])
    actual = compiled(function)(ours, position)
    torch.testing.assert_close((actual, ours), (function(cache, position), cache))


def test_a_bad_index_leaves_the_input_as_it_was(compiled):
    fast, cache = compiled(lambda x, i: x.index_fill_(0, i, 1.0)), torch.zeros(4, 64)
    with pytest.raises(IndexError, match="index_fill: index 4 is out of range for size 4"):
        fast(cache, torch.tensor([0, 4]))
    assert not cache.any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_cross_entropy_stores_only_its_gradient(compiled, dtype):
    logits, labels = torch.randn(64, 8192, dtype=dtype).requires_grad_(), torch.arange(64)
    fast = compiled(lambda logits, labels: F.cross_entropy(logits, labels))

    def gradient(loss):
        return torch.autograd.grad(loss(logits, labels), logits)

    torch.testing.assert_close(gradient(fast), gradient(F.cross_entropy))
    assert (
        peak_bytes(gradient, fast) < 1.1 * logits.nbytes < peak_bytes(gradient, F.cross_entropy) / 2
    )
