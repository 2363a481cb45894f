"""PyTorch's own samples of all its operators, exported and compiled: each is right or refused."""

import pytest
import torch
from test_gradient_formulas import ENTRIES as OURS
from test_gradient_formulas import LACKING, gradients
from test_indexed_op_db import calls
from torch.testing._internal.common_methods_invocations import op_db

import ridgeline as rl

pytestmark = pytest.mark.filterwarnings("ignore")

# Their results are random or uninitialised.
UNREPEATABLE = ("rand", "dropout", "empty", "uniform", "normal", "bernoulli", "rrelu", "resize")
# What we, or PyTorch itself, say of some programs once they are decomposed.
DECOMPOSED_AWAY = ("Ridgeline lacks", "repeats is missing", "derivative for aten::copy")
OTHERS = [
    entry
    for entry in op_db
    if entry not in OURS
    and torch.float64 in entry.supported_dtypes("cpu")
    and not any(word in entry.name for word in UNREPEATABLE)
]


class Calling(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, *tensors):
        return self.call(*tensors)


def compare(entry, call, tensors, decomposes):
    program = torch.export.export(Calling(call), tuple(tensors))
    program = program.run_decompositions() if decomposes else program
    found = []
    for function in (rl.compile(program), program.module()):
        copies = [it.detach().clone().requires_grad_(it.requires_grad) for it in tensors]
        found.append((function(*copies), entry.supports_autograd and gradients(function, copies)))
    torch.testing.assert_close(*found, equal_nan=True)


@pytest.mark.parametrize(
    ("most", "decomposes"),
    [(1, False), *(pytest.param(4, it, marks=pytest.mark.slow) for it in (False, True))],
)
# Export cannot take the samples of `narrow` that start at a tensor.
@pytest.mark.parametrize(
    "entry", [it for it in OURS if it.name != "narrow"], ids=lambda entry: entry.full_name
)
def test_our_operators(entry, most, decomposes):
    for call, tensors in calls(entry, torch.float64, most, requires_grad=True):
        try:
            compare(entry, call, tensors, decomposes)
        except (TypeError, ValueError, RuntimeError) as error:
            excuses = (*LACKING, *DECOMPOSED_AWAY * decomposes)
            if not any(text in str(error) for text in excuses):
                raise


@pytest.mark.slow
@pytest.mark.parametrize("entry", OTHERS, ids=lambda entry: entry.full_name)
def test_other_operators(entry):
    for call, tensors in calls(entry, torch.float64, 2, requires_grad=entry.supports_autograd):
        try:
            torch.export.export(Calling(call), tuple(tensors)).module()(*tensors)
        except Exception:
            pytest.skip("PyTorch cannot export it")
        try:
            compare(entry, call, tensors, decomposes=False)
        except (TypeError, ValueError, RuntimeError) as error:
            pytest.skip(str(error))
