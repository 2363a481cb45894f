"""Pickles. Those in data/ are named after their release or format, and must open for ever."""

import copy
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
import torch
from comparing import assert_same
from torch_strategies import DTYPES

import ridgeline as rl

BRANCHING = """graph(%x : Float(SS(-2), 2), %flip : bool, %SS_2 : int):
  %half : int = prim::Constant[value=5]()
  %no : bool = prim::Constant[value=0]()
  %none : NoneType = prim::Constant()
  %two : int = prim::Constant[value=2]()
  %y : Tensor = prim::If(%flip)
    block0():
      %negated : Tensor = aten::neg(%x)
      -> (%negated)
    block1():
      %scaled : Tensor = aten::mul_(%x, %SS_2)
      -> (%scaled)
  %counts : int[] = prim::ListConstruct(%two, %two)
  %tiled : Tensor = aten::repeat(%y, %counts)
  %narrow : Tensor = aten::to(%y, %half, %no, %no, %none)
  return (%tiled, %narrow)
"""


def samples():
    bias = np.array([10, 20], np.int32)

    @rl.fuse
    def shift(x, n, mode):
        y = (x + bias + n)[::-1]
        return {"y": y / 2 if mode == "halve" else y, "out": rl.add(x, x, out=x).to(rl.half)}

    shift(np.ones(2, np.int32), 1, "halve")
    return {
        "tensor": rl.arange(6).view(2, 3).t().to(rl.bfloat16),
        "kernel": rl.compile(BRANCHING, source_name="branching.ir"),
        "fused": shift,
        "generator": rl.Generator(2**64 - 1, 9),
    }


def check_samples(tensor, kernel, fused, generator):
    assert (tensor.dtype, tensor.stride()) == (rl.bfloat16, (1, 3))
    assert tensor.tolist() == [[0, 3], [1, 4], [2, 5]]
    for flip, value in ((True, -1), (False, 3)):
        tiled, narrow = kernel(rl.ones(3, 2), flip)
        assert tiled.tolist() == [[value] * 4] * 6 and narrow.dtype is rl.float16
    with pytest.raises(ValueError, match=r"declared with shape \[SS\(-2\), 2\]"):
        kernel(rl.ones(3, 3), True)
    result = fused(np.array([1, 2], np.int32), 4, "halve")
    assert result["y"].dtype == np.float64 and result["y"].tolist() == [13, 7.5]
    assert result["out"].dtype == np.float16 and result["out"].tolist() == [2, 4]
    assert (generator.initial_seed(), generator.get_offset()) == (2**64 - 1, 9)


def test_round_trip():
    check_samples(**pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(samples())))))


@pytest.mark.parametrize("name", ["0.1.0"])
def test_stored_pickles_open(name):
    check_samples(**pickle.loads((Path(__file__).parent / "data" / f"{name}.pickle").read_bytes()))


def guarded_sample():
    """A fused function with each thing that format 2 added."""
    weight = torch.ones(2)

    @rl.fuse
    def function(x, t):
        y = x * weight / weight.sum() + torch.arange(x.shape[0]) / 1
        return (y if t > 1 else -y), torch.nn.functional.dropout(x, 0.5), t * 2, "done"

    function(torch.ones(2), 0.5), function(torch.ones(2), 2.0)
    weight[1] = 3
    return function


def check_guarded_sample(fused):
    fused._pickled_function = "cpython-27", b""  # Only the stored traces can serve.
    masks = []
    for t, sign in ((3.0, 1), (0.25, -1)):
        torch.manual_seed(0)
        y, mask, *rest = fused(torch.full((2,), 4.0), t)
        assert (y.tolist(), rest) == ([sign, 4 * sign], [2 * t, "done"])
        masks.append(mask.tolist())
    assert masks[0] == masks[1]
    torch.set_default_dtype(torch.float64)
    try:
        with pytest.raises(RuntimeError, match="pickled by cpython-27"):
            fused(torch.ones(2, dtype=torch.float32), 3.0)
    finally:
        torch.set_default_dtype(torch.float32)


def test_guards_and_captured_arrays_are_stored_as_they_are_now():
    check_guarded_sample(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(guarded_sample())))))
    check_guarded_sample(
        pickle.loads((Path(__file__).parent / "data/fused_v2.pickle").read_bytes())
    )


def test_a_trace_that_is_out_of_date_is_not_stored():
    negates, total = False, np.zeros(1)
    fused = rl.fuse(lambda x: -x if negates else x + 0)
    accumulate = rl.fuse(lambda x: np.add(total, x, out=total))
    fused(np.ones(1)), accumulate(np.ones(1))
    negates = True
    fused, accumulate = pickle.loads(pickle.dumps((fused, accumulate)))
    assert fused(np.ones(1)).tolist() == [-1]
    assert [accumulate(it).item() for it in (np.ones(1), 1.0, np.ones(1))] == [2, 3, 4]


@pytest.mark.parametrize("dtype", DTYPES)
def test_tensors_keep_their_elements_and_their_order_in_memory(dtype):
    whole = torch.arange(24).view(2, 3, 4).to(dtype)
    for tensor in (whole.permute(2, 0, 1), whole[:, ::2], whole[:0], whole[1, 1, 1]):
        x = rl.from_dlpack(tensor)
        for restored in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
            assert_same(restored, tensor.clone())


def test_a_view_is_pickled_without_its_base():
    assert len(pickle.dumps(rl.zeros(1 << 16)[:4])) < 500


def test_a_kernel_is_pickled_by_names():
    words = {argument for _, argument, _ in pickletools.genops(pickle.dumps(samples()["kernel"]))}
    assert {"neg", "mul_", "repeat", "float32"} <= words


def test_an_unpickled_function_traces_again_only_in_the_python_that_pickled_it():
    load, (version, state) = samples()["fused"].__reduce__()
    x = np.zeros(2)
    assert load(version, {**state, "traces": []})(x, 1, "keep")["y"].tolist() == [21, 11]
    elsewhere = load(version, {**state, "python": "cpython-27"})
    assert elsewhere(np.zeros(2, np.int32), 2, "halve")["y"].tolist() == [11, 6]
    with pytest.raises(RuntimeError, match="pickled by cpython-27"):
        elsewhere(x, 1, "keep")


@pytest.mark.parametrize("name", ["tensor", "kernel", "fused"])
def test_a_later_format_is_refused(name):
    load, (version, state) = samples()[name].__reduce__()
    with pytest.raises(ValueError, match="upgrade Ridgeline"):
        load(version + 1, state)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("tensor", lambda state: state.update(bytes=b"short"), "damaged"),
        ("tensor", lambda state: state.update(strides=(0, 0)), "damaged"),
        ("kernel", lambda state: state.update(value_count=2), "damaged"),
        ("kernel", lambda state: state["body"]["nodes"][0]["then"].update(results=[]), "damaged"),
        ("kernel", lambda state: state["body"]["nodes"][-1].update(arguments=[]), "a form of to"),
        (
            "kernel",
            lambda state: state["body"]["nodes"][-1].update(operator="fft"),
            "a form of fft",
        ),
    ],
)
def test_damage_is_an_error(name, damage, message):
    load, (version, state) = samples()[name].__reduce__()
    damage(state)
    with pytest.raises(ValueError, match=message):
        load(version, state)
