import csv
import re
from pathlib import Path

import pytest
import torch

import ridgeline as rl
import ridgeline.lab.operator_benchmark as op_bench

SIZES = op_bench.config_list(
    attr_names=["shape"],
    attrs=[[[2, 3]]],
    cross_product_configs={"device": ["cpu", "xpu"], "dtype": [torch.float]},
    tags=["short"],
) + op_bench.cross_product_configs(
    shape=[[4, 4]], device=["cpu"], dtype=[torch.half], tags=["long"]
)
SMALL = "shape[2,3]_cpu_dtypetorch.float32"


@pytest.fixture
def run(capsys):
    def main(*flags):
        brief = ["--iterations", "2", "--no-roof", "--output_json", "results.json"]
        op_bench.benchmark_runner.main([*flags, *brief])
        return capsys.readouterr().out

    return main


def listed(output):
    return re.findall(r"^# (.*)", output.partition("# List of")[2], re.MULTILINE)


class Listed(op_bench.TorchBenchmarkBase):
    def init(self, shape, device, dtype, op_func):
        self.inputs = {key: torch.rand(shape, dtype=dtype, device=device) for key in "ab"}
        self.op_func = op_func

    def forward(self, a, b):
        return self.op_func(a, b)


class Product(op_bench.TorchBenchmarkBase):
    def init(self, shape, device, dtype):
        self.inputs = {key: torch.ones(shape, requires_grad=self.auto_set()) for key in "ab"}
        self.set_module_name("mul")

    def forward(self, a, b):
        return a * b


def add_operators(kind=Listed, **functions):
    rows = [[name, function] for name, function in functions.items()]
    operators = op_bench.op_list(attr_names=["op_name", "op_func"], attrs=rows)
    op_bench.generate_pt_tests_from_op_list(operators, SIZES, kind)


def test_configs_have_operator_benchmarks_form():
    assert op_bench.config_list(
        attr_names=["M"], attrs=[[1], [2]], cross_product_configs={"K": [3, 4]}, tags=["a", "b"]
    ) == [[{"M": m}, {"tags": "a_b"}, {"K": k}] for m in (1, 2) for k in (3, 4)]
    assert op_bench.cross_product_configs(M=(1, 2), tags=["a", "b"]) == [
        [{"M": m}, {"tags": tag}] for m in (1, 2) for tag in "ab"
    ]
    sample = {"M": [1, 2, 3], "probs": op_bench.attr_probs(M=[3, 0, 1]), "total_samples": 50}
    drawn = op_bench.random_sample_configs(**sample, tags=["short"])
    assert {config[0]["M"] for config in drawn} == {1, 3}
    assert drawn == op_bench.random_sample_configs(**sample)
    with pytest.warns(UserWarning, match="device has no effect"):
        op_bench.config_list(attr_names=["M"], attrs=[[1]], device=["cpu"])
    with pytest.raises(TypeError, match="tags must be a list"):
        op_bench.cross_product_configs(M=[1], tags="short")


def test_text_files_and_bytes(run, rows_in):
    add_operators(add=torch.add, copy_=torch.Tensor.copy_, add_=torch.Tensor.add_)
    output = run("--output-csv=results.csv")
    assert "# Tag : short\n" in output
    assert re.search(
        re.escape(
            f"# Benchmarking PyTorch: copy_\n# Mode: Eager\n# Name: copy__{SMALL}\n"
            "# Input: shape: [2, 3], device: cpu, dtype: torch.float32\n"
        )
        + r"Forward Execution Time \(us\) : \d+\.\d{3}\n\n",
        output,
    )
    assert "xpu is not available" in output
    rows = [rows_in()[f"{op}_{SMALL}", "eager"] for op in ("add", "copy_", "add_")]
    counts = [(row["bytes_read"], row["bytes_written"], row["working_set_bytes"]) for row in rows]
    assert counts == [(48, 24, 72), (24, 24, 48), (48, 24, 48)]
    first = next(csv.DictReader(Path("results.csv").read_text().splitlines()))
    assert first["Case Name"] == f"add_{SMALL}"
    assert float(first["Execution Time"]) > 0


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--list_ops", ["add", "Sub"]),
        ("--list-ops --operator_range b,r-t", ["Sub"]),
        ("--list-tests --operators add --device cpu", [f"add_{SMALL}"]),
        (
            "--list-tests --operators=add --tag_filter=long --device None",
            ["add_shape[4,4]_cpu_dtypetorch.float16"],
        ),
        (
            "--list-tests --test_name Sub_shape[4,4]_cpu_dtypetorch.float16",
            ["Sub_shape[4,4]_cpu_dtypetorch.float16"],
        ),
    ],
)
def test_listing_filters_and_sets_nothing_up(flags, names, run):
    class Counted(Listed):
        def init(self, **attributes):
            set_up.append(attributes)

    set_up = []
    add_operators(Counted, add=torch.add, Sub=torch.sub)
    assert listed(run(*flags.split())) == names
    assert not set_up


def test_gradient_tests_follow_auto_set(run, rows_in):
    class Watched(Product):
        def forward(self, a, b):
            calls.append((a, b))
            return a * b

    calls = []
    op_bench.generate_pt_test(SIZES, Watched)
    op_bench.generate_pt_gradient_test(SIZES, Watched)
    output = run("--device=cpu", "--forward_only", "false")
    suffixes = ["", "_bwdall_BACKWARD", "_bwd1_BACKWARD", "_bwd2_BACKWARD"]
    assert [name for name, _ in rows_in()] == [f"mul_{SMALL}{suffix}" for suffix in suffixes]
    assert f"# Name: mul_{SMALL}_bwd2\n" in output
    assert output.count("Backward Execution Time") == 3
    has_gradient = [tuple(x.grad is not None for x in pair) for pair in calls[-4:]]
    assert has_gradient == [(False, False), (True, True), (True, False), (False, True)]
    assert listed(run("--list-tests", "--device=cpu", "--forward-only")) == [f"mul_{SMALL}"]
    assert listed(run("--list-tests", f"--test-name=mul_{SMALL}_bwd1")) == [
        f"mul_{SMALL}_bwd1_BACKWARD"
    ]


def test_cases_of_one_name_all_run_and_one_under_two_tags_runs_once(run, rows_in):
    class Layer(op_bench.TorchBenchmarkBase):
        def init(self, n):
            self.inputs = {"x": torch.ones(n)}
            self.layer = torch.nn.Linear(n, n)

        def forward(self, x):
            return self.layer(x)

    configs = op_bench.cross_product_configs(n=[4], tags=["short", "long"])
    for generate in [op_bench.generate_pt_test] * 2 + [op_bench.generate_pt_gradient_test]:
        generate(configs, Layer)
    op_bench.generate_pt_test([[{"n": 4}, {"tags": "other"}]], type("Layer", (Layer,), {}))
    run("--tag-filter=all")
    names = ["Layer_n4", "Layer_n4#2", "Layer_n4_BACKWARD", "Layer_n4#3"]
    assert [name for name, _ in rows_in()] == names
    assert rows_in()["Layer_n4", "eager"]["bytes_read"] == 4 * (4 + 16 + 4)
    assert listed(run("--list-tests", "--test-name=Layer_n4")) == ["Layer_n4", "Layer_n4_BACKWARD"]


def test_a_throwing_case_loses_no_other(run, rows_in, capsys):
    class Unready(Product):
        def init(self, **attributes):
            self.set_module_name("never")
            raise OSError("no data")

    op_bench.generate_pt_test(SIZES, Unready)
    add_operators(bad=torch.matmul, add=torch.add)
    with pytest.raises(SystemExit, match="1"):
        run("--device=cpu")
    assert "FAILED: set-up failed: OSError: no data" in capsys.readouterr().out
    assert [row["status"] for row in rows_in().values()] == ["failed", "failed", "unverified"]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_threads_runs_modes_and_own_byte_counts(run, rows_in):
    class Counting(Product):
        def get_memory_traffic_bytes(self):
            threads.append((torch.get_num_threads(), rl.get_num_threads()))
            return 300

    threads = []
    op_bench.generate_pt_test(SIZES, Counting)
    output = run("--omp_num_threads=3", "--mkl_num_threads=3", "--num_runs=2", "--use_jit")
    assert threads == [(3, 3)] * 2
    assert "# Mode: JIT" in output
    assert re.findall(r"Run: (\d), Forward", output) == ["0", "1"]
    row = rows_in()[f"mul_{SMALL}", "jit"]
    assert (row["bytes_read"], row["bytes_written"]) == (200, 100)


def test_ridgelines_tensors_in_a_cold_cache(run, rows_in):
    class Ours(op_bench.TorchBenchmarkBase):
        def init(self):
            self.inputs = {"x": rl.randn(1 << 20)}

        def forward(self, x):
            addresses.add(torch.from_dlpack(x).data_ptr())
            return x + x

    addresses = set()
    op_bench.generate_pt_test([[{"tags": "short"}]], Ours)
    run("--cache=cold")
    assert rows_in()["Ours", "eager"]["bytes_written"] == 4 << 20
    assert len(addresses) > 2


def test_a_mistyped_flag_is_named(run, capsys):
    add_operators(add=torch.add)
    with pytest.raises(SystemExit, match="2"):
        run("--tag-fliter=all")
    assert "--tag-filter" in capsys.readouterr().err
