"""Random shapes, layouts and values, equal to those of PyTorch's Fuzzer for the same seed."""

import enum
import importlib
import math
import numbers
import operator
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from ridgeline import _lab
from ridgeline._lab import Family
from ridgeline.lab._arrays import ArrayName, family_named

Parameters = dict[str, Any]
_T = TypeVar("_T")


class ParameterAlias:
    """As a key of a distribution, it stands for the value of another parameter in the same case."""

    def __init__(self, alias_to: str) -> None:
        self.alias_to = alias_to

    def __repr__(self) -> str:
        return f"ParameterAlias[alias_to: {self.alias_to}]"


class FuzzedParameter:
    """A value that is drawn for each case.

    `distribution` is "uniform" or "loguniform", from `minval` to `maxval` with both included, or a
    dict from any values to probabilities that add up to 1. A `strict` parameter is not drawn again
    when a constraint rejects a case, so that rejections do not skew it.
    """

    def __init__(
        self,
        name: str,
        minval: float | None = None,
        maxval: float | None = None,
        distribution: str | dict[Any, float] | None = None,
        strict: bool = False,
    ) -> None:
        if isinstance(distribution, dict):
            if minval is not None or maxval is not None:
                raise ValueError(f"parameter {name!r}: a dict of values takes no minval or maxval")
        elif distribution not in ("uniform", "loguniform"):
            raise ValueError(
                f'parameter {name!r}: distribution must be "uniform", "loguniform" or a dict, '
                f"not {distribution!r}"
            )
        elif minval is None or maxval is None:
            raise ValueError(f"parameter {name!r}: {distribution} needs minval and maxval")
        self.name = name
        self.strict = strict
        self._bounds: Any = (minval, maxval)
        self._distribution = distribution

    def _declared(self, objects: list[object]) -> _lab.FuzzedParameter:
        """A value that is no number is added to `objects`, and drawn as its index in text."""
        if isinstance(self._distribution, dict):
            choices = [(_choice(key, objects), float(p)) for key, p in self._distribution.items()]
            return _lab.FuzzedParameter.weighted(self.name, choices, bool(self.strict))
        low, high = (bound if isinstance(bound, int) else float(bound) for bound in self._bounds)
        if self._distribution == "uniform":
            return _lab.FuzzedParameter.uniform(self.name, low, high, bool(self.strict))
        return _lab.FuzzedParameter.loguniform(self.name, low, high, bool(self.strict))


def _choice(value: object, objects: list[object]) -> int | float | str | _lab.ParameterAlias:
    if isinstance(value, ParameterAlias):
        return _lab.ParameterAlias(value.alias_to)
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool | enum.Enum)
    if is_integer and abs(number := int(value)) < 2**63:  # type: ignore[call-overload]
        return int(number)
    if type(value) is float:
        return value
    objects.append(value)
    return str(len(objects) - 1)


class FuzzedTensor:
    """A tensor that is made for each case.

    `size` and `steps` hold numbers or names of parameters; a step of n takes every nth element of a
    larger allocation. `dim_parameter` gives the rank, to which they are cut or padded with ones. A
    case that breaks a limit is drawn again. `dtype` is float32 by default.
    `tensor_constructor(size=, dtype=, **parameters)` supplies values of your own.
    `roll_parameter` has no effect, as in PyTorch.
    """

    def __init__(
        self,
        name: str,
        size: Sequence[str | int],
        steps: Sequence[str | int] | None = None,
        probability_contiguous: float = 0.5,
        min_elements: int | None = None,
        max_elements: int | None = None,
        max_allocation_bytes: int | None = None,
        dim_parameter: str | None = None,
        roll_parameter: str | None = None,
        dtype: Any = None,
        cuda: bool = False,
        tensor_constructor: Callable[..., Any] | None = None,
    ) -> None:
        self.name = name
        self._size = list(size)
        self._steps = list(steps or ())
        self._probability_contiguous = probability_contiguous
        self._limits = (min_elements, max_elements, max_allocation_bytes)
        self._dim_parameter = dim_parameter
        self._dtype = dtype
        self._cuda = cuda
        self._tensor_constructor = tensor_constructor

    @staticmethod
    def default_tensor_constructor(size: Sequence[int], dtype: Any, **kwargs: object) -> Any:
        """A PyTorch tensor: floats in [0, 1), integers from 1 to 126, or bools."""
        torch = importlib.import_module("torch")
        if dtype.is_floating_point or dtype.is_complex:
            return torch.rand(size, dtype=dtype, device="cpu")
        low, high = (0, 2) if dtype == torch.bool else (1, 127)
        return torch.randint(low, high, size, dtype=dtype, device="cpu")

    def _dtype_name(self) -> str:
        if self._dtype is None:
            return "float32"
        if type(self._dtype).__module__ == "torch":
            return str(self._dtype).removeprefix("torch.")
        name = _lab.dtype_name(self._dtype)
        if name is None:
            raise TypeError(f"tensor {self.name!r}: {self._dtype!r} is not a dtype")
        return name

    def _dtype_in(self, family: Family) -> Any:
        library = importlib.import_module(family.name)
        if not hasattr(library, self._dtype_name()):
            raise TypeError(f"tensor {self.name!r}: {family.name} has no {self._dtype_name()}")
        return getattr(library, self._dtype_name())

    def _declared(self, family: Family) -> _lab.FuzzedTensor:
        least, most, allocation = self._limits
        dtype = self._dtype_in(family)
        if family is Family.torch:
            # PyTorch makes the values, in any dtype of its own, so the layout counts in elements.
            # Its limit takes a complex element to have the size of a real one.
            allocation = allocation and allocation // dtype.to_real().itemsize
        elif self._cuda:
            raise ValueError(f'tensor {self.name!r}: cuda needs array="torch"')
        return _lab.FuzzedTensor(
            self.name,
            self._size,
            self._steps,
            self._probability_contiguous,
            _whole(least, math.ceil),
            _whole(most, math.floor),
            _whole(allocation, math.floor),
            self._dim_parameter,
            "int8" if family is Family.torch else self._dtype_name(),
        )

    def _made(self, case: _lab.FuzzedCase, parameters: Parameters, family: Family) -> Any:
        if family is not Family.torch and self._tensor_constructor is None:
            return _lab.to_family(case.tensor(self.name), family)
        layout = case.layout(self.name)
        construct = self._tensor_constructor or self.default_tensor_constructor
        size = tuple(layout.allocation_sizes())
        values = construct(size=size, dtype=self._dtype_in(family), **parameters)
        if family is not Family.torch:
            return _lab.to_family(layout.arrange(_lab.share(values)), family)
        if self._cuda:
            values = values.cuda()
        if layout.order != sorted(layout.order):
            inverse = [layout.order.index(axis) for axis in range(len(size))]
            values = values.permute(layout.order).contiguous().permute(inverse)
        return values[
            tuple(slice(0, end, step) for end, step in zip(size, layout.steps, strict=True))
        ]

    def _properties(self, layout: _lab.FuzzedLayout, family: Family) -> dict[str, Any]:
        order: Any = tuple(layout.order)
        if family is not Family.ridgeline:
            order = importlib.import_module("numpy").array(order, dtype=int)
        return {
            "numel": layout.numel(),
            "order": order,
            "steps": tuple(layout.steps),
            "is_contiguous": layout.is_contiguous(),
            "dtype": f"torch.{self._dtype_name()}",
        }


def _whole(limit: float | None, rounded: Callable[[float], int]) -> int | None:
    """A limit as an int, since scripts also write floats such as 1e6."""
    return None if limit is None else rounded(min(limit, 2**63 - 1))


class Fuzzer:
    """Draws cases: parameters, and tensors that depend on them.

    Lists may be nested once. Each constraint is given a dict of parameters, and returns whether to
    keep them. A `seed` of None is a random one. `array` says whose arrays are made.
    """

    def __init__(
        self,
        parameters: Iterable[FuzzedParameter | Iterable[FuzzedParameter]],
        tensors: Iterable[FuzzedTensor | Iterable[FuzzedTensor]],
        constraints: Iterable[Callable[[Parameters], object]] | None = None,
        seed: int | None = None,
        *,
        array: ArrayName = "ridgeline",
    ) -> None:
        self._seed = random.SystemRandom().getrandbits(32) if seed is None else operator.index(seed)
        if not 0 <= self._seed < 2**32:
            raise ValueError(f"Fuzzer: seed must be from 0 to 2**32 - 1, not {seed}")
        self._parameters = _flattened(parameters, FuzzedParameter)
        self._tensors = _flattened(tensors, FuzzedTensor)
        self._constraints = list(constraints or ())
        self._array = array
        self._attempts = self._cases = 0
        self._declared([])  # Raises for a declaration that cannot work.

    def take(
        self, n: int
    ) -> Iterator[tuple[dict[str, Any], dict[str, dict[str, Any]], Parameters]]:
        """Yields the tensors, their properties and the parameters of the first `n` cases.

        With `array="torch"` the values come from PyTorch's generator, which this seeds.
        """
        objects: list[object] = []
        drawer = self._declared(objects)
        family = family_named(self._array)

        def decoded(items: Sequence[tuple[str, int | float | str]]) -> Parameters:
            return {k: objects[int(v)] if isinstance(v, str) else v for k, v in items}

        if family is Family.torch:
            importlib.import_module("torch").manual_seed(drawer.value_seed())
        for index in range(n):
            case = drawer.at(index, lambda i, items: bool(self._constraints[i](decoded(items))))
            self._attempts += case.attempts
            self._cases += 1
            parameters = decoded(case.parameters())
            yield (
                {t.name: t._made(case, parameters, family) for t in self._tensors},
                {t.name: t._properties(case.layout(t.name), family) for t in self._tensors},
                parameters,
            )

    @property
    def rejection_rate(self) -> float:
        """The share of the sets of parameters drawn so far that was rejected."""
        return (self._attempts - self._cases) / max(self._attempts, 1)

    def _declared(self, objects: list[object]) -> _lab.Fuzzer:
        family = family_named(self._array)
        return _lab.Fuzzer(
            [parameter._declared(objects) for parameter in self._parameters],
            [tensor._declared(family) for tensor in self._tensors],
            len(self._constraints),
            self._seed,
        )


def _flattened(items: Iterable[Any], kind: type[_T]) -> list[_T]:
    flat = [one for item in items for one in (item if isinstance(item, Iterable) else [item])]
    for one in flat:
        if not isinstance(one, kind):
            got = f"{type(one).__module__}.{type(one).__name__}"
            raise TypeError(f"Fuzzer: expected a {kind.__name__} of ridgeline.lab, not a {got}")
    return flat
