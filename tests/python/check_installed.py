"""Checks an installed package, in an environment that has nothing else. See test-wheel.sh."""

import importlib.metadata
import importlib.util
import pickle
import re
import subprocess
import sys
from pathlib import Path

from system_libraries import SYSTEM_LIBRARY

import ridgeline as rl


def libraries_of(binary):
    listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (\S+)", listing)}


package = Path(rl.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve())
assert not any(map(importlib.util.find_spec, ["numpy", "torch"]))
assert all((package / name).is_file() for name in ("py.typed", "_C.pyi", "_ops.pyi"))
for binary in (*package.glob("*.so"), package / "bin" / "ridgeline"):
    for name, path in libraries_of(binary).items():
        assert SYSTEM_LIBRARY.fullmatch(name) or path.is_relative_to(package), f"{name} is {path}"

assert importlib.metadata.entry_points(group="torch_dynamo_backends").names == {"ridgeline"}

fused = rl.fuse(lambda a, b: a * (a * b))
assert fused(rl.arange(3), 2).tolist() == [0, 2, 8]
assert pickle.loads(pickle.dumps(fused))(rl.arange(3.0), 2).tolist() == [0, 2, 8]
assert rl.cos(rl.zeros(1)).item() == 1  # This one is in SLEEF.
print("the installed package works")
