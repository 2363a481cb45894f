"""Comparing one of our results with PyTorch's."""

import torch

import ridgeline as rl

REFUSALS = (ValueError, TypeError, IndexError, RuntimeError)
TOLERANCES = {
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
    torch.float32: 1e-5,
    torch.float64: 1e-12,
}


def layout(tensor):
    """The strides that matter."""
    pairs = zip(tensor.stride(), tensor.shape, strict=True)
    return [stride for stride, size in pairs if size > 1 and tensor.numel()]


def assert_same(actual, expected, *, exact=True, computed_from=()):
    """Dtype, shape, strides and values. Exact values have the same sign of zero too."""
    if isinstance(expected, tuple | list):
        assert isinstance(actual, tuple)
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs, exact=exact)
        return
    assert isinstance(actual, rl.Tensor)
    actual = torch.from_dlpack(actual)
    tolerance = 0
    if not exact and expected.is_floating_point():
        # Integers compute in float32, if the result is floating.
        tolerance = max(TOLERANCES.get(dtype, 1e-5) for dtype in (expected.dtype, *computed_from))
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    assert layout(actual) == layout(expected)
    if exact and expected.is_floating_point():
        assert torch.equal(actual.signbit() & (actual == 0), expected.signbit() & (expected == 0))


def outcome(function, *args, **kwargs):
    """The result, or the error that refused the call."""
    try:
        return function(*args, **kwargs)
    except REFUSALS as error:
        return error


def assert_same_outcome(actual, expected, **options):
    if isinstance(actual, Exception) or isinstance(expected, Exception):
        assert isinstance(actual, Exception), f"PyTorch refuses: {expected}"
        assert isinstance(expected, Exception), f"only we refuse: {actual}"
        assert "internal error" not in str(actual)
    else:
        assert_same(actual, expected, **options)
