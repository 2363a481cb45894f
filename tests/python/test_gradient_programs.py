"""Random programs with views, writes and detached values, whose gradients must be eager mode's."""

import os
import random

import pytest
import torch

import ridgeline as rl

SCALE = int(os.environ.get("RIDGELINE_TEST_SCALE", "1"))
SIZE = 4

# Each gives a shape that broadcasts to (SIZE, SIZE). `a` and `b` are earlier results.
PURE = """a + b; a * b; a - 2 * b; a.tanh(); a.exp() / 4; a.relu(); a.softmax(-1); a.clone()
    a.sum(0, keepdim=True); a.amax(-1, keepdim=True); a.mean().view(1, 1); a.cumsum(1); a.flip(0)
    torch.where(a > b, a, b / 2); a.detach() * b; a[torch.tensor([0, 0, 0, 0])]; a.float().double()
    torch.zeros_like(a); torch.cat([a[:, 1:], a[:, :1]], 1); a.sin() * number"""
VIEWS = """a.t(); a[:1]; a[:, -1:]; a.detach(); a.contiguous(); a.reshape(-1).view(a.shape); a[...]
    a.split(1)[0]; a.unbind(1)[-1][:, None]; a.expand(2, 4, 4)[1]; a[None].squeeze(0)
    a.t().reshape(a.shape)"""
WRITES = """a += b; a *= 2; a.mul_(b.detach()); a.copy_(b); a.zero_(); a[:1] = 3; a.relu_()
    a[:, ::2] += b[:, :1]; a[a > 0.5] = 0; a.view(-1)[0] = b.sum(); a.t()[:1].sub_(b.mean())
    a.masked_fill_(b > 0, 1); a.detach().clamp_(-1, 1); a.add_(b.float())
    with torch.no_grad(): a += b"""
LAYOUTS = (torch.clone, lambda x: x.clone().t(), lambda x: x.repeat(1, 2)[:, 1:5], lambda x: x)


def choices(text):
    return [it.strip() for line in text.splitlines() for it in line.split(";")]


def random_program(rng):
    names, lines = ["x", "y", "z", "w"], ["def program(x, y, z, number):"]
    for i in range(rng.randint(1, 7)):
        lines.append(f"    a, b = {rng.choice(names[-4:])}, {rng.choice(names)}")
        kind = rng.choices([PURE, VIEWS, WRITES], [3, 2, 2])[0]
        if kind is WRITES:
            # A write must not overlap what it reads, and must fit.
            lines.append("    b = b[: a.shape[0], : a.shape[1]] * 1")
            lines.append(f"    {rng.choice(choices(kind))}")
        else:
            names.append(f"v{i}")
            lines.append(f"    {names[-1]} = {rng.choice(choices(kind))}")
    results = rng.sample(names[-4:], rng.randint(1, 3))
    return "\n".join([*lines, f"    return {', '.join(results)},"])


def run(program, scope, seed):
    """The results and the inputs afterwards, and the gradients of some of them."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    leaves = [torch.randn(SIZE, SIZE, dtype=torch.float64) for _ in range(4)]
    leaves = [it.requires_grad_(rng.random() < 0.7) for it in leaves]
    wanted = [it for it in leaves if it.requires_grad]
    x, y, z, scope["w"] = (rng.choice(LAYOUTS)(it) for it in leaves)
    if rng.random() < 0.15:
        y = rng.choice([x, x.t()])
    results = [*program(x, y, z, rng.random()), x, y, z, scope["w"]]
    terms = [(it * torch.randn(it.shape)).sum() for it in results if rng.random() < 0.7]
    loss = sum(terms, torch.zeros(()))
    found = torch.autograd.grad(loss, wanted, materialize_grads=True) if loss.requires_grad else ()
    return [it.detach() for it in results], [it.requires_grad for it in results], found


@pytest.mark.filterwarnings("error:Use of .* on expanded tensors")
@pytest.mark.parametrize("first_seed", range(0, 400 * SCALE, 100))
def test_random_programs(first_seed):
    compared = 0
    for seed in range(first_seed, first_seed + 100):
        source, scope = random_program(random.Random(seed)), {"torch": torch}
        exec(source, scope)
        fused = rl.fuse(scope["program"])
        for call in range(3 * seed, 3 * seed + 3):
            try:
                expected = run(scope["program"], scope, call)
            except (RuntimeError, UserWarning):
                continue
            actual = run(fused, scope, call)
            torch.testing.assert_close(
                actual,
                expected,
                rtol=1e-5,
                atol=1e-6,
                msg=lambda text, call=call, source=source: f"{text}\ncall {call} of\n{source}",
            )
            compared += 1
    assert compared > 100
