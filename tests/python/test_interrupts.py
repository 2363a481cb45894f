"""Signals during long calls. Each call here would take many minutes if nothing ended it."""

import contextlib
import os
import signal
import threading

import numpy as np
import pytest
import torch

import ridgeline as rl

LONG = 1 << 20


@contextlib.contextmanager
def signalled(handler=signal.default_int_handler, number=signal.SIGINT):
    """Sends the signal once the calls in the block have been running for a moment."""
    previous = signal.signal(number, handler)
    sender = threading.Timer(0.3, os.kill, (os.getpid(), number))
    sender.start()
    try:
        yield
    finally:
        sender.cancel()
        sender.join()
        signal.signal(number, previous)


def sum_of_pairs(x):
    return (x[:, None] * x[None]).sin().sum()


@pytest.mark.parametrize("ones", [rl.ones, torch.ones], ids=["our threads", "OpenMP's threads"])
@pytest.mark.parametrize(
    "function",
    [lambda x: rl.sum(x.expand(16 * LONG, x.shape[0]), 1), rl.fuse(sum_of_pairs)],
    ids=["eager", "fused"],
)
def test_ctrl_c_ends_a_call_and_the_next_works(function, ones):
    expected = function(ones(1))
    with pytest.raises(KeyboardInterrupt), signalled():
        function(ones(LONG))
    assert np.array_equal(function(ones(1)), expected)


def test_a_signal_ends_the_reading_of_nested_lists():
    """The call keeps the GIL, so no thread of ours could send it."""
    empty_rows = [[[[]] * 4096] * 4096] * 4096
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            rl.tensor(empty_rows)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_ctrl_c_ends_a_region_of_the_back_end(compiled):
    function = compiled(sum_of_pairs, dynamic=True)
    function(torch.ones(100))
    with pytest.raises(KeyboardInterrupt), signalled():
        function(torch.ones(LONG))
    assert function(torch.zeros(100)) == 0


def test_any_signals_handler_can_end_a_call_and_a_write_bumps_the_version():
    def time_out(*_):
        raise TimeoutError

    x, out = torch.ones(LONG), torch.zeros(LONG)
    fused = rl.fuse(lambda x, out: out.copy_((x[:, None] * x[None]).sin().sum(1)))
    fused(x[:9], out[:9])
    version = out._version
    with pytest.raises(TimeoutError), signalled(time_out, signal.SIGUSR1):
        fused(x, out)
    assert out._version > version


def call_that_meets(handler, ones):
    """Sums ever more ones, until a call is still running when SIGINT comes."""
    fused, done = rl.fuse(lambda x, n: (x[:, None] * x[None] * n).sum(1)), []
    sender = threading.Timer(0.3, lambda: done.append(os.kill(os.getpid(), signal.SIGINT)))
    previous = signal.signal(signal.SIGINT, handler(fused))
    try:
        size = 1 << 12
        fused(ones(size), 3)
        sender.start()
        while not done:
            size += size // 2
            assert set(fused(ones(size), 3).tolist()) == {3 * size}
    finally:
        sender.join()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("ones", [rl.ones, torch.ones])
def test_a_handler_that_returns_may_call_us_and_the_call_goes_on(ones):
    seen = []

    def handler(fused):
        # More sizes than a thread keeps plans for.
        return lambda *_: seen.extend(fused(ones(n), 5)[0].item() for n in range(1, 3000))

    call_that_meets(handler, ones)
    assert seen == list(range(5, 15_000, 5))


def test_an_ignored_signal_ends_nothing():
    call_that_meets(lambda _: signal.SIG_IGN, rl.ones)
