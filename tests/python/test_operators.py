"""How the operator table becomes functions and methods. test_against_torch.py has their values."""

import inspect
import itertools

import numpy as np
import pytest

import ridgeline as rl
from ridgeline import _C


@pytest.mark.parametrize("name", _C.functions)
def test_each_operator_is_exported_with_a_signature_and_a_docstring(name):
    function = getattr(rl, name)
    assert function is _C.functions[name] and name in rl.__all__
    for it in [function, *[getattr(rl.Tensor, name, None)] * bool(_C.overloads(name, True))]:
        assert it.__name__ == name and it.__doc__ and inspect.signature(it).parameters


def test_signatures_are_pytorchs():
    assert str(inspect.signature(rl.add)) == "(input, other, *, alpha=1, out=None)"
    assert str(inspect.signature(rl.Tensor.add_)) == "(self, other, *, alpha=1)"
    assert (
        str(inspect.signature(rl.dropout))
        == "(input, p=0.5, training=True, *, seed=None, offset=0)"
    )


def test_keywords_in_any_order_and_of_any_origin():
    x = rl.arange(6)
    assert rl.sub(alpha=2, other=x, input=x).tolist() == (-x).tolist()
    assert x.slice(**{"".join(["st", "ep"]): 4}).tolist() == [0, 4]


def test_a_function_stored_on_a_class_stays_a_function():
    class Benchmark:
        op = rl.neg

    assert Benchmark().op(rl.ones(1)).item() == -1


def test_methods_take_sizes_one_by_one():
    x = rl.ones(2, 3)
    assert (
        x.repeat(2, 1).shape == x.repeat((2, 1)).shape == x.repeat([np.int64(2), 1]).shape == (4, 3)
    )
    assert x.view(-1).shape == (6,) and x.permute(1, 0).shape == (3, 2)


def test_overloads_are_tried_in_order():
    x = rl.ones(1)
    assert x.to("cpu") is x and x.to(rl.device("cpu"), rl.int8).dtype is rl.int8
    assert x.to(dtype=rl.int8).dtype is x.to(rl.ones(1, dtype=rl.int8)).dtype is rl.int8
    with pytest.raises(TypeError, match=r"(?s)to: .*dtype must be a dtype.*device must be"):
        x.to(3)


def test_in_place_forms_and_out_return_their_target():
    x, out = rl.ones(2), rl.empty(0, dtype=rl.double)
    alias = x
    x += 1
    assert x is alias is x.mul_(3) and x.tolist() == [6, 6]
    assert rl.neg(x.double(), out=out) is out and out.tolist() == [-6, -6]
    with pytest.raises(ValueError, match=r"only a ridgeline\.Tensor can be resized"):
        rl.neg(x, out=np.empty(0, np.float32))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: rl.add(x), TypeError, "add: other is missing"),
        (lambda x: rl.add(x, x, x), TypeError, "add: takes at most 2 positional arguments"),
        (lambda x: rl.add(x, x, other=x), TypeError, "add: other was given twice"),
        (lambda x: rl.add(x, x, axis=0), TypeError, "add: has no parameter axis"),
        (
            lambda x: rl.add(x, "1"),
            TypeError,
            "add: other must be a Tensor or a number, but is str",
        ),
        (lambda x: rl.add(x, x, out=1), TypeError, "add: out must be a Tensor, but is int"),
        (lambda x: rl.add_(1, x), TypeError, "add_: input must be a Tensor"),
        (lambda x: rl.add(x, 2**63), ValueError, "add: the int 9223372036854775808 does not fit"),
        (lambda x: x.add(x, out=x), TypeError, "add: has no parameter out"),
        (lambda x: x + rl.ones(3), ValueError, r"add: shapes \[2\] and \[3\] do not broadcast"),
        (lambda x: x + None, TypeError, "unsupported operand"),
        (lambda x: x.repeat(1, 2.0), TypeError, "repeat: needs an int, but was given float"),
        (lambda x: x.select(0, 2), IndexError, "select: "),
    ],
)
def test_errors_name_the_operator_and_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(rl.ones(2))


def test_dropout_follows_the_published_mask():
    draws = [49562, 37579, 43232, 51768, 62132, 12899, 44360, 339, 55418]
    expected = [4.0 * (draw >= 0.75 * 65536) for draw in draws]
    x = rl.ones(9)
    assert rl.dropout(x, 0.75, seed=42).tolist() == expected
    assert rl.dropout(x[3:], p=0.75, seed=42, offset=3).tolist() == expected[3:]
    rl.manual_seed(42)
    assert [*rl.dropout(x[:4], 0.75).tolist(), *x[4:].dropout_(0.75).tolist()] == expected
    assert rl.dropout(x, training=False) is x


def test_seeds_have_all_64_bits():
    x = rl.ones(64)
    rl.manual_seed(2**64 - 5)
    assert rl.dropout(x, seed=2**64 - 5).tolist() == rl.dropout(x).tolist()


def test_forms_of_one_call_keep_their_meanings_in_any_order():
    """Resolutions are remembered by kinds and keywords, and no form may get another's."""
    x = rl.tensor([[1.0, 5.0], [3.0, 2.0]])
    bounds = [None, 2, 2.5, True, rl.tensor(2.0), np.array(2, "float32")]
    for _, low, high in itertools.product(range(2), bounds, [4, 4.5, rl.tensor(4.0)]):
        expected = np.clip(x.numpy(), None if low is None else float(low), float(high)).tolist()
        assert rl.clamp(x, low, high).tolist() == expected
        assert x.clamp(low, max=high).tolist() == expected
        for items in itertools.permutations({"input": x, "min": low, "max": high}.items()):
            assert rl.clamp(**dict(items)).tolist() == expected
        assert rl.max(x, x).tolist() == x.tolist()
        assert rl.max(x, 1).indices.tolist() == [1, 0]
        with pytest.raises(TypeError, match="fit none of its forms"):
            rl.max(x, 1.0)
        assert x.view(4).shape == x.view([4]).shape == (4,)
        assert x.view(1, 4).shape == (1, 4)
