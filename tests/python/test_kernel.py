"""`compile`, and the kernels that it gives."""

import numpy as np
import pytest
import torch

import ridgeline as rl

PRODUCT = """graph(%a : Float(2, strides=[1], device=cpu), %b : Float(2, strides=[1], device=cpu)):
  %ab : Tensor = aten::mul(%a, %b)
  %y : Tensor = aten::mul(%a, %ab)
  return (%y)
"""
NOISY = """graph(%x : Tensor, %p : float):
  %train : bool = prim::Constant[value=1]()
  %y : Tensor = aten::dropout(%x, %p, %train)
  %z : Tensor = aten::neg(%x)
  return (%y, %z)
"""


@pytest.mark.parametrize("make", [rl.tensor, torch.tensor, lambda it: np.array(it, np.float32)])
def test_one_output_is_an_array_of_the_given_kind(make):
    a, b = make([1.0, 2.0]), make([3.0, 4.0])
    result = rl.compile(PRODUCT)(a, b)
    assert type(result) is type(a) and result.tolist() == [3, 16]


def test_several_outputs_are_a_tuple_and_dropouts_use_the_generator():
    x, generator = rl.ones(64), rl.Generator(7, offset=5)
    noisy, negated = rl.compile(NOISY)(x, 0.25, generator=generator)
    assert noisy.tolist() == rl.dropout(x, 0.25, seed=7, offset=5).tolist()
    assert negated.tolist() == [-1] * 64 and generator.get_offset() == 69


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_what_pytorch_prints_runs():
    def step(x, y):
        x.add_(y, alpha=2)
        return (x * y).t()

    text = str(torch.jit.trace(step, (torch.ones(2, 3), torch.ones(3)), check_trace=False).graph)
    ours, theirs, y = torch.ones(4, 5), torch.ones(4, 5), torch.arange(5.0)
    assert torch.equal(rl.compile(text, dynamic=True)(ours, y), step(theirs, y))
    assert torch.equal(ours, theirs)


def test_many_arguments():
    names = [f"%x{i}" for i in range(40)]
    header = ", ".join(f"{name} : Tensor" for name in names)
    kernel = rl.compile(f"graph({header}):\n  return ({', '.join(reversed(names))})\n")
    arrays = [np.full(1, i) for i in range(40)]
    assert all(a is b for a, b in zip(kernel(*arrays), reversed(arrays), strict=True))


def test_explain_runs_nothing():
    kernel, x = rl.compile(NOISY), np.ones(1000, np.float32)
    offset = rl.default_generator.get_offset()
    text = kernel.explain(x, 0.5)
    assert "group 1: dropout, neg" in text
    assert len(kernel.explain(x, 0.5, assembly=True)) > len(text)
    assert rl.default_generator.get_offset() == offset


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda k, x: k(x), TypeError, "takes 2 arguments"),
        (lambda k, x: k(x, x.double()), TypeError, "input %b: it is declared float32"),
        (lambda k, x: k(x, x[:1]), ValueError, r"input %b: .*shape \[2\]"),
        (lambda k, x: k(x, object()), TypeError, "input %b: a kernel cannot take object"),
        (lambda k, x: k(x, b=x), TypeError, "no keyword b"),
        (lambda k, x: k(x, x, generator=3), TypeError, "generator must be"),
        (lambda k, x: rl.fuse(lambda a: k(a, a))(x), RuntimeError, "inside fuse"),
        (lambda k, x: rl.compile(b""), TypeError, "needs a str"),
        (
            lambda k, x: rl.compile(PRODUCT.replace("mul", "matmul"), source_name="m.ir"),
            ValueError,
            r"m\.ir:2:\d+: aten::matmul is not supported",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(rl.compile(PRODUCT), rl.ones(2))
