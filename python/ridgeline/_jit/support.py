"""What the compiled half of `jit` must know about NumPy and about Python code."""

import builtins
import dis
import math
import operator
import site
import sys
import sysconfig
import types
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ridgeline._jit.translation import Translation as Translation
from ridgeline._tracing import bytecode


def _members(owner: Any, names: str) -> list[Any]:
    return [getattr(owner, name) for name in names.split() if hasattr(owner, name)]


def _public(owner: Any) -> list[Any]:
    return [getattr(owner, name) for name in dir(owner) if not name.startswith("_")]


# Those with no `out`, which NumPy would take for an ndarray without asking.
_DRAWS = """
    beta binomial chisquare exponential gamma geometric gumbel integers laplace logistic lognormal
    normal poisson rand randint randn rayleigh standard_t triangular uniform vonmises weibull"""

# These callables may run while arrays are stand-ins. Each reaches an array only through its
# arguments, and does with a stand-in what it does with an ndarray. The modules hold no array.
HARMLESS: list[Any] = [
    *(math, np, np.fft, np.linalg, np.random, operator),
    *_members(builtins, "abs all any bool callable dict divmod enumerate float hasattr int"),
    *_members(builtins, "isinstance issubclass iter len list pow range reversed round"),
    *_members(builtins, "set slice str sum tuple zip"),
    *_public(math),
    *_members(operator, "add sub mul truediv neg index lt le gt ge eq ne"),
    *_members(list, "append extend insert pop copy clear reverse"),
    *_members(dict, "get items keys values pop setdefault update copy"),
    *_members(str, "endswith join lower split startswith strip upper"),
    *set(np.sctypeDict.values()) - {np.object_, np.void},
    *_members(np, "errstate isdtype isscalar issubdtype promote_types"),
    *_members(np, "broadcast_shapes ndindex"),
    *_members(np.errstate, "__enter__ __exit__"),
    *_members(np.ufunc, "accumulate at outer reduce reduceat"),
    *_members(np.ndarray, "astype copy flatten item ravel reshape squeeze swapaxes tolist"),
    *_members(np.ndarray, "transpose all any max mean min prod std sum var"),
    *_members(np.generic, "astype item"),
    *_members(np.lib.array_utils, "normalize_axis_index normalize_axis_tuple"),
]
# So are the objects of these types, which hand a stand-in to its own protocols.
HARMLESS_TYPES = [np.ufunc, type(np.concatenate)]
# So are these, unless their first argument is a stand-in or holds one. Most of them allocate.
CONVERSIONS: list[Any] = [
    *_members(builtins, "max min sorted"),
    *_members(np, "dtype finfo iinfo"),
    *_members(np, "array asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray"),
    *_members(np, "arange empty eye full identity indices ones tri zeros"),
    *_members(np, "bartlett blackman hamming hanning kaiser"),
    *_members(np.fft, "fftfreq rfftfreq"),
    *_members(np.random.Generator, _DRAWS),
    *_members(np.random.RandomState, _DRAWS + " random random_sample standard_normal"),
]
# These read no element of their first argument.
LAYOUT_FUNCTIONS = _members(np, "empty_like iscomplexobj isrealobj ndim result_type shape size")
# These write to no argument, if they get at most two by position and no keyword but `axis`.
READING_FUNCTIONS = [
    *_members(np, "convolve correlate corrcoef cov dot inner kron tensordot vdot"),
    *_members(np, "argsort bincount digitize flatnonzero histogram isin nonzero searchsorted"),
    *_members(np, "median percentile quantile sort unique"),
    *_members(np.fft, "fft fft2 fftn ifft ifft2 ifftn irfft irfft2 irfftn rfft rfft2 rfftn"),
    *_members(np.linalg, "cholesky det eigh inv lstsq qr solve svd"),
]

# The context variable that `np.errstate` and `np.seterr` set.
ERROR_STATE = np._core._ufunc_config._extobj_contextvar  # type: ignore[attr-defined]


def raises_for_floats() -> bool:
    """Whether an overflow or a mean of no numbers, say, could now do more than show a warning."""
    if not {"ignore", "warn"}.issuperset(np.geterr().values()):
        return True
    for action, message, category, module, line in warnings.filters:
        if not issubclass(RuntimeWarning, category):
            continue
        if action == "error":
            return True
        if message is None and module is None and line == 0:
            break
    return False


# Where the standard library and the installed packages are.
_LIBRARY_FOLDERS = (
    "<frozen ",
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
# With these a function can tell an argument from a view of it.
_IDENTITY_NAMES = {"id", "base", "owndata", "OWNDATA", "resize", "setflags", "weakref"}


class CodeFacts(NamedTuple):
    """The names are interned, so that they compare by address."""

    # Whether its calls are watched. Otherwise all arrays are made plain before it runs, since a
    # library's lines are many, and its work on arrays is mostly in compiled code.
    is_followed: bool
    asks_for_identity: bool = False
    hides_attributes: bool = False  # whether it reads some that it does not name
    codes: tuple[types.CodeType, ...] = ()  # its own, and those of the functions that it defines
    globals: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()  # that it imports


def _package_of(function: types.FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _names(instructions: Iterable[dis.Instruction], *opnames: str) -> tuple[str, ...]:
    return tuple({sys.intern(it.argval) for it in instructions if it.opname in opnames})


def describe(function: types.FunctionType, jitted: types.FunctionType) -> CodeFacts:
    """The facts about a function that the function `jitted` calls, or is."""
    code = function.__code__
    own_packages = _package_of(jitted), str(jitted.__module__).partition(".")[0]
    if code.co_filename.startswith(_LIBRARY_FOLDERS) and _package_of(function) not in own_packages:
        return CodeFacts(is_followed=False)
    codes = tuple(bytecode.with_inner(code))
    instructions = [it for inner in codes for it in dis.get_instructions(inner)]
    global_names = _names(instructions, "LOAD_GLOBAL", "LOAD_NAME")
    attributes = _names(instructions, "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
    modules = _names(instructions, "IMPORT_NAME")
    sets_flags = "writeable" in _names(instructions, "STORE_ATTR")
    asks_for_identity = sets_flags or not _IDENTITY_NAMES.isdisjoint(global_names + attributes)
    hides_attributes = bytecode.has_instruction(code, "MATCH_CLASS")
    return CodeFacts(
        True, asks_for_identity, hides_attributes, codes, global_names, attributes, modules
    )
