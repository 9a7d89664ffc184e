name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  checkout:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
  package:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        package: [cuda-driver, cuda-codegen, cuda-dispatch, cuda-jit]
        python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
    env:
      OLDEST: ${{ matrix.python == '3.11' && '1' || '' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: tools/build
      - run: tools/test-package ${{ matrix.package }}
  windows:
    runs-on: windows-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", compiler: cl }
          - { python: "3.14", compiler: cl }
          - { python: "3.13", compiler: g++ }
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install ".[link]" cffi hypothesis matplotlib nvidia-cuda-nvdisasm pytest pytest-xdist
        env:
          CXX: ${{ matrix.compiler }}
      - run: python -m pytest --quiet --numprocesses auto packages tests/test_examples.py
        env:
          CUDA_JIT_DEVICE: cpu
  arm:
    runs-on: ubuntu-24.04-arm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: tools/test --quiet
  free-threaded:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14t"
      - run: python -m pip install ".[link]" hypothesis pytest
      - run: python -m pytest --quiet @tools/smoke.txt
