"""The functions of PyTorch's that stand in for our operators while it records or transforms."""

import pytest
import torch
from comparing import outcome
from test_gradient_formulas import OURS, UNLIKE_OURS
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import ridgeline as rl
from ridgeline import _C
from ridgeline._unfused.equivalents import equivalent_of

pytestmark = pytest.mark.filterwarnings("ignore")

ENTRIES = [
    entry
    for entry in op_db
    if entry.name.rpartition(".")[2] in _C.functions
    and not entry.full_name.startswith((*UNLIKE_OURS, "nn.functional.embedding", "bincount"))
    and entry.full_name != "nn.functional.unfold"
    and entry.supported_dtypes("cpu") & {torch.float64, torch.int64}
]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)
def test_samples(entry):
    plain = entry.name.rpartition(".")[2]
    dtype = torch.float64 if torch.float64 in entry.supported_dtypes("cpu") else torch.int64
    compared = 0
    for sample in list(entry.sample_inputs("cpu", dtype))[:40]:
        args = (sample.input, *sample.args[: 1 if "adaptive" in plain else None])
        sample.kwargs.pop("return_indices", None)
        args = (args[1], args[0], args[2]) if plain == "where" else args
        for name in {plain, f"{plain}_"} & {*_C.functions}:
            ours, theirs = (
                tree_map_only(torch.Tensor, torch.clone, (args, sample.kwargs)) for _ in range(2)
            )
            expected = outcome(_C.functions[name], *ours[0], **ours[1])
            if not isinstance(expected, Exception):
                actual = equivalent_of(name)(*theirs[0], **theirs[1])
                found = [
                    [*tree_leaves(it), given[0][0]]
                    for it, given in ((actual, theirs), (expected, ours))
                ]
                torch.testing.assert_close(*found, equal_nan=True)
                compared += 1
    assert compared > 0


OTHERS = OURS | {
    "embedding": lambda x, y: rl.embedding(x, torch.tensor([1, 0])),
    "our constants": lambda x, y: rl.clone(
        rl.to(x, rl.float16), memory_format=rl.contiguous_format
    ),
    "a keyword for the input": lambda x, y: rl.expand(input=x, size=(2, 3, 3)),
    "a number to put": lambda x, y: rl.index_put(x, [None, torch.tensor([1])], 2.5),
    "gelu": lambda x, y: rl.gelu_(x.clone(), "tanh"),
    "our tensor": lambda x, y: x + rl.ones(3, dtype=rl.float64) * 2,
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_calls(name):
    x, y = torch.randn(2, 3, 3, dtype=torch.float64)
    rl.manual_seed(0)
    with torch.autograd.forward_ad.dual_level():
        actual = rl.fuse(OTHERS[name])(x, y)
    rl.manual_seed(0)
    torch.testing.assert_close(actual, rl.fuse(OTHERS[name])(x, y))
