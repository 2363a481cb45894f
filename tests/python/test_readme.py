"""The README's Python blocks, run in order in one new interpreter, and those of the guides."""

import re
from pathlib import Path

README = Path(__file__).parents[2] / "README.md"

# What the README leaves to the reader, and the entry point that only an installed package has.
BEFORE = """
import torch
import ridgeline.torch_backend
if "ridgeline" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(ridgeline.torch_backend.backend, name="ridgeline")
model = eager = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.LayerNorm(8))
"""

AFTER = """
places = np.linspace(-90, 90, 50_000), np.linspace(0, 90, 50_000), 48.9, 2.4
np.testing.assert_allclose(haversine(*places), haversine.__wrapped__(*places), rtol=1e-14)
assert "fused into 1 kernel" in haversine.explain(*places)
x = torch.rand(4, 8)
assert model is not eager
torch.testing.assert_close(model(x), eager(x))
torch.testing.assert_close(rms_norm(x, x[0]), torch.rms_norm(x, [8], x[0], eps=1e-6))
assert swiglu(x.requires_grad_(), x).requires_grad
print("agrees with PyTorch")
"""


def test_the_page_on_jit_shows_what_its_program_prints(run_python, tmp_path):
    page = (README.parent / "docs" / "numpy.md").read_text()
    program, output = re.findall(r"^```\w+\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    (path := tmp_path / "losses.py").write_text(program)
    assert run_python(f"import runpy; runpy.run_path({str(path)!r})") == output.strip()


def test_the_python_blocks_run(run_python):
    blocks = re.findall(r"^```python\n(.*?)^```$", README.read_text(), re.MULTILINE | re.DOTALL)
    assert run_python("".join([BEFORE, *blocks, AFTER])).endswith("agrees with PyTorch")


def test_the_page_on_embedding_quotes_the_examples_that_are_built():
    page = (README.parent / "docs" / "cpp.md").read_text()
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
    files = {
        "python": "embed/kernels.py",
        "cmake": "CMakeLists.txt",
        "c": "embed/exported.c",
        "cpp": "embed/prepared.cpp",
    }
    assert blocks.keys() == files.keys()
    for language, file in files.items():
        source = (README.parent / "examples" / file).read_text()
        assert " ".join(blocks[language].split()) in " ".join(source.split())


def test_the_page_on_training_runs(run_python):
    page = (README.parent / "docs" / "pytorch.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    check = "print(weight.grad.shape, y.shape)"
    assert run_python("".join([*blocks, check])) == "torch.Size([512]) torch.Size([7, 512])"
