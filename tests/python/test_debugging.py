"""`explain(ir=True)` and RIDGELINE_DEBUG."""

import re

import numpy as np
import pytest

import ridgeline as rl


def test_every_split_has_a_reason():
    text = rl.fuse(lambda x: rl.softmax(x, 0).sum(1)).explain(np.ones((300, 400)), ir=True)
    groups = int(re.search(r"^(\d+) fusion groups", text, re.M)[1])
    assert groups > 2
    assert (
        len(re.findall(r"^loop \d+ is not computed where it is read: \w", text, re.M)) == groups - 1
    )
    assert len(re.findall(r"^loop \d+ does not share loop \d+: \w", text, re.M)) == groups - 1
    assert re.search(r"^the launch ends here: \w", text, re.M)


PROGRAM = """
    import types, numpy as np, ridgeline as rl
    config = types.SimpleNamespace(mode="up")

    @rl.fuse
    def scale(x):
        return x * 2 if config.mode == "up" else x / 2

    scale(np.ones(3)), scale(np.ones(3))
    config.mode = "down"
    scale(np.ones(3)), scale(np.ones((3, 3)))
    x = rl.from_dlpack(np.ones(3))
    x ** 2, x ** 3
"""


def test_the_log_has_each_trace_guard_failure_and_compile(log_of):
    lines = log_of(PROGRAM, "1").splitlines()
    assert all(re.match(r"\[ridgeline \d\d:\d\d:\d\d\.\d{3} UTC\] ", line) for line in lines)
    events = [line.partition("] ")[2] for line in lines]
    assert sum(bool(re.fullmatch(r"traced scale \([\d.]+ ms\)", it)) for it in events) == 3
    assert "guard failed: trace 1: config.__dict__['mode']: expected equal 'up'" in events
    assert any(it.startswith("guard failed: trace 2: the arguments' types") for it in events)
    assert "guard failed: a number that shaped a plan has changed" in events
    assert any(re.fullmatch(r"compiled .* \([\d.]+ ms\)", it) for it in events)


@pytest.mark.parametrize("setting", ["", "0"])
def test_the_log_is_off_by_default(log_of, setting):
    assert not log_of(PROGRAM, setting)
