"""Lists of operators, and of random configs."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ridgeline.lab._configs import Config, joined_tag, named_rows


def op_list(*, attr_names: Sequence[str], attrs: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """A dict for each row. The tests made from it need the names "op_name" and "op_func"."""
    return named_rows(attr_names, attrs)


def attr_probs(**weights: Sequence[float]) -> dict[str, Sequence[float]]:
    """The `probs` of `random_sample_configs`."""
    return weights


def random_sample_configs(
    *,
    probs: Mapping[str, Sequence[float]],
    total_samples: int,
    tags: Iterable[str] = ("short",),
    **axes: Sequence[Any],
) -> list[Config]:
    """Draws each attribute by its weights in `probs`. Every run draws the same configs."""
    generator = random.Random(0)
    tag = joined_tag(tags)

    def draw(name: str) -> dict[str, Any]:
        return {name: generator.choices(axes[name], probs.get(name))[0]}

    return [[*map(draw, axes), tag] for _ in range(total_samples)]
