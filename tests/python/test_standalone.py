"""A function as a kernel that needs no Python. The oracle is the fused function."""

import collections
import enum
import math

import numpy as np
import pytest
import torch
from fusing import assert_alike

import ridgeline as rl
from ridgeline._standalone import kernel_of

FAMILIES = pytest.mark.parametrize("array", [np.asarray, torch.from_numpy, rl.from_dlpack])
Pair = collections.namedtuple("Pair", "low high")


def values(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(dtype)


def alone(function, /, *args, **kwargs):
    return kernel_of(rl.fuse(function), args, kwargs)


@FAMILIES
def test_the_inputs_are_the_parameters_and_sizes_may_vary(array):
    weight = array(values(40))

    def norm(x, residual, eps=1e-6, *, mode="rms", scale=2):
        total = x + residual
        assert mode == "rms"
        return total * rl.rsqrt(rl.mean(total * total, -1, True) + eps) * weight * scale, total

    kernel = alone(norm, residual=array(values(1, 40)), x=array(values(3, 40)))
    assert repr(kernel) == "<ridgeline.Kernel(x, residual, eps, scale)>"
    x, residual = array(values(70, 40)), array(values(70, 1))
    assert_alike(kernel(x, residual), rl.fuse(norm)(x, residual))
    assert_alike(kernel(x, residual, 0.5, 3), rl.fuse(norm)(x, residual, 0.5, scale=3))
    with pytest.raises(TypeError, match="input x: it is declared float32, but is float64"):
        kernel(array(values(2, 40, dtype=np.float64)), residual)
    with pytest.raises(ValueError, match=r"input x: it is declared with shape \[\*, \*\]"):
        kernel(array(values(40)), residual)
    with pytest.raises(TypeError, match="input scale: it is declared an int, but is a float"):
        kernel(x, residual, 0.5, 0.5)


def test_containers_are_flattened():
    def function(xs, state, bounds, *rest, betas=(0.5, 0.25), dims=(0,), **extra):
        total = (xs[1] * state["m"][0] + state[3] + rest[0] + extra["last"]).sum(dims)
        return {"a": total.clip(bounds.low, bounds.high) * betas[1], "b": [total, None, total]}

    a, b = values(2, 3), values(3)
    args = [a, a], {"m": (b, "text"), 3: 1.5}, Pair(-1.0, 1.0), b
    kernel = alone(function, *args, last=2.0)
    names = "xs[0], xs[1], state.m[0], state[3], bounds.low, bounds.high, rest[0], betas[0]"
    assert repr(kernel) == f"<ridgeline.Kernel({names}, betas[1], extra.last)>"
    want = function([b, a], {"m": (-b,), 3: 2.5}, Pair(-2.0, 0.5), b, betas=(0, 3.0), last=1.0)
    got = kernel(-a, a, -b, 2.5, -2.0, 0.5, b, 0.0, 3.0, 1.0)
    assert_alike(got, (want["a"], want["b"][0], want["b"][2]))


@FAMILIES
def test_one_array_may_be_the_example_of_several_things(array):
    weight, x = array(values(4)), array(values(2, 4))[1]
    kernel = alone(lambda a, b: a - 2 * b + weight, weight, weight)
    assert_alike(kernel(x, -x), x - 2 * -x + weight)


def test_a_default_is_the_functions_and_not_the_examples():
    weight = values(4)
    kernel = alone(lambda x, scale=2.0, w=weight: x * scale + w, weight, 5.0)
    assert repr(kernel) == "<ridgeline.Kernel(x, scale)>"
    assert_alike(kernel(-weight), -weight * 2.0 + weight)


def test_what_python_read_stays_checked():
    def function(x, count, flip):
        y = x * len(range(count)) if x.shape[1] == 3 else x
        return -y if flip else y

    x = values(2, 3)
    kernel = alone(function, x, 4, True)
    assert_alike(kernel(values(5, 3), 4, True), -(values(5, 3) * 4))
    for args in (values(2, 4), 4, True), (x, 5, True), (x, 4, False):
        with pytest.raises(ValueError, match="relies on a number being"):
            kernel(*args)


def test_the_device_is_checked_only_if_python_asked():
    x = torch.ones(3)
    asks = alone(lambda x: x + 1 if x.is_cuda else x - 1, x)
    assert "tracer::expect_device(%0, device=cpu)" in asks.explain(x, ir=True)
    assert_alike(asks(x), x - 1)
    assert "expect_device" not in alone(lambda x: torch.relu(x) - 1, x).explain(x, ir=True)


def test_other_arguments_and_captured_numbers_are_fixed():
    mode, missing = enum.IntEnum("Mode", "one two"), math.nan

    def function(x, how, dtype, factor):
        return np.where(x > 0, x * int(how) * factor, missing).astype(dtype), x + np.uint64(2**63)

    args = values(6), mode.two, np.float64, np.float32(0.1)
    kernel = alone(function, *args)
    assert repr(kernel) == "<ridgeline.Kernel(x, factor)>"
    assert_alike(kernel(args[0], np.float32(0.1)), function(*args))


@pytest.mark.filterwarnings("ignore:.*is deprecated")
def test_a_modules_parameters_become_weights():
    module = torch.nn.Sequential(torch.nn.LayerNorm(8), torch.nn.GELU(), torch.nn.Dropout()).eval()
    torch.nn.init.normal_(module[0].weight)
    x = torch.randn(5, 8, requires_grad=True)
    exported = rl.compile(torch.export.export(module, (x,)))
    for function in rl.fuse(module), exported, rl.compile(torch.jit.script(module)):
        kernel = kernel_of(function, (x,), {})
        assert type(kernel) is rl.Kernel
        assert "input" in repr(kernel)
        with torch.no_grad():
            assert_alike(kernel(x.detach()), function(x.detach()))


def test_unseeded_draws_come_from_the_calls_generator():
    fused = rl.fuse(lambda x: torch.nn.functional.dropout(x, 0.5) + torch.rand_like(x))
    x, state = torch.ones(100), torch.get_rng_state()
    kernel = kernel_of(fused, (x,), {})
    assert torch.equal(state, torch.get_rng_state())
    assert_alike(kernel(x, generator=rl.Generator(7)), fused(x, generator=rl.Generator(7)))
    assert not torch.equal(kernel(x), kernel(x))


def test_a_parameter_is_traced_as_one():
    parameter = torch.nn.Parameter(torch.ones(2))
    kernel = alone(lambda x: x * (2 if isinstance(x, torch.nn.Parameter) else 3), parameter)
    assert kernel(parameter.detach()).tolist() == [2, 2]


def test_numbers_in_the_result_are_arrays():
    results = alone(lambda x: (x.shape[0] * 2, 0.5, x.sum()), np.ones(3))(np.ones(4))
    assert_alike(results, (np.array(8), np.array(0.5), np.array(4.0)))


def test_a_call_keeps_its_form():
    x = values(2, 3)
    assert_alike(alone(np.max, x, axis=1)(x, 1), x.max(1))
    resize = rl.fuse(lambda x: rl.interpolate(x, scale_factor=(2.0, 3.0)))
    assert_alike(kernel_of(resize, (x[None, None],), {})(x[None, None]), resize(x[None, None]))


def test_it_runs_nothing_and_its_kernel_may_write_to_arguments():
    x = np.ones(3)
    kernel = alone(lambda x: x.__imul__(2), x)
    assert x.tolist() == [1, 1, 1]
    kernel(x)
    assert x.tolist() == [2, 2, 2]


def test_what_cannot_stand_alone_is_refused():
    state, log = np.zeros(3), {"calls": 0}
    scaled = torch.ones(3)
    scaled.scale, scaled.grad = 2, torch.ones(3)

    def counts(x):
        log["calls"] += 1
        return x

    for function, example, reason in [
        (counts, state, "Python must run in each call, because it assigns to something outside"),
        (lambda x: x + np.random.rand(), state, "Python must run in each call"),
        (lambda x: state.__iadd__(x), state, "it writes to an array that it captures"),
        (lambda xs: xs.append(xs[0] + 1), [state], "changes a list or a dict that it is given"),
        (lambda x: x if x.grad is None else x - x.grad, torch.ones(3), "it reads x.grad"),
        (lambda x: x - x.grad, scaled, "it reads x.grad"),
        (lambda x: x * x.scale, scaled, "it reads x.scale"),
        (lambda x: (x + 1, log), state, "it returns an object"),
        (lambda x: (x + 1, "done"), state, "it returns the constant 'done'"),
    ]:
        with pytest.raises(ValueError, match=f"cannot stand alone: .*{reason}"):
            alone(function, example)
    assert log == {"calls": 0}
    assert not state.any()
    with pytest.raises(TypeError, match="do not fit the function: missing a required argument"):
        alone(lambda x: x)
    with pytest.raises(TypeError, match="needs a function or a Kernel, but was given str"):
        kernel_of("f", (), {})
