# The quick part of `make lint`, with the same tools, so that the two cannot disagree.
repos:
  - repo: local
    hooks:
      - id: clang-format
        name: clang-format
        entry: clang-format-19 -i
        language: system
        files: \.(cpp|h)$
      - id: ruff-check
        name: ruff check
        entry: build/python-env/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: build/python-env/bin/ruff format --force-exclude
        language: system
        types_or: [python, pyi]
