import os
import signal
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

# The engine reads this when it first plans a call, and then verifies the IR after each pass.
os.environ.setdefault("RIDGELINE_VERIFY", "1")

# `make test-full` sets the scale. The examples follow from each test's name, so runs repeat.
settings.register_profile(
    "ridgeline",
    max_examples=50 * int(os.environ.get("RIDGELINE_TEST_SCALE", "1")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("ridgeline")

# On a GPU, PyTorch's convolutions would otherwise round more than the tests allow.
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")

# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run_python():
    """Runs code in a new interpreter, requires a clean exit, and gives what it printed."""

    def run(code, **environment):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        variables = os.environ | environment
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=variables)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


@pytest.fixture
def log_of():
    """Runs code in a new interpreter with a setting of RIDGELINE_DEBUG, and gives its log."""

    def run(code, setting):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        variables = os.environ | {"RIDGELINE_DEBUG": setting}
        done = subprocess.run(command, capture_output=True, text=True, check=True, env=variables)
        assert not done.stdout
        return done.stderr

    return run


def pytest_generate_tests(metafunc):
    """A test that takes `torch_device` runs on the CPU, and on a GPU if PyTorch has one."""
    if "torch_device" in metafunc.fixturenames:
        import torch

        metafunc.parametrize("torch_device", ["cpu", *["cuda"] * torch.cuda.is_available()])


@pytest.fixture
def reports():
    return []


@pytest.fixture
def compiled(reports):
    """torch.compile with our back end, whose reports go to `reports`."""
    import torch

    from ridgeline.torch_backend import backend

    torch.compiler.reset()
    defaults = {
        "backend": backend,
        "options": {"report": reports.append, "cuda": True},
        "fullgraph": True,
    }
    return lambda function, **options: torch.compile(function, **defaults | options)
