"""PyTorch's own sample inputs for our operators. `pytest -rP` shows how many each has."""

import warnings

import pytest
import torch
from comparing import assert_same_outcome, outcome
from differences import as_oracle
from precision import precision_of
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map_only
from torch_strategies import DTYPES, indexes_or_slides

import ridgeline as rl
from ridgeline import _C

# Other operators that end in the same name, and random ones.
UNLIKE_OURS = ("masked.", "linalg.norm", "norm.nuc", "nn.functional.dropout", "rand")
# We take only plain numbers for these.
NUMBERS_ONLY = {"narrow": "start must be an int", "repeat_interleave": "repeats must be an int"}

ENTRIES = [
    entry
    for entry in op_db
    if entry.name.rpartition(".")[2] in _C.functions
    and not entry.full_name.startswith(UNLIKE_OURS)
    and not indexes_or_slides(entry.name)
    and entry.supported_dtypes("cpu") & set(DTYPES)
]


def our_copy(tensor):
    storage = tensor.untyped_storage().clone()
    layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
    return rl.from_dlpack(tensor.new_empty(0).set_(storage, *layout))


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)
def test_samples(entry):
    name = entry.name.rpartition(".")[2]
    function = rl.Tensor.where if name == "where" else getattr(rl, name)
    compared = refused = 0
    with warnings.catch_warnings(action="ignore"):
        for dtype in (it for it in DTYPES if it in entry.supported_dtypes("cpu")):
            for sample in entry.sample_inputs("cpu", dtype):
                call = ((sample.input, *sample.args), sample.kwargs)
                args, kwargs = tree_map_only(torch.Tensor, our_copy, call)
                actual = outcome(function, *args, **kwargs)
                if name in NUMBERS_ONLY and NUMBERS_ONLY[name] in str(actual):
                    refused += 1
                    continue
                precision = precision_of(name, *call)
                expected = outcome(as_oracle(name, entry), *call[0], **call[1])
                assert_same_outcome(actual, expected, **precision)
                compared += not isinstance(expected, Exception)
    assert compared > 0
    print(f"{compared} compared, {refused} refused")
