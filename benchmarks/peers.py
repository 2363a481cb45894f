#!/usr/bin/env python3
"""Checks and times the suites in Ridgeline and in the libraries that it competes with.

Any other flag is one of `ridgeline bench`, such as --threads, --tag-filter or --output-json.
"""

import argparse
import functools
import importlib
import importlib.util
import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

import graph_workloads
import numpy as np
import torch
from inductor_setup import prepare_inductor

import ridgeline as rl
from ridgeline import lab

Function = Callable[..., Any]

OURS = "ridgeline"
PEERS = ("torch", "inductor", "tensorexpr", "numpy", "numba", "numexpr", "jax")


def absence_of(peer: str) -> str | None:
    """Why the peer cannot run here."""
    if peer == "tensorexpr":
        return None if torch._C._llvm_enabled() else "this PyTorch was built without LLVM"
    module = "torch" if peer == "inductor" else peer
    return None if importlib.util.find_spec(module) else "not installed"


prange = range if absence_of("numba") else importlib.import_module("numba").prange


class Entries:
    """Enters each library that takes part in a case, on arrays of its own."""

    def __init__(self, case: lab.Case, peers: Iterable[str]) -> None:
        self.case = case
        self.peers = set(peers)

    def ridgeline(self, function: Function, name: str = OURS) -> None:
        self.case.implementation(name, function, array="ridgeline")

    def torch(self, function: Function, *, dynamic: bool = True) -> None:
        """Eager, and under torch.compile."""
        if "torch" in self.peers:
            self.case.implementation("torch", function, array="torch")
        if "inductor" in self.peers:
            compiled = torch.compile(function, dynamic=dynamic, fullgraph=True)
            self.case.implementation("inductor", compiled, array="torch")

    def tensorexpr(self, function: Function) -> None:
        def prepare(*operands: torch.Tensor) -> Function:
            graph = torch.jit.trace(function, operands).graph  # type: ignore[no-untyped-call]
            kernel = importlib.import_module("torch._C._te").TensorExprKernel(graph)
            return functools.partial(kernel.run, operands)

        if "tensorexpr" in self.peers:
            self.case.prepared_implementation("tensorexpr", prepare, array="torch")

    def numpy(self, function: Function) -> None:
        if "numpy" in self.peers:
            self.case.implementation("numpy", function, array="numpy")

    def numba(self, function: Function, *, parallel: bool) -> None:
        if "numba" in self.peers:
            self.case.implementation("numba", numba_kernel(function, parallel), array="numpy")

    def numexpr(self, expression: str) -> None:
        """An expression in `a` and `b`, compiled beforehand."""
        if "numexpr" not in self.peers:
            return
        numexpr = importlib.import_module("numexpr")

        def prepare(a: Any, b: Any) -> Function:
            kinds = [numexpr.necompiler.getType(operand) for operand in (a, b)]
            program = numexpr.NumExpr(expression, list(zip("ab", kinds, strict=True)))
            return functools.partial(program, a, b)

        self.case.prepared_implementation("numexpr", prepare, array="numpy")

    def jax(self, function: Function) -> None:
        """JAX works on row-major copies of the operands, with threads of its own choosing."""
        if "jax" not in self.peers:
            return
        jax = importlib.import_module("jax")
        compiled = jax.jit(function)

        def prepare(*operands: torch.Tensor) -> Function:
            arrays = [jax.dlpack.from_dlpack(operand.contiguous().clone()) for operand in operands]
            return lambda: compiled(*arrays).block_until_ready()

        self.case.prepared_implementation("jax", prepare, array="torch")


@functools.cache
def numba_kernel(function: Function, parallel: bool) -> Function:
    kernel: Function = importlib.import_module("numba").njit(function, parallel=parallel)
    return kernel


def is_large(elements: int) -> bool:
    """Whether Numba's threads are likely to repay their waking."""
    return elements >= 1 << 16


def add(a: Any, b: Any) -> Any:
    return a + b


def copy(target: Any, source: Any) -> None:
    target.copy_(source)


def copy_in_loop(target: Any, source: Any) -> None:
    flat_target, flat_source = target.ravel(), source.ravel()
    for i in prange(flat_target.size):
        flat_target[i] = flat_source[i]


def product(a: Any, b: Any) -> Any:
    return a * (a * b)


def enter_add(entries: Entries, a: torch.Tensor, b: torch.Tensor) -> None:
    entries.case.input("a", a)
    entries.case.input("b", b)
    entries.case.reference(torch.add, rtol=0)
    entries.ridgeline(add)
    entries.torch(add)
    entries.tensorexpr(add)
    entries.numpy(add)
    # Numba's parallel loops cannot broadcast.
    entries.numba(add, parallel=a.shape == b.shape and is_large(a.numel()))
    if torch.result_type(a, b) != torch.int8:  # NumExpr would give int32.
        entries.numexpr("a + b")
    entries.jax(add)


def dropout(entries: Entries, shape: list[int], dtype: torch.dtype, p: float) -> None:
    def check(operands: list[torch.Tensor], results: list[torch.Tensor]) -> None:
        """Each library has its own masks, so only their density and the scale can be checked."""
        (x,), (y,) = operands, results
        kept = y != 0
        torch.testing.assert_close(y, x * kept / (1 - p), rtol=2 * torch.finfo(dtype).eps, atol=0)
        share = kept.sum().item() / x.numel()
        if abs(share - (1 - p)) > 0.005:
            raise AssertionError(f"it kept {share:.1%} of the elements")

    def with_numpy(x: Any) -> Any:
        return x * (generator.random(x.shape, np.float32) >= p) * x.dtype.type(1 / (1 - p))

    def with_jax(x: Any) -> Any:
        jax = importlib.import_module("jax")
        return jax.numpy.where(
            jax.random.bernoulli(jax.random.key(42), 1 - p, shape), x / (1 - p), 0
        )

    generator = np.random.default_rng(42)
    entries.case.input("x", (torch.rand(shape) + 1).to(dtype))
    entries.case.checker(check)
    entries.ridgeline(lambda x: rl.dropout(x, p))
    entries.torch(lambda x: torch.nn.functional.dropout(x, p))
    if dtype != torch.bfloat16:
        entries.numpy(with_numpy)
    if dtype == torch.float32:
        entries.numba(numba_dropout(p), parallel=True)
    entries.jax(with_jax)


@functools.cache
def numba_dropout(p: float) -> Function:
    scale = np.float32(1 / (1 - p))

    def kernel(x: Any) -> Any:
        y = np.empty_like(x)
        for row in prange(x.shape[0]):
            for column in range(x.shape[1]):
                y[row, column] = x[row, column] * scale * (np.random.random() >= p)
        return y

    return kernel


def operand(shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.randint(0, 60, shape, dtype=dtype)


def binary_add(
    entries: Entries, shape: list[int], a: torch.dtype, b: torch.dtype, by: list[int] | None = None
) -> None:
    enter_add(entries, operand(shape, a), operand(by or shape, b))


def binary_copy(entries: Entries, shape: list[int], a: torch.dtype, b: torch.dtype) -> None:
    entries.case.output("target", operand(shape, a))
    entries.case.input("source", operand(shape, b))
    entries.case.reference(copy)
    entries.ridgeline(copy)
    entries.torch(copy)
    entries.numpy(lambda target, source: np.copyto(target, source, "unsafe"))
    entries.numba(copy_in_loop, parallel=is_large(math.prod(shape)))


def repeat(entries: Entries, shape: list[int], repeats: list[int]) -> None:
    def check(operands: list[torch.Tensor], results: list[torch.Tensor]) -> bool:
        """With each axis split in two, the result is a broadcast. That needs no second copy."""
        sizes = [1] * (len(repeats) - len(shape)) + shape
        split = [size for pair in zip(repeats, sizes, strict=True) for size in pair]
        source = operands[0].view([size for one in sizes for size in (1, one)])
        has_shape = list(results[0].shape) == [r * s for r, s in zip(repeats, sizes, strict=True)]
        return has_shape and torch.equal(results[0].view(split), source.expand(split))

    entries.case.input("x", torch.randn(shape))
    entries.case.checker(check)
    entries.ridgeline(lambda x: x.repeat(repeats))
    entries.torch(lambda x: x.repeat(repeats), dynamic=False)
    entries.numpy(lambda x: np.tile(x, repeats))
    entries.jax(lambda x: importlib.import_module("jax.numpy").tile(x, repeats))


def fused(entries: Entries, n: int) -> None:
    def graph(size: object) -> str:
        vector = f"Float({size}, strides=[1], device=cpu)"
        return f"""graph(%a : {vector}, %b : {vector}):
          %ab : {vector} = aten::mul(%a, %b)
          %y : {vector} = aten::mul(%a, %ab)
          return (%y)"""

    entries.case.input("a", torch.rand(n))
    entries.case.input("b", torch.rand(n))
    entries.case.reference(product, rtol=0)
    entries.ridgeline(rl.compile(graph(n)))
    entries.ridgeline(rl.compile(graph("SS(-2)")), f"{OURS} symbolic")
    entries.ridgeline(product, f"{OURS} eager")
    entries.torch(product, dynamic=False)
    entries.tensorexpr(product)
    entries.numpy(product)
    entries.numba(product, parallel=False)
    entries.numexpr("a * (a * b)")
    entries.jax(product)


def graph(entries: Entries, size: str, dtype: torch.dtype) -> None:
    work = graph_workloads.workload(entries.case.op, size, dtype)
    for position, array in enumerate(work.inputs):
        entries.case.input(f"input{position}", array)
    entries.case.checker(lambda operands, results: work.check(results, operands))
    entries.ridgeline(rl.fuse(work.function))
    entries.case.implementation(f"{OURS} on torch", rl.fuse(work.function))
    torch.compiler.reset()  # Or each call would first try the guards of earlier cases.
    entries.torch(work.function, dynamic=False)


@functools.cache
def drawn_layouts(count: int) -> list[dict[str, torch.Tensor]]:
    sizes = ("k0", "k1", "k2")
    parameters = [lab.FuzzedParameter(size, 16, 16384, "loguniform") for size in sizes]
    parameters.append(lab.FuzzedParameter("rank", distribution={2: 0.6, 3: 0.4}))
    operands = [
        lab.FuzzedTensor(name, sizes, None, 0.75, 1 << 16, 1 << 17, dim_parameter="rank")
        for name in "xy"
    ]
    fuzzer = lab.Fuzzer(parameters, operands, seed=0, array="torch")
    return [tensors for tensors, _, _ in fuzzer.take(count)]


def summarise_graphs(rows: list[lab.Row]) -> str:
    """For each size and dtype apart."""
    kinds: dict[str, list[lab.Row]] = {}
    for row in rows:
        kinds.setdefault("{size} {dtype}".format_map(dict(row.attributes)), []).append(row)
    return "\n".join(summarise(its, kind) for kind, its in kinds.items())


def summarise(rows: list[lab.Row], title: str | None = None) -> str:
    """Each library's time over ours, in the cases that both ran."""
    ours = {row.name: row.median_seconds for row in rows if row.implementation == OURS}
    ratios: dict[str, list[float]] = {}
    fastest: dict[str, float] = {}
    for row in rows:
        if row.implementation in PEERS and row.name in ours:
            ratio = row.median_seconds / ours[row.name]
            ratios.setdefault(row.implementation, []).append(ratio)
            fastest[row.name] = min(ratio, fastest.get(row.name, math.inf))
    if not fastest:
        return ""
    ratios["the fastest"] = list(fastest.values())
    lines = [f"\nTime over ours, for {title or rows[0].op}:"]
    lines.append(f"{'':<12}{'cases':>6}{'geometric mean':>16}{'least':>8}{'most':>8}")
    for peer, its in ratios.items():
        mean = statistics.geometric_mean(its)
        lines.append(f"{peer:<12}{len(its):>6}{mean:>16.2f}{min(its):>8.2f}{max(its):>8.2f}")
    return "\n".join(lines)


def register(peers: list[str], quick: bool) -> None:
    def suite(name: str, declare: Function, configs: list[Any], **options: Any) -> None:
        options.setdefault("operators", [name])
        options.setdefault("summary", summarise)
        lab.benchmark(configs, suite=name, **options)(
            lambda case, **attributes: declare(Entries(case, peers), **attributes)
        )

    shapes = [[1024, 4096], [1024, 10240], [1024, 11008]][: 1 if quick else None]
    floats = [torch.float16, torch.bfloat16, torch.float32][2 if quick else 0 :]
    configs = lab.cross_product_configs(shape=shapes, dtype=floats, p=[0.5])
    configs += lab.cross_product_configs(shape=shapes, dtype=floats, p=[0.1], tags=["long"])
    suite("dropout", dropout, configs)

    shapes = [[1, 1, 1], [64, 64, 64], [64, 64, 128]][1 if quick else 0 : 2 if quick else None]
    configs = lab.cross_product_configs(shape=shapes, a=[torch.int32], b=[torch.int32])
    shapes = [[m, n, k] for m in (8, 128) for n in (32, 64) for k in (256, 512)]
    integers = [torch.int8, torch.int32]
    configs += lab.cross_product_configs(
        shape=shapes[: 1 if quick else None], a=integers, b=integers, tags=["long"]
    )
    broadcast = {"shape": [64, 1, 64], "by": [1, 64, 1], "a": torch.float32, "b": torch.float32}
    suite("binary", binary_add, [broadcast, *configs], operators=["add"])
    suite("binary", binary_copy, configs, operators=["copy_"])

    pairs = [
        ([4, 4, 1], [1, 1, 1, 64]),
        ([8, 256, 128], [1, 1, 3, 2]),
        ([16, 1, 32], [1, 4, 1, 2]),
        ([64, 64, 1, 1], [1, 2, 2, 15]),
        ([512, 512], [1, 1, 2, 16]),
        ([1, 64, 128, 32], [128, 1, 8, 1]),
    ][: 2 if quick else None]
    suite("repeat", repeat, lab.config_list(attr_names=["shape", "repeats"], attrs=pairs))

    suite("fused", fused, lab.cross_product_configs(n=[32, 2048] if quick else [32, 64, 512, 2048]))

    count = 5 if quick else 250
    suite(
        "layouts",
        lambda entries, index: enter_add(entries, *drawn_layouts(count)[index].values()),
        lab.cross_product_configs(index=range(count)),
        operators=["add"],
        fuzzed=True,
    )

    sizes = ["large", "small"][1 if quick else 0 :]
    configs = lab.cross_product_configs(size=sizes, dtype=[torch.float32])
    halves = [torch.float16, torch.bfloat16]
    configs += lab.cross_product_configs(size=sizes, dtype=halves, tags=["long"])
    names = list(graph_workloads.FUNCTIONS)
    suite("graphs", graph, configs, operators=names, summary=summarise_graphs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, usage="%(prog)s [SUITE ...] [FLAG ...]", allow_abbrev=False
    )
    parser.add_argument("--quick", action="store_true", help="a few cases of each suite, briefly")
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
    flags, words = parser.parse_known_args()
    wanted = [peer for peer in flags.peers.split(",") if peer]
    if unknown := set(wanted) - set(PEERS):
        parser.error(f"no peer is named {min(unknown)}; they are {', '.join(PEERS)}")

    peers = [peer for peer in wanted if absence_of(peer) is None]
    print(f"Peers: {', '.join(peers) or 'none'}")
    for peer in wanted:
        if peer in ("numba", "numexpr", "jax") and peer in peers:
            importlib.import_module(peer)  # The results file notes the version of what is loaded.
        elif peer not in peers:
            print(f"Absent: {peer} ({absence_of(peer)})")
    if "inductor" in peers:
        print(f"Inductor's instruction set: {prepare_inductor()}")

    register(peers, flags.quick)
    is_brief = flags.quick and not any("min-time" in word.replace("_", "-") for word in words)
    lab.main(["bench", *words, *(["--min-time-per-test=0.02"] if is_brief else [])])


if __name__ == "__main__":
    main()
