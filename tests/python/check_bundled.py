"""Checks that no library of an installed package stands in for another's, whichever loads first."""

import ctypes
import ctypes.util
import importlib.util
import subprocess
import sys
from pathlib import Path

LIBRARIES = Path(importlib.util.find_spec("ridgeline").origin).resolve().parent / "lib"
NAMES = ("fmt", "sleef", "z", "zstd")


def loaded():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {Path(line[line.index("/") :]) for line in lines if "/" in line}


def load_ours():
    import ridgeline as rl
    import ridgeline.lab

    assert rl.cos(rl.zeros(1)).item() == 1  # This loads SLEEF.
    ours = {path.name for path in loaded() if path.parent == LIBRARIES}
    command = "libridgeline_cli.so." + rl.__version__.rpartition(".")[0]
    assert ours == {path.name for path in LIBRARIES.iterdir()} - {command}, ours


def load_theirs():
    """Asks for each library by its usual name, as another package would."""
    for name in NAMES:
        ctypes.CDLL(ctypes.util.find_library(name))
        others = [path.name for path in loaded() if path.parent != LIBRARIES]
        assert any(it.startswith(f"lib{name}.so") for it in others), f"ours stands in for lib{name}"


if len(sys.argv) > 1:
    for step in sys.argv[1:]:
        {"ours": load_ours, "theirs": load_theirs}[step]()
else:
    assert all(path.name.startswith("libridgeline") for path in LIBRARIES.iterdir())
    assert not any(path.is_symlink() for path in LIBRARIES.iterdir()), "a wheel holds no links"
    for order in (["ours", "theirs"], ["theirs", "ours"]):
        subprocess.run([sys.executable, __file__, *order], check=True)
    print("no bundled library stands in for another")
