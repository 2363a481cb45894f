"""Kernels written in Python, exported, and called from C. The oracle is the fused function."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from exporting import Exported, StatusError

import ridgeline as rl

ROOT = Path(__file__).parents[2]
EXAMPLES = runpy.run_path(str(ROOT / "examples/embed/kernels.py"))
NAMES = "residual_rms_norm", "dequantise", "seeded_dropout"
STRICT = "-Wall", "-Wextra", "-Wpedantic", "-Werror"


def run(*words, cwd=None):
    return subprocess.run(words, cwd=cwd, check=True, capture_output=True, text=True).stdout


def command(*words, cwd):
    words = sys.executable, "-m", "ridgeline", "export", *words
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The folder to which the command has exported the examples."""
    folder = tmp_path_factory.mktemp("examples")
    EXAMPLES["save"](folder)
    for name in NAMES:
        first = "q=int8[*,4096]" if name == "dequantise" else "x=float32[*,4096]"
        done = command(f"{name}.rlg", "--input", first, "--name", name, "-o", ".", cwd=folder)
        assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def export(tmp_path):
    def exported(function, *args, **options):
        rl.export(rl.fuse(function), tmp_path, *args, name="kernel", **options)
        return Exported(tmp_path, "kernel")

    return exported


def assert_same(results, expected):
    expected = expected if isinstance(expected, tuple) else (expected,)
    for result, wanted in zip(results, expected, strict=True):
        torch.testing.assert_close(result, torch.as_tensor(wanted), rtol=0, atol=0, equal_nan=True)


def test_a_c_program_has_the_jits_bits_with_no_allocation_or_executable_memory(examples):
    random = np.random.default_rng(0)
    x, residual = random.normal(size=(2, 600, 4096)).astype(np.float32)
    weight, scale = x[5] * 2, residual[:, :1].copy()
    q = random.integers(-128, 128, (600, 4096), np.int8)

    def results(rows):
        normed, total = EXAMPLES["residual_rms_norm"](x[:rows], residual[:rows], weight)
        dequantised = EXAMPLES["dequantise"](q[:rows], scale[:rows], 3)
        return normed, total, dequantised, EXAMPLES["seeded_dropout"](x[:rows], 0.1, 42)

    # The program compares with the first rows of these, which are what the JIT gives for so many.
    whole = results(600)
    for rows in range(1, 600):
        for part, result in zip(results(rows), whole, strict=True):
            assert np.array_equal(part.view(np.uint32), result[:rows].view(np.uint32))
    arrays = x, residual, weight, scale, q, *whole
    (examples / "given").write_bytes(b"".join(it.tobytes() for it in arrays))

    support = ROOT / "tests/support"
    sources = ROOT / "tests/embed/exported_calls.c", support / "counting.c"
    libraries = "-L.", *(f"-l{name}" for name in NAMES), "-lm", "-pthread"
    run("cc", "-std=c11", "-O1", "-I.", f"-I{support}", *sources, *libraries, cwd=examples)
    assert "ridgeline" not in run("ldd", "a.out", cwd=examples)
    seen = json.loads(run("./a.out", "given", cwd=examples))
    assert (seen["failures"], seen["allocations"], seen["locks"]) == (0, 0, 0)
    assert seen["allocations_before"] > 0
    assert seen["helped"] > 0


@pytest.mark.parametrize("name", NAMES)
def test_a_library_adds_at_most_a_megabyte_and_calls_only_math_and_memcpy(examples, name):
    (examples / "empty.c").write_text("int main(void) { return 0; }\n")
    run("cc", "-s", "empty.c", "-o", "without", cwd=examples)
    run("cc", "-s", "empty.c", f"-Wl,-u,{name}", f"lib{name}.a", "-lm", "-o", "with", cwd=examples)
    added = (examples / "with").stat().st_size - (examples / "without").stat().st_size
    assert 20_000 < added < 1_000_000
    imported = run("nm", "-Du", "with", cwd=examples)
    from_c = set(re.findall(r"U (\w+)", imported))
    from_math = set(
        re.findall(
            r"\w+(?=@)",
            run("nm", "-D", "--defined-only", run("cc", "-print-file-name=libm.so.6").strip()),
        )
    )
    assert from_c - from_math <= {
        "__libc_start_main",
        "__stack_chk_fail",
        "memcpy",
        "memmove",
        "memset",
    }


def test_the_examples_graph_files_are_current_and_an_export_is_repeatable(examples, tmp_path):
    for name in NAMES:
        saved = (ROOT / "examples/embed" / f"{name}.rlg").read_text()
        assert (examples / f"{name}.rlg").read_text() == saved
    kernel = rl.load(examples / "dequantise.rlg")
    rl.export(kernel, tmp_path / "new", name="dequantise", inputs=["q=int8[*,4096]"])
    for file in "dequantise.h", "libdequantise.a":
        assert (tmp_path / "new" / file).read_bytes() == (examples / file).read_bytes()


def test_libraries_link_whole_beside_each_other_and_into_cpp(examples):
    includes = "".join(f'#include "{name}.h"\n' for name in NAMES)
    body = (
        "int main(void) { return dequantise_workspace_bytes(2) != DEQUANTISE_WORKSPACE_BYTES(2); }"
    )
    (examples / "all.c").write_text(f"{includes}{body}\n")
    whole = "-Wl,--whole-archive", *(f"lib{name}.a" for name in NAMES), "-Wl,--no-whole-archive"
    for compiler in ("cc", "-std=c99"), ("c++", "-std=c++11", "-x", "c++"):
        run(*compiler, *STRICT, "all.c", "-x", "none", *whole, "-lm", "-o", "all", cwd=examples)
        run("./all", cwd=examples)


def rotated(x):
    return torch.cat((-x[..., 8:], x[..., :8]), -1)


def rotary(q, k, cos, sin):
    return q * cos + rotated(q) * sin, k * cos + rotated(k) * sin


def split_heads(x, bias):
    batch, length, _ = x.shape
    return (x + bias).view(batch, length, 4, 8).transpose(1, 2).contiguous()


def losses(logits, labels):
    return F.cross_entropy(logits, labels.abs().long() % 40, reduction="none")


def causal_softmax(scores):
    hidden = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(hidden, -torch.inf).softmax(-1)


def quantise(x):
    scale = x.abs().amax(-1, keepdim=True) / 127
    return (x / scale).round().to(torch.int8), scale.bfloat16()


def distances(a, b):
    return (a[:, None] - b).pow(2).sum(-1).sqrt()


# The function, and its inputs' shapes with `b` and `n` for the sizes.
PROGRAMS = [
    (rotary, ["b,4,n,16", "b,2,n,16", "n,16", "n,16"]),
    (split_heads, ["b,n,32", "32"]),
    (losses, ["b,40,n", "b,n=1..33"]),
    (causal_softmax, ["b,2,n=1..33,n"]),
    (quantise, ["b,n,96"]),
    (distances, ["b,3", "n,3"]),
]


@pytest.mark.parametrize(
    ("function", "shapes"), PROGRAMS, ids=lambda it: getattr(it, "__name__", "")
)
def test_programs_have_the_jits_bits(export, function, shapes):
    def inputs(b, n):
        named = {"b": b, "n": n, "n=1..33": n}
        return [torch.randn([int(named.get(it, it)) for it in s.split(",")]) * 9 for s in shapes]

    kernel = export(function, *inputs(5, 7), inputs=[f"[{it}]" for it in shapes])
    for sizes in (1, 1), (1, 33), (6, 1), (3, 17), (50, 32):
        arguments = inputs(*sizes)
        assert_same(kernel(*arguments, sizes=sizes), rl.fuse(function)(*arguments))


@pytest.mark.parametrize("level", ["x86-64", "x86-64-v2", "x86-64-v3"])
def test_each_level_is_right_and_the_c_library_has_the_rarer_functions(export, level):
    def function(x):
        return (
            x.tan(),
            x.double().sin(),
            (x * 1e6).cos(),
            x.lgamma(),
            x.asinh(),
            x.hypot(x),
            x.erfc(),
        )

    kernel = export(function, torch.ones(3), inputs={"x": "[*]"}, levels=[level])
    assert f"It has code for {level}." in kernel.header
    x = torch.randn(1000)
    torch.testing.assert_close(kernel(x, sizes=[1000]), list(function(x)))


def test_weights_are_inside_with_any_strides(export):
    norm, table = torch.nn.LayerNorm(8), np.arange(64, dtype=np.float32).reshape(8, 8)[::-2].T
    torch.nn.init.normal_(norm.weight)
    gapped = rl.from_dlpack(table)

    def function(x):
        return norm(x) * rl.sum(gapped, 1)

    kernel = export(function, torch.ones(2, 8), inputs={"x": "[*,8]"})
    x = torch.randn(11, 8)
    with torch.no_grad():
        assert_same(kernel(x, sizes=[11]), rl.fuse(function)(x))


def test_numbers_vary_unless_they_have_a_default_or_python_reads_them(export):
    def function(x, scale, shift=1.5, flip=False, *, count):
        for _ in range(count):
            x = x * scale + shift
        return -x if flip else x

    x = torch.randn(5)
    with pytest.warns(UserWarning, match="count is no parameter"):
        kernel = export(function, x, 0.5, flip=True, count=2, inputs={"flip": True})
    assert [it[1] for it in kernel.parameters] == ["x", "scale", "out"]
    assert "shift = 1.5, flip = True, count = 2" in kernel.header
    assert_same(kernel(x, 3.0), rl.fuse(function)(x, 3.0, flip=True, count=2))
    with pytest.raises(
        ValueError, match="depends on the value of count; give it one, as in count=2"
    ):
        export(function, x, 0.5, count=2, inputs={"count": int})


def test_a_number_that_the_example_gives_is_not_replaced_by_its_default(export):
    def function(x, shift=1.5):
        return x + shift

    x = torch.randn(5)
    assert_same(export(function, x, 4.0)(x), x + 4)


def test_a_position_varies_within_its_tensor(export):
    def append(cache, keys, position):
        cache[position : position + keys.shape[0]] = keys

    kernel = export(append, torch.zeros(20, 4), torch.ones(3, 4), 0, inputs={"keys": "[1..20,4]"})
    cache, keys = torch.zeros(20, 4), torch.randn(5, 4)
    assert kernel(cache, keys, 15, sizes=[5]) == []
    with pytest.raises(StatusError, match="BAD_NUMBER"):
        kernel(cache, keys, 16, sizes=[5])
    with pytest.raises(StatusError, match="BAD_SIZE"):
        kernel(cache, keys, 0, sizes=[21])
    assert torch.equal(cache, torch.cat((torch.zeros(15, 4), keys)))


def scale_column(x, t):
    x[:, t] *= 2
    return x[:, t] + 1


@pytest.mark.parametrize("function", [lambda x, t: x[:, t : t + 3] * 2, scale_column])
def test_a_position_varies_within_short_rows(export, function):
    kernel = export(function, torch.ones(7, 8), 2, inputs={"x": "[*,8]"})
    for t in range(6):
        ours = torch.randn(21, 8)
        theirs = ours.clone()
        assert_same([*kernel(ours, t, sizes=[21]), ours], (function(theirs, t), theirs))


def test_a_number_that_sets_a_size_keeps_its_traced_value(export):
    with pytest.warns(UserWarning, match="describe it as t=3"):
        kernel = export(lambda x, t: x[:, :t].sum(1), torch.ones(7, 8), 3, inputs={"x": "[*,8]"})
    assert_same(kernel(torch.ones(2, 8), sizes=[2]), torch.full([2], 3.0))


@pytest.mark.parametrize("traced", [2.0, 0.0, 0.37])
def test_a_number_varies_even_if_the_example_is_a_special_one(export, traced):
    def function(x, a):
        return x.pow(a) / (a + 2)

    x = torch.rand(40)
    kernel = export(function, x, traced)
    for a in 2.0, 0.0, 1.7, -3.0:
        assert_same(kernel(x, a), rl.fuse(function)(x, a))


def test_numbers_that_the_trace_does_not_serve_are_told_and_refused(export):
    with pytest.warns(UserWarning, match="BAD_NUMBER, as with t=0.0"):
        kernel = export(lambda x, t: x / max(t, 1e-5), torch.ones(3), 0.7)
    with pytest.raises(StatusError, match="BAD_NUMBER"):
        kernel(torch.ones(3), 0.0)


@pytest.mark.parametrize(("shape", "described"), [((1, 8), "[*,8]"), ((7, 7), "[*,*]")])
def test_an_input_whose_example_is_ambiguous_must_be_described(export, shape, described):
    with pytest.raises(ValueError, match="input y: the size of its dimension 0 does not follow"):
        export(lambda x, y: x + y, torch.ones(shape), torch.ones(shape), inputs={"x": described})


def test_a_view_of_a_changed_input_is_an_output(export):
    kernel = export(lambda x: x.add_(1).T, torch.ones(3, 4))
    x = torch.randn(3, 4)
    assert_same(kernel(x.clone()), x.T + 1)


def test_columns_of_one_matrix_may_be_changed_in_place(export):
    def function(q, k):
        q.mul_(2)
        k.mul_(3)

    kernel = export(function, *torch.ones(2, 3, 8), inputs=["[n,8]:[24,1]"] * 2)
    packed = torch.ones(5, 24)
    kernel(packed[:, 16:], packed[:, :8], sizes=[5])
    assert packed[:, ::8].tolist() == [[3, 1, 2]] * 5
    for start in 7, 17:
        with pytest.raises(StatusError, match="OVERLAP"):
            kernel(packed, packed[:, start:], sizes=[4])


def test_a_draw_without_a_seed_takes_one_and_any_probability(export):
    def function(x, p):
        return F.dropout(x, p)

    kernel = export(function, torch.ones(3, 8), 0.1, inputs={"x": "[*,8]"})
    x = torch.randn(37, 8)
    for p in 0.0, 0.3, 1.0:
        expected = rl.dropout(x, p, seed=2**63 + 5, offset=9)
        assert_same(kernel(x, p, 2**63 + 5, 9, sizes=[37]), expected)
    with pytest.raises(StatusError, match="BAD_NUMBER"):
        kernel(x, 1.5, 0, 0, sizes=[37])


def test_sizes_that_the_trace_does_not_serve_are_told_and_refused(export):
    def function(x):
        return x * 2 if x.shape[0] < 6 else x

    with pytest.warns(UserWarning, match="BAD_SIZE, as with size=6"):
        kernel = export(function, torch.ones(3), inputs={"x": "[1..9]"})
    assert "BAD_SIZE, as with size=6" in kernel.header
    with pytest.raises(StatusError, match="BAD_SIZE"):
        kernel(torch.ones(6), sizes=[6])


def test_a_function_that_asks_for_identity_keeps_its_guard(export):
    def function(x):
        return x.T.contiguous() * (2 if (y := x.T).contiguous() is y else 3)

    with pytest.warns(UserWarning, match="with size=1"):
        kernel = export(function, torch.ones(3, 4), inputs={"x": "[*,4]"})
    assert_same(kernel(torch.ones(2, 4), sizes=[2]), torch.full((4, 2), 3.0))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.softmax(0),
        lambda x: x * (x.shape[0] % 1000 == 513),
        lambda x: x * 2 if x.shape[0] != 513 else x,
        lambda x: x[:100_000] + 1,
        lambda x: x / x.shape[0],
    ],
)
def test_an_open_size_that_is_more_than_a_count_of_rows_is_named(export, function):
    with pytest.raises(ValueError, match=r"and rows does not: .* Give it a range"):
        export(function, torch.ones(3, 5, 4), inputs={"x": "[rows,other,4]"})


def test_a_users_names_cannot_break_the_header(export, tmp_path):
    def function(parts, workspace, SIZE_MAX):
        return parts["*/ #error"] + parts["é"] + workspace + SIZE_MAX

    x = torch.ones(4)
    kernel = export(function, {"*/ #error": x, "é": x}, x, x, inputs={"workspace": "[int]"})
    assert_same(kernel(x, x, x, x, sizes=[4]), x * 4)
    run("cc", *STRICT, "-fsyntax-only", "kernel.h", cwd=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "my-kernel"}, "must start with a letter"),
        ({"name": "../up"}, "must start with a letter"),
        ({"name": "class"}, "has a meaning in C"),
        ({"name": "exp"}, "the C library has a function named exp"),
        ({"name": "f", "levels": ["avx2"]}, "there are x86-64, x86-64-v2"),
        ({"name": "f", "inputs": {"y": "[3]"}}, 'the nearest is "x"'),
        ({"name": "f", "inputs": {"x": "int8[3]"}}, "it is declared float32"),
    ],
)
def test_bad_options_are_named_and_write_nothing(tmp_path, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rl.export(rl.fuse(lambda x: x + 1), tmp_path, torch.ones(3), **options)
    assert not list(tmp_path.iterdir())


def test_the_command_exports_an_exported_program_with_its_weights(tmp_path):
    model = torch.nn.Sequential(torch.nn.LayerNorm(16), torch.nn.GELU())
    torch.nn.init.normal_(model[0].weight)
    program = torch.export.export(
        model, (torch.ones(4, 16),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]
    )
    torch.export.save(program, tmp_path / "block.pt2")
    done = command("block.pt2", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    x = torch.randn(9, 16)
    torch.testing.assert_close(Exported(tmp_path, "block")(x, sizes=[9]), [model(x).detach()])


def test_the_command_exports_traced_torchscript_for_other_sizes(tmp_path):
    (tmp_path / "scaled.ir").write_text(
        "graph(%x.1 : Float(8, 16, strides=[16, 1]), %y : Float(8, 1, strides=[1, 1])):\n"
        "  %z : Float(8, 16, strides=[16, 1]) = aten::mul(%x.1, %y)\n  return (%z)\n"
    )
    refused = command("scaled.ir", "--input", "x=[*,16]", cwd=tmp_path)
    assert (refused.returncode, "declared with shape [8, 16]" in refused.stderr) == (2, True)
    assert command("scaled.ir", "--input", "x=[*,16]", "--dynamic", cwd=tmp_path).returncode == 0
    x, y = torch.randn(3, 16), torch.randn(3, 1)
    assert_same(Exported(tmp_path, "scaled")(x, y, sizes=[3]), x * y)


@pytest.mark.slow
@pytest.mark.parametrize("processor", ["qemu64", "Nehalem", "Haswell,check=off"])
def test_an_older_processor_gets_a_level_that_it_can_run(tmp_path, processor):
    graph = rl.load(ROOT / "examples/embed/residual_rms_norm.rlg")
    build = "cc", "-I.", ROOT / "examples/embed/exported.c", "libresidual_rms_norm.a", "-lm"
    for levels, says in ((), "total 3, normed 5"), (["x86-64-v4"], "below every level"):
        rl.export(graph, tmp_path, name="residual_rms_norm", inputs=["[*,4096]"], levels=levels)
        run(*build, cwd=tmp_path)
        words = "qemu-x86_64", "-cpu", processor, "./a.out"
        assert says in subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
