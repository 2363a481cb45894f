"""PyTorch's own samples of the operators that index, slide or scan, through each front end."""

import functools
import re
import warnings

import pytest
import torch
from comparing import TOLERANCES, layout
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import ridgeline as rl

OF_TORCH = """__getitem__ index_select gather take take_along_dim index_put index_copy index_add
    index_fill scatter scatter_add scatter_reduce put masked_scatter bincount constant_pad_nd roll
    diff unfold cumsum cumprod cummax cummin logcumsumexp"""
FUNCTIONAL = """embedding one_hot nll_loss cross_entropy pad unfold interpolate upsample_nearest
    upsample_bilinear max_pool{}d avg_pool{}d adaptive_max_pool{}d adaptive_avg_pool{}d"""
NAMES = {
    *OF_TORCH.split(),
    *(f"nn.functional.{it.format(rank)}" for it in FUNCTIONAL.split() for rank in (1, 2, 3)),
}
ENTRIES = [it for it in op_db if it.name in NAMES and it.variant_test_name != "bicubic"]
DTYPES = [torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.uint8, torch.bool]

# What we say of the samples that we refuse. docs/semantics.md lists each.
REFUSALS = (
    *("depends on data", "cannot depend on data", "depends on a tensor's data"),
    *("max_norm", "embedding_renorm_", "antialias", "of sequences"),
)
# Parts of gradients, and operators that are data-dependent or write to a weight.
LEFT_TO_PYTORCH = {"col2im", "masked_scatter_backward", "new_empty_strided", "index", "index_put"}
# These round each step in PyTorch, or sum in another order.
INEXACT = ("add", "reduce", "put", "cum", "loss", "entropy", "avg", "linear", "area", "scatter")

entries = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)


@pytest.fixture(autouse=True)
def without_warnings():
    with warnings.catch_warnings(action="ignore"):
        yield


def has_floats(entry):
    return torch.float32 in entry.supported_dtypes("cpu")


def calls(entry, dtype, most=None, *, requires_grad=False):
    """Each sample as a function of its tensors, and those. At most `most`, evenly spread."""
    torch.manual_seed(0)
    samples = list(entry.sample_inputs("cpu", dtype, requires_grad))
    for sample in samples[:: -(-len(samples) // (most or len(samples)))]:
        leaves, structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))
        places = [i for i, it in enumerate(leaves) if torch.is_tensor(it)]
        others = [None if torch.is_tensor(it) else it for it in leaves]
        call = functools.partial(call_with, entry.op, others, places, structure)
        yield call, [leaves[i] for i in places]


def call_with(function, others, places, structure, *tensors):
    leaves = list(others)
    for place, tensor in zip(places, tensors, strict=True):
        leaves[place] = tensor
    args, kwargs = tree_unflatten(leaves, structure)
    return function(*args, **kwargs)


def is_our_refusal(entry, error, tensors):
    if entry.name == "bincount":  # Its length does not grow to hold the largest index.
        return isinstance(error, IndexError) or "minlength is 0" in str(error)
    if "linear" in entry.full_name and tensors[0].dtype == torch.uint8:
        return "needs a floating dtype" in str(error)
    return any(text in str(error) for text in REFUSALS)


def assert_agree(entry, actual, expected, tensors):
    is_exact = not any(word in entry.full_name for word in (*INEXACT, "bincount"))
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        tolerance = 0 if is_exact else TOLERANCES.get(theirs.dtype, 0)
        sizes = [it.abs().max().item() for it in tensors if it.is_floating_point() and it.numel()]
        absolute = tolerance * max(sizes, default=0)
        torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=absolute, equal_nan=True)
        assert layout(ours) == layout(theirs)


def compare(entry, make_ours, dtypes, most):
    compared = 0
    for dtype in (it for it in dtypes if it in entry.supported_dtypes("cpu")):
        for call, tensors in calls(entry, dtype, most):
            try:
                actual = make_ours(call, tensors)(*tensors)
            except (TypeError, ValueError, IndexError, RuntimeError) as error:
                if not is_our_refusal(entry, error, tensors):
                    raise
                continue
            assert_agree(entry, actual, call(*tensors), tensors)
            compared += 1
    assert compared > 0


def fused(call, tensors):
    function, others, places, structure = call.args

    def with_tensors(*given):
        return call_with(function, others, places, structure, *given)

    return rl.fuse(with_tensors)


def traced(call, tensors):
    return rl.compile(torch.jit.trace(lambda *given: call(*given), tuple(tensors)))


@entries
def test_some_samples_in_fuse(entry):
    compare(entry, fused, DTYPES, 20)


@pytest.mark.slow
@entries
def test_all_samples_in_fuse(entry):
    compare(entry, fused, [*DTYPES, torch.float16, torch.int32, torch.int8], None)


@entries
def test_samples_in_torchscript(entry):
    compare(entry, traced, [torch.float32 if has_floats(entry) else torch.int64], 20)


def result_and_gradients(function, tensors):
    results = tree_leaves(function(*tensors))
    inputs = [it for it in tensors if it.requires_grad]
    weights = torch.arange(results[0].numel()).sin().view(results[0].shape).double()
    return results, torch.autograd.grad(results[0], inputs, weights, allow_unused=True)


@pytest.mark.parametrize("most", [2, pytest.param(24, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "entry", [it for it in ENTRIES if has_floats(it)], ids=lambda entry: entry.full_name
)
def test_gradients_in_the_back_end(compiled, reports, entry, most):
    for call, tensors in calls(entry, torch.float64, most, requires_grad=True):
        torch.compiler.reset()
        copies = [it.detach().clone().requires_grad_(it.requires_grad) for it in tensors]
        actual = result_and_gradients(compiled(call, fullgraph=False), copies)
        torch.testing.assert_close(actual, result_and_gradients(call, tensors), equal_nan=True)
    left = re.findall(r"left +\d+ x (\w+):", "\n".join(reports))
    assert set(left) <= LEFT_TO_PYTORCH
