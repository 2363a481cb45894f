"""Random arguments for an overload of an operator, as PyTorch's objects."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import torch
from hypothesis import strategies as st

DTYPES = [
    *(torch.float32, torch.float64, torch.float16, torch.bfloat16),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
]
FORMATS = [torch.contiguous_format, torch.preserve_format, torch.channels_last]
SPECIAL_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 300.0, 1e-6, 6e4, math.inf, -math.inf, math.nan]
TEXTS = {"rounding_mode": ["floor", "trunc"], "approximate": ["none", "tanh"]}


def indexes_or_slides(name):
    """Arguments drawn from these operators' signatures would hardly ever suit each other, so
    test_indexing.py and test_indexed_op_db.py test them."""
    words = """index gather scatter take put embedding one_hot bincount nll_loss cross_entropy pad
        unfold diff pool interpolate cum"""
    return any(word in name for word in words.split())


@dataclass(frozen=True)
class Spec:
    """A tensor that can be made twice, once for each library."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    order: tuple[int, ...]  # the dimensions in memory, outermost first
    steps: tuple[int, ...]  # 0 broadcasts a dimension
    seed: int

    def make(self):
        padded = [
            size * step if step else 1 for size, step in zip(self.shape, self.steps, strict=True)
        ]
        memory = self.values([padded[d] for d in self.order])
        tensor = memory.permute([self.order.index(d) for d in range(len(padded))])
        return tensor[tuple(slice(None, None, step or 1) for step in self.steps)].expand(self.shape)

    def values(self, shape):
        random = np.random.default_rng(self.seed)
        count = math.prod(shape)
        if self.dtype.is_floating_point:
            common, special = random.normal(0, 3, count), random.choice(SPECIAL_FLOATS, count)
        elif self.dtype == torch.bool:
            common = special = random.integers(0, 2, count)
        else:
            info = torch.iinfo(self.dtype)
            common = random.integers(1, 10, count) * random.choice([-1, 1], count)
            special = random.choice([0, info.min, info.max], count)
        # Even seeds have no special values, which would make every sum NaN and every division fail.
        is_special = random.random(count) < 0.25 * (self.seed % 2)
        return torch.tensor(np.where(is_special, special, common)).to(self.dtype).reshape(shape)


# Building a strategy takes longer than drawing from it, so those that recur are built once.
digits = st.integers(0, 9)
seeds = st.integers(0, 99)
any_dtype = st.sampled_from(DTYPES)


@st.composite
def rarely(draw, rare, usual):
    return draw(rare if draw(digits) == 9 else usual)


steps = rarely(st.sampled_from([2, 3, 0]), st.just(1))
sizes = st.integers(0, 29).map(lambda draw: 0 if draw == 29 else [3, 2, 1, 4, 19, 5][draw % 6])
shapes = st.sampled_from([2, 1, 3, 4, 2, 3, 0]).flatmap(lambda rank: st.tuples(*[sizes] * rank))
numbers = {
    "bool": st.booleans(),
    "int": rarely(st.sampled_from([200, -129, 70000, 2**40]), st.integers(-3, 4)),
    "float": st.sampled_from([0.1, 2.0, -1.5, 1 / 3, 1e5, *SPECIAL_FLOATS]),
}


@functools.cache
def orders(rank):
    return st.just(range(rank)) | st.permutations(range(rank))


@st.composite
def specs(draw, shape, dtype):
    order = draw(orders(len(shape)))
    return Spec(dtype, tuple(shape), tuple(order), tuple(draw(steps) for _ in shape), draw(seeds))


@st.composite
def shapes_near(draw, shape):
    """Mostly those that broadcast to `shape`."""
    kept = shape[draw(st.just(0) | st.integers(0, len(shape))) :]
    near = [1 if draw(digits) == 9 else size for size in kept]
    return draw(shapes) if draw(digits) == 9 else near


@st.composite
def int_lists(draw, type_, shape):
    dims = range(len(shape))
    if type_ == "Sizes":
        fitting = [shape, shape[::-1], (-1,), (2, -1), (3, *shape), (*shape, 1), (2,) * len(shape)]
        likely = st.sampled_from(fitting)
    elif type_ == "Dims":
        likely = st.permutations(dims).map(lambda order: order[: 1 + len(order) // 2])
    else:
        likely = st.permutations(dims)
    return tuple(draw(rarely(st.lists(st.integers(-2, 4), max_size=4), likely)))


def values_of(parameter, kind, shape, dtype, is_first):
    dtypes = st.just(dtype) | any_dtype
    if parameter["name"] in ("condition", "mask"):
        dtypes = rarely(dtypes, st.just(torch.bool))
    near = st.just(shape) if is_first else shapes_near(shape)
    tensors = st.tuples(near, dtypes).flatmap(lambda pair: specs(*pair))
    if parameter["name"] == "layout":  # PyTorch's is an object, and TorchScript's a number.
        return st.none()
    if parameter["name"] == "repeats" and kind == "int":
        return st.integers(-1, 4)
    if parameter["name"] in ("repeats", "dims") and parameter["type"] == "Sizes":
        shape = tuple(min(size, 3) for size in shape)  # Its own sizes would square a tensor's.
    if parameter["type"] == "Tensors":
        return st.lists(tensors, min_size=1, max_size=3)
    return {
        **numbers,
        "tensor": tensors,
        "list": int_lists(parameter["type"], shape),
        "str": rarely(st.just("nonsense"), st.sampled_from(TEXTS.get(parameter["name"], [""]))),
        "dtype": any_dtype,
        "memory_format": st.sampled_from(FORMATS),
        "device": st.just("cpu"),
        "none": st.none(),
    }[kind]


@st.composite
def calls(draw, row):
    """Positional and keyword arguments. Parameters with defaults go by keyword, if at all."""
    shape, dtype = draw(shapes), draw(any_dtype)
    args, kwargs = [], {}
    for parameter in row["parameters"]:
        if "default" in parameter and not draw(st.booleans()):
            continue
        accepts = parameter["accepts"]
        kinds = st.sampled_from(accepts)
        if "tensor" in accepts:
            kinds = st.just("tensor") if parameter["name"] == "input" else st.just("tensor") | kinds
        value = draw(values_of(parameter, draw(kinds), shape, dtype, not args))
        if "default" in parameter:
            kwargs[parameter["name"]] = value
        else:
            args.append(value)
    if row["takes_out"] and draw(st.integers(0, 3)) == 3:
        out_shape = draw(rarely(st.just((0,)), st.just(shape)))
        kwargs["out"] = draw(specs(out_shape, draw(st.just(dtype) | any_dtype)))
    return args, kwargs
