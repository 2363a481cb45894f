"""NumPy's arrays and PyTorch's tensors, without copies."""

import gc
import hashlib
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch
from torch_strategies import DTYPES

import ridgeline as rl

NUMPY_DTYPES = ["?", "u1", "i1", "i2", "i4", "i8", "q", "f2", "f4", "f8"]


class Producer:
    """Another library, which has only DLPack from before version 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_round_trips_share_memory(dtype):
    array = np.arange(24).astype(dtype).reshape(2, 3, 4)[:, ::-1, ::2]
    for source in (array, array.__dlpack__(max_version=(1, 0)), Producer(array)):
        x = rl.from_dlpack(source)
        assert x.tolist() == array.tolist()
        for back in (x.numpy(), np.from_dlpack(x), np.asarray(x), np.asarray(memoryview(x))):
            assert (back.dtype, back.strides) == (array.dtype, array.strides)
            assert back.ctypes.data == array.ctypes.data


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_round_trips_share_memory(dtype):
    tensor = torch.arange(12).to(dtype).view(3, 4).t()[1:]
    x = rl.from_dlpack(tensor)
    back = torch.from_dlpack(x)
    assert x.tolist() == tensor.tolist()
    assert (back.dtype, back.stride(), back.data_ptr()) == (
        dtype,
        tensor.stride(),
        tensor.data_ptr(),
    )


EXPORTS = [rl.Tensor.numpy, np.asarray, np.from_dlpack, memoryview, torch.from_dlpack]


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_of_pytorchs_memory_forbids_resizing(export):
    tensor = torch.zeros(1 << 16)
    exported = export(rl.from_dlpack(tensor)[:3])
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.untyped_storage().resize_(1 << 22)
    tensor[0], exported[1] = 1.0, 2.0
    assert exported.tolist() == tensor[:3].tolist() == [1, 2, 0]


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("dropped", [0, 1])
def test_an_export_outlives_a_move_to_shared_memory(export, dropped):
    # The C library unmaps so large a block as soon as it is freed.
    tensor = torch.ones(40 << 20, dtype=torch.uint8)
    ours = rl.from_dlpack(tensor)
    exports = [export(ours[:3]), export(ours[-3:])]
    del exports[dropped]
    tensor.share_memory_().fill_(2)
    assert exports[0].tolist() == [1, 1, 1]
    assert export(ours[:3]).tolist() == [2, 2, 2]
    del exports
    assert tensor.is_shared() and tensor.min() == 2


def test_a_storage_owns_its_memory_again_after_an_export():
    array = np.ones(4)
    memory, tensor = weakref.ref(array), torch.from_numpy(array)
    exported = rl.from_dlpack(tensor).numpy()
    del array, exported
    assert memory() is not None and tensor.tolist() == [1] * 4
    exported = rl.from_dlpack(tensor).numpy()
    del tensor
    assert memory() is not None and exported.tolist() == [1] * 4
    del exported
    assert memory() is None


def test_results_are_of_the_first_arrays_kind():
    arrays = [rl.ones(2), np.ones(2, np.float32), torch.ones(2)]
    for first in arrays:
        for second in arrays:
            for result in (rl.add(first, second), rl.mul(2, first)):
                assert type(result) is type(first) and result.tolist() == [2, 2]
            assert rl.copy_(first, second) is first and rl.neg(-second, out=first) is first


def test_bfloat16_both_ways():
    tensor = torch.tensor([1.5, 3.0]).bfloat16()
    assert torch.equal(rl.mul(tensor, tensor), tensor * tensor)
    array = np.array([1.5, 3.0], ml_dtypes.bfloat16)
    result = rl.mul(array, array)
    assert result.dtype == np.asarray(rl.from_dlpack(tensor)).dtype == array.dtype
    assert result.tolist() == [2.25, 9]


def test_numpys_scalars_are_numbers_and_its_arrays_keep_their_syntax():
    x, array = rl.ones(2), np.ones(2, np.float32)
    assert type(np.float64(2) * x) is rl.Tensor and (np.float64(2) * x).dtype is rl.float32
    alias = array
    array += x
    assert array is alias and array.tolist() == [2, 2]


def test_unaligned_packed_and_swapped_arrays():
    unaligned = np.frombuffer(bytearray(33), np.float64, offset=1)
    assert rl.add_(unaligned, 2).tolist() == [2] * 4
    packed = np.array([(0, 1.5), (0, 2.5)], [("flag", "u1"), ("value", "f4")])["value"]
    for array in (packed, np.array([1.5, 2.5], ">f4")):
        assert rl.neg(array).tolist() == [-1.5, -2.5] and rl.tensor(array).tolist() == [1.5, 2.5]
        assert rl.contiguous(array).flags.c_contiguous
        with pytest.raises(RuntimeError, match="read-only"):
            rl.neg_(array)
        with pytest.raises(ValueError, match="cannot be shared"):
            rl.from_dlpack(array)


def test_memory_maps_are_arrays(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.int16, "w+", shape=3)
    rl.fill_(mapped, 7).flush()
    assert np.fromfile(tmp_path / "data", np.int16).tolist() == [7] * 3


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(2, np.complex64), "complex64"),
        (np.ones(2, object), "object"),
        (np.ma.array([1.0], mask=[True]), "MaskedArray would lose its meaning"),
        (np.ones((1,) * 33), "33 dimensions"),
        (torch.ones(2, dtype=torch.complex64), "complex64"),
        (torch.ones(2, dtype=torch.complex64).conj().imag, "negative bit"),
        (torch.ones(2).as_subclass(type("Special", (torch.Tensor,), {})), "Special would lose"),
        (torch.ones(2).to_sparse(), "storage|strided|sparse"),
        (torch.ones(2, device="meta"), "meta|device"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_rightly_is_refused(array, message):
    for function in (rl.neg, rl.from_dlpack, rl.tensor):
        with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
            function(array)


def test_read_only_arrays_are_never_written():
    array = read_only(np.ones(4))
    x = rl.from_dlpack(array.__dlpack__(max_version=(1, 0)))
    for target in (array, rl.from_dlpack(array), x, x[::2], rl.view(array, (2, 2))):
        for write in (rl.neg_, lambda it: rl.neg(it, out=it), rl.fuse(lambda it: it.fill_(0))):
            with pytest.raises(RuntimeError, match="read-only"):
                write(target)
    assert not any(it.flags.writeable for it in (x.numpy(), np.from_dlpack(x), np.asarray(x)))
    with pytest.raises(BufferError):
        x.__dlpack__()
    assert array.tolist() == [1] * 4 and rl.neg(array).flags.writeable


def test_buffers_are_what_was_asked_for():
    x = rl.arange(6, dtype=rl.uint8).view(2, 3)
    assert hashlib.sha1(x).digest() == hashlib.sha1(bytes(range(6))).digest()
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha1(x.t())
    with pytest.raises(BufferError, match="bfloat16"):
        memoryview(x.bfloat16())


def test_dlpack_options():
    x = rl.ones(2)
    assert np.from_dlpack(x, copy=True).ctypes.data != x.data_ptr()
    with pytest.raises(BufferError, match="another device"):
        x.__dlpack__(dl_device=(2, 0))
    capsule = x.__dlpack__()
    rl.from_dlpack(capsule)
    with pytest.raises(ValueError, match="used already"):
        rl.from_dlpack(capsule)


@pytest.mark.parametrize(
    "share",
    [rl.from_dlpack, lambda it: rl.from_dlpack(Producer(it)), rl.t, rl.fuse(lambda it: it[:])],
)
def test_an_array_lives_exactly_as_long_as_its_views(share):
    array = np.arange(3.0)
    reference = weakref.ref(array)
    view = rl.from_dlpack(share(array))[1:]
    del array
    gc.collect()
    assert reference() is not None and view.tolist() == [1, 2]
    del view
    assert reference() is None


@pytest.mark.parametrize(
    "export", [rl.Tensor.numpy, np.from_dlpack, torch.from_dlpack, memoryview, rl.Tensor.__dlpack__]
)
def test_our_memory_lives_exactly_as_long_as_its_exports(export):
    def allocated():
        return rl.memory_stats()["allocated_bytes"]

    before = allocated()
    exported = export(rl.ones(1 << 16))
    assert allocated() > before
    del exported
    assert allocated() == before


def test_a_torch_tensors_memory_outlives_a_change_of_its_storage():
    tensor = torch.full((1 << 20,), 3.0)
    x = rl.from_dlpack(tensor)
    tensor.set_(torch.zeros(1))
    assert x[-1].item() == 3


def test_calls_leak_no_references():
    fused = rl.fuse(lambda a, b: (a + b, a[1:], a))
    for array in (rl.ones(2), np.ones(2), torch.ones(2)):
        before = sys.getrefcount(array)
        for _ in range(3):
            fused(array, array), rl.add_(array, array), rl.unsqueeze(array, 0)
            with pytest.raises(ValueError):
                rl.add(array, rl.ones(3))
        assert sys.getrefcount(array) == before


def test_a_gradient_is_never_silently_lost():
    weight = torch.nn.Parameter(torch.ones(2))
    for function in (
        rl.neg,
        rl.from_dlpack,
        rl.tensor,
        rl.fuse(lambda x: rl.ones(2) * x),
        rl.ones(2).__add__,
    ):
        with pytest.raises(RuntimeError, match="requires grad"):
            function(weight)
    with torch.no_grad():
        assert rl.sub_(weight, 0.5) is weight and weight.tolist() == [0.5, 0.5]
        with pytest.raises(RuntimeError, match="requires grad"):
            rl.from_dlpack(weight)


@pytest.mark.parametrize(
    "write",
    [
        lambda it: rl.add_(it, 1),
        lambda it: rl.neg(torch.ones(2), out=it),
        lambda it: rl.from_dlpack(it)[1:].fill_(0),
        lambda it: rl.select(it, 0, 1).zero_(),
        lambda it: rl.fuse(lambda a, b: b[:1].mul_(a))(2, it),
    ],
)
def test_autograd_notices_a_write(write):
    saved = torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * saved).sum()
    rl.add(saved, saved)
    assert saved._version == 0
    write(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_negative_strides_cannot_go_to_torch():
    with pytest.raises(ValueError, match="no negative strides"):
        rl.slice(torch.ones(3), step=-1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("cause", "convert"),
    [
        ("is on meta", lambda it: it.to("meta")),
        ("has the layout torch.sparse_coo", torch.Tensor.to_sparse),
        ("is nested", lambda it: torch.nested.nested_tensor([it, it[:1]])),
        ("is quantized", lambda it: torch.quantize_per_tensor(it, 0.1, 0, torch.qint8)),
    ],
)
def test_a_tensor_with_no_plain_memory_is_refused_with_the_cause(cause, convert):
    tensor = convert(torch.ones(2, 2))
    for use in (rl.neg, rl.from_dlpack, rl.fuse(lambda x: -x)):
        with pytest.raises(RuntimeError, match=f"a tensor {cause}"):
            use(tensor)
