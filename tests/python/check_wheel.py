"""Checks the wheels named, without installing them. See scripts/wheel.sh."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from system_libraries import SYSTEM_LIBRARY

LICENCES = Path(__file__).parents[2] / "licenses"
MOST_BYTES = 20_000_000
# Our namespace as C++ mangles it, the prefix of bundled symbols, and a module's entry point. A
# program also has the storage of the system's standard streams.
OUR_SYMBOL = re.compile(r"_Z(NK?|T[ISV]N)9ridgeline|ridgeline_|PyInit_|_ZSt4c(out|err)@GLIBCXX")
# The licence of each library that is a file of its own.
LICENCE_OF = {"fmt": "fmt", "sleef": "sleef"}


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def check_binary(binary, own_libraries):
    exported = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", binary).split()
    foreign = [it for it in exported if not OUR_SYMBOL.match(it)]
    assert not foreign, f"{binary.name} exports {foreign[:5]}"
    dynamic = output("readelf", "--dynamic", binary)
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        assert name in own_libraries or SYSTEM_LIBRARY.fullmatch(name), (
            f"{binary.name} needs {name}"
        )
    assert "(RUNPATH)" not in dynamic, f"{binary.name} hides a conda environment's libstdc++"
    for path in re.findall(r"\(RPATH\).*\[(.*)\]", dynamic):
        assert all(it.startswith("$ORIGIN") for it in path.split(":")), (
            f"{binary.name} seeks {path}"
        )


def check(wheel, folder):
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size <= MOST_BYTES, f"{wheel.name} has {wheel.stat().st_size} bytes"
    zipfile.ZipFile(wheel).extractall(folder)

    (notices,) = folder.glob("*.dist-info/licenses")
    assert (notices / "LICENSE").is_file()
    for licence in LICENCES.iterdir():
        assert (notices / "licenses" / licence.name).read_bytes() == licence.read_bytes()

    own_libraries = {it.name for it in (folder / "ridgeline" / "lib").iterdir()}
    for name in re.findall(r"libridgeline_(\w+)", " ".join(own_libraries)):
        assert name in ("cli", "core", "lab") or (LICENCES / f"{LICENCE_OF[name]}.txt").is_file()
    binaries = [
        it for it in folder.rglob("*") if it.is_file() and it.read_bytes()[:4] == b"\x7fELF"
    ]
    assert len(binaries) > len(own_libraries)
    for binary in binaries:
        check_binary(binary, own_libraries)
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, and no symbol but ours")


assert sys.argv[1:], "name the wheels"
for argument in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(argument), Path(scratch))
