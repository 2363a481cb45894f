import pickle

import numpy as np
import pytest
import torch
import torch.utils.benchmark as theirs

import ridgeline as rl
from ridgeline import lab
from ridgeline.lab import torch_benchmark as ours

NAMES = "uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
DTYPES = [getattr(torch, name) for name in NAMES.split()]


@pytest.fixture(autouse=True)
def let_pytorch_take_weights(monkeypatch):
    """PyTorch 2.14.1 refuses probabilities that add up to 1."""
    monkeypatch.setattr(theirs.FuzzedParameter, "_check_distribution", lambda _, given: given)


def everything(module, seed, dtypes, constructor=None, **options):
    parameter, alias = module.FuzzedParameter, module.ParameterAlias
    return module.Fuzzer(
        [
            parameter("rank", distribution={0: 0.1, 1: 0.2, 2: 0.3, 4: 0.4}, strict=True),
            [parameter(f"k{i}", 1, 40, "loguniform") for i in range(2)],
            parameter("k2", distribution={alias("k0"): 0.5, np.int64(3): 0.3, 0: 0.2}),
            parameter("step", 1, 3, "uniform"),
            parameter("rate", 0, 0.5, "uniform"),
            parameter(
                "any", distribution={"0": 0.2, None: 0.2, True: 0.2, (1, 2): 0.2, 2**70: 0.2}
            ),
        ],
        [
            module.FuzzedTensor(
                str(dtype),
                ("k0", "k1", "k2"),
                (1, "step"),
                0.4,
                max_elements=3e3,
                max_allocation_bytes=20_001,
                dim_parameter="rank",
                dtype=dtype,
                tensor_constructor=constructor,
            )
            for dtype in dtypes
        ],
        [lambda values: values["k0"] != values["k1"], lambda values: values["any"] != "0"],
        seed,
        **options,
    )


def assert_same_cases(mine, real, count=6):
    for actual, expected in zip(list(mine.take(count)), list(real.take(count)), strict=True):
        assert actual[2] == expected[2]
        assert type(actual[2]["any"]) is type(expected[2]["any"])
        for name, tensor in expected[0].items():
            got = actual[0][name]
            got = got if isinstance(got, torch.Tensor) else torch.from_dlpack(got)
            torch.testing.assert_close(got, tensor, rtol=0, atol=0, check_stride=tensor.numel() > 0)
            properties = [{**case[1][name]} for case in (actual, expected)]
            assert list(properties[0].pop("order")) == list(properties[1].pop("order"))
            assert properties[0] == properties[1]
    assert mine.rejection_rate == pytest.approx(real.rejection_rate)


@pytest.mark.parametrize("seed", [*range(19), 2**32 - 1])
@pytest.mark.parametrize("array", ["ridgeline", "numpy", "torch"])
def test_cases_are_pytorchs(array, seed):
    dtypes = {
        "ridgeline": DTYPES,
        "numpy": [dtype for dtype in DTYPES if dtype != torch.bfloat16],
        "torch": [*DTYPES, torch.complex64, torch.complex128],
    }[array]
    assert_same_cases(everything(ours, seed, dtypes, array=array), everything(theirs, seed, dtypes))


@pytest.mark.parametrize("array", ["ridgeline", "torch"])
def test_a_constructor_gets_the_sizes_and_parameters(array):
    def noise(size, dtype, rate, **others):
        values = torch.randn(size) if array == "torch" else torch.arange(np.prod(size)).view(size)
        return (values + rate).float()

    mine = everything(ours, 3, [torch.float32], noise, array=array)
    assert_same_cases(mine, everything(theirs, 3, [torch.float32], noise))


def vectors(module, dtype=None, **options):
    return module.Fuzzer(
        [module.FuzzedParameter("n", 2, 9, "uniform")],
        [module.FuzzedTensor("x", ("n", 2), dtype=dtype)],
        **options,
    )


def first(fuzzer):
    tensors, properties, _ = next(fuzzer.take(10**12))
    return tensors["x"], properties["x"]


def test_each_module_has_its_default_arrays():
    assert type(first(vectors(lab))[0]) is rl.Tensor
    tensor, properties = first(vectors(ours, torch.bool, seed=0))
    assert tensor.dtype == torch.bool
    assert str(properties["order"]) in ("[0 1]", "[1 0]")
    assert first(vectors(lab, np.int16, array="numpy"))[0].dtype == np.int16
    assert first(vectors(lab, rl.int8, array="torch"))[0].dtype == torch.int8


def test_no_seed_is_a_random_one_that_a_pickle_keeps():
    fuzzer = vectors(ours)
    assert torch.equal(first(fuzzer)[0], first(pickle.loads(pickle.dumps(fuzzer)))[0])
    assert not torch.equal(first(fuzzer)[0], first(vectors(ours))[0])


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: lab.FuzzedParameter("n", 1, 2, "normal"), ValueError, "normal"),
        (lambda: lab.FuzzedParameter("n", 1, None, "uniform"), ValueError, "maxval"),
        (lambda: lab.FuzzedParameter("n", 1, 2, {1: 1}), ValueError, "no minval"),
        (
            lambda: lab.Fuzzer([lab.FuzzedParameter("n", distribution={1: 0.5})], []),
            ValueError,
            "add up",
        ),
        (lambda: lab.Fuzzer([], [lab.FuzzedTensor("x", ["m"])]), ValueError, '"m"'),
        (lambda: lab.Fuzzer([], [theirs.FuzzedTensor("x", [1])]), TypeError, "of ridgeline.lab"),
        (lambda: vectors(lab, seed=-1), ValueError, "seed"),
        (lambda: vectors(lab, array="jax"), ValueError, "jax"),
        (lambda: vectors(lab, torch.complex64), TypeError, "complex64"),
        (lambda: first(vectors(lab, constraints=[lambda _: 0])), ValueError, "constraint 0"),
        (lambda: first(vectors(lab, constraints=[lambda p: p["m"]])), KeyError, "m"),
    ],
)
def test_bad_input_is_named(make, error, words):
    with pytest.raises(error, match=words):
        make()
