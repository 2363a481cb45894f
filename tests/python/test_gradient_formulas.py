"""The derivative of every operator through `fuse`, on PyTorch's own samples and a few of ours."""

import functools
import warnings

import pytest
import torch
from test_indexed_op_db import REFUSALS, call_with, calls, fused
from torch.autograd import gradcheck, gradgradcheck
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

import ridgeline as rl
from ridgeline import _C

# Other operators that end in the same name, and random ones.
UNLIKE_OURS = ("masked.", "linalg.norm", "norm.nuc", "nn.functional.dropout", "rand")
UNLIKE_OURS += ("nn.functional.interpolate.bicubic", "slice")
# Samples of forms that the operators themselves lack.
LACKING = (*REFUSALS, "start must be an int", "repeats must be an int", "a sparse gradient")
WITHOUT_SECOND_DERIVATIVE = ("prod", "logcumsumexp", "pool", "interpolate", "embedding", "pad")
# Functions of `torch.nn.functional` that trace as several operators, or as internal ones.
COMPOSED = """l1_loss mse_loss huber_loss smooth_l1_loss binary_cross_entropy_with_logits kl_div
    normalize"""

ENTRIES = [
    entry
    for entry in op_db
    if entry.name.rpartition(".")[2] in (*_C.functions, *COMPOSED.split())
    and not entry.full_name.startswith(UNLIKE_OURS)
    and entry.supports_autograd
    and torch.float64 in entry.supported_dtypes("cpu")
]
INDEX = torch.tensor([2, 0, 2])

# The operators of which PyTorch has no samples, or none with a gradient.
OURS = {
    "bincount": lambda x, y: rl.bincount(INDEX, x[0], minlength=4),
    "copy_": lambda x, y: rl.copy_(x.clone(), y[0]),
    "dropout": lambda x, y: rl.dropout(x, 0.3, seed=5, offset=7),
    "fill_": lambda x, y: rl.fill_(x.clone(), y[0, 0]),
    "floor_divide": lambda x, y: rl.floor_divide(x, y),
    "index": lambda x, y: rl.index(x, [None, INDEX]),
    "max_pool1d_with_indices": lambda x, y: rl.max_pool1d_with_indices(x, 2, 1)[0],
    "max_pool2d_with_indices": lambda x, y: rl.max_pool2d_with_indices(x[None], 2, 1)[0],
    "max_pool3d_with_indices": lambda x, y: rl.max_pool3d_with_indices(x[None, None], (1, 2, 2))[0],
    "native_dropout": lambda x, y: rl.native_dropout(x, 0.3, True)[0],
    "scatter": lambda x, y: rl.scatter(x, 0, INDEX[None], y, reduce="add"),
    "slice": lambda x, y: rl.slice(x, 1, -2, 9) + rl.slice(y, 1, None, None, 2),
    "type_as": lambda x, y: rl.type_as(x, y),
    "zero_": lambda x, y: rl.zero_(x.clone()),
}
# Their results are bools or ints, or do not depend on any element.
NOT_DIFFERENTIABLE = """all any argmax argmin bitwise_and bitwise_left_shift bitwise_not bitwise_or
    bitwise_right_shift bitwise_xor eq full_like ge gt isfinite isinf isnan isneginf isposinf le
    logical_and logical_not logical_or logical_xor lt ne one_hot ones_like rand_like randint_like
    randn_like signbit zeros_like"""

entries = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)


@pytest.fixture(autouse=True)
def without_warnings():
    with warnings.catch_warnings(action="ignore"):
        yield


def samples(entry, most, dtype=torch.float64):
    """The fused function, the plain one, and their tensors."""
    count = 0
    for call, tensors in calls(entry, dtype, most, requires_grad=True):
        ours = fused(call, tensors)
        try:
            gradients(ours, tensors)
        except (TypeError, ValueError, RuntimeError) as error:
            if not any(text in str(error) for text in LACKING):
                raise
            continue
        count += 1
        yield ours, call, tensors
    assert count > 0


def gradients(function, tensors):
    results = [it for it in tree_leaves(function(*tensors)) if it.requires_grad]
    weights = [torch.arange(1.0, it.numel() + 1).sin().view(it.shape).to(it) for it in results]
    inputs = [it for it in tensors if it.requires_grad]
    return results and torch.autograd.grad(results, inputs, weights, allow_unused=True)


def name_in_place(entry):
    name = f"{entry.name.rpartition('.')[2]}_"
    return name if name in _C.functions else None


def rounded(tensor):
    """With ties, zeros and values at corners."""
    return tensor.detach().round().clamp(-3, 3).requires_grad_() if tensor.requires_grad else tensor


def test_each_operator_is_tested_or_has_no_derivative():
    summary_of = {name: _C.overloads(name, False)[0]["summary"] for name in _C.functions}
    tested = {it.name.rpartition(".")[2] for it in ENTRIES} | {*OURS, *NOT_DIFFERENTIABLE.split()}
    # An operator's other names and its form in place have the same summary.
    covered = {summary_of.get(it) for it in tested}
    rest = [name for name, it in summary_of.items() if it.removeprefix("in place: ") not in covered]
    assert rest == []


@pytest.mark.parametrize("most", [4, pytest.param(None, marks=pytest.mark.slow)])
@entries
def test_gradients_are_pytorchs(entry, most):
    for ours, theirs, tensors in samples(entry, most):
        for inputs in (tensors, [*map(rounded, tensors)]):
            actual, expected = ((it(*inputs), gradients(it, inputs)) for it in (ours, theirs))
            torch.testing.assert_close(actual, expected, equal_nan=True)


@pytest.mark.parametrize("most", [3, pytest.param(None, marks=pytest.mark.slow)])
@entries
def test_gradcheck(entry, most):
    checked = 0
    for ours, theirs, tensors in samples(entry, most):
        # Some samples lie on a corner, or are not finite, where differences mean nothing.
        if gradcheck(theirs, tensors, fast_mode=True, raise_exception=False):
            assert gradcheck(ours, tensors, fast_mode=True)
            checked += 1
    assert checked > 0


@pytest.mark.parametrize(
    "entry", [it for it in ENTRIES if name_in_place(it)], ids=lambda entry: entry.full_name
)
def test_gradcheck_in_place(entry):
    operator, checked = _C.functions[name_in_place(entry)], 0

    def on_a_copy(x, *args, **kwargs):
        return operator(x.clone(), *args, **kwargs)

    for _, theirs, tensors in samples(entry, 3):
        fits = theirs(*tensors).shape == tensors[0].shape
        if fits and gradcheck(theirs, tensors, fast_mode=True, raise_exception=False):
            call = functools.partial(call_with, on_a_copy, *theirs.args[1:])
            assert gradcheck(fused(call, tensors), tensors, fast_mode=True)
            checked += 1
    assert checked > 0


@pytest.mark.parametrize("most", [2, pytest.param(None, marks=pytest.mark.slow)])
@entries
def test_second_derivatives_are_right_or_refused(entry, most):
    for ours, theirs, tensors in samples(entry, most):
        if not gradcheck(theirs, tensors, fast_mode=True, raise_exception=False):
            continue
        # PyTorch's fast check fails on an empty tensor beside others, whatever the function.
        is_fast = all(it.numel() for it in tensors)
        try:
            assert gradgradcheck(ours, tensors, fast_mode=is_fast)
        except RuntimeError as error:
            may_lack = any(it in entry.full_name for it in WITHOUT_SECOND_DERIVATIVE)
            if not (may_lack and "no second derivative" in str(error)):
                raise


@pytest.mark.parametrize("name", OURS)
def test_gradcheck_of_the_other_operators(name):
    kernel = rl.fuse(OURS[name])
    torch.manual_seed(0)
    tensors = [torch.randn(3, 3, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    assert gradcheck(lambda x, y: kernel(x, y, generator=rl.Generator(1)), tensors)


@pytest.mark.parametrize("most", [1, pytest.param(12, marks=pytest.mark.slow)])
@entries
def test_gradients_in_bfloat16_are_as_near_as_pytorchs(entry, most):
    if torch.bfloat16 not in entry.supported_backward_dtypes("cpu"):
        pytest.skip("PyTorch has no such gradient")
    for ours, theirs, tensors in samples(entry, most, torch.bfloat16):
        wide = [it.detach().double().requires_grad_() if it.requires_grad else it for it in tensors]
        wide = [it.double() if it.is_floating_point() else it for it in wide]
        found = gradients(ours, tensors), gradients(theirs, tensors), gradients(theirs, wide)
        for actual, expected, exact in zip(*found, strict=True):
            if exact is None or not (exact.numel() and (exact + expected).isfinite().all()):
                continue
            allowed = 2 * (expected - exact).abs().max() + 2**-6 * exact.abs().max() + 1e-3
            assert actual.dtype == expected.dtype
            assert (actual - exact).abs().max() <= allowed
