#!/usr/bin/env bash
# Checks the format and the lint of all code. Needs the build folder of `make test`.
set -euo pipefail
cd "$(dirname "$0")/.."

git ls-files -z '*.c' '*.cpp' '*.h' | xargs -0 clang-format-19 --dry-run --Werror
build/python-env/bin/ruff format --check
build/python-env/bin/ruff check
build/python-env/bin/mypy
# Earlier versions also search the system's headers, which takes four times as long.
git ls-files -z '*.c' '*.cpp' | xargs -0 -n 4 -P "$(nproc)" clang-tidy-22 -p build --quiet
