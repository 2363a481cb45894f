import gc
import json
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import ridgeline as rl
from ridgeline import _lab, lab
from ridgeline.lab import _returned

BRIEFLY = ["--iterations=2", "--no-roof", "--output-json=results.json"]


def run(*flags, status=0):
    try:
        lab.main([*flags, *BRIEFLY])
    except SystemExit as stop:
        assert stop.code == status != 0
    else:
        assert status == 0


def test_right_ones_are_timed_and_each_wrong_one_is_reported(rows_in, capsys):
    def spoils_input(x):
        x *= 2
        return x.copy()

    def fails_later(x, calls=iter(range(3))):  # noqa: B008
        next(calls)
        return x * 2

    @lab.benchmark([{"n": 100}])
    def double(case, n):
        case.input("x", np.arange(n, dtype=np.float32))
        case.reference(lambda x: x + x)
        case.implementation("numpy", lambda x: np.multiply(x, 2))
        case.implementation("wrong", lambda x: x * 3)
        case.implementation("nearly", lambda x: x * 2.000001)
        case.implementation("spoils", spoils_input)
        case.implementation("raises", lambda x: x[n])
        case.implementation("exits", lambda x: sys.exit(3))
        case.implementation("later", fails_later)
        case.implementation("torch", lambda x: x.mul(2), array="torch")
        case.prepared_implementation("prepared", lambda x: lambda: x + x, array="ridgeline")

    run(status=1)
    rows = {name: row for (_, name), row in rows_in().items()}
    for name in ("numpy", "nearly", "torch", "prepared"):
        row = rows[name]
        assert (row["status"], row["bytes_read"], row["bytes_written"]) == ("verified", 400, 400)
        assert len(row["seconds"]) == 20
    assert "99 of 100 elements differ" in rows["wrong"]["message"]
    assert "changed its input x" in rows["spoils"]["message"]
    assert rows["raises"]["message"].startswith("IndexError: index 100")
    assert "(test_lab_cases.py:" in rows["raises"]["message"]
    assert rows["exits"]["message"].startswith("SystemExit: 3")
    assert rows["later"]["message"].startswith("while timed: StopIteration")
    assert "double_n100" in capsys.readouterr().out
    assert gc.isenabled()


def test_outputs_checkers_tolerances_and_counts(rows_in):
    @lab.benchmark(operators=["half_written", "checked", "exact", "total", "skipped", "broken"])
    def declare(case):
        case.input("x", torch.ones(8))
        if case.op == "half_written":
            case.output("y", torch.ones(8))
            case.reference(lambda x, y: y.copy_(x))
            case.implementation("it", lambda x, y: y[:4].fill_(1).numel())
        elif case.op == "checked":
            case.checker(lambda operands, results: torch.equal(operands[0], results[0]))
            case.implementation("it", lambda x: x + 1)
        elif case.op == "exact":
            case.reference(torch.clone, atol=0)
            case.implementation("it", lambda x: x + 1e-6)
        elif case.op == "total":
            case.reference(torch.sum)
            case.implementation("it", np.sum, array="numpy")
            case.flops(7)
            case.bytes(64, 2)
        elif case.op == "skipped":
            case.skip("no reason")
        else:
            case.input("y", [1, 2])

    run(status=1)
    rows = {name: row for (name, _), row in rows_in().items()}
    assert "4 of 8 elements differ" in rows["half_written"]["message"]
    assert "returned false" in rows["checked"]["message"]
    assert "8 of 8 elements differ" in rows["exact"]["message"]
    assert [rows["total"][key] for key in ("status", "flops", "bytes_read")] == ["verified", 7, 64]
    assert (rows["skipped"]["status"], rows["skipped"]["message"]) == ("skipped", "no reason")
    assert "operand y must be an array" in rows["broken"]["message"]


def test_attributes_arrive_as_given_and_name_the_case(rows_in):
    given = {"shape": (2, 3), "dims": [1], "dtype": torch.int8, "f": np.sin, "on": True, "no": None}
    seen = []

    @lab.benchmark([given, {**given, "on": False, "tags": "long"}], summary=lambda rows: "Done")
    def op(case, **attributes):
        seen.append((attributes, torch.get_num_threads(), rl.get_num_threads()))
        case.implementation("it", lambda: None)

    run("--threads=3")
    assert seen == [(given, 3, 3)]
    assert list(rows_in()) == [("op_shape[2,3]_dims[1]_dtypetorch.int8_fsin_onTrue_noNone", "it")]
    with pytest.raises(ValueError, match="both named '<lambda>'"):
        lab.benchmark([{"f": lambda: 1}, {"f": lambda: 2}])


def test_a_cold_cache_rotates_through_copies_and_resets_come_first():
    addresses, order = set(), []

    @lab.benchmark(operators=["rotates", "resets"])
    def declare(case):
        case.updated("x", np.zeros(1 << 20))
        if case.op == "resets":
            case.before_each_call(lambda x: order.append("reset"))
            case.implementation("it", lambda x: order.append("call"))
        else:
            case.implementation("it", lambda x: addresses.add(x.ctypes.data))

    run("--operators=rotates", "--cache=cold")
    assert len(addresses) > 2  # One is the check's.
    run("--operators=resets")
    assert order[-4:] == ["reset", "call"] * 2


@pytest.mark.parametrize("by_signal", [True, False])
def test_ctrl_c_keeps_the_finished_cases(by_signal, rows_in):
    def interrupt():
        if not by_signal:
            raise KeyboardInterrupt
        signal.raise_signal(signal.SIGINT)

    @lab.benchmark(lab.cross_product_configs(n=[1, 2, 3]))
    def op(case, n):
        case.implementation("it", interrupt if n == 2 else int)

    if by_signal:
        run(status=130)
    else:
        with pytest.raises(KeyboardInterrupt):
            run()
    assert list(rows_in()) == [("op_n1", "it")]
    assert json.loads(Path("results.json").read_text())["ridgeline"]["interrupted"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert gc.isenabled()


def test_fuzz_finds_and_shrinks_a_wrong_layout(capsys):
    @lab.benchmark([{"n": 64}], fuzz_sizes=["n"], fuzz_strides=True)
    def negate(case, n):
        case.input("x", np.random.rand(n))
        case.reference(np.negative)
        case.implementation("assumes_even", lambda x: -x[: n // 2 * 2])

    with pytest.raises(SystemExit, match="1"):
        lab.main(["fuzz", "negate", "--cases=20"])
    assert "--replay negate n=1\n" in capsys.readouterr().out


def test_a_cell_that_is_run_again_replaces_its_benchmark(rows_in):
    for name in ("old", "new"):
        lab.benchmark(operators=["op"])(lambda case, name=name: case.implementation(name, int))
        run()
    assert list(rows_in()) == [("op", "new")]


def test_a_script_survives_a_crash(python, rows_in):
    Path("script.py").write_text(
        """import os
from ridgeline import lab
@lab.benchmark()
def op(case):
    print("declared")
    case.implementation("crashes", os.abort)
    case.implementation("works", int)
lab.main()"""
    )
    output = python("script.py", *BRIEFLY, status=1)
    assert "declared" in output
    assert "leaked" not in output
    assert "crashed" in rows_in()["op", "crashes"]["message"]
    assert rows_in()["op", "works"]["seconds"]


@pytest.mark.parametrize("library", [np, torch, rl])
@pytest.mark.parametrize("give", [lambda it: it, lambda it: it[:], lambda it: (it,)])
def test_results_that_the_implementation_keeps_are_not_poisoned(library, give):
    history = []

    def keeps(x):
        history.append(x * 2)
        return give(history[-1])

    @lab.benchmark([{}])
    def double(case):
        case.input("x", library.ones(100))
        case.reference(lambda x: x + x)
        case.implementation("keeps", keeps)

    run()
    assert history and not any(np.isnan(np.asarray(it)).any() for it in history)


@pytest.mark.parametrize("library", [np, torch, rl])
def test_a_new_result_is_still_the_labs_to_poison(library):
    (result,) = _returned.ResultReader({})([(library.ones(3) * 2,)])
    assert not _lab.is_read_only(result)
