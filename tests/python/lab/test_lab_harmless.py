"""The lab writes to none of its user's arrays, and loses no file and no finished row."""

import collections
import functools
import json
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

import ridgeline as rl
from ridgeline import lab
from ridgeline.lab import _session
from ridgeline.lab._arrays import is_held_elsewhere
from ridgeline.lab._traffic import observe_call
from ridgeline.lab.tileops import BenchmarkBase

Pair = collections.namedtuple("Pair", "first second")


class Foreign:
    """An array of a library that the lab does not know."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


@pytest.fixture(autouse=True)
def no_roof(monkeypatch):
    monkeypatch.setattr("ridgeline._lab.measure_roof", lambda traffic, threads: 0.0)


@pytest.fixture
def mapped():
    array = np.memmap("data", np.float64, "w+", shape=100)
    array[:] = 7
    return array


def counts(traffic):
    return traffic and (traffic.bytes_read, traffic.bytes_written)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x: x, lambda x: x),
        (lambda x: [0, {"key": (x,)}], lambda it: it[1]["key"][0]),
        (lambda x: Pair(0, x), lambda it: it.second),
        (lambda x: collections.defaultdict(list, key=x), lambda it: it["key"]),
        (torch.from_numpy, lambda x: x.numpy()),
    ],
    ids=["array", "nested", "namedtuple", "defaultdict", "torch"],
)
def test_bytes_are_counted_on_copies(wrap, unwrap, mapped):
    seen = []

    def overwrite(given):
        unwrap(given)[:] = 3
        seen.append(set(np.fromfile("data")))

    def overwrite_unseen(given):
        unwrap(given)[:] = 3

    assert counts(observe_call(overwrite_unseen, [wrap(mapped)])) == (0, 800)
    # This one reaches a list and a file, so it is not tried on other values.
    assert counts(observe_call(overwrite, [wrap(mapped)])) == (800, 800)
    assert seen == [{7}] * 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize("good_calls", range(4))
def test_a_timer_that_stops_half_way_has_written_nothing(error, good_calls, mapped):
    seen = []

    def read(_array):
        seen.append(set(np.fromfile("data")))
        if len(seen) > good_calls:
            raise error

    with pytest.raises(error):
        lab.Timer("read(x)", globals={"x": mapped, "read": read}, roof=True).timeit(5)
    assert all(values == {7} for values in seen)
    assert (mapped == 7).all()


def test_copies_overlap_as_the_arrays_do_and_stay_read_only():
    x, fixed = np.arange(10.0), np.ones(10)
    fixed.flags.writeable = False
    seen = []

    def look(a, b, again, c):
        seen.append((a is again, np.shares_memory(a, b), np.shares_memory(a, x), c.flags.writeable))
        return a + c

    assert counts(observe_call(look, [x, x[::-1], x, fixed])) == (160, 80)
    assert seen == [(True, True, False, False)] * 2


def test_made_up_values_reach_no_array_that_the_callable_holds():
    class Log:
        def __init__(self):
            self.least = np.full(10, 9.0)

        def add(self, x):
            np.minimum(self.least, x, out=self.least)

    log = Log()
    lab.Timer(functools.partial(log.add, np.full(10, 7.0)), roof=True).timeit(1)
    assert (log.least == 7).all()


LEAKS = """
import functools, numpy as np, operator, types
lowest, raw = np.memmap("lowest", "f8", "w+", shape=4), bytearray(np.full(4, 9.0))
lowest[:] = 9
file, log, last = open("records", "ab", buffering=0), [], 9.0
module = types.ModuleType("module")
module.lowest = lowest
class Tracker:
    least = np.full(4, 9.0)
    def by_global(self, x): np.minimum(lowest, x, out=lowest)
    def by_class(self, x): np.minimum(Tracker.least, x, out=Tracker.least)
    def by_self(self, x): np.minimum(self.least, x, out=self.least)
    def by_attribute(self, x): self.value = min(getattr(self, "value", 9), x[0])
    def __radd__(self, x): log.append(x[0])
    __array_ufunc__ = None
t = Tracker()
def by_buffer(x): np.minimum(np.frombuffer(raw), x, out=np.frombuffer(raw))
def by_default(x, into=lowest): np.minimum(into, x, out=into)
def by_rebinding(x):
    global last
    last = min(last, x[0])
def by_import(x): __import__("numpy").savetxt(file, x[:0]); x.tofile(file)
def by_branch(x):
    if x[0] != 7: log.append(x[0])
by_ufunc = np.frompyfunc(log.append, 1, 1)
def values():
    files = [np.fromfile("records"), *map(np.load, __import__("glob").glob("*.npy"))]
    arrays = [lowest, np.frombuffer(raw), Tracker.least, log, [last, vars(t).get("value", 9)]]
    return set(np.concatenate([*arrays, *files]))
"""


@pytest.mark.parametrize(
    "stmt",
    [
        *(f"t.by_{way}(x)" for way in ("global", "class", "self", "attribute")),
        *(f"by_{way}(x)" for way in ("buffer", "default", "rebinding", "import", "branch")),
        "by_ufunc(x); None",
        "x + t",
        "x.tofile(file)",
        "x.tofile('records')",
        "np.save('saved', x)",
        "log.append(x[0])",
        "np.minimum(module.lowest, x, out=module.lowest); None",
        "[log.append(it) for it in x]; None",
        "(lambda: by_default(x))()",
    ],
)
def test_made_up_values_reach_nothing_of_the_users(stmt, monkeypatch):
    exec(LEAKS, names := {})
    made_up = []
    monkeypatch.setattr("ridgeline._lab.fill", lambda *arguments: made_up.append(arguments))
    with names["file"]:
        lab.Timer(stmt, globals=names | {"x": np.full(4, 7.0)}, roof=True).timeit(3)
        exec(f"def function(x): {stmt}", names)
        observe_call(names["function"], [np.full(4, 7.0)])
    assert not made_up
    assert names["values"]() <= {7, 9}


@pytest.mark.parametrize("as_text", [True, False])
def test_counting_adds_no_call_no_setup_and_no_random_draw(as_text):
    def state_after(roof):
        torch.manual_seed(0)
        total, setups, x = np.zeros(4), [], np.ones(4)

        def add(x):
            np.add(total, x, out=total)

        stmt = "add(x)" if as_text else functools.partial(add, x)
        names = {"add": add, "x": x, "setups": setups, "y": torch.ones(4)}
        lab.Timer(stmt, "setups.append(1)", globals=names, roof=roof).timeit(3)
        lab.Timer("y.normal_()", globals=names, roof=roof).timeit(3)
        return total.tolist(), setups, torch.rand(1).item()

    assert state_after(roof=True) == state_after(roof=False)


def test_a_method_is_counted_on_a_copy_of_its_array():
    x = torch.zeros(10)
    assert counts(observe_call(x.add_, [torch.ones(10)])) == (80, 40)
    assert not x.any()


def test_counting_changes_no_gradient_version_or_shape():
    weight, out = torch.nn.Parameter(torch.ones(10)), torch.empty(0)
    weight.grad = torch.ones(10)

    def step(weight, out):
        with torch.no_grad():
            weight.sub_(weight.grad.mul_(2))
            return torch.neg(weight, out=out)

    assert counts(observe_call(step, [weight, out])) == (40, 80)
    assert (weight._version, weight.grad.tolist(), out.shape) == (0, [1] * 10, (0,))


def test_profile_puts_no_values_of_its_own_in_an_input(mapped, monkeypatch):
    class Uncounted(BenchmarkBase):
        calculate_flops = calculate_memory = lambda self: None

    monkeypatch.setattr(_session, "settings", _session.Settings(min_run_time=0, roof=False))
    seen = set()
    Uncounted(None).profile(lambda _array: seen.add(mapped[0]), mapped)
    assert seen == {7}


@pytest.mark.parametrize(
    "command", [["--no-roof", "--iterations=2"], ["fuzz", "op", "--find=slow"]]
)
def test_a_case_works_on_copies_of_its_operands(command, mapped):
    @lab.benchmark(fuzz_strides=True)
    def op(case):
        case.updated("x", mapped)
        case.checker(lambda operands, results: operands[0].fill(0))
        case.implementation("it", lambda x: np.add(x, 1, out=x))

    lab.main([*command, "--cases=3", "--slowdown=1e6"] if "fuzz" in command else command)
    assert (mapped == 7).all()


def test_an_array_that_an_implementation_returns_is_not_poisoned(mapped, rows_in):
    table = np.full(100, 7.0)

    @lab.benchmark()
    def op(case):
        case.reference(lambda: np.full(100, 7.0))
        case.implementation("kept", lambda: table[:])
        case.implementation("mapped anew", lambda: np.memmap("data", np.float64, "r+"))

    lab.main(["--no-roof", "--iterations=2", "--output-json=results.json"])
    assert [row["status"] for row in rows_in().values()] == ["verified"] * 2
    assert (table == 7).all()
    assert (mapped == 7).all()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: (y := torch.from_numpy(x) * 2, y.numpy()),
        lambda x: (y := torch.from_numpy(x) * 2, np.from_dlpack(y)),
        lambda x: (y := torch.from_numpy(x) * 2, rl.from_dlpack(y)),
        lambda x: (y := torch.from_numpy(x) * 2, torch.from_dlpack(y)),
        lambda x: (np.from_dlpack(y := torch.from_numpy(x) * 2), y),
        lambda x: (y := x * 2, torch.from_numpy(y)),
        lambda x: (y := x * 2, rl.from_dlpack(y)),
        lambda x: (y := x * 2, rl.from_dlpack(y)[:]),
        lambda x: (y := x * 2, np.asarray(memoryview(y))),
        lambda x: (y := x * 2, Foreign(y)),
        lambda x: (y := rl.from_dlpack(x) * 2, y.numpy()),
        lambda x: (y := rl.from_dlpack(x) * 2, torch.from_dlpack(y)),
    ],
)
def test_a_kept_result_in_another_librarys_wrapper_is_not_poisoned(wrap, rows_in):
    kept = []

    def keeps(x):
        mine, returned = wrap(x)
        kept.append(mine)
        return returned

    @lab.benchmark()
    def double(case):
        case.input("x", np.full(64, 7.0))
        case.reference(lambda x: x * 2)
        case.implementation("keeps", keeps)

    lab.main(["--no-roof", "--iterations=1", "--output-json=results.json"])
    assert rows_in()["double", "keeps"]["status"] == "verified"
    assert not np.isnan([it.tolist() for it in kept]).any()


def test_a_result_whose_storage_is_kept_is_not_the_labs_to_poison():
    results = [torch.ones(3)]
    assert not is_held_elsewhere(results, 0)
    _storage = results[0].untyped_storage()
    assert is_held_elsewhere(results, 0)


SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]


def is_interrupted(path):
    return json.loads(Path(path).read_text())["ridgeline"]["interrupted"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [*((f"os.kill(os.getpid(), {number})", -number) for number in SIGNALS), ("sys.exit(3)", 3)],
)
def test_a_timers_file_outlives_an_unfinished_script(ending, status, python, rows_in):
    Path("results.json").write_text("complete")
    script = f"""from ridgeline import lab
lab.Timer("1 + 1").timeit(5)
lab.Timer("{ending}", "import os, sys").timeit(5)"""
    output = python("-c", script, status=status, RIDGELINE_TIMER_OUTPUT="results.json")
    assert "results.partial.json" in output
    assert Path("results.json").read_text() == "complete"
    assert list(rows_in("results.partial.json")) == [("1 + 1", "")]
    assert is_interrupted("results.partial.json")


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit('no data')", 1),
        ("sys.exit(130)", 130),
        ("raise SystemExit(2)", 2),
        ("sys.exit(0)", 0),
        ("try: sys.exit(1)\nexcept SystemExit: pass", 0),
    ],
)
def test_only_a_script_that_exits_with_0_replaces_a_file(ending, status, python, rows_in):
    Path("results.json").write_text("complete")
    script = f"import sys\nfrom ridgeline import lab\nlab.Timer(label=(1, 2)).timeit(5)\n{ending}"
    python("-c", script, status=status, RIDGELINE_TIMER_OUTPUT="results.json")
    written = "results.partial.json" if status else "results.json"
    assert list(rows_in(written)) == [("(1, 2): pass", "")]
    assert is_interrupted(written) == bool(status)
    assert {path.read_text() == "complete" for path in Path().iterdir()} == {False, bool(status)}


def test_a_write_while_ctrl_c_unwinds_replaces_no_file():
    Path("results.json").write_text("complete")
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        lab.write_results([lab.Timer().timeit(1)], "results.json")
    assert Path("results.json").read_text() == "complete"
    assert is_interrupted("results.partial.json")


@pytest.fixture
def family(python):
    """Runs a script whose main part starts processes that call `work`."""

    def run(main, head="from ridgeline import lab", output="results.json"):
        Path("results.json").write_text("complete")
        Path("temporary").symlink_to(folder)
        Path("script.py").write_text(
            f"""import multiprocessing as mp, os, subprocess, sys
{head}
def work(i, stmt="pass"):
    from ridgeline import lab
    lab.Timer(stmt, "import os", sub_label=str(i)).timeit(5)
def start(how, *arguments):
    (child := mp.get_context(how).Process(target=work, args=arguments)).start()
    return child
if __name__ == "__main__":
    {main}"""
        )
        return python("script.py", RIDGELINE_TIMER_OUTPUT=output, TMPDIR=folder)

    # The path of pytest's own folder is too long for the fork server's socket.
    with tempfile.TemporaryDirectory() as folder:
        yield run


@pytest.mark.parametrize(
    "main",
    [
        *(f"[start({how!r}, i) for i in range(3)]" for how in ("fork", "spawn", "forkserver")),
        "work(0); start('fork', 1).join(); work(2)",
        "with mp.get_context('spawn').Pool(2) as pool: pool.map(work, range(3))",
        "work(0); (work(1), sys.exit()) if os.fork() == 0 else os.wait(); work(2)",
        "[subprocess.run([sys.executable, '-c', f'import script; script.work({i})'])"
        " for i in range(3)]",
    ],
)
def test_the_rows_of_all_of_a_programs_processes_are_in_one_file(main, family, rows_in):
    family(main)
    assert sorted(name for name, _ in rows_in()) == ["0", "1", "2"]
    assert not is_interrupted("results.json")
    assert [path.name for path in Path().glob("*.json")] == ["results.json"]
    assert not list(Path("temporary").glob("*.journal"))


@pytest.mark.parametrize("how", ["fork", "spawn"])
def test_children_share_a_file_though_their_parent_has_no_lab(how, family, rows_in):
    family(f"[start({how!r}, i).join() for i in range(3)]", head="")
    assert len(rows_in("results.partial.json")) == 3


def test_children_write_to_a_stream_though_their_parent_has_no_lab(family):
    output = family("[start('fork', i).join() for i in range(3)]", head="", output="/dev/stdout")
    assert output.count('"ridgeline":') == 3


def test_a_child_that_dies_as_it_measures_leaves_the_run_incomplete(family, rows_in):
    family("work(0); start('fork', 1, 'os._exit(1)').join()")
    assert Path("results.json").read_text() == "complete"
    assert len(rows_in("results.partial.json")) == 1


def test_a_timers_results_follow_what_the_script_has_printed(python):
    script = "from ridgeline import lab; print('first'); lab.Timer('1 + 1').timeit(5)"
    first, results = python("-c", script, RIDGELINE_TIMER_OUTPUT="/dev/stdout").split("\n", 1)
    assert first == "first"
    assert len(json.loads(results)["ridgeline"]["rows"]) == 1


def test_a_script_is_no_output(python):
    Path("script.py").write_text(
        text := "from ridgeline import lab\nlab.benchmark(operators=['op'])(print)\nlab.main()"
    )
    assert "replace an input" in python("script.py", "--output-csv", "./script.py", status=2)
    assert Path("script.py").read_text() == text


@pytest.fixture
def session(python):
    """Runs pytest on a test that records a row, and then on one with this statement."""

    def run(statement, *flags, status):
        Path("bench_it.py").write_text(
            f"""import os, pytest
from ridgeline.lab.tileops import BenchmarkReport
def test_first(): BenchmarkReport.record("op", {{}}, {{"latency_ms": 1}})
def test_second(): {statement}
def test_third(): pass"""
        )
        plugins = ("-p", "ridgeline.lab.pytest_plugin", "-p", "xdist.plugin")
        return python(
            *("-m", "pytest", *plugins, "bench_it.py", *flags),
            status=status,
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        )

    return run


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("raise KeyboardInterrupt", 2),
        ("assert False", 1),
        ("pytest.exit('no data', returncode=1)", 1),
        ("pytest.exit('enough', returncode=0)", 0),
        *((f"os.kill(os.getpid(), {number})", -number) for number in SIGNALS[1:]),
    ],
)
def test_an_unfinished_session_replaces_no_file(statement, status, session, rows_in):
    Path("profile_run.json").write_text("complete")
    output = session(statement, "-x", status=status)
    assert Path("profile_run.json").read_text() == "complete"
    assert list(rows_in("profile_run.partial.json")) == [("op", "tileops")]
    assert "## op" in Path("profile_run.log").read_text()
    assert "profile_run.partial.json" in output


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_sessionfinish(): dump()",
        "@pytest.fixture(scope='session', autouse=True)\ndef report(): yield; dump()",
    ],
    ids=["hook", "fixture"],
)
@pytest.mark.parametrize(
    ("statement", "status"),
    [("raise KeyboardInterrupt", 2), ("pytest.exit('', 1)", 1), ("assert False", 1), ("pass", 0)],
)
def test_a_dump_replaces_a_file_only_in_a_whole_session(conftest, statement, status, session):
    Path("conftest.py").write_text(
        "import pytest\nfrom ridgeline.lab.tileops import BenchmarkReport\n"
        f"def dump(): BenchmarkReport.dump('dumped.json')\n{conftest}"
    )
    Path("dumped.json").write_text("complete")
    session(statement, "-x", status=status)
    assert (Path("dumped.json").read_text() == "complete") == bool(status)
    assert is_interrupted("dumped.partial.json" if status else "dumped.json") == bool(status)


@pytest.mark.parametrize(
    ("statement", "status"),
    [("assert False", 2), ("BenchmarkReport.record('b', {}, {'latency_ms': 1})", 0)],
)
def test_an_xdist_workers_dump_waits_for_the_whole_session(statement, status, session, rows_in):
    Path("conftest.py").write_text(
        "from ridgeline.lab.tileops import BenchmarkReport\n"
        "def pytest_sessionfinish(session):\n"
        "    if hasattr(session.config, 'workerinput'): BenchmarkReport.dump('dumped.json')"
    )
    Path("dumped.json").write_text("complete")
    session(statement, "-x", "-n2", status=status)
    assert (Path("dumped.json").read_text() == "complete") == bool(status)
    assert len(rows_in("dumped.partial.json" if status else "dumped.json")) == (1 if status else 2)


def test_a_session_whose_rows_are_cleared_leaves_no_partial_file(session):
    Path("results.json").write_text("complete")
    session("BenchmarkReport.clear()", "--lab-output=results.json", status=0)
    assert [path.read_text() for path in Path().glob("*.json")] == ["complete"]


def test_rows_outlive_an_xdist_worker(session, rows_in):
    session("os._exit(1)", "-n1", status=1)
    assert list(rows_in("profile_run.json")) == [("op", "tileops")]


def test_a_default_file_that_cannot_be_written_loses_no_other(session, rows_in):
    Path("profile_run.log").mkdir()
    assert "profile_run.log: cannot write" in session("pass", status=3)
    assert not is_interrupted("profile_run.json")
    assert list(rows_in("profile_run.json")) == [("op", "tileops")]
