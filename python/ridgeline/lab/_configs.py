"""The attributes that tell a benchmark's cases apart, in operator_benchmark's form."""

import itertools
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Config = list[dict[str, Any]]
"""A dict of one item for each attribute, and one for "tags"."""
AnyConfig = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def cross_product_configs(**axes: Iterable[Any]) -> list[Config]:
    """Every combination of the values. The last axis varies fastest, and `tags` is one of them."""
    choices = [[{name: value} for value in _listed(name, values)] for name, values in axes.items()]
    return [list(config) for config in itertools.product(*choices)]


_crossed = cross_product_configs


def config_list(
    *,
    attr_names: Sequence[str],
    attrs: Iterable[Sequence[Any]],
    cross_product_configs: Mapping[str, Iterable[Any]] | None = None,
    tags: Iterable[str] = ("short",),
    **unknown: object,
) -> list[Config]:
    """Each row of `attrs`, crossed with further axes. The tags are joined into one, with "_"."""
    if unknown:  # operator_benchmark ignores unknown keywords, so scripts may have some.
        warnings.warn(f"config_list: {', '.join(unknown)} has no effect", stacklevel=2)
    tag = joined_tag(tags)
    axes = _crossed(**(cross_product_configs or {}))
    return [
        [*({name: value} for name, value in row.items()), tag, *more]
        for row in named_rows(attr_names, attrs)
        for more in axes
    ]


def named_rows(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """A short row leaves out the last names."""
    named = []
    for index, row in enumerate(rows):
        if len(row) > len(names):
            raise ValueError(f"row {index} has {len(row)} values for {len(names)} names")
        named.append(dict(zip(names, row, strict=False)))
    return named


def joined_tag(tags: Iterable[str]) -> dict[str, str]:
    return {"tags": "_".join(_listed("tags", tags))}


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of values, such as [{values!r}]")
    return list(values)


def split_config(config: AnyConfig) -> tuple[dict[str, Any], str]:
    """Its attributes, and its tag."""
    parts = [config] if isinstance(config, Mapping) else config
    attributes = {name: value for part in parts for name, value in part.items()}
    return attributes, str(attributes.pop("tags", "short"))


def stable_text(value: object) -> str:
    """`str(value)` without addresses, which would give a case another name in each run."""
    return re.sub(r" at 0x[0-9a-f]+", "", str(value))
