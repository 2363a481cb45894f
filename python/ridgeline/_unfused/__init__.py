"""Running a fused function as it is written, where PyTorch has to see each of its operators.

That is so in `torch.compile`, `torch.export`, `make_fx`, `torch.jit.trace`, the transforms of
`torch.func` and forward-mode differentiation. Our own operators then become PyTorch's.

`modes` says when, and each first call asks it, so it imports little. `running` does the rest.
"""
