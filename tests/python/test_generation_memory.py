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
    without_imports = resident()
    from ridgeline.torch_backend import backend
    imports = resident() - without_imports
    if {compiled}:
        model.forward = torch.compile(model.forward, backend=backend)
    seen = []
    prompt = torch.arange(1000, 1020)[None]
    lengths = dict(min_new_tokens=600, max_new_tokens=600)
    model.generate(prompt, **lengths, do_sample=False, pad_token_id=0, stopping_criteria=[watch])
    assert len(seen) == 600
    print(max(seen), imports)
"""


@pytest.mark.slow
def test_distilgpt2_generates_within_100_mb_of_eagers_memory(run_python):
    """Both processes import the back end, and with it Dynamo. What that takes is printed apart."""

    def megabytes(compiled):
        return [int(it) / 1e6 for it in run_python(GENERATE.format(compiled=compiled)).split()]

    (eager, imports), (ours, _) = megabytes(False), megabytes(True)
    print(f"most resident over 600 tokens: {eager:.0f} MB eagerly, {ours:.0f} MB compiled")
    print(f"of each, {imports:.0f} MB came with importing the back end")
    assert ours - eager < 100
