"""`save` and `load`. test_standalone.py has what becomes of a function's arguments."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from comparing import assert_same
from test_torchscript import FUNCTIONS, inputs_for, made_of
from torch_strategies import DTYPES

import ridgeline as rl

COMMAND = Path(rl.__file__).parent / "bin" / "ridgeline"


@pytest.fixture
def reloaded(tmp_path):
    """Saves and loads, and requires that saving the result gives the same file."""

    def reload(function, /, *args, **kwargs):
        first, second = tmp_path / "first.rlg", tmp_path / "second.rlg"
        rl.save(function, first, *args, **kwargs)
        kernel = rl.load(str(first))
        rl.save(kernel, second)
        assert first.read_bytes() == second.read_bytes()
        return kernel

    return reload


@pytest.mark.parametrize("how", ["script", "trace", "fuse"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_loaded_kernel_has_the_same_bits(name, how, reloaded):
    function, shapes, dtype, fuses = FUNCTIONS[name]
    ours, theirs = inputs_for(shapes, dtype), inputs_for(shapes, dtype)
    if how == "fuse" and fuses:
        kernel = rl.fuse(function)
        loaded = reloaded(kernel, *ours)
    else:
        kernel = rl.compile(made_of(function, how, inputs_for(shapes, dtype)))
        loaded = reloaded(kernel)
    assert_same(loaded(*map(rl.from_dlpack, ours)), kernel(*theirs))
    assert_same(tuple(map(rl.from_dlpack, ours)), theirs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_weights_of_every_dtype_are_copied(dtype, reloaded):
    weight = (torch.rand(5, 6) * 100).to(dtype).T
    before = weight.clone()
    kernel = reloaded(rl.fuse(lambda: weight.clone()))
    weight.zero_()
    assert_same(kernel(), before)


def test_a_weights_layout_keeps_the_order_of_sums(reloaded):
    table = np.random.default_rng(0).normal(size=(300, 700)).astype(np.float32)
    x = np.float32([3])
    for weight in table, table.T, table[::-2, 5:600:3], np.broadcast_to(table[0], (90, 700)):
        fused = rl.fuse(lambda x, weight=weight: (weight * x).sum(0).cumsum() + (weight * x).sum())
        assert reloaded(fused, x)(x).tobytes() == fused(x).tobytes()


def test_seeds_keep_all_their_bits(reloaded):
    fused, x = rl.fuse(lambda x: rl.dropout(x, 0.25, seed=2**64 - 3)), np.ones(99, np.float32)
    np.testing.assert_array_equal(reloaded(fused, x)(x), fused(x))


def test_a_compiled_module_is_saved_with_its_parameters(reloaded):
    module, x = torch.nn.LayerNorm(4), torch.randn(3, 4)
    torch.nn.init.normal_(module.weight)
    kernel = rl.compile(made_of(module, "script", ()))
    assert_same(reloaded(kernel)(rl.from_dlpack(x)), kernel(x))


def test_errors_name_the_file(tmp_path):
    path, x = tmp_path / "f.rlg", np.ones((2, 3))
    with pytest.raises(RuntimeError, match=r"f\.rlg: cannot read: No such file"):
        rl.load(path)
    rl.save(rl.fuse(lambda a, b: rl.add(a, b)), path, x, x)
    with pytest.raises(ValueError, match=r"f\.rlg:4: add: "):
        rl.load(path)(x, x.T)
    with pytest.raises(TypeError, match="takes no example arguments"):
        rl.save(rl.load(path), path, x)
    path.write_text(path.read_text().replace("%1)", "%7)"))
    with pytest.raises(ValueError, match=r"f\.rlg:4:14: %7 is not defined"):
        rl.load(path)


def test_the_command_reads_a_saved_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weight = np.float32([1, 2, 3, 4])
    norm = rl.fuse(lambda x, eps=1e-6: x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight)
    rl.save(norm, "norm.rlg", np.ones((512, 4), np.float32))
    for words in ["explain"], ["fuzz", "--cases", "3"], ["explain", "--input", "x=[7,4]"]:
        subprocess.run([COMMAND, *words, "norm.rlg"], check=True, capture_output=True)
