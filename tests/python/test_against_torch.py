"""Every row of the operator table, and Python's syntax, beside real PyTorch on random calls."""

import operator
import warnings

import pytest
import torch
from comparing import assert_same, assert_same_outcome, outcome
from hypothesis import given
from hypothesis import strategies as st
from torch_strategies import DTYPES, Spec, calls, numbers, shapes, shapes_near, specs

import ridgeline as rl
from ridgeline import _C

# These have PyTorch's very bits. The others are held to the tolerances in comparing.py.
EXACT = {
    *("add", "sub", "mul", "div", "neg", "to", "clone", "contiguous", "copy_", "fill_", "repeat"),
    *("view", "reshape", "permute", "transpose", "t", "expand", "slice", "select"),
    *("squeeze", "unsqueeze"),
}
# PyTorch has none of these, or draws other random numbers. test_operators.py has them.
OUR_OWN = {"dropout", "dropout_"}


def first_spellings():
    """One name for each set of rows, since the other spellings call the same."""
    names = {}
    for name in sorted(_C.functions, key=len):
        names.setdefault((name.endswith("_"), repr(_C.overloads(name, False))), name)
    return sorted(set(names.values()) - OUR_OWN)


def torch_function(name):
    if name == "slice":
        return torch.ops.aten.slice
    for home in (torch, torch.Tensor, torch.nn.functional, torch.special, torch.linalg):
        if callable(function := getattr(home, name, None)):
            return function
    return getattr(torch.ops.aten, name, None)


def make(value, convert):
    if isinstance(value, list):
        return [make(item, convert) for item in value]
    return convert(value.make()) if isinstance(value, Spec) else value


def call_in(convert, function, args, kwargs):
    """The outcome, and the arguments afterwards."""
    args = [make(value, convert) for value in args]
    kwargs = {key: make(value, convert) for key, value in kwargs.items()}
    with warnings.catch_warnings(action="ignore"):
        return outcome(function, *args, **kwargs), [*args, kwargs.get("out")]


def is_empty(result):
    return torch.is_tensor(result) and result.numel() == 0


def differs_on_purpose(name, kwargs, ours, theirs):
    """The refusals under "Differences from PyTorch" in docs/semantics.md."""
    if isinstance(ours, Exception):
        reasons = ["overlaps itself", *["does not fit an output"] * ("out" in kwargs)]
        reasons += ["must have a count, of 0 or more"] * (name == "repeat" and is_empty(theirs))
        return any(reason in str(ours) for reason in reasons)
    return isinstance(theirs, Exception) and name == "slice" and kwargs.get("step", 1) < 0


def check(name, ours, theirs, args, kwargs, exact):
    actual, our_arguments = call_in(rl.from_dlpack, ours, args, kwargs)
    # Where we have a default of None, PyTorch may have an overload without that parameter.
    present = {key: value for key, value in kwargs.items() if value is not None}
    expected, their_arguments = call_in(lambda tensor: tensor, theirs, args, present)
    if differs_on_purpose(name, kwargs, actual, expected):
        return
    assert_same_outcome(actual, expected, exact=exact)
    if isinstance(expected, Exception):
        return
    for our_argument, their_argument in zip(our_arguments, their_arguments, strict=True):
        if not torch.is_tensor(their_argument):
            continue
        assert_same(our_argument, their_argument, exact=exact)
        if torch.is_tensor(expected) and expected.numel():
            shares = expected.data_ptr() == their_argument.data_ptr()
            assert (actual.data_ptr() == our_argument.data_ptr()) == shares


@pytest.mark.parametrize("name", [name for name in first_spellings() if torch_function(name)])
@given(data=st.data())
def test_operator(name, data):
    args, kwargs = data.draw(st.sampled_from(_C.overloads(name, False)).flatmap(calls))
    # With alpha, we always use one fused multiply-add.
    exact = (name in EXACT or name.removesuffix("_") in EXACT) and "alpha" not in kwargs
    check(name, getattr(rl, name), torch_function(name), args, kwargs, exact)


def test_every_operator_is_one_of_pytorchs():
    unknown = [name for name in first_spellings() if not torch_function(name.removesuffix("_"))]
    assert [name for name in unknown if not torch_function(name)] == []


SYNTAX = [(prefix + stem, name) for stem, name in _C.binary_syntax for prefix in ("", "i")]


@pytest.mark.parametrize(("stem", "name"), [*SYNTAX, *_C.comparison_syntax])
@given(data=st.data(), shape=shapes, dtypes=st.tuples(*[st.sampled_from(DTYPES)] * 2))
def test_syntax(stem, name, data, shape, dtypes):
    tensors = shapes_near(shape).flatmap(lambda near: specs(near, dtypes[1]))
    args = [data.draw(specs(shape, dtypes[0])), data.draw(tensors | st.one_of(*numbers.values()))]
    if not stem.startswith("i") and data.draw(st.booleans()):
        args.reverse()
    function = theirs = getattr(operator, f"__{stem}__")
    if stem == "truediv":
        theirs = torch.div  # PyTorch's own `2 / x` multiplies by a reciprocal.
    check(name, function, theirs, args, {}, exact=name in EXACT)


bounds = st.none() | st.integers(-6, 6)
index_items = st.one_of(
    st.builds(slice, bounds, bounds, st.none() | st.integers(0, 3)),
    st.integers(-3, 3),
    st.none(),
)
indices = st.tuples(st.lists(index_items, max_size=4), st.none() | st.integers(0, 4)).map(
    lambda it: tuple(it[0]) if it[1] is None else (*it[0][: it[1]], ..., *it[0][it[1] :])
)


@given(spec=shapes.flatmap(lambda shape: specs(shape, torch.int32)), index=indices)
def test_indexing(spec, index):
    check("index", operator.getitem, operator.getitem, [spec, index], {}, exact=True)


@given(data=st.data(), shape=shapes, dtype=st.sampled_from(DTYPES), index=indices)
def test_assigning_to_an_index(data, shape, dtype, index):
    def assign(target, value):
        target[index] = value
        return target

    target = data.draw(specs(shape, dtype))
    part = getattr(outcome(operator.getitem, target.make(), index), "shape", ())
    tensors = shapes_near((1, *part)).flatmap(lambda near: specs(near, torch.int16))
    value = data.draw(tensors | numbers["int"] | numbers["bool"])
    check("index", assign, assign, [target, value], {}, exact=True)


@given(
    name=st.sampled_from(["zeros", "ones", "full", "tensor", "arange"]),
    shape=shapes,
    values=st.lists(st.one_of(*numbers.values()), min_size=3, max_size=3),
    dtype=st.none() | st.sampled_from(DTYPES),
)
def test_factories(name, shape, values, dtype):
    args = {
        "full": [(2, *shape), values[0]],
        "tensor": [[values, values]],
        "arange": [value % 9 if type(value) is int else 0.25 * len(shape) for value in values],
    }.get(name, [shape])
    check(name, getattr(rl, name), getattr(torch, name), args, {"dtype": dtype}, exact=True)
