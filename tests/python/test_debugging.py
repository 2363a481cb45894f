"""`explain(ir=True)`, RIDGELINE_DEBUG, and the walk through the stages in docs/architecture.md."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import ridgeline as rl

ARCHITECTURE = Path(__file__).parents[2] / "docs" / "architecture.md"


def blocks_of(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", ARCHITECTURE.read_text(), re.M | re.S)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the example is planned for x86")
def test_the_architecture_page_shows_the_real_output(run_python):
    (example,) = blocks_of("python")
    printed = run_python(example, RIDGELINE_CPU="x86-64-v2")
    stages = blocks_of("text")
    assert len(stages) >= 5
    # "..." stands for what is left out, or depends on the machine's caches and cores.
    position = 0
    for part in "...".join(stages).split("..."):
        found = printed.find(part.strip(), position)
        assert found >= 0, f"after {printed[:position][-200:]!r}, expected:\n{part}"
        position = found + len(part.strip())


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
