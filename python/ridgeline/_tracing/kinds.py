"""Which of Python's objects cannot change, which can be followed, and whose code can be trusted."""

import enum
import functools
import re
import sys
import types
from typing import Any

from ridgeline import _C

# The packages whose functions depend only on their arguments, with the exceptions listed below.
LIBRARIES = {
    *("ridgeline", "numpy", "torch", "scipy", "ml_dtypes"),
    *("builtins", "math", "cmath", "operator", "itertools", "functools", "collections", "copy"),
    *("numbers", "fractions", "statistics", "bisect", "heapq", "string", "re"),
    *("typing", "types", "abc", "enum", "dataclasses", "contextlib", "struct"),
}
# The parts of NumPy and SciPy that may draw random numbers.
DRAWING_PARTS = (
    *("numpy.random", "scipy.stats", "scipy.sparse", "scipy.optimize", "scipy.cluster"),
    "scipy.spatial",
)
# The parts of LIBRARIES that draw random numbers, or reach files or other processes.
IMPURE_PARTS = (
    *DRAWING_PARTS,
    *("scipy.io", "scipy.datasets", "ridgeline.cuda", "ridgeline.lab"),
    *("torch.random", "torch.cuda", "torch.nn.init", "torch.distributed", "torch.serialization"),
    *("torch.quasirandom", "torch.hub", "torch.utils.data"),
)
ARRAY_LIBRARIES = ("ridgeline", "numpy", "torch", "scipy")
# The array libraries' functions that draw random numbers.
DRAWING_NAMES = re.compile(r"rand(n|int|perm)?(_like)?|normal|bernoulli|multinomial|poisson")
# The methods of real tensors that draw from PyTorch's global generator, with no stand-in to see it.
DRAWING_METHODS = {
    *("uniform_", "normal_", "log_normal_", "random_", "exponential_", "geometric_", "cauchy_"),
    *("bernoulli", "bernoulli_", "multinomial", "sample", "rsample"),
}
# The array libraries' functions and classes that draw, change a setting, or use a file or a clock.
IMPURE_NAMES = re.compile(
    rf"{DRAWING_NAMES.pattern}|(manual_)?seed|_?set_.*|seterr"
    r"|load(txt)?|save(z|z_compressed|txt)?|genfromtxt|from_?file|fromregex"
    r"|Generator|(open_)?memmap|DataSource|datetime64"
)
# The array libraries' functions that report a setting.
SETTING_NAMES = re.compile(r"_?(is|are|get)_.*|geterr")
# A restarted trace may call these again, once NumPy's and PyTorch's global generators are rewound.
REPEATABLE_PARTS = (*DRAWING_PARTS, "decimal", "datetime", "time")
# The modules that only write messages, so that no result depends on them.
REPORTERS = {"logging", "warnings", "pprint"}

# By the name of the class, so that no library is imported only to recognise it.
CONSTANT_CLASSES = {
    *("NoneType", "bool", "int", "float", "complex", "str", "bytes", "range", "ellipsis"),
    *("NotImplementedType", "fractions.Fraction", "re.Pattern"),
    *("datetime.timedelta", "datetime.date", "datetime.datetime", "types.UnionType"),
    *("torch.dtype", "torch.device", "torch.layout", "torch.memory_format", "torch.finfo"),
    *("torch.iinfo", "numpy.finfo", "numpy.iinfo"),
}
COMPILED_FUNCTION_CLASSES = {
    *("builtin_function_or_method", "builtin_method", "method", "method-wrapper"),
    *("method_descriptor", "wrapper_descriptor", "cython_function_or_method", "nb_func"),
    *("ufunc", "_ArrayFunctionDispatcher", "Method"),
}


class Home(enum.Enum):
    """Where a function or a class comes from."""

    USER = enum.auto()  # Its Python code is followed. Any other package's counts too.
    LIBRARY = enum.auto()
    REPORTER = enum.auto()
    OPAQUE = enum.auto()  # It may depend on, or change, what no guard can see.


def _is_within(module: str, packages: tuple[str, ...]) -> bool:
    return any(module == it or module.startswith(f"{it}.") for it in packages)


@functools.lru_cache
def home_of_module(name: str) -> Home:
    package = name.partition(".")[0].lstrip("_")
    if _is_within(name, IMPURE_PARTS):
        return Home.OPAQUE
    if package in LIBRARIES:
        return Home.LIBRARY
    if package in REPORTERS:
        return Home.REPORTER
    return Home.OPAQUE if name.partition(".")[0] in sys.stdlib_module_names else Home.USER


def module_of(definition: Any) -> str:
    """The name of the module that a function or a class comes from."""
    owner = getattr(definition, "__objclass__", definition)
    receiver = getattr(definition, "__self__", None)
    fallback = receiver if isinstance(receiver, type) else type(definition)
    return getattr(owner, "__module__", None) or fallback.__module__


def home_of(definition: Any) -> Home:
    module = module_of(definition)
    if isinstance(definition, types.FunctionType):
        # `functools.wraps` copies the module's name, in either direction, and `exec` may give none.
        names = definition.__module__, definition.__globals__.get("__name__", module)
        if any(not name or home_of_module(name) is Home.USER for name in names):
            return Home.USER
    elif isinstance(definition, type):
        if module == "builtins" and definition is not object and is_python_class(definition):
            return Home.USER  # It was made by `exec`.
    elif home_of_module(module) is Home.USER:
        return Home.OPAQUE  # It is compiled.
    return home_of_module(module)


def _is_array_librarys(definition: Any, names: re.Pattern[str]) -> bool:
    """Whether it is an array library's, and has one of these names."""
    is_of_arrays = module_of(definition).partition(".")[0] in ARRAY_LIBRARIES
    return is_of_arrays and bool(names.fullmatch(getattr(definition, "__name__", "")))


def home_of_call(function: Any) -> Home:
    """As `home_of`, but it knows the few functions of the array libraries that are impure."""
    return Home.OPAQUE if _is_array_librarys(function, IMPURE_NAMES) else home_of(function)


def is_repeatable(value: Any) -> bool:
    """Whether an opaque function, class or object may be used again by a trace's next attempt."""
    is_instance = not is_definition(value)
    module = module_of(type(value) if is_instance else value)
    if module.partition(".")[0] == "torch":
        return not is_instance and bool(DRAWING_NAMES.fullmatch(value.__name__))
    has_own_state = is_instance and module.startswith(("numpy.random", "scipy.stats._qmc"))
    return _is_within(module, REPEATABLE_PARTS) and not has_own_state


def is_setting(function: Any) -> bool:
    return _is_array_librarys(function, SETTING_NAMES)


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")


def _is_numpy(kind: type, *bases: str) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(kind, tuple(getattr(numpy, it) for it in bases))


def is_constant(value: Any) -> bool:
    """Whether it never changes, so that an equal object of its type will do as well."""
    kind = type(value)
    if kind is slice:
        return all(map(is_constant, (value.start, value.stop, value.step)))
    if issubclass(kind, tuple | frozenset):
        return all(map(is_constant, value)) and not getattr(value, "__dict__", None)
    return (
        _class_name(kind) in CONSTANT_CLASSES
        or issubclass(kind, (enum.Enum, _C.dtype, _C.device, _C.memory_format))
        or (issubclass(kind, int | float | str) and not getattr(value, "__dict__", None))
        or (_is_numpy(kind, "dtype", "generic") and not _is_numpy(kind, "void"))
        or kind.__module__ in ("typing", "numpy.lib._index_tricks_impl")
    )


def is_plain_array(value: Any) -> bool:
    """Whether it is an array of no subclass but memmap or Parameter. Others change operators."""
    names = ("numpy.ndarray", "numpy.memmap", "torch.Tensor", "torch.nn.parameter.Parameter")
    return type(value) is _C.Tensor or _class_name(type(value)) in names


def is_tensor_type(kind: Any) -> bool:
    """Whether it is `torch.FloatTensor` or one of its kin."""
    return type(kind).__name__ == "tensortype"


def is_python_class(kind: type) -> bool:
    """Whether Python code can reach all of an instance's state."""
    immutable_type = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE, which compiled classes have.
    return all(
        not base.__flags__ & immutable_type
        and not isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
        for base in kind.__mro__[:-1]
    )


def has_followed_instances(kind: type) -> bool:
    """Whether its instances get proxies: the user's do, and PyTorch's modules and grad modes."""
    if _class_name(kind) in ("object", "types.SimpleNamespace", "argparse.Namespace"):
        return True
    is_torchs = kind.__module__.startswith(("torch.nn.", "torch.autograd.grad_mode"))
    return (is_torchs or home_of(kind) is Home.USER) and is_python_class(kind)


def is_compiled_function(value: Any) -> bool:
    """Whether it is a function, or a bound method, whose code cannot be followed."""
    return type(value).__name__ in COMPILED_FUNCTION_CLASSES or is_cached_function(value)


def is_definition(value: Any) -> bool:
    """Whether it is a class or a function."""
    return isinstance(value, type | types.FunctionType) or is_compiled_function(value)


def is_cached_function(value: Any) -> bool:
    return type(value).__name__ == "_lru_cache_wrapper"


def is_namespace(receiver: Any) -> bool:
    """Whether a compiled function's `__self__` is only where it was defined."""
    is_binding = "pybind11" in type(receiver).__name__ or type(receiver).__name__ == "PyCapsule"
    return is_binding or isinstance(receiver, types.ModuleType | type)
