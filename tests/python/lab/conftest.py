import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ridgeline
from ridgeline.lab import _program
from ridgeline.lab.operator_benchmark import _registry


@pytest.fixture(autouse=True)
def fresh_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _program._registered.clear()
    _registry.families.clear()


@pytest.fixture
def rows_in():
    """Reads a results file as {(case, implementation): row}."""

    def read(path="results.json"):
        rows = json.loads(Path(path).read_text())["ridgeline"]["rows"]
        return {(row["name"], row["implementation"]): row for row in rows}

    return read


@pytest.fixture
def python(tmp_path_factory):
    """Runs Python with these arguments, and requires this exit status."""

    def run(*arguments, status=0, **variables):
        package_root = os.path.abspath(Path(ridgeline.__file__).parents[1])
        variables.setdefault("TMPDIR", str(tmp_path_factory.mktemp("temporary")))
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": package_root, **variables},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
