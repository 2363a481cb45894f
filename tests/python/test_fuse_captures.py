"""A fused function follows all that it reads from outside itself."""

import bisect
import collections
import contextlib
import copy
import dataclasses
import decimal
import enum
import functools
import gc
import heapq
import io
import logging
import math
import operator
import os
import pickle
import random
import sys
import time
import types
import typing
import weakref

import numpy as np
import pytest
import torch
from fusing import assert_alike, assert_same_calls, counting

import ridgeline as rl

X = np.array([1.0, -2.0, 3.0])
RATE = 1.0
COUNT = 0
this_module = sys.modules[__name__]


def rate():
    return RATE


@contextlib.contextmanager
def rate_in_context():
    yield RATE


def passing_through(function):
    return functools.wraps(function)(lambda *args: function(*args))


class Base:
    shared = 1.0

    def rate(self):
        return RATE


class Settings(Base):
    __slots__ = ("slot",)
    as_property = property(lambda self: self.slot)
    from_class = classmethod(lambda cls: cls.shared)

    def rate(self):
        return super().rate()

    def __getitem__(self, key):
        return RATE

    def __getattr__(self, name):
        return self.table[name]


class Made:
    def __init__(self):
        self.value = RATE


class Mode(enum.Enum):
    ONLY = 1

    def rate(self):
        return rate()


class Pair(typing.NamedTuple):
    first: int
    rate = property(lambda self: RATE)


@dataclasses.dataclass(frozen=True)
class Record:
    value: object


def readers(settings, table, items, namespace):
    def in_context():
        with rate_in_context() as value:
            return value

    def imported():
        from test_fuse_captures import RATE

        return RATE

    def in_class_body():
        class Local:
            value = RATE

        return Local.value

    def matched():
        match namespace.inner[0]:
            case Record(value):
                return value

    return {
        "class body": in_class_body,
        "eval": lambda: eval("RATE"),
        "match": matched,
        "joined": lambda: ([0] + items)[1],  # noqa: RUF005
        "global": lambda: RATE,
        "helper": rate,
        "decorated": passing_through(rate),
        "named like a library's": functools.wraps(math.exp)(lambda: RATE),
        "fused": rl.fuse(rate),
        "callback": lambda: next(map(lambda _: rate(), [0])),
        "context": in_context,
        "module": lambda: this_module.RATE,
        "import": imported,
        "globals": lambda: globals().get("RATE"),
        "class": lambda: Base.shared,
        "class of instance": lambda: settings.__class__.shared,
        "type of instance": lambda: type(settings).from_class(),
        "inherited": lambda: settings.shared,
        "attribute": lambda: settings.plain,
        "by name": lambda: getattr(settings, "pl" + "ain"),
        "vars": lambda: vars(settings)["plain"],
        "slot": lambda: settings.slot,
        "property": lambda: settings.as_property,
        "super": settings.rate,
        "getitem": lambda: settings[0],
        "getattr": lambda: settings.key,
        "item": lambda: table["key"],
        "values": lambda: sum(table.values()),
        "keywords": lambda: (lambda key: key)(**table),
        "bound get": functools.partial(table.get, "key"),
        "element": lambda: items[0],
        "last": lambda: items[-1],
        "unpacked": lambda: [*items].pop(),
        "namespace": lambda: namespace.inner[0].value,
        "record made inside": lambda: Record(RATE).value,
    }


def set_everywhere(value, monkeypatch, settings, table, items, namespace):
    monkeypatch.setattr(this_module, "RATE", value)
    monkeypatch.setattr(Base, "shared", value)
    settings.plain = settings.slot = table["key"] = items[0] = value
    settings.table, namespace.inner = table, (Record(value),)


@pytest.mark.parametrize("name", readers(Settings(), {}, [], None))
@pytest.mark.parametrize("kind", ["number", "array"])
def test_whatever_is_rebound_is_followed(name, kind, monkeypatch):
    holders = Settings(), {}, [None], types.SimpleNamespace()
    read = readers(*holders)[name]
    fused, traces = counting(lambda x: x * (read() + 1))
    for step in range(6):
        value = step + 0.5 if kind == "number" else X * step
        set_everywhere(value, monkeypatch, *holders)
        assert_alike(fused(X), X * (value + 1))
    # A number is built into the first trace, and is an input once it has been seen to change.
    assert len(traces) == (2 if kind == "number" else 1)


def test_closures_defaults_and_functions_are_followed():
    def function(x, weight=np.ones(3), *, bias=np.zeros(3)):  # noqa: B008
        return activation(x * weight.sum() + bias) + shift

    fused = rl.fuse(function)
    for activation, shift in ((np.abs, 1), (np.negative, 1), (np.abs, 1.0), (lambda x: x, X)):  # noqa: B007
        function.__defaults__[0][:] += 1
        function.__kwdefaults__["bias"] = X * 2
        assert_alike(fused(X), function(X))


def test_what_appears_later_is_followed(monkeypatch):
    settings, table, items = Base(), {}, []

    def function(x):
        extra = getattr(settings, "extra", 0) + table.get("extra", 0) + ("flag" in table)
        return abs(x) + settings.shared + extra + len(items)

    fused = rl.fuse(function)
    for change in (
        lambda: setattr(settings, "extra", 5),
        lambda: setattr(settings, "shared", 7),
        lambda: table.update(extra=2),
        lambda: table.update(flag=None),
        lambda: items.append(None),
        lambda: monkeypatch.setattr(this_module, "abs", np.negative, raising=False),
        table.clear,
    ):
        fused(X), change()
        assert_alike(fused(X), function(X))


@pytest.mark.parametrize("make", [np.array, torch.tensor, rl.tensor])
def test_values_derived_from_a_captured_array_need_no_new_trace(make):
    w = make([1.0, 2.0, 4.0])
    function = lambda x: x * (w / w.sum())[None] + w[1:].mean()  # noqa: E731
    (fused, traces), x = counting(function), make([1.0, 2.0, 3.0])
    for _ in range(3):
        w += 1
        assert_alike(fused(x), function(x))
    assert len(traces) == 1


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize(
    "derive",
    [
        lambda library, w: w.argsort(0),
        lambda library, w: w @ w,
        lambda library, w: library.median(w * 2),
        lambda library, w: w[w > 0],
        lambda library, w: float(w[0]),
        lambda library, w: 2 if w.sum() > 9 else 3,
        lambda library, w: sum(w.tolist()),
        lambda library, w: library.fft.fft(w).real,
    ],
)
def test_a_captured_array_that_python_reads_guards_by_its_contents(library, derive):
    w, x = library.asarray([1.0, 2.0, 4.0]), library.asarray([1.0, 2.0, 3.0])
    function = lambda x: x * derive(library, w) + w  # noqa: E731
    fused, traces = counting(function)
    for _ in range(3):
        w += 1
        assert_alike([fused(x), fused(x)], [function(x)] * 2)
    assert len(traces) == 3


def test_old_traces_do_not_hoard_copies_of_a_changing_array():
    w = np.zeros(3 << 20)  # 24 MiB
    fused = rl.fuse(lambda x: x * float(w[0]))
    for _ in range(6):
        w[0] += 1
        assert_alike(fused(X), X * w[0])
    assert len(fused._kept_traces()) == 3


def test_code_from_exec_is_followed():
    scope = {}
    exec("class Rates: value = 1\ndef function(x): return x * Rates.value", scope)
    fused = rl.fuse(scope["function"])
    for scope["Rates"].value in (1, 2, 3):
        assert_alike(fused(X), X * scope["Rates"].value)


def test_captured_arrays_of_dtypes_that_we_lack():
    w = np.array([3 + 4j, 1j, 2])
    fused = rl.fuse(lambda x: x * abs(w))
    for _ in range(2):
        w *= 2
        assert_alike(fused(X), X * abs(w))


@pytest.mark.parametrize("make", [np.zeros, torch.zeros, rl.zeros])
def test_a_write_to_a_captured_array_is_made_on_each_call(make):
    state = types.SimpleNamespace(total=make(2))

    def accumulate(x):
        state.total += x
        return state.total

    fused, traces = counting(accumulate)
    for step in (1, 2, 3):
        assert fused(make(2) + 1) is state.total and state.total.tolist() == [step] * 2
    assert len(traces) == 1


def test_a_write_that_only_numpy_can_make_is_made_once_on_each_call():
    counts = np.zeros(3)

    @rl.fuse
    def function(x):
        np.place(counts, [True, False, True], counts[0] + 1)
        return x * counts + np.sort([3.0, 1.0, 2.0])

    for step in (1, 2, 3):
        assert_alike(function(X), X * [step, 0, step] + [1, 2, 3])


def test_a_captured_array_that_python_reads_may_not_overlap_an_argument_that_is_written():
    w = np.ones(3)

    @rl.fuse
    def function(x):
        x += 1
        return x * np.sort(w)

    function(np.ones(3))
    for x in (w[:], w):
        with pytest.raises((RuntimeError, TypeError), match=r"shares memory|sort"):
            function(x)
    assert w.tolist() == [1, 1, 1]


def scratch_between_uses(x):
    total, w = np.zeros(x.shape), np.array([0.0, 0.0, 0.0])
    for k in range(3):
        w[k] = k + 1
        total += x * w
    return total, w


def half_symbolic(x):
    total, identity = np.zeros_like(x), np.zeros((3, 3))
    np.fill_diagonal(identity, 2)
    total += x * np.linalg.det(identity)
    return total


@pytest.mark.parametrize("function", [scratch_between_uses, half_symbolic])
def test_arrays_made_inside(function):
    assert assert_same_calls(function, (X,), (X + 1,)) == 1


def test_a_constant_result_is_new_on_each_call():
    fused = rl.fuse(lambda: np.array([1.0]))
    fused()[0] = 5
    assert fused().tolist() == [1]


def test_a_returned_view_shares_memory_or_is_refused():
    w = np.ones(3)
    assert np.shares_memory(rl.fuse(lambda: w[1:])(), w)
    with pytest.raises(RuntimeError, match="return a copy"):
        rl.fuse(lambda: w[w.argmax() :])()


def test_assignments_outside_are_made_on_each_call(monkeypatch):
    monkeypatch.setattr(this_module, "COUNT", 0)
    state, table, history, count = Base(), collections.defaultdict(int), [], 0

    @rl.fuse
    def function(x):
        global COUNT
        nonlocal count
        COUNT, count = COUNT + 1, count + 1
        state.shared += 1
        state.size = x.shape[0]
        table["calls"] += 1
        history.append(0)
        return x * (COUNT + count + state.shared + table["calls"] + len(history))

    for step in (1, 2, 3):
        assert_alike(function(X), X * (5 * step + 1))
    assert (COUNT, count, state.shared, table, history) == (3, 3, 4, {"calls": 3}, [0] * 3)
    assert type(state.size) is int


def test_caches_that_fill_on_the_first_call():
    class Model:
        table = None
        squares = functools.cached_property(lambda self: np.arange(3.0) ** 2)

    cached = functools.cache(lambda n: np.arange(n))
    model = Model()

    def function(x):
        if model.table is None:
            model.table = np.zeros(3)
        return x + model.table + cached(3)

    fused, traces = counting(function)
    fused(X), fused(X)
    model.table += 1
    cached(3)[0] = 7
    assert_alike(fused(X), function(X))
    assert len(traces) == 2
    assert_alike(rl.fuse(lambda x: x * model.squares)(X), X * [0, 1, 4])


def test_keeping_a_result_outside_is_refused_and_changes_nothing():
    state = types.SimpleNamespace(average=X, steps=0, log=None)

    def update(x):
        state.steps += 1
        state.average = 0.5 * state.average + x

    def log(x):
        state.log = entries = []
        entries.append(x + 1)

    for function in (update, log):
        with pytest.raises(RuntimeError, match="cannot keep"):
            rl.fuse(function)(X)
    assert state.average is X and (state.steps, state.log) == (0, None)


def draws():
    rng, generator, stream = np.random.default_rng(), torch.Generator(), iter(range(100))
    return [
        *(lambda: random.random(), lambda: np.random.rand(3), lambda: rng.normal(size=3)),
        *(rng.random, lambda: np.random.default_rng().random(), random.Random().random),
        *(lambda: torch.randn(3).numpy(), lambda: torch.empty(3).uniform_().numpy()),
        lambda: torch.rand(3, generator=generator).numpy(),
        lambda: torch.distributions.Normal(0.0, 1.0).sample().item(),
        lambda: float(int.from_bytes(os.urandom(6))),
        *(lambda: time.perf_counter_ns(), lambda: next(stream)),
    ]


@pytest.mark.parametrize("draw", draws())
def test_draws_clocks_and_iterators_are_fresh_on_each_call(draw):
    fused = rl.fuse(lambda x: x + draw())
    assert len({tuple(fused(X)) for _ in range(4)}) == 4


def test_a_seeded_draw_is_the_undecorated_one():
    function = lambda x: x + np.random.rand(*x.shape) + torch.rand(()).item()  # noqa: E731
    results = []
    for call in (rl.fuse(function), function):
        np.random.seed(1), torch.manual_seed(1)
        results.append([call(X), call(X)])
    assert_alike(*results)


@pytest.mark.parametrize("read", [lambda: Made().value, Mode.ONLY.rate, lambda: Pair(1).rate])
def test_methods_that_are_not_followed_are_guarded_by_their_names(read, monkeypatch):
    fused, traces = counting(lambda x: x * read())
    for value in (2, 2, 3, 3, X, X * 2):
        monkeypatch.setattr(this_module, "RATE", value)
        assert_alike(fused(X), X * value)
    assert len(traces) == 4


def classes_with_state():
    """Each gives what reads a number through a class that has no proxy, and what sets it."""
    box = [1]

    class Holder(enum.Enum):
        BOX = box

    class Tagged(enum.Enum):
        ONLY = 1

    class Failure(Exception):
        code = 1

    @dataclasses.dataclass
    class Defaulted:
        value: int = dataclasses.field(default_factory=lambda: box[0])

    class Meta(type):
        def __call__(cls):
            return box[0]

        def __getitem__(cls, key):
            return box[0]

    class Patched:
        def value(self):
            return 1

    class Open(Pair):
        pass

    class Seeded:
        def value(self):
            return torch.initial_seed()

    class Precise:
        def value(self):
            return torch.ones(1).element_size() // 4

    boxed, custom = collections.namedtuple("Boxed", "box", defaults=[box]), Meta("Custom", (), {})
    pair, cached = Open(0), functools.cache(lambda: box[0])
    Tagged.ONLY.tag = pair.tag = 1
    fill = functools.partial(box.__setitem__, 0)
    return {
        "enum's value": (lambda: Holder.BOX.value[0], fill),
        "enum's attribute": (lambda: Tagged.ONLY.tag, lambda n: setattr(Tagged.ONLY, "tag", n)),
        "exception": (lambda: Failure.code, lambda n: setattr(Failure, "code", n)),
        "default factory": (lambda: Defaulted().value, fill),
        "default": (lambda: boxed().box[0], fill),
        "metaclass's call": (lambda: custom(), fill),
        "metaclass's item": (lambda: custom[0], fill),
        "method": (lambda: Patched().value(), lambda n: setattr(Patched, "value", lambda _: n)),
        "tuple's attribute": (lambda: pair.tag, lambda n: setattr(pair, "tag", n)),
        "behind a cache": (lambda: cached.__wrapped__(), fill),
        "cleared cache": (lambda: cached.cache_clear() or cached(), fill),
        "seed": (lambda: Seeded().value(), torch.manual_seed),
        "dtype in a method": (lambda: Precise().value(), set_default_width),
        "dtype in a class": (lambda: torch.finfo().bits // 32, set_default_width),
    }


def set_default_width(words):
    torch.set_default_dtype(torch.float32 if words == 1 else torch.float64)


@pytest.mark.parametrize("name", classes_with_state())
def test_state_behind_a_class_is_followed(name):
    read, write = classes_with_state()[name]
    fused, seen = rl.fuse(read), []
    for value in (1, 2, 1):
        write(value)
        seen.append(fused())
    assert seen == [1, 2, 1]


def test_settings_files_and_levels_are_followed(tmp_path, caplog):
    path, logger = tmp_path / "numbers", logging.getLogger(__name__)
    readers = [
        lambda: float(np.memmap(path, np.float64, "r")[0]),
        lambda: torch.from_file(str(path), size=1, dtype=torch.float64).item(),
        lambda: torch.are_deterministic_algorithms_enabled(),
        lambda: float(decimal.Decimal(1) / 3),
        lambda: logger.isEnabledFor(logging.DEBUG),
    ]
    fused = [*map(rl.fuse, readers)]
    for step in (0, 1, 0):
        (X + step).tofile(path)
        torch.use_deterministic_algorithms(bool(step))
        caplog.set_level(logging.DEBUG if step else logging.INFO, __name__)
        with decimal.localcontext(prec=2 + step):
            assert [it() for it in fused] == [it() for it in readers]


def test_writes_that_no_stand_in_sees_are_made_on_each_call(monkeypatch):
    class Marker:
        def __init__(self):
            global COUNT
            COUNT = 1

    class Watched:
        def __setattr__(self, name, value):
            vars(self).update({name: value}, writes=vars(self).get("writes", 0) + 1)

    watched = Watched()
    mark, assign = rl.fuse(lambda: Marker() and None), rl.fuse(lambda: setattr(watched, "a", 1))
    switch = rl.fuse(lambda mode: torch.set_grad_enabled(mode) and None)
    for step, mode in enumerate((True, True, False, False)):
        monkeypatch.setattr(this_module, "COUNT", 0)
        with torch.set_grad_enabled(step % 2 == 0):
            mark(), assign(), switch(mode)
            assert (COUNT, watched.writes, torch.is_grad_enabled()) == (1, step + 1, mode)


@pytest.mark.parametrize("read", [lambda: Made().value, lambda: globals()["RATE"]])
def test_an_assignment_that_other_code_would_miss_is_refused(read):
    def function():
        global RATE
        RATE += 1
        return read()

    with pytest.raises(RuntimeError, match="cannot assign to RATE"):
        rl.fuse(function)()
    assert RATE == 1


def test_iterators_and_views_of_a_container_see_its_changes():
    def function(items, table):
        values, seen = table.values(), []
        for item in items:
            if not seen:
                items[1] += 1
                items.append(7)
            seen.append(item)
        table["a"] += 1
        table.update(b=5)
        return seen, list(values)

    assert rl.fuse(function)([1, 2], {"a": 1}) == function([1, 2], {"a": 1})


@pytest.mark.parametrize(
    "change",
    [
        lambda items: heapq.heappush(items, 0),
        lambda items: bisect.insort(items, 0),
        lambda items: operator.setitem(items, 0, 5),
        lambda items: operator.getitem([items], 0).append(0),
    ],
)
def test_a_librarys_change_to_a_list_is_not_lost(change):
    with pytest.raises(RuntimeError, match=r"list cannot be changed through \w+ .*line \d+"):
        rl.fuse(change)([1, 2])


def test_an_attribute_that_a_function_gains_is_followed():
    def helper():
        return getattr(helper, "scale", 1)

    fused = rl.fuse(helper)
    assert fused() == 1
    helper.scale = 3
    assert fused() == 3


def test_dir_lists_the_real_attributes():
    state = types.SimpleNamespace(a=1)
    fused = rl.fuse(lambda: [name for name in dir(state) if not name.startswith("_")])
    assert fused() == ["a"]
    state.b = 2
    assert fused() == ["a", "b"]


def test_what_cannot_be_followed_runs_on_each_call_and_the_warning_says_why():
    recent = collections.deque()
    fused = rl.fuse(lambda x: x * recent[-1])
    with pytest.warns(RuntimeWarning, match="uses a deque"):
        for step in range(40):
            recent.append(step)
            assert_alike(fused(X), X * step)


def into_a_real_array(w):
    real = np.array([0.0])
    real[0] = w[0]
    return real


@pytest.mark.parametrize(
    "read", [lambda w: memoryview(w)[0], into_a_real_array, lambda w: len(str(w))]
)
def test_compiled_code_gets_the_real_captured_array(read):
    w = np.ones(1)
    fused = rl.fuse(lambda x: x * read(w))
    for _ in range(3):
        w *= 10
        assert_alike(fused(X), X * read(w))


def test_a_captured_dataclass_works_with_its_library():
    holder = [None]
    fused = rl.fuse(lambda: (dataclasses.asdict(holder[0]), holder[0] == Record(2)))
    for value in (1, 2, 3):
        holder[0] = Record(value)
        assert fused() == ({"value": value}, value == 2)


def test_a_dataclass_with_methods_compares_with_one_made_inside():
    @dataclasses.dataclass
    class Scaled:
        factor: int

        def of(self, x):
            return x * X * self.factor

    captured = Scaled(2)
    assert rl.fuse(lambda: (captured == Scaled(2), Scaled(3) == captured))() == (True, False)


def test_attributes_hung_on_a_tensor():
    w = torch.ones(1)
    fused = rl.fuse(lambda x: x * getattr(w, "scale", 1) * getattr(x, "scale", 1))
    assert fused(torch.ones(1)).item() == 1
    for w.scale in (2, 3, 4):
        assert (fused(torch.ones(1)).item(), fused(w).item()) == (w.scale, w.scale**2)


def test_a_private_attribute_is_not_set_on_the_placeholder_alone():
    with pytest.raises(AttributeError, match="assignment to _seen"):
        rl.fuse(lambda x: setattr(x, "_seen", True))(torch.ones(1))


def test_what_surrounds_a_captured_array_that_python_reads_is_followed():
    whole, tensor = np.ones(3), torch.ones(3)
    parts = [whole[:1], tensor[:1], torch.ones(1)]
    parts[2].scale = 1
    functions = [
        lambda: float(parts[0].base[2]),
        lambda: parts[0].flags.writeable,
        lambda: np.shares_memory(parts[0], whole),
        lambda: float(parts[1]._base[2]),
        lambda: float(parts[2]) * parts[2].scale,
    ]
    fused = [*map(rl.fuse, functions)]
    assert [it() for it in fused] == [1, True, True, 1, 1]
    whole[2] = tensor[2] = parts[2].scale = 5
    parts[0].flags.writeable = False
    assert [it() for it in fused] == [5, False, True, 5, 5]
    parts[0] = whole.copy()[:1]
    parts[0].flags.writeable = False
    assert fused[2]() is False


def test_reports_are_made_once_for_each_trace(capsys):
    log, logger = [], logging.getLogger(__name__)

    def function(x):
        print("traced")
        logger.debug("traced")
        log.append("traced")
        return -x

    fused = rl.fuse(function)
    fused(X), fused(X)
    assert capsys.readouterr().out.split() == log == ["traced"]


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList([torch.nn.LayerNorm(4), torch.nn.Dropout(1.0)])
        self.register_buffer("shift", torch.ones(4))

    @torch.no_grad()
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x + self.shift


def test_a_module_is_followed_through_all_its_changes():
    block, x = Block(), torch.randn(2, 4)
    fused, norm = rl.fuse(block), block.layers[0]
    for change in (
        block.eval,
        lambda: setattr(norm.weight, "data", torch.full((4,), 3.0)),
        lambda: setattr(norm, "bias", torch.nn.Parameter(torch.ones(4))),
        lambda: block.load_state_dict(Block().state_dict()),
        lambda: block.share_memory().shift.add_(1),
        lambda: setattr(norm, "eps", 0.5),
        lambda: block.layers.append(torch.nn.ReLU()),
        lambda: norm.register_forward_hook(lambda module, args, result: -result),
        block.double,
        block.train,
    ):
        fused(x.to(block.shift.dtype)), change()
        x = x.to(block.shift.dtype)
        torch.testing.assert_close(fused(x), block(x))


def save_and_load(module):
    torch.save(module, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, save_and_load, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_the_fused_parts_of_a_modules_copy_belong_to_the_copy(duplicate):
    block, x = Block().eval(), torch.randn(2, 4)
    block.forward, block.norm = rl.fuse(block.forward), rl.fuse(block.layers[0])
    block.requires_grad_(False)
    before = block(x), block.norm(x)
    twin = duplicate(block)
    twin.layers[0].bias += 5
    torch.testing.assert_close((twin(x) - 5, twin.norm(x) - 5), before)
    assert_alike((block(x), block.norm(x)), before)


def test_names_that_only_resemble_a_hazard_need_no_new_trace():
    grid, table, act = np.linspace(1, 2, 3), torch.ones(3), torch.nn.ReLU()
    config = types.SimpleNamespace(base=2)

    def function(x, t):
        scale = 2 if isinstance(x, np.memmap | torch.Generator) else config.base
        return x * np.sort(grid) * scale, act(t) * table.argsort(0)

    assert assert_same_calls(function, (X, table * 2), (X * 2, table * 3)) == 1


@pytest.mark.parametrize("source", range(7))
def test_a_trace_that_begins_again_repeats_no_draw(source):
    def run(decorate):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        ours, theirs = np.random.default_rng(1), torch.Generator().manual_seed(1)
        draw = [
            *(lambda: random.random(), lambda: np.random.rand(), lambda: torch.rand(()).item()),
            *(lambda: ours.random(), lambda: torch.rand((), generator=theirs).item()),
            lambda: float(decimal.Decimal(2)),
            lambda: torch.tensor(0.0).uniform_().item(),
        ][source]
        function = decorate(lambda x: draw() * x * np.sort(X))
        return [function(X * 2), function(X * 2), draw()]

    assert_alike(run(rl.fuse), run(lambda function: function))


def test_a_trace_that_cannot_begin_again_says_why():
    stream = iter(range(9))
    with pytest.raises(TypeError, match="cannot be run again, since it uses a range_iterator"):
        rl.fuse(lambda x: next(stream) * x * np.sort(X))(X * 2)


def test_a_set_keeps_its_order():
    levels = {10, 20, 30, 40, 50}
    assert_same_calls(lambda: (list(levels), functools.reduce(operator.sub, levels)), ())


@pytest.mark.parametrize("function", [lambda x: x * np.sort(X), lambda x: x + X[:2], np.sort])
def test_failed_attempts_keep_no_argument_alive(function):
    fused, x = rl.fuse(function), np.ones(3)
    reference = weakref.ref(x)
    gc.disable()
    try:
        with contextlib.suppress(TypeError, ValueError):
            fused(x)
        del x
        assert reference() is None
    finally:
        gc.enable()


def test_a_pickle_keeps_what_only_guards_or_the_captured_array_know():
    gives_captured = rl.fuse(lambda x: (x * X, X))
    compares = rl.fuse(lambda x, limit: x if limit is np.inf else x / limit)
    gives_captured(X * 2), compares(X, 2.0)
    gives_captured, compares = pickle.loads(pickle.dumps((gives_captured, compares)))
    assert_alike([gives_captured(X * 2), compares(X, np.inf)], [(X * 2 * X, X), X])


def test_an_enum_of_records_or_lists_needs_one_trace():
    class Preset(enum.Enum):
        RECORD = Record(2)
        LIST = [3]  # noqa: RUF012

    function = lambda x: x * Preset.RECORD.value.value * Preset.LIST.value[0] * np.sort(X)  # noqa: E731
    assert assert_same_calls(function, (X * 2,), (X * 3,)) == 1


def test_a_trace_that_begins_again_repeats_no_unseen_change():
    class Counter:
        made = 0

        def __init__(self):
            Counter.made += 1

    with pytest.raises(RuntimeError, match="has changed something outside"):
        rl.fuse(lambda x: Counter() and x * np.sort(X))(X * 2)
    assert Counter.made == 1
