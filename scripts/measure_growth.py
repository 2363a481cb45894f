"""Prints how processor time and peak memory grow with a graph, a tensor and a sweep.

Each size is ten times the one before, and runs in a new process. Arguments choose work by name.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "tests/lab/data/results_v1.json"

# The nodes that are repeated. {i} counts, and %{i} is the value that the last of them gave.
GRAPHS = {
    "chain": "%{next} : Tensor = aten::add(%{i}, %x)",
    "writes in place": "%{next} : Tensor = aten::add_(%{i}, %x)",
    "reductions": "%s{i} : Tensor = aten::sum(%{i})\n%{next} : Tensor = aten::mul(%x, %s{i})",
    "writes to elements": """%i{i} : int = prim::Constant[value={i}]()
        %e{i} : Tensor = aten::select(%0, %zero, %i{i})
        %w{i} : Tensor = aten::neg_(%e{i})
        %{next} : Tensor = aten::alias(%{i})""",
    "tensor constants": """%c{i} : Float() = prim::Constant[value={{2}}]()
        %{next} : Tensor = aten::add(%{i}, %c{i})""",
}

RUN_GRAPH = """
import sys, ridgeline as rl
rl.compile(open(sys.argv[1]).read())(rl.ones(int(sys.argv[2])), rl.ones(1))
"""
RUN_TENSOR = """
import sys, ridgeline as rl
x = rl.ones(int(sys.argv[1]))
for _ in range(10):
    rl.sum(rl.dropout(x + x))
"""
# `x` has n elements. `spread` holds random indices into it, and `same` holds n times the same one.
RUN_INDEXED = """
import sys, ridgeline as rl
n = int(sys.argv[1])
x, spread, same = rl.ones(n), rl.randint(n, [n]), rl.zeros(n, dtype=rl.int64)
work = eval("lambda: " + sys.argv[2])
for _ in range(10):
    work()
"""
INDEXED = {
    "gather": "x[spread]",
    "index_add": "x.index_add(0, spread, x)",
    "index_add, one index": "x.index_add(0, same, x)",
    "rows, one index": "x.view(-1, 64).index_add(0, same[::64], x.view(-1, 64))",
    "bincount, one index": "same.bincount(minlength=1000)",
    "cumsum": "x.cumsum(0)",
    "max_pool": "x.view(1, -1, 1000).max_pool2d(3, 1, 1)",
}


def write_graph(path: Path, nodes: str, count: int) -> None:
    with path.open("w") as file:
        file.write("graph(%0 : Tensor, %x : Tensor):\n%zero : int = prim::Constant[value=0]()\n")
        file.writelines(nodes.format(i=i, next=i + 1) + "\n" for i in range(count))
        file.write(f"return (%{count})")


def write_results(path: Path, count: int) -> None:
    """Rows of 20 rounds each, with Google Benchmark's entry for every round."""
    sample = json.loads(RESULTS.read_text())
    row = sample["ridgeline"]["rows"][0] | {"seconds": [1e-6 + i * 1e-9 for i in range(20)]}
    sample["ridgeline"]["rows"] = [row | {"name": f"case{i}"} for i in range(count)]
    sample["benchmarks"] = sample["benchmarks"][:1] * (20 * count)
    with path.open("w") as file:
        json.dump(sample, file)


def all_work(path: Path) -> Iterator[tuple[str, int, list[str]]]:
    """Names, sizes and Python's arguments. Each needs what was just written to `path`."""
    for name, nodes in GRAPHS.items():
        for count in (1000, 10_000, 100_000):
            write_graph(path, nodes, count)
            length = count if "aten::select" in nodes else 1024
            yield f"graph: {name}", count, ["-c", RUN_GRAPH, str(path), str(length)]
    for count in (4_000_000, 40_000_000, 400_000_000):
        yield "tensor", count, ["-c", RUN_TENSOR, str(count)]
    for name, work in INDEXED.items():
        for count in (1_000_000, 10_000_000, 100_000_000):
            yield f"indexed: {name}", count, ["-c", RUN_INDEXED, str(count), work]
    for count in (20, 200, 2000):
        yield "sweep: fuzz", count, ["-m", "ridgeline", "fuzz", "neg", "--cases", str(count)]
    for count in (200, 2000, 20_000):
        write_results(path, count)
        yield "sweep: report", count, ["-m", "ridgeline", "report", str(path)]
        yield "sweep: compare", count, ["-m", "ridgeline", "compare", str(path), str(path)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, size, arguments in all_work(Path(folder) / "input"):
            if not any(word in name for word in sys.argv[1:] or [""]):
                continue
            child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status != 0:
                sys.exit(f"{name} failed at size {size}")
            seconds, mebibytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10
            print(f"{name:30} {size:11,} {seconds:7.2f} s {mebibytes:6} MiB", flush=True)


if __name__ == "__main__":
    main()
