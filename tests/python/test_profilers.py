"""What torch.profiler and Linux's perf see of our kernels."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import ridgeline as rl


def scaled_square(x):
    return x * x * 3


def events_of(action):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        action()
    return profile.events()


@pytest.mark.parametrize("make", [torch.ones, np.ones, rl.ones])
def test_each_call_is_one_event_with_its_functions_name(make):
    fused, x = rl.fuse(scaled_square), make(3)
    names = [it.name for it in events_of(lambda: [fused(x) for _ in range(3)])]
    assert names.count("scaled_square") == 3


def test_the_backward_pass_has_a_name_of_its_own():
    fused, x = rl.fuse(scaled_square), torch.ones(1, requires_grad=True)
    names = [it.name for it in events_of(lambda: fused(x).backward())]
    assert (names.count("scaled_square"), names.count("scaled_square backward")) == (1, 1)


def test_an_event_ends_when_its_call_raises():
    pick, x = rl.fuse(lambda x, index: x[index]), torch.ones(2)

    def calls():
        with pytest.raises(IndexError):
            pick(x, torch.tensor([5]))
        pick(x, torch.tensor([1]))

    assert [it.cpu_parent for it in events_of(calls) if it.name == "<lambda>"] == [None, None]


def test_the_back_ends_kernels_are_named_after_their_operators(compiled):
    model, x = compiled(lambda x: x.sin() + 1), torch.ones(3)
    model(x)
    assert "fused_sin_add" in [it.name for it in events_of(lambda: model(x))]


PROGRAM = """
    import os, ridgeline as rl
    rl.fuse(lambda x: rl.tanh(x) * rl.sum(x, 1, True))(rl.ones(64, 999))
    print(os.getpid())
    print(open("/proc/self/maps").read())
"""


@pytest.mark.parametrize("variable", ["RIDGELINE_PERF", "PERF_BUILDID_DIR"])
def test_perf_is_told_where_generated_code_lies(run_python, variable):
    pid, *mappings = run_python(PROGRAM, **{variable: "1"}).splitlines()
    path = Path(f"/tmp/perf-{pid}.map")
    entries = [line.split(" ", 2) for line in path.read_text().splitlines()]
    path.unlink()
    assert {"ridgeline: sum", "ridgeline: tanh, sum, mul"} <= {name for _, _, name in entries}
    ranges = re.findall(r"^(\w+)-(\w+) r-xp \w+ 00:00 0 *$", "\n".join(mappings), re.M)
    for start, size in ((int(start, 16), int(size, 16)) for start, size, _ in entries):
        assert size > 0
        assert any(int(low, 16) <= start and start + size <= int(high, 16) for low, high in ranges)


def test_no_map_is_left_otherwise(run_python):
    pid = run_python(PROGRAM, RIDGELINE_PERF="", PERF_BUILDID_DIR="").splitlines()[0]
    assert not os.path.exists(f"/tmp/perf-{pid}.map")
