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
