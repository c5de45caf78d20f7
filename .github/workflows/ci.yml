name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        # 3.11 resolves to anndata 0.12 and pandas 2, 3.12 to anndata 0.13 and pandas 3, and later
        # versions to anndata 0.14 and scanpy 1.13.
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: bash .ci/run

  lowest-versions:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install uv && uv venv
      - run: uv pip install --resolution lowest-direct -e ".[test]"
      # Old libraries warn of what their own dependencies have deprecated since.
      - run: .venv/bin/pytest -W ignore::DeprecationWarning
