"""Every row of the operator table, and Python's syntax, beside real PyTorch on random calls."""

import math
import operator
import warnings

import pytest
import torch
from comparing import assert_same, assert_same_outcome, outcome
from differences import has_other_values, is_beyond_pytorchs_division, is_refused_differently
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
# PyTorch has none of these, or draws other random numbers. They have tests of their own.
OUR_OWN = {"dropout", "dropout_", "native_dropout"}


@pytest.fixture(autouse=True, scope="module")
def without_onednn():
    """Its gelu is NaN at infinity, but only for some layouts."""
    with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False):
        yield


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
    if torch.is_tensor(value):
        return convert(value.clone())
    return convert(value.make()) if isinstance(value, Spec) else value


def call_in(convert, function, args, kwargs):
    """The outcome, and the arguments afterwards."""
    args = [make(value, convert) for value in args]
    kwargs = {key: make(value, convert) for key, value in kwargs.items()}
    with warnings.catch_warnings(action="ignore"):
        return outcome(function, *args, **kwargs), [*args, kwargs.get("out")]


def check(name, ours, theirs, args, kwargs, exact):
    actual, our_arguments = call_in(rl.from_dlpack, ours, args, kwargs)
    # Where we have a default of None, PyTorch may have an overload without that parameter.
    present = {key: value for key, value in kwargs.items() if value is not None}
    expected, their_arguments = call_in(lambda tensor: tensor, theirs, args, present)
    if is_refused_differently(name, kwargs, actual, expected):
        return
    if not isinstance(expected, Exception) and has_other_values(name, their_arguments[0], kwargs):
        assert not isinstance(actual, Exception)
        return
    # A float64 `out` is no more precise than the float32 that it was computed in.
    inputs = [value.dtype for value in [*args, *kwargs.values()] if isinstance(value, Spec)]
    precision = inputs if "out" in kwargs else []
    assert_same_outcome(actual, expected, exact=exact, computed_from=precision)
    if isinstance(expected, Exception):
        return
    for our_argument, their_argument in zip(our_arguments, their_arguments, strict=True):
        if not torch.is_tensor(their_argument):
            continue
        assert_same(our_argument, their_argument, exact=exact, computed_from=precision)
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


def special_values(dtype):
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if not dtype.is_floating_point:
        info = torch.iinfo(dtype)
        return torch.tensor([0, 1, 2, 7, info.bits - 1, info.bits, info.max, info.min, -1, -7]).to(
            dtype
        )
    info = torch.finfo(dtype)
    sizes = [0, info.tiny * info.eps, info.tiny, info.eps, 0.5, 1, 1.5, 2, 2.5, 3, 20, 100]
    sizes = torch.tensor([*sizes, info.max, math.inf], dtype=torch.float64)
    return torch.cat([sizes, -sizes, torch.tensor([math.nan])]).to(dtype)


def special_calls(name, dtype):
    """For each row, every combination of special values, and a plain value for the rest."""
    for row in _C.overloads(name, False):
        required = [it for it in row["parameters"] if "default" not in it]
        tensors = [it["name"] for it in required if "tensor" in it["accepts"]]
        axes = [
            special_values(torch.bool if it in ("mask", "condition") else dtype) for it in tensors
        ]
        grid = [axis.view(-1, *[1] * i) for i, axis in enumerate(axes)]
        operands = [it.contiguous() for it in torch.broadcast_tensors(*grid)] if grid else []
        if name.removesuffix("_") in ("floor_divide", "remainder", "fmod"):
            operands[1].masked_fill_(is_beyond_pytorchs_division(*operands), 1)
        if name.startswith("masked_fill"):
            operands[2] = 1
        plain = {
            "Number": 1,
            "Int": 0,
            "Dims": 0,
            "Ints": [0],
            "Sizes": [len(special_values(dtype))],
        }
        plain["Bool"] = False
        plain["Tensors"] = [special_values(dtype)] * 2
        yield [operands.pop(0) if it["name"] in tensors else plain[it["type"]] for it in required]


@pytest.mark.parametrize("name", [name for name in first_spellings() if torch_function(name)])
def test_special_values_in_every_dtype(name):
    for dtype in DTYPES:
        for args in special_calls(name, dtype):
            exact = name.removesuffix("_") in EXACT
            check(name, getattr(rl, name), torch_function(name), args, {}, exact)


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


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_native_dropout_is_dropout_with_its_mask(dtype):
    x = (torch.rand(7, 50) + 1).to(dtype).t()
    rl.manual_seed(5)
    y, mask = rl.native_dropout(x, 0.25, True)
    assert torch.equal(y, rl.dropout(x, 0.25, seed=5)) and torch.equal(mask, y != 0)
    y, mask = rl.native_dropout(x, 0.25, False)
    assert torch.equal(y, x) and mask.all()


def test_where_pytorch_loses_the_result_on_the_way():
    assert rl.prod(torch.tensor([300, 300, 1 / 256]).half()).item() == 351.5
    assert rl.logit(torch.ones(1).bfloat16(), 2.0**-20).item() == 13.875
    assert rl.var_mean(torch.tensor([1, -torch.inf, 2]))[1].item() == -torch.inf
    assert rl.fmod(torch.tensor([3e38]), torch.tensor([2.0**-30])).item() == 0
