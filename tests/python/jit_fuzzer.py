"""Random NumPy programs, each run under `jit` and as it is. Nothing that they can see may differ.

    python tests/python/jit_fuzzer.py FIRST_SEED COUNT

A program mixes deferred and plain arrays, views, writes, escapes and exceptions. Its arithmetic is
exact, so values are compared with no tolerance. Each statement is tried as it is drawn, so that
most of them fit the shapes at hand.
"""

import random
import re
import string
import sys
import types
import warnings
import zlib

import numpy as np

import ridgeline as rl

# Arrays of the first side are just large enough to be deferred, without their borders too. With the
# second, kernels are split to save memory. NumPy then also reuses temporaries, which changes the
# order of a result whose operands' orders differ, so those programs turn no array over.
SIDE, LARGE_SIDE = 132, 264
TURNING = re.compile(r"\.T\b|swapaxes|einsum|\[:, order")
DTYPES = ["f8", "f8", "f4", "i8", "i4", "u1"]

# In these, $a is a variable, $b another or an expression, $p a plain array that outlives the call,
# and $k a number. Further letters come from PIECES. A name is the same throughout its template.
EXPRESSIONS = """
$a + $b; $a - $b; $a * $b; $b * $k; $k - $b; $a * $k + $b; -$b; abs($b); $a / (abs($b) + 1.0)
$a + $p; $p * $a; $a > $b; ($a > $k) & ($b < 3); np.where($a > $k, $a, $b); np.maximum($a, $b)
np.clip($b, -2, 5); $a % 5; np.sign($b); np.square($a); $a.astype($dtype); $a.copy(); +$a
np.float32(2) * $a; $a[0] + $b; $a[:, :1] * $b; $a.T + $b; $a[::-1] - $b; np.roll($a, $k0, $axis)
np.zeros($a.shape); np.ones_like($a); np.full($a.shape, $k); np.arange($a.shape[-1]) + $b
$a - $a.max(); $a - $b.min($axis, keepdims=True); ($a > $k).sum($axis) * $b
np.maximum.accumulate($a, $axis); $a.argmax($axis) + $b; np.concatenate([$a[:9], $b[9:]])
np.stack([$a, $b])[$axis]; np.pad($a[1:-1, 1:-1], 1); np.diff($a, prepend=0); $a[order]
$a[:, order]; np.take($a, order, $axis); $a.ravel()[($b > $k).astype(int)]; np.sort($b, $axis)
($a > 0)[:, :4] @ ($b > 0)[:4]; $a + len($a[$a > $k]); ($a * 1j).imag; np.array([$a, $b])[1]
np.array($a); followed($a, $b); jitted($a, $b); library.double($a); sum([$a, $b])
(lambda: $a * 2)(); [it + 1 for it in ($a, $b)][$axis]; sum(it * 2 for it in ($a, $b))
np.add($a, $b, dtype="f8"); divmod($a, 3)[$axis]; np.multiply.outer($a[0], $b[1]); box.scaled * $a
np.tril($b); np.select([$a > $k], [$b], 1); np.meshgrid($a[0], $b[0])[$axis]; pair[$axis] + $a
$a + float($a[1, 2]); ($a > $k).cumsum($axis); np.tile($a[0], (side, 1))
np.roll($a, 1, 0) - np.roll($b, -1, 1); np.minimum.accumulate($b, $axis)[::-1] + $a; $b[:2].prod(0)
"""
VIEWS = """
$a; $a[$part]; $a.T; $a[::-1]; $a[:, ::-1]; $a[...]; $a.ravel(); $a.reshape(-1).reshape($a.shape)
$a.reshape(side, -1); $a[None][0]; $a.real; $a.view(); $a.view(f"u{$a.itemsize}"); np.asarray($a)
np.ascontiguousarray($a); np.flip($a); np.swapaxes($a, 0, 1); np.broadcast_to($a[0], $a.shape)
$a.diagonal(); np.split($a, 2)[1]; np.asarray(memoryview($a)); $p; $p[$part]; library.same($a)
$a.astype($a.dtype, copy=False); np.atleast_2d($a); next(iter($a)); kept[-1]
np.einsum("ij->ji", $a)
"""
WRITES = """
$a += $b; $a -= $k; $a *= $b; $a[...] = $b; $a[$part] = $k; $a[$part] = $b[$part]; $a[$part] += 1
$a[1:] = $a[:-1]; $a[:-1] += $a[1:]; $a[...] = $a.T; $a[1:-1] += $a[2:] - $a[:-2]; $a[$b > $k] = 2
$a[$a > $k] *= 2; $a[order] = $b; $a[3, 4] = $k; $a[0] = $b[-1]; $a.fill($k); $a.sort()
np.add($a, $b, out=$a); np.negative($b, out=$a, where=$a > $k); np.copyto($a, $b, "unsafe")
np.add.at($a, order // 2, 1); np.maximum($a, $b, out=$p); np.putmask($a, $b > $k, 3); $p[...] = $b
$p += $a; $p[$part] = $k; np.fill_diagonal($a, $k); library.bump($a); library.bump_held(); bump($a)
$a.flags.writeable = False; order[:] = order[::-1].copy(); np.cumsum($b > 0, $axis, out=$a)
$a.flat[7] = 1; followed(*[$a, $b]).fill(1); $a[$b[:, 0] > $k] = 0; $a[:, 0] = $a[:, 1]
"""
ESCAPES = """
kept.append($b); box.array = $a; pair[$axis] = $a; library.hold($a); pair = [$a, $b]
seen.append(library.digest($a)); seen.append(library.digest_held()); seen.append(library.digest($p))
seen.append(($a.shape, $a.dtype, $a.flags.writeable, len($a))); seen.append(type($a) is np.ndarray)
seen.append(np.may_share_memory($a, $b)); seen.append(isinstance($b, np.ndarray))
seen.append($a is $b); seen.append($a[2, 3]); seen.append(($b > $k).any())
seen.append($a[1, :3].tolist()); seen.append(($b > $k).sum()); seen.append(np.shape($b))
"""
FAILURES = """
raise KeyError(1); $a[order + 9]; $a[order + 9] = 1; $a + $b[:5, :7]; $a += 0.5; $a.reshape(7, -1)
bool($b); $a.max(5); $a[500]; $a.missing; $a + "text"; np.add.at($a, order * 2, 1); $a + 2**70
with np.errstate(all="raise"): seen.append(1 / $a); $a.astype(int) ** ($b.astype(int) - 1)
"""
PIECES = {
    "k": ["2", "-1", "3", "0", "0.5", "gain"],
    "k0": ["1", "-3"],
    "p": ["shared", "box.array", "table['x']"],
    "axis": ["0", "1"],
    "dtype": ["'f8'", "np.float32", "float", "bool"],
    "part": ["1:-1, 1:-1", "1:", ":, :-1", "::2", ":, 5", "2:, ::-1"],
}

HELPERS = """
class Box:
    @property
    def scaled(self):
        return self.array * 2

def followed(a, b):
    return a * 2 - b

def bump(a):
    a[1:] += 1

jitted = decorate(lambda a, b: a + b * 3)
"""
# Its file name makes `jit` take it for a library's code, which is not watched.
LIBRARY = compile(
    """
def double(a): return np.asarray(a) * 2
def same(a): return np.asanyarray(a)
def bump(a): a[::2] += 1
def hold(a): held[0] = a
def bump_held(): bump(held[0])
def digest(a): return crc32(np.nan_to_num(np.array(a, float, order="C") + 0))
def digest_held(): return digest(held[0])
""",
    "<frozen library>",
    "exec",
)
HELPERS = compile(HELPERS, "<helpers>", "exec")
NOISE = np.random.default_rng(0).integers(-4, 9, (8, LARGE_SIDE, LARGE_SIDE))


def templates(text):
    return [
        string.Template(it.strip()) for line in text.strip().splitlines() for it in line.split(";")
    ]


EXPRESSIONS, VIEWS, WRITES, ESCAPES, FAILURES = map(
    templates, (EXPRESSIONS, VIEWS, WRITES, ESCAPES, FAILURES)
)


def world(seed, decorate):
    """The globals of a program, and its arguments. Some of them may share memory."""
    rng = random.Random(seed)
    usual, side = rng.choice(DTYPES), rng.choice([SIDE] * 4 + [LARGE_SIDE])

    def array():
        dtype = usual if rng.random() < 0.8 else rng.choice(DTYPES)
        return rng.choice(NOISE)[:side, :side].astype(
            dtype, rng.choice("CCCF" if side == SIDE else "C")
        )

    def maybe_view_of(other):
        views = [other, other[::-1], other.T if side == SIDE else other]
        return rng.choice(views) if rng.random() < 0.08 else array()

    library = types.ModuleType("library")
    x = array()
    vars(library).update(np=np, crc32=zlib.crc32, held=[maybe_view_of(x)])
    exec(LIBRARY, vars(library))
    names = {"__name__": "program", "np": np, "library": library, "decorate": decorate}
    exec(HELPERS, names)
    names |= {"shared": maybe_view_of(x), "table": {"x": maybe_view_of(x)}, "box": names["Box"]()}
    names["box"].array = maybe_view_of(x)
    names |= {"kept": [array()], "seen": [], "order": np.arange(side) * 5 % side, "side": side}
    return names, {"x": x, "y": maybe_view_of(x), "gain": rng.choice([2, 1.5])}


class Writer:
    """Draws one program."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        names, arguments = world(seed, lambda function: function)
        self.scope = names | arguments | {"pair": [arguments["x"]] * 2}
        self.variables = ["x", "y"]
        self.lines = ["pair = [x, x]"] * (self.rng.random() < 0.9)

    def fill(self, choices, depth=0):
        template, rng = self.rng.choice(choices), self.rng
        if self.scope["side"] == LARGE_SIDE and TURNING.search(template.template):
            return self.fill(choices, depth)
        parts = {name: rng.choice(options) for name, options in PIECES.items()}
        parts["a"], parts["b"] = (
            rng.choice(self.variables[-4:] * 2 + self.variables) for _ in "ab"
        )
        if "$b" in template.template and depth < 2 and rng.random() < 0.4:
            parts["b"] = f"({self.fill(EXPRESSIONS, depth + 1)})"
        return template.substitute(parts)

    def works(self, line):
        try:
            exec(line, self.scope)
        except Exception:
            return False
        return True

    def assignment(self, choices):
        value = self.fill(choices)
        if not self.works(f"new = {value}"):
            return None
        new = self.scope.pop("new")
        if not isinstance(new, np.ndarray) or new.size > 5 * self.scope["side"] ** 2:
            return None
        name = self.rng.choice(self.variables + [f"v{len(self.variables)}"] * 4)
        self.variables += [name] * (name not in self.variables)
        self.scope[name] = new
        return f"{name} = {value}"

    def statement(self):
        kind = self.rng.choices([EXPRESSIONS, VIEWS, WRITES, ESCAPES, FAILURES], [8, 3, 6, 3, 1])[0]
        if kind is EXPRESSIONS or kind is VIEWS:
            line = self.assignment(kind)
            return [line] if line else []
        line = self.fill(kind)
        if self.works(line) or self.rng.random() < 0.05:
            return [line]
        return ["try:", f"    {line}", "except Exception as error:", "    seen.append(repr(error))"]

    def source(self):
        rng = self.rng
        for _ in range(rng.randint(2, 7)):
            if rng.random() < 0.85:
                self.lines += self.statement()
                continue
            heads = ["for _ in range(3):", f"if ({rng.choice(self.variables)} > 2).any():"]
            if body := self.statement() + self.statement():
                self.lines += [rng.choice(heads), *(f"    {it}" for it in body)]
        returned = rng.sample(self.variables, rng.randint(0, min(3, len(self.variables))))
        lines = [*self.lines, f"return [{', '.join(returned)}]"]
        # `+=` assigns the name, which would make it a local.
        return "def program(x, y, gain):\n    global shared\n" + "".join(
            f"    {it}\n" for it in lines
        )


def outcome(source, seed, decorate):
    """Everything that the program returns, raises or can reach."""
    names, arguments = world(seed, decorate)
    exec(compile(source, "<program>", "exec"), names)
    try:
        result = decorate(names["program"])(*arguments.values())
    except Exception as error:
        result = [repr(error)]
    reached = names["shared"], names["table"]["x"], names["box"].array, *names["library"].held
    return [*result, *arguments.values(), *reached, names["order"], *names["kept"], *names["seen"]]


def _layout(array):
    strides = [step for step, size in zip(array.strides, array.shape, strict=True) if size > 1]
    return array.dtype, array.shape, strides, array.flags.writeable


def difference(ours, theirs):
    if [*map(type, ours)] != [*map(type, theirs)]:
        return f"the types differ: {[*map(type, ours)]} for {[*map(type, theirs)]}, {ours[0]!s:.99}"
    for place, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        if not isinstance(b, np.ndarray):
            if a != b and repr(a) != repr(b):
                return f"item {place} is {a!r}, not {b!r}"
        elif _layout(a) != _layout(b):
            return f"item {place} has the layout {_layout(a)}, not {_layout(b)}"
        elif not (np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True)):
            return f"item {place} has other values"
    arrays = [[it for it in items if isinstance(it, np.ndarray)] for items in (ours, theirs)]
    sharing = [[np.may_share_memory(a, b) for a in it for b in it] for it in arrays]
    return "other arrays share memory" if sharing[0] != sharing[1] else None


def check(seed, decorate=rl.jit):
    """None, or what differs together with the program."""
    with warnings.catch_warnings(action="ignore"):
        source = Writer(seed).source()
        theirs = outcome(source, seed, lambda function: function)
        fault = difference(outcome(source, seed, decorate), theirs)
    return fault and f"seed {seed}: {fault}\n{source}"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    faults = 0
    for fault in filter(None, map(check, range(first, first + count))):
        faults += 1
        print(fault, flush=True)
    print(f"{faults} of {count} programs differ")
    sys.exit(faults > 0)
