"""These tests need only cuda-codegen. Those that use an optional tool skip without it."""

import os
import re

import pytest

import cuda_codegen

os.environ["CUDA_JIT_VERIFY"] = "1"


@pytest.fixture(scope="session")
def needs():
    found = dict(cuda_codegen.find_toolchain())

    def check(*names):
        for name in names:
            if found[name].startswith("not found"):
                pytest.skip(f"{name}: {found[name]}")

    return check


@pytest.fixture
def opcodes(needs):
    needs("nvdisasm")
    return lambda cubin: re.findall(r"\*/\s+(?:@\S+ )?([A-Z][\w.]+)", cuda_codegen.disassemble(cubin))
