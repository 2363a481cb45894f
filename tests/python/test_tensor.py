"""Tensor's properties, conversions and indexing; dtypes, devices and factories."""

import copy
import pickle
import weakref

import numpy as np
import pytest
import torch

import ridgeline as rl


def test_properties():
    x = rl.zeros(2, 3, 4, dtype=rl.half).permute(2, 0, 1)
    assert (x.shape, x.size(), x.size(-1), x.ndim, x.dim()) == ((4, 2, 3), (4, 2, 3), 3, 3, 3)
    assert (x.stride(), x.stride(1), x.numel(), len(x)) == ((1, 12, 4), 12, 24, 4)
    assert (x.dtype, x.element_size(), x.is_floating_point()) == (rl.float16, 2, True)
    assert x.device == rl.device("cpu") and x.device.type == "cpu"
    assert not x.is_contiguous() and x.contiguous().is_contiguous()
    assert x.T.shape == (3, 2, 4)


def test_dtype_aliases_and_shorthands():
    x = rl.ones(1)
    for name in ("bool", "short", "int", "long", "half", "bfloat16", "float", "double"):
        assert getattr(x, name)().dtype is getattr(rl, name)
        assert str(getattr(rl, name)) == str(getattr(torch, name)).replace("torch", "ridgeline")
    assert (x.byte().dtype, x.char().dtype) == (rl.uint8, rl.int8)
    assert x.float() is x and x.cpu() is x


@pytest.mark.parametrize("dtype", [rl.float64, torch.float64, np.float64, np.dtype("f8"), float])
def test_any_librarys_dtype_will_do(dtype):
    assert rl.zeros(1, dtype=dtype).dtype is rl.ones(1).to(dtype).dtype is rl.float64


def test_python_numbers():
    assert float(rl.tensor([2.5])) == 2.5 and int(rl.tensor(-2.5)) == -2
    assert rl.tensor(2**62 + 1).item() == 2**62 + 1 and rl.tensor(True).item() is True
    assert "abc"[rl.tensor(1)] == "b" and f"{rl.tensor(0.25):.1%}" == "25.0%"
    assert rl.tensor(0.5) and not rl.tensor([0])
    with pytest.raises(ValueError, match=r"shape \[2\]"):
        bool(rl.ones(2))
    with pytest.raises(TypeError):
        [0][rl.tensor(0.0)]


def test_iteration():
    assert [row.tolist() for row in rl.arange(4).view(2, 2)] == [[0, 1], [2, 3]]
    with pytest.raises(TypeError, match="0-dim"):
        list(rl.tensor(1))


def test_slices_follow_python_for_any_step():
    x, items = rl.arange(7), list(range(7))
    for index in (np.s_[::-1], np.s_[5:1:-2], np.s_[-(10**30) : 10**30], np.s_[:: -(10**30)]):
        assert x[index].tolist() == items[index]


def test_overlapping_writes_read_first():
    x = rl.arange(6)
    x[1:] += x[:-1]
    assert x.tolist() == [0, 1, 3, 5, 7, 9]
    x[::2] += x[1::2]
    assert x.tolist() == [1, 1, 8, 5, 16, 9]


@pytest.mark.parametrize("index", [True, 1.0, "a"])
def test_other_indices_are_refused(index):
    with pytest.raises(TypeError, match="index: only ints, slices"):
        rl.ones(2)[index]


def test_tensor_copies():
    array = np.arange(3.0)
    x = rl.tensor(array)
    array[0] = 9
    assert x.dtype is rl.float64 and x.tolist() == [0, 1, 2]
    assert rl.tensor(torch.ones(2), dtype=rl.int8).tolist() == [1, 1]
    assert rl.tensor([[], []]).shape == (2, 0) and rl.tensor(range(3)).tolist() == [0, 1, 2]
    assert rl.tensor([np.float32(1.5), np.int8(2)]).tolist() == [1.5, 2]


def test_bad_data_is_refused():
    endless = []
    endless.append(endless)
    for ragged in ([[1], [1, 2]], [1, [2]], [[1], 2], [[], [1]], endless):
        with pytest.raises(ValueError, match="tensor: "):
            rl.tensor(ragged)
    for data in ("ab", [None], 1j, {1}):
        with pytest.raises(TypeError, match="tensor: needs a number"):
            rl.tensor(data)
    with pytest.raises(ValueError, match="64 bits"):
        rl.tensor([2**64])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rl.zeros(-1), ValueError, "zeros: .*negative"),
        (lambda: rl.zeros(2.0), TypeError, "zeros: needs an int, but was given float"),
        (lambda: rl.zeros(1, dtype="f4"), TypeError, "zeros: dtype must be a dtype, but is str"),
        (lambda: rl.zeros(1, dtype=torch.complex64), ValueError, "complex64"),
        (lambda: rl.zeros(1, device="gpu"), ValueError, '"gpu" is not a device'),
        (lambda: rl.zeros(1, device="cuda:99"), RuntimeError, "cuda:99"),
        (lambda: rl.empty(2**55), MemoryError, "empty"),
        (lambda: rl.rand(1, generator=1), TypeError, "generator"),
        (lambda: rl.set_num_threads(0), ValueError, "set_num_threads"),
        (lambda: rl.Tensor(), TypeError, "cannot create"),
    ],
)
def test_errors_have_their_types(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_random_factories_follow_their_generator():
    def draw(**options):
        return [rl.rand(2, **options), rl.randn((2,), **options), rl.randint(3, 9, (2,), **options)]

    assert rl.manual_seed(2**64 - 1) is rl.default_generator
    first = [x.tolist() for x in draw()]
    generator = rl.Generator(-1)
    assert [x.tolist() for x in draw(generator=generator)] == first
    assert generator.get_offset() == rl.default_generator.get_offset() > 0
    assert generator.initial_seed() == 2**64 - 1 != rl.Generator().initial_seed()
    assert set(rl.randint(2, (99,)).tolist()) == set(rl.randint(2, size=(99,)).tolist()) == {0, 1}


def test_constants_and_operators_pickle_by_name():
    for it in (rl.bfloat16, rl.channels_last, rl.add, rl.Tensor.add_):
        assert pickle.loads(pickle.dumps(it)) is it and copy.deepcopy(it) is it
    assert pickle.loads(pickle.dumps(rl.device("cuda:1"))) == rl.device("cuda:1")


def test_tensors_hash_by_identity_and_can_be_weakly_held():
    x = rl.ones(2)
    reference = weakref.ref(x)
    assert {x: 1}[x] == 1 and reference() is x
    del x
    assert reference() is None


def test_memory_goes_back_to_the_pool_and_then_the_system():
    before = rl.memory_stats()["allocated_bytes"]
    x = rl.empty(1 << 20)
    assert rl.memory_stats()["allocated_bytes"] >= before + (4 << 20)
    del x
    assert rl.memory_stats()["cached_bytes"] >= 4 << 20
    rl.release_memory_cache()
    assert rl.memory_stats()["cached_bytes"] == 0
