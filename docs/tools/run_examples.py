"""Runs the code blocks of Markdown pages, and checks the output that they show.

    python docs/tools/run_examples.py PAGE...

It needs only the standard library, and uses the Ridgeline that this Python has. C and C++ examples
find an installed copy through CMAKE_PREFIX_PATH and PKG_CONFIG_PATH.

A page runs from top to bottom in an empty folder. What is done with a block depends on its kind:

- `python` blocks share one interpreter, as if they were added to the file example.py one by one.
- `sh` blocks run in Bash, and stop at the first command that fails.
- `cpp` blocks are the body of a `main`, which is compiled with Ridgeline's headers and run.
- A block whose first line is a comment with only a file's name is saved under that name. A later
  command, or a file that one uses, must name it.
- `text` blocks show, in order, the output of the last block that ran. Spacing does not count, and
  `...` stands for any text.

Any other block is an error. A comment on the line before a block changes these rules:

    <!-- not run: it needs a GPU -->
    <!-- exit status: 1 -->

A block inside an HTML comment runs like any other, so a page can hide its set-up and its checks.
"""

import contextlib
import dataclasses
import doctest
import io
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import traceback
import types
from pathlib import Path

FENCE = re.compile(
    r"^(?:[ >]*<!-- (?P<mark>not run|exit status): (?P<detail>[^\n]+) -->\n+)?"
    r"[ >]*(?P<fence>`{3,}|~{3,})(?P<language>[^\n]*)\n(?P<text>.*?)^[ >]*(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
FILE_NAME = re.compile(r"(?:#|//|/\*) ([\w-]+\.\w+)(?: \*/)?\n")
TIMEOUT_SECONDS = 300

BUILD_AND_RUN = """
"${CXX:-c++}" -std=c++20 example.cpp -o example $(pkg-config --cflags --libs ridgeline) \
  -lridgeline_lab -Wl,-rpath,"$(pkg-config --variable=libdir ridgeline)"
./example
"""


class ExampleError(Exception):
    """A block of a page cannot be run, fails, or prints something other than the page shows."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"{line}: {message}")


@dataclasses.dataclass
class Example:
    """A code block, with the output that the page shows for it."""

    line: int
    language: str
    text: str
    file_name: str | None
    status: int
    shown: list[str] = dataclasses.field(default_factory=list)


def examples_of(page: str) -> list[Example]:
    """The blocks to run or to save. It refuses a page that has a block which nothing would run."""
    examples: list[Example] = []
    takes_output = False
    for found in FENCE.finditer(page):
        line = page.count("\n", 0, found.start("fence")) + 1
        language, text = found["language"].strip(), textwrap.dedent(found["text"])
        named = FILE_NAME.match(text)
        if found["mark"] == "not run":
            takes_output = False
        elif language == "text" and takes_output:
            examples[-1].shown.append(text)
        elif named or language in ("python", "sh", "cpp"):
            status = int(found["detail"] or 0)
            examples.append(Example(line, language, text, named[1] if named else None, status))
            takes_output = not named
        else:
            raise ExampleError(line, "nothing runs this block; mark it <!-- not run: REASON -->")
    _require_files_to_be_used(examples)
    return examples


def _require_files_to_be_used(examples: list[Example]) -> None:
    commands = " ".join(it.text for it in examples if it.language in ("sh", "cmake"))
    for example in examples:
        name = "cmake " if example.file_name == "CMakeLists.txt" else example.file_name
        if name is not None and name not in commands:
            raise ExampleError(example.line, f"no command uses {example.file_name}")


def _run_python(example: Example, namespace: dict[str, object]) -> str:
    # Tracebacks, `explain` and TorchScript read a function's source from its file.
    script = Path("example.py").resolve()
    earlier = script.read_text() + "\n\n" if script.exists() else ""
    script.write_text(earlier + example.text)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile("\n" * earlier.count("\n") + example.text, script, "exec"), namespace)
        except (Exception, SystemExit):
            raise ExampleError(example.line, printed.getvalue() + traceback.format_exc()) from None
    return printed.getvalue()


def _run_shell(example: Example, commands: str) -> str:
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", commands],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    if done.returncode != example.status:
        raise ExampleError(example.line, f"exit status {done.returncode}\n{done.stdout}")
    return done.stdout


def _run_cpp(example: Example) -> str:
    include = re.compile(r"^#include .*\n", re.MULTILINE)
    headers = "".join(["#include <ridgeline/ridgeline.h>\n", *include.findall(example.text)])
    Path("example.cpp").write_text(f"{headers}int main() {{\n{include.sub('', example.text)}}}\n")
    return _run_shell(example, BUILD_AND_RUN)


def _run(example: Example, namespace: dict[str, object]) -> None:
    if example.file_name is not None:
        Path(example.file_name).write_text(example.text)
        return
    if example.language == "python":
        printed = _run_python(example, namespace)
    elif example.language == "cpp":
        printed = _run_cpp(example)
    else:
        printed = _run_shell(example, example.text)
    shown = "...".join(example.shown)
    pattern = re.sub(r"\s*\.\.\.\s*", "...", shown)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if shown and not doctest.OutputChecker().check_output(pattern, printed, flags):
        raise ExampleError(example.line, f"the page shows\n{shown}\nbut the output is\n{printed}")


def run_page(page: Path) -> None:
    """Runs a page in this process, which its Python blocks are free to change."""
    examples = examples_of(page.read_text(encoding="utf-8"))
    # `python` and `ridgeline` are this environment's, and a stray `pip install` fetches nothing.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["PIP_NO_INDEX"] = "1"
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for example in examples:
            _run(example, vars(module))
    print(f"{page}: {len(examples)} blocks passed")


def main(pages: list[str]) -> None:
    if not pages or pages[0] in ("-h", "--help"):
        sys.exit(__doc__)
    if len(pages) > 1:
        sys.exit(any([subprocess.call([sys.executable, __file__, page]) for page in pages]))
    try:
        run_page(Path(pages[0]))
    except ExampleError as error:
        sys.exit(f"{pages[0]}:{error}")


if __name__ == "__main__":
    main(sys.argv[1:])
