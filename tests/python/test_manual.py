"""Every example of the manual and the README, run as a user with an installed copy would run it."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import ridgeline

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / "docs" / "tools"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def run_examples(*pages, environment=None):
    command = [sys.executable, TOOLS / "run_examples.py", *pages]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=900)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with this build's C++ library installed, and the package's entry points."""
    prefix = tmp_path_factory.mktemp("installed")
    package_root = Path(ridgeline.__file__).absolute().parents[1]
    install = ["cmake", "--install", package_root.parent, "--prefix", prefix]
    subprocess.run(install, check=True, capture_output=True)

    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    (metadata := prefix / "ridgeline-0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: ridgeline\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(
        "".join(f"[{group}]\nridgeline = {it['ridgeline']}\n" for group, it in groups.items())
    )
    return os.environ | {
        "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": f"{package_root}:{prefix}",
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": str(next(prefix.rglob("ridgeline.pc")).parent),
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_the_examples_run_and_print_what_the_page_shows(page, installed):
    if os.uname().machine != "x86_64" and page.name in ("architecture.md", "cpp.md"):
        pytest.skip("the page's examples generate code for x86")
    done = run_examples(page, environment=installed)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```python\nprint(1)\n```\n```text\n2\n```", ":1: the page shows"),
        ("```python\nprint(1, 2)\n```\n```text\n1\n```", ":1: the page shows"),
        ("```python\nimport sys; sys.exit(0)\n```", "SystemExit"),
        ("text\n\n- item\n  ```sh\n  false\n  true\n  ```", ":4: exit status 1"),
        ("<!-- exit status: 1 -->\n```sh\ntrue\n```", "exit status 0"),
        ("<!--\n```python\nassert False\n```\n-->", "AssertionError"),
        ("```\nls\n```", "nothing runs this block"),
        ("~~~bash\nls\n~~~", "nothing runs this block"),
        ("```text\nno command printed this\n```", "nothing runs this block"),
        ("<!-- not run: -->\n```c\nint x;\n```", "nothing runs this block"),
        ("```python\n# unused.py\n```", "no command uses unused.py"),
    ],
)
def test_a_block_that_is_wrong_or_would_not_run_fails_its_page(page, complaint, tmp_path):
    (good := tmp_path / "good.md").write_text("<!-- not run: a reason -->\n```sh\nfalse\n```\n")
    (bad := tmp_path / "bad.md").write_text(page)
    done = run_examples(bad, good)
    assert done.returncode == 1
    assert complaint in done.stderr
    assert "good.md: 0 blocks passed" in done.stdout
