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


def largest_finite(*tensors):
    sizes = [it.double().abs().nan_to_num(0, 0).max().item() for it in tensors if it.numel()]
    return max(sizes, default=0)


def assert_near(actual, expected, tolerance, scale):
    """Each element is within `tolerance` times the sum of its own size and its `scale`."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    # Some of PyTorch's functions give 0 in place of a subnormal of the dtype that computes.
    flushed = torch.finfo(torch.promote_types(expected.dtype, torch.float32)).smallest_normal
    least = scale + torch.finfo(expected.dtype).smallest_normal
    ours, theirs = actual.double(), expected.double()
    is_near = (ours - theirs).abs() <= tolerance * (theirs.abs() + least) + flushed
    is_right = (is_near & theirs.isfinite()) | (ours == theirs) | (ours.isnan() & theirs.isnan())
    assert is_right.all(), f"{ours[~is_right].tolist()} should be {theirs[~is_right].tolist()}"


def assert_same(actual, expected, *, exact=True, signed_zeros=True, computed_from=(), scale=None):
    """Dtype, shape, strides and values. Exact values have the same sign of zero too.

    `scale` is the size of the terms that may have cancelled in a result, as a number or for each
    element. By default it is that of the largest result, and at most 1.
    """
    if isinstance(expected, tuple | list):
        assert isinstance(actual, tuple)
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs, exact=exact, signed_zeros=signed_zeros, scale=scale)
        return
    assert isinstance(actual, rl.Tensor)
    actual = torch.from_dlpack(actual)
    if exact or not expected.is_floating_point():
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
        if signed_zeros:
            assert torch.equal(actual[actual == 0].signbit(), expected[expected == 0].signbit())
    else:
        # Integers compute in float32, if the result is floating.
        tolerance = max(TOLERANCES.get(dtype, 1e-5) for dtype in (expected.dtype, *computed_from))
        scale = min(largest_finite(expected), 1) if scale is None else scale
        assert_near(actual, expected, tolerance, scale)
    assert layout(actual) == layout(expected)


def outcome(function, *args, **kwargs):
    """The result, or the error that refused the call."""
    try:
        return function(*args, **kwargs)
    except REFUSALS as error:
        return error


def assert_same_outcome(actual, expected, **options):
    """Two refusals agree but compare no value, so a test must also require calls that succeed."""
    if isinstance(actual, Exception) or isinstance(expected, Exception):
        assert isinstance(actual, Exception), f"PyTorch refuses: {expected}"
        assert isinstance(expected, Exception), f"only we refuse: {actual}"
        assert "internal error" not in str(actual)
    else:
        assert_same(actual, expected, **options)
