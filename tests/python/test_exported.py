"""`compile` of exported programs, and the command on `.pt2` files."""

import collections
import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close

import ridgeline as rl

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = {0: Dim("rows", max=500)}


class Calling(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x):
        return self.call(x)


def test_any_number_of_rows_needs_one_trace():
    module = nn.Sequential(nn.LayerNorm(8), nn.GELU())
    compiled = rl.compile(export(module, (torch.randn(3, 8),), dynamic_shapes=[ROWS]))
    for rows in (7, 1, 300, 0):
        assert_close(compiled(x := torch.randn(rows, 8)), module(x))
    assert len(compiled._kept_traces()) == 1


@pytest.mark.parametrize("shape", [(501, 8), (3, 9)])
def test_sizes_that_the_program_does_not_take_are_refused(shape):
    compiled = rl.compile(export(Calling(torch.sin), (torch.ones(3, 8),), dynamic_shapes=[ROWS]))
    compiled(torch.ones(4, 8))
    with pytest.raises((AssertionError, RuntimeError), match=r"x\.size\(\)\[[01]\]"):
        compiled(torch.ones(shape))


def test_arithmetic_on_sizes():
    def function(x):
        steps = torch.arange(x.shape[0] * 2).view(-1, 2)[:, :1]
        return x.reshape(x.shape[0] * 4, 2).flip(0).view(-1, 8) * steps / x.shape[0]

    compiled = rl.compile(export(Calling(function), (torch.ones(3, 8),), dynamic_shapes=[ROWS]))
    for rows in (2, 9):
        assert_close(compiled(x := torch.randn(rows, 8)), function(x))


def test_arguments_and_results_keep_their_structure():
    Pair = collections.namedtuple("Pair", "first second")

    class Nested(nn.Module):
        def forward(self, items, *, scale, mode, extra=None):
            total = items["a"][0] + items["a"][1] * scale
            return {"pair": Pair(total, total.max(0).indices), "mode": mode, "none": extra}

    arguments = ({"a": [*torch.randn(2, 3)]},), {"scale": 2.5, "mode": 4}
    compiled = rl.compile(export(Nested(), *arguments))
    items = {"a": [*torch.randn(2, 3)]}
    assert_close(compiled(items, mode=4, scale=2.5), Nested()(items, scale=2.5, mode=4))
    with pytest.raises((AssertionError, RuntimeError), match="scale"):
        compiled(items, mode=4, scale=3.0)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.Sequential(nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.PReLU(4))
        self.register_buffer("peak", torch.zeros(()), persistent=False)
        self.table = torch.tensor([1.0, -2.0, 3.0])

    def forward(self, x):
        with torch.no_grad():
            self.peak.copy_(self.peak.maximum(x.amax()))
            scale = x.std()
        with torch.autocast("cpu", enabled=False):
            x = x * self.table + torch.tensor([0.1, 0.2, 0.3])
        return self.norms(x / scale) + self.peak * x.detach()


@pytest.mark.parametrize("is_training", [True, False])
def test_it_trains_the_programs_own_weights_and_buffers(is_training):
    modules = [Stateful().double().train(is_training) for _ in range(2)]
    example = torch.randn(2, 4, 2, 3, dtype=torch.float64)
    program = export(modules[0], (example,), dynamic_shapes=[{0: Dim("rows", min=2)}])
    found = []
    for call, owner in ((rl.compile(program), program), (modules[1], modules[1])):
        optimiser = torch.optim.SGD(owner.parameters(), 0.1)
        torch.manual_seed(0)
        for rows in (2, 5, 3):
            x = torch.randn(rows, 4, 2, 3, dtype=torch.float64, requires_grad=True)
            optimiser.zero_grad()
            call(x).sin().sum().backward()
            optimiser.step()
        found.append((x.grad, [*owner.parameters()], dict(owner.named_buffers())))
        assert not any(it.requires_grad for it in owner.buffers())
    assert_close(*found)


def test_a_decomposed_program_writes_to_its_buffers_and_inputs():
    class Writing(Stateful):
        def forward(self, x):
            x[:, 1:].add_(1)
            return super().forward(x)

    module, x = Writing(), torch.randn(2, 4, 2, 3)
    program = export(copy.deepcopy(module), (x.clone(),)).run_decompositions()
    twin = x.clone()
    with torch.no_grad():
        assert_close((rl.compile(program)(twin), twin), (module(x), x))
    assert_close(dict(program.named_buffers()), dict(module.named_buffers()))


@pytest.mark.parametrize("decomposes", [False, True])
def test_random_values_follow_pytorchs_generator(decomposes):
    module = Calling(lambda x: F.dropout(x, 0.5) * (torch.rand_like(x) + torch.randn(99).abs()))
    program = export(module, (torch.ones(99),))
    compiled = rl.compile(program.run_decompositions() if decomposes else program)
    results = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        results.append(compiled(torch.ones(99)))
    assert torch.equal(*results[:2]) and not torch.equal(*results[1:])
    assert 25 < results[0].count_nonzero() < 75


def test_it_can_stand_inside_a_fused_function_and_a_transform():
    module, x = nn.LayerNorm(8), torch.randn(3, 8)
    compiled = rl.compile(export(module, (x,)))
    assert_close(rl.fuse(lambda x: compiled(x * 2) + 1)(x), module(x * 2) + 1)
    assert_close(torch.func.vmap(compiled)(x[None]), module(x[None]))
    assert "layer_norm" in compiled.explain(x)


class Lacking(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8)

    def forward(self, x):
        y = self.project(x)
        return y.sort().values


def test_operators_that_we_lack_are_named_with_their_lines():
    with pytest.raises(ValueError) as raised:
        rl.compile(export(Lacking(), (torch.ones(3, 8),)))
    line = Lacking.forward.__code__.co_firstlineno
    assert str(raised.value).splitlines()[1:3] == [
        f"  aten::linear ({__file__}, line {line + 1}: y = self.project(x); "
        "in the submodule project)",
        f"  aten::sort ({__file__}, line {line + 2}: return y.sort().values)",
    ]


def test_a_form_that_we_lack_is_named_with_its_line():
    x = torch.ones(3, 3)
    with pytest.raises(ValueError, match=r"matrix norms .*line \d+: return self.call"):
        rl.compile(export(Calling(lambda x: torch.linalg.norm(x, 1)), (x,)))(x)


def test_an_operator_whose_parts_have_another_gradient_runs_only_without_one():
    module = Calling(lambda x: F.binary_cross_entropy(x.sigmoid(), torch.ones(2)))
    x = torch.tensor([20.0, 0.5], requires_grad=True)
    compiled = rl.compile(export(module, (x,)))
    assert_close(compiled(x.detach()), module(x))
    with pytest.raises(RuntimeError, match="lacks the gradient of aten"):
        compiled(x)


def test_an_assertion_on_data_is_not_dropped():
    module = Calling(lambda x: (torch._assert_async(x.sum() > 0), x * 2)[1])
    with pytest.raises(ValueError, match="_assert_async"):
        rl.compile(export(module, (torch.ones(2),)))


def test_half_types_under_autocast_are_refused():
    x = torch.ones(2, dtype=torch.bfloat16)
    compiled = rl.compile(export(Calling(torch.prod), (x,)))
    assert compiled(x).dtype == torch.bfloat16
    with torch.autocast("cpu"), pytest.raises(RuntimeError, match="under autocast"):
        compiled(x)


def test_a_branch_on_data_is_refused():
    module = Calling(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)))
    with pytest.raises(ValueError, match="cond"):
        rl.compile(export(module, (torch.ones(3),)))


def test_pickling_says_what_to_keep():
    with pytest.raises(TypeError, match="keep the program"):
        pickle.dumps(rl.compile(export(nn.ReLU(), (torch.ones(1),))))


class Block(nn.Module):
    """Random weights would give it an index that is out of range, and NaN."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(8).eval()
        self.register_buffer("order", torch.arange(8).flip(0) - 8)

    def forward(self, x, residual):
        return F.dropout(self.norm(x + residual)[:, self.order], 0.1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    program = export(Block(), (torch.randn(6, 8), torch.randn(6, 8)), dynamic_shapes=[ROWS, ROWS])
    torch.export.save(program, folder / "block.pt2")
    torch.export.save(export(Lacking(), (torch.ones(3, 8),)), folder / "lacking.pt2")
    (folder / "damaged.pt2").write_bytes((folder / "block.pt2").read_bytes()[:999])
    return folder


def command(folder, *words, program=(sys.executable, "-m", "ridgeline")):
    done = subprocess.run([*program, *words], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_a_loaded_program_compiles(folder):
    program, x = torch.export.load(folder / "block.pt2"), torch.randn(40, 8)
    y = rl.compile(program)(x, x)
    assert_close(y, Block().norm(2 * x).flip(1) / 0.9 * (y != 0))


def test_explain_takes_other_sizes(folder):
    status, text = command(folder, "explain", "block.pt2", "--input", "x=[300,8]", "--ir")
    assert status == 0
    assert "norm.running_var" in text and "return out0: float32[300, 8]" in text


def test_bench_checks_and_times_it(folder):
    options = "--no-roof", "--iterations", "2", "--output-json", "out.json"
    assert command(folder, "bench", "block.pt2", *options)[0] == 0
    rows = json.loads((folder / "out.json").read_text())["ridgeline"]["rows"]
    assert [it["implementation"] for it in rows] == ["eager", "fused"]


def test_fuzz_varies_its_dynamic_sizes(folder):
    status, text = command(folder, "fuzz", "block.pt2", "--cases", "10")
    assert status == 0 and "10 cases" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["lacking.pt2"], "y = self.project(x)"),
        (["damaged.pt2"], "damaged.pt2: it is cut short"),
        (["missing.pt2"], "No such file"),
        (["block.pt2", "--input", "x=[6,9]"], "[SS(-2), 8]"),
    ],
)
def test_the_command_says_what_is_wrong(folder, words, message):
    status, text = command(folder, "explain", *words)
    assert status == 2 and message in text and "Traceback" not in text


def test_the_command_says_when_it_needs_pytorch(folder):
    without = "import sys; sys.modules['torch'] = None; from ridgeline.__main__ import main; main()"
    for program in ([sys.executable, "-c", without], [Path(rl.__path__[0]) / "bin" / "ridgeline"]):
        status, text = command(folder, "explain", "block.pt2", program=program)
        assert status == 2 and "PyTorch" in text
