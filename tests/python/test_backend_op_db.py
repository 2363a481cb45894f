"""One sample of each of PyTorch's operators under the back end, ours or not, with its gradient.

The oracle is `aot_eager`, which has the same tracing, and so the same limits.
"""

import functools
import warnings

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

# These give uninitialised memory, or masks of our own.
UNLIKE = ("empty", "dropout", "resize", "scaled_dot_product", "multi_head")
ENTRIES = [
    entry
    for entry in op_db
    if torch.float64 in entry.supported_dtypes("cpu") and not any(it in entry.name for it in UNLIKE)
]


def run(entry, device, compile_):
    torch.compiler.reset()
    torch.manual_seed(0)
    samples = list(entry.sample_inputs(device, torch.float64, entry.supports_autograd))
    sample = samples[len(samples) // 2]
    result = compile_(lambda x, args, kwargs: entry.op(x, *args, **kwargs))(
        sample.input, sample.args, sample.kwargs
    )
    outputs = [it for it in tree_leaves(result) if torch.is_tensor(it)]
    inputs = tree_leaves((sample.input, sample.args))
    inputs = [it for it in inputs if torch.is_tensor(it) and it.requires_grad]
    totals = [it.sin().sum().real for it in outputs if it.requires_grad]
    return outputs, torch.autograd.grad(totals, inputs, allow_unused=True) if totals else ()


@pytest.mark.slow
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)
def test_result_and_gradient(compiled, entry, torch_device):
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = run(
                entry, torch_device, functools.partial(torch.compile, backend="aot_eager")
            )
        except Exception as error:
            pytest.skip(f"PyTorch's own tracing fails: {type(error).__name__}")
        actual = run(entry, torch_device, functools.partial(compiled, fullgraph=False))
    torch.testing.assert_close(actual, expected, equal_nan=True)
