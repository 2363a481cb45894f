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
    print(max(seen))
"""


@pytest.mark.slow
def test_distilgpt2_generates_within_100_mb_of_eagers_memory(run_python):
    eager, ours = (int(run_python(GENERATE.format(compiled=it))) / 1e6 for it in (False, True))
    print(f"most resident over 600 tokens: {eager:.0f} MB eagerly, {ours:.0f} MB compiled")
    assert ours - eager < 100
