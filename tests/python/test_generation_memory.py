"""The resident memory of a real model whose shapes change at every step."""

import pytest

GENERATE = """
    import logging, pathlib, warnings
    import torch, transformers
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()

    def resident():
        status = pathlib.Path("/proc/self/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) * 1024

    def watch(tokens, scores, **options):
        seen.append(resident())
        return torch.zeros(1, dtype=torch.bool)

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    if {compiled}:
        from ridgeline.torch_backend import backend
        model.forward = torch.compile(model.forward, backend=backend)
    seen = []
    prompt = torch.arange(1000, 1020)[None]
    lengths = dict(min_new_tokens=600, max_new_tokens=600)
    model.generate(prompt, **lengths, do_sample=False, pad_token_id=0, stopping_criteria=[watch])
    assert len(seen) == 600
    print(seen[10], max(seen))  # All the graphs are compiled by the tenth token.
"""


def megabytes(run_python, compiled):
    """Those resident early in the generation, and at most."""
    return [int(it) / 1e6 for it in run_python(GENERATE.format(compiled=compiled)).split()]


@pytest.mark.slow
def test_a_generation_grows_by_no_more_than_three_of_its_caches(run_python):
    """A compiled graph holds the old cache until it has made the new one. The third is room for
    the holes that they leave in the heap."""
    layers, width, tokens = 6, 768, 620
    cache = 2 * layers * width * tokens * 4 / 1e6
    early, most = megabytes(run_python, compiled=True)
    assert most - early < 3 * cache


@pytest.mark.slow
@pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="PyTorch's compiler alone takes about 95 MB"
)
def test_distilgpt2_generates_within_100_mb_of_eagers_memory(run_python):
    (_, eager), (_, ours) = megabytes(run_python, False), megabytes(run_python, True)
    print(f"most resident over 600 tokens: {eager:.0f} MB eagerly, {ours:.0f} MB compiled")
    assert ours - eager < 100
