# A tag such as v0.2.0 builds and checks the wheels, attaches them to a GitHub release, and uploads
# them to PyPI. A run by hand only builds and checks.
#
# This workflow has not yet run. PyPI must first be told to trust it, in the environment "pypi".
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: make wheel
      - name: Check that the tag names this version
        if: github.event_name == 'push'
        run: test -f "dist/ridgeline-${GITHUB_REF_NAME#v}.tar.gz"
      - run: scripts/setup.sh build && scripts/test-wheel.sh
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: >-
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag
          --notes "CHANGELOG.md has the changes and the upgrade steps."
      - uses: pypa/gh-action-pypi-publish@release/v1
