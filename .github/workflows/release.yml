# A tag such as cuda-jit-v0.2.0 builds, tests and publishes that one package.
name: Release
on:
  push:
    tags: [cuda-driver-v*, cuda-codegen-v*, cuda-dispatch-v*, cuda-jit-v*]
permissions:
  contents: read
jobs:
  portable:
    name: The sdist, and a pure wheel
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: tools/build
      - name: Take the tagged package's files
        run: tools/release-files "$GITHUB_REF_NAME" release
      - run: tools/test-package "${GITHUB_REF_NAME%-v*}"
      - uses: actions/upload-artifact@v4
        with:
          name: portable
          path: release/
          if-no-files-found: error
  native:
    name: Native wheels on ${{ matrix.os }}
    if: startsWith(github.ref_name, 'cuda-dispatch-')
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, windows-latest]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel>=4.4,<5"
      - name: Build and test each wheel
        run: python -m cibuildwheel --output-dir release packages/cuda-dispatch
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.os }}
          path: release/
          if-no-files-found: error
  publish:
    needs: [portable, native]
    # A pure package skips `native`, which would otherwise skip this job too.
    if: ${{ !cancelled() && needs.portable.result == 'success' && contains(fromJSON('["success", "skipped"]'), needs.native.result) }}
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write  # trusted publishing
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist/
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
