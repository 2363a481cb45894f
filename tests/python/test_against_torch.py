"""Every overload of every operator, and Python's syntax, beside real PyTorch on random calls."""

import math
import operator
import warnings

import pytest
import torch
from comparing import assert_same, assert_same_outcome, outcome
from differences import (
    as_oracle,
    has_other_values,
    is_beyond_pytorchs_division,
    is_refused_differently,
    overflows_pytorchs_hardswish,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from precision import precision_of
from torch_strategies import (
    DTYPES,
    Spec,
    calls,
    indexes_or_slides,
    numbers,
    shapes,
    shapes_near,
    specs,
)

import ridgeline as rl
from ridgeline import _C

# PyTorch has none of these, or draws other random numbers. They have tests of their own.
OUR_OWN = {"dropout", "dropout_", "native_dropout", "rand_like", "randn_like", "randint_like"}


@pytest.fixture(autouse=True, scope="module")
def without_onednn():
    """Its gelu is NaN at infinity, but only for some layouts."""
    with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False):
        yield


def first_spellings():
    """One name for each set of overloads, since the other spellings call the same."""
    names = {}
    for name in sorted(_C.functions, key=len):
        names.setdefault((name.endswith("_"), repr(_C.overloads(name, False))), name)
    return sorted(it for it in set(names.values()) - OUR_OWN if not indexes_or_slides(it))


def torch_function(name):
    if name == "slice":
        return torch.ops.aten.slice
    for home in (torch, torch.Tensor, torch.nn.functional, torch.special, torch.linalg):
        if callable(function := getattr(home, name, None)):
            return function
    if hasattr(torch.ops.aten, name):
        return getattr(torch.ops.aten, name)
    assert name.endswith("_"), f"PyTorch has no {name}"
    plain = torch_function(name.removesuffix("_"))
    return lambda x, *args, **kwargs: x.copy_(plain(x, *args, **kwargs))


def make(value, convert):
    if isinstance(value, list):
        return [make(item, convert) for item in value]
    if torch.is_tensor(value):
        return convert(value.clone())
    return convert(value.make()) if isinstance(value, Spec) else value


def make_call(convert, args, kwargs):
    return make(list(args), convert), {key: make(it, convert) for key, it in kwargs.items()}


def check(name, ours, theirs, args, kwargs):
    """Returns whether values were compared, which they are not if either library refuses."""
    our_args, our_kwargs = make_call(rl.from_dlpack, args, kwargs)
    # Where we have a default of None, PyTorch may have an overload without that parameter.
    present = {key: value for key, value in kwargs.items() if value is not None}
    their_args, their_kwargs = make_call(lambda tensor: tensor, args, present)
    precision = precision_of(name, their_args, their_kwargs)
    is_oracle = not has_other_values(name, their_args, kwargs)
    with warnings.catch_warnings(action="ignore"):
        actual = outcome(ours, *our_args, **our_kwargs)
        expected = outcome(as_oracle(name, theirs), *their_args, **their_kwargs)
    if is_refused_differently(name, kwargs, actual, expected):
        return False
    if not isinstance(expected, Exception) and not is_oracle:
        assert not isinstance(actual, Exception)
        return False
    assert_same_outcome(actual, expected, **precision)
    if isinstance(expected, Exception):
        return False
    arguments = [*our_args, our_kwargs.get("out")], [*their_args, their_kwargs.get("out")]
    for our_argument, their_argument in zip(*arguments, strict=True):
        if not torch.is_tensor(their_argument):
            continue
        assert_same(our_argument, their_argument, **precision if their_argument is expected else {})
        if torch.is_tensor(expected) and expected.numel():
            shares = expected.data_ptr() == their_argument.data_ptr()
            assert (actual.data_ptr() == our_argument.data_ptr()) == shares
    return True


# The random tests below `assume` that values were compared. So a refused call is checked but does
# not count as an example, and Hypothesis fails a test in which every call is refused.
OVERLOADS = [
    pytest.param(name, overload, id=f"{name}-{number}")
    for name in first_spellings()
    for number, overload in enumerate(_C.overloads(name, False))
]


@pytest.mark.parametrize(("name", "overload"), OVERLOADS)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_operator(name, overload, data):
    args, kwargs = data.draw(calls(overload))
    assume(check(name, getattr(rl, name), torch_function(name), args, kwargs))


def special_values(dtype):
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if not dtype.is_floating_point:
        info = torch.iinfo(dtype)
        return torch.tensor([0, 1, 2, 7, info.bits - 1, info.bits, info.max, info.min, -1, -7]).to(
            dtype
        )
    info = torch.finfo(dtype)
    sizes = [0, info.tiny * info.eps, info.tiny, info.eps / 3, info.eps]
    sizes += [0.5, 1, 1.5, 2, 2.5, 3, 20, 100]
    sizes = torch.tensor([*sizes, info.max, math.inf], dtype=torch.float64)
    return torch.cat([sizes, -sizes, torch.tensor([math.nan])]).to(dtype)


def pairs_of(x):
    """Two matrices that hold every pair of the vector's elements."""
    return [it.contiguous() for it in torch.meshgrid(x, x, indexing="ij")]


# Calls on the special values, for operators that refuse the one that their signature suggests.
FITTED_CALLS = {
    "chunk": lambda x: [x, 2],
    "split": lambda x: [x, 2],
    "clip": lambda x: [*pairs_of(x), pairs_of(x.roll(3))[1]],
    "fill": lambda x: [x, x[-1]],
    # The sigmoid of -100 is subnormal, and PyTorch gives 0 for it.
    "glu": lambda x: [torch.cat(pairs_of(x[x.double().abs() != 100]), 1)],
    "tril": lambda x: pairs_of(x)[:1],
    "triu": lambda x: pairs_of(x)[:1],
    "var_mean": lambda x: [x[x.double().abs() <= 100]],
}


def special_calls(name, dtype):
    """For each overload, every combination of special values, and a plain value for the rest."""
    if fit := FITTED_CALLS.get(name.removesuffix("_")):
        yield fit(special_values(dtype))
    for overload in _C.overloads(name, False):
        required = [it for it in overload["parameters"] if "default" not in it]
        tensors = [it["name"] for it in required if "tensor" in it["accepts"]]
        axes = [
            special_values(torch.bool if it in ("mask", "condition") else dtype) for it in tensors
        ]
        grid = [axis.view(-1, *[1] * i) for i, axis in enumerate(axes)]
        operands = [it.contiguous() for it in torch.broadcast_tensors(*grid)] if grid else []
        if name.removesuffix("_") in ("floor_divide", "remainder", "fmod"):
            operands[1].masked_fill_(is_beyond_pytorchs_division(*operands), 1)
        if name.startswith("hardswish"):
            operands[0].masked_fill_(overflows_pytorchs_hardswish(operands[0]), 1)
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
        plain["DType"] = dtype
        plain["Tensors"] = [special_values(dtype)] * 2
        yield [operands.pop(0) if it["name"] in tensors else plain[it["type"]] for it in required]


@pytest.mark.parametrize("name", first_spellings())
def test_special_values_in_every_dtype(name):
    compared = [
        check(name, getattr(rl, name), torch_function(name), args, {})
        for dtype in DTYPES
        for args in special_calls(name, dtype)
    ]
    assert any(compared)


SYNTAX = [(prefix + stem, name) for stem, name in _C.binary_syntax for prefix in ("", "i")]


@pytest.mark.parametrize(("stem", "name"), [*SYNTAX, *_C.comparison_syntax])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data(), shape=shapes, dtypes=st.tuples(*[st.sampled_from(DTYPES)] * 2))
def test_syntax(stem, name, data, shape, dtypes):
    tensors = shapes_near(shape).flatmap(lambda near: specs(near, dtypes[1]))
    args = [data.draw(specs(shape, dtypes[0])), data.draw(tensors | st.one_of(*numbers.values()))]
    if not stem.startswith("i") and data.draw(st.booleans()):
        args.reverse()
    function = theirs = getattr(operator, f"__{stem}__")
    if stem == "truediv":
        theirs = torch.div  # PyTorch's own `2 / x` multiplies by a reciprocal.
    assume(check(name, function, theirs, args, {}))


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
    assume(check("index", operator.getitem, operator.getitem, [spec, index], {}))


@given(data=st.data(), shape=shapes, dtype=st.sampled_from(DTYPES), index=indices)
def test_assigning_to_an_index(data, shape, dtype, index):
    def assign(target, value):
        target[index] = value
        return target

    target = data.draw(specs(shape, dtype))
    part = getattr(outcome(operator.getitem, target.make(), index), "shape", ())
    tensors = shapes_near((1, *part)).flatmap(lambda near: specs(near, torch.int16))
    value = data.draw(tensors | numbers["int"] | numbers["bool"])
    assume(check("index", assign, assign, [target, value], {}))


@pytest.mark.parametrize("name", ["zeros", "ones", "full", "tensor", "arange"])
@given(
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
    assume(check(name, getattr(rl, name), getattr(torch, name), args, {"dtype": dtype}))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_native_dropout_is_dropout_with_its_mask(dtype):
    x = (torch.rand(7, 50) + 1).to(dtype).t()
    rl.manual_seed(5)
    y, mask = rl.native_dropout(x, 0.25, True)
    assert torch.equal(y, rl.dropout(x, 0.25, seed=5)) and torch.equal(mask, y != 0)
    y, mask = rl.native_dropout(x, 0.25, False)
    assert torch.equal(y, x) and mask.all()


def test_where_pytorch_loses_the_result_on_the_way():
    assert rl.hardswish(torch.tensor([2.0**127])).item() == 2.0**127
    assert rl.prod(torch.tensor([300, 300, 1 / 256]).half()).item() == 351.5
    assert rl.logit(torch.ones(1).bfloat16(), 2.0**-20).item() == 13.875
    assert rl.var_mean(torch.tensor([1, -torch.inf, 2]))[1].item() == -torch.inf
    assert rl.fmod(torch.tensor([3e38]), torch.tensor([2.0**-30])).item() == 0


def test_the_frobenius_norm_over_three_dimensions_is_the_vector_norm():
    x = torch.arange(24.0).reshape(2, 3, 2, 2)
    expected = torch.linalg.vector_norm(x, dim=(0, 1, 2))
    torch.testing.assert_close(rl.norm(x, dim=(0, 1, 2)), expected)


@pytest.mark.parametrize("order", [200, -200, 3, 2, 0.01, 0, math.inf])
def test_the_norm_of_one_element_is_its_size(order):
    x = torch.tensor([[0.377], [-1e30], [1e-30], [0.0]])
    expected = x.abs() if order else (x != 0).float()
    assert torch.equal(torch.linalg.vector_norm(x, order, 1, True), expected)
    assert torch.equal(rl.vector_norm(x, order, 1, True), expected)


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
@pytest.mark.parametrize("eps", [math.inf, 1e300])
def test_an_infinite_eps_is_no_overflow_of_the_variance(name, eps):
    assert getattr(rl, name)(torch.tensor([1.0, 2, 4]), [3], eps=eps).tolist() == [0, 0, 0]


def test_where_takes_a_condition_of_bytes():
    condition, x = torch.tensor([0, 1, 2, 255]).byte(), torch.arange(4.0) + 1
    assert rl.where(condition, x, 0).tolist() == [0, 2, 3, 4]
    with pytest.raises(TypeError, match="condition must be bool, but is int8"):
        rl.where(condition.char(), x, 0)


@pytest.mark.parametrize("dtype", [it for it in DTYPES if it != torch.bool])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_a_bound_beside_a_number_promotes_as_a_number(dtype, shape):
    for bound_dtype in DTYPES:
        x, bound = torch.full(shape, 2, dtype=dtype), torch.ones((), dtype=bound_dtype)
        for bounds in ([bound, 3], [False, bound], [0.5, bound], [bound, bound], [bound]):
            assert check("clamp", rl.clamp, torch.clamp, [x, *bounds], {})


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int16, torch.int32])
@pytest.mark.parametrize("name", ["clamp", "masked_fill", "index_fill"])
def test_a_0_dim_value_must_fit_an_integer_dtype(name, dtype):
    x, info = torch.tensor([0, 1, 2], dtype=dtype), torch.iinfo(dtype)
    others = {"clamp": [1], "masked_fill": [x > 0], "index_fill": [0, torch.tensor([1])]}[name]
    lowest = info.min or -info.max
    for number in (lowest, info.max):
        arguments = [x, *others, torch.tensor(number)]
        assert torch.equal(getattr(rl, name)(*arguments), getattr(torch, name)(*arguments))
    for number in (lowest - 1, info.max + 1):
        arguments = [x, *others, torch.tensor(number)]
        with pytest.raises(RuntimeError, match="overflow"):
            getattr(torch, name)(*arguments)
        with pytest.raises(RuntimeError, match=f"{name}: {number} is beyond the range"):
            getattr(rl, name)(*arguments)
