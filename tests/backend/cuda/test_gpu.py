"""Ridgeline's own tensors on a GPU, real or simulated."""

import copy
import ctypes
import pickle

import numpy as np
import pytest

import ridgeline as rl
from ridgeline import lab


def test_tensors_move_and_say_where_they_are():
    assert rl.cuda.is_available() and not rl.cuda.is_available("cuda:99")
    assert rl.cuda.device_count() >= 1
    x = rl.arange(6).view(2, 3).cuda()
    assert x.is_cuda and x.device == rl.device("cuda:0") and x.cuda() is x and x.cuda(0) is x
    assert x.T[1:].tolist() == [[1, 4], [2, 5]] and x[1, 2].item() == 5 and bool(x[0, 1])
    assert x.cpu().numpy().tolist() == x.tolist() and not x.cpu().is_cuda
    assert rl.ones(2).to(x).device == rl.ones(2).type_as(x).device == x.device
    assert rl.zeros_like(x).is_cuda and not rl.zeros_like(x, device="cpu").is_cuda
    assert rl.tensor(x).is_cuda and rl.tensor(np.ones(2), device="cuda").tolist() == [1, 1]
    x[0] = rl.tensor([7, 8, 9])
    x[1, ::2] = -1
    assert x.tolist() == [[7, 8, 9], [-1, 4, -1]]


def test_the_host_is_never_given_a_gpus_address():
    x = rl.ones(3, device="cuda")
    for convert in (np.asarray, rl.Tensor.numpy):
        with pytest.raises(TypeError, match=r"call cpu\(\) first"):
            convert(x)
    with pytest.raises(BufferError, match="not on the CPU"):
        memoryview(x)
    with pytest.raises(RuntimeError, match="on one device"):
        rl.add(x, np.ones(3))
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 1, 1]


def test_pickles_and_copies_keep_the_device():
    x = rl.randn(4, 6, device="cuda")[:, ::2]
    for other in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert other.is_cuda and other.tolist() == x.tolist()


def test_fuse_traces_once_for_each_device():
    @rl.fuse
    def ramp(x):
        return rl.dropout(x + rl.arange(4, device=x.device), 0.5, seed=3).sum(-1)

    x = rl.randn(50, 4)
    for function in (ramp, pickle.loads(pickle.dumps(ramp))):
        for _ in range(2):
            assert function(x.cuda()).is_cuda
            assert function(x.cuda()).tolist() == function(x).tolist()


def test_plain_cuda_is_the_current_device_also_inside_fuse():
    if not rl.cuda.is_available("cuda:1"):
        pytest.skip("there is one GPU")
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    moved = rl.fuse(lambda x: x.cuda() + rl.ones(2, device="cuda"))
    x = rl.ones(2)
    assert rl.cuda.current_device() == moved(x).device.index == 0
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1)
    driver.cuCtxPushCurrent_v2(context)
    try:
        for made in (
            x.cuda(),
            rl.ones(2, device="cuda"),
            moved(x),
            pickle.loads(pickle.dumps(moved))(x),
        ):
            assert rl.cuda.current_device() == made.device.index == 1
    finally:
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    assert moved(x).device.index == 0


def test_a_zero_divisor_surfaces_on_waiting():
    x = rl.arange(4, device="cuda")
    x // x
    with pytest.raises(RuntimeError, match="integer division by zero"):
        rl.cuda.synchronize()


class Producer:
    """Another library's array, which notes the stream that it is given."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream)


def test_dlpack_shares_memory_and_names_the_default_stream_one():
    producer = Producer(rl.ones(3, device="cuda"))
    assert producer.__dlpack_device__() == (2, 0)
    shared = rl.from_dlpack(producer)
    assert shared.data_ptr() == producer.tensor.data_ptr() and shared.is_cuda
    assert producer.streams == [1]
    with pytest.raises(BufferError, match="stream must be"):
        producer.tensor.__dlpack__(stream=0)


@pytest.fixture
def streams():
    """Two handles. The simulated driver takes any number for one."""
    if _is_simulated():
        yield 16, 32
        return
    cupy = pytest.importorskip("cupy")
    made = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    yield tuple(one.ptr for one in made)


def _is_simulated():
    with open("/proc/self/maps") as maps:
        return "simulator/libcuda" in maps.read()


def test_dlpack_makes_the_consumers_stream_wait(streams):
    theirs, ours = streams
    with rl.cuda.stream(theirs):
        producer = Producer(rl.ones(1000, device="cuda") * 3)
        capsule = (producer.tensor + 1).__dlpack__(stream=ours)
    with rl.cuda.stream(ours):
        assert (rl.from_dlpack(capsule) * 2).tolist() == [8] * 1000
        assert rl.from_dlpack(producer).sum().item() == 3000
    assert producer.streams == [ours]


def test_stream_refuses_what_is_none():
    with pytest.raises(TypeError, match="needs a CUDA stream"), rl.cuda.stream("default"):
        pass
    with pytest.raises(RuntimeError, match="cuda:99"), rl.cuda.stream(0, "cuda:99"):
        pass


def test_the_lab_runs_a_case_on_the_gpu(capfd):
    @lab.benchmark()
    def double(case):
        case.input("x", rl.randn(500, device="cuda"))
        case.reference(lambda x: x + x)
        case.implementation("right", lambda x: x * 2)
        case.implementation("wrong", lambda x: x * 3)

    with pytest.raises(SystemExit, match="1"):
        lab.main(["--iterations=1"])
    output = capfd.readouterr().out
    assert "1 verified" in output and "1 failed" in output and "wrong result" in output
