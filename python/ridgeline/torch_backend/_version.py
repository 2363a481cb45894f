"""Refuses a PyTorch that lacks what the back end uses, before any other module trips over it."""

import torch

OLDEST = (2, 10)

# Only the first two numbers count, so that a source build such as 2.10.0a0 passes.
if tuple(int(it) for it in torch.__version__.split(".")[:2]) < OLDEST:
    raise ImportError(
        f"Ridgeline's torch.compile back end needs PyTorch {OLDEST[0]}.{OLDEST[1]} or later, "
        f"but this is PyTorch {torch.__version__}"
    )
