"""The examples' kernels assemble for every architecture. Their programs do not run."""

import ast
import functools
import json
import runpy
from pathlib import Path

import numba
import numpy as np
import pytest

import cuda_codegen
from cuda_codegen.numba_target.argument_types import from_numba
from cuda_jit import cuda

EXAMPLES = Path(__file__).parents[2] / "examples"
SCRIPTS = sorted(path for path in EXAMPLES.rglob("*") if path.suffix in (".py", ".ipynb"))
TYPES = vars(numba.types) | {"state": numba.from_dtype(cuda.random.xoroshiro128p_dtype)}
SIGNATURES = {
    "activate": "f8[::1], f8[::1]",
    "add_error": "f8[::1], f8[::1], f8[::1]",
    "attend": "f2[:, :, ::1], f2[:, :, ::1], f2[:, :, ::1], f2[:, :, ::1], f4, i8, i8",
    "backward_kernel": "f4[::1], f4[::1], f4[::1], f4[::1], f4[::1]",
    "count_neighbours": "i4[::1], f8[:, ::1], i8[::1], i8",
    "drift": "f4[:, ::1], f4[:, ::1], f4",
    "expand": "u1[::1], u1[::1], i8[::1], i8[::1]",
    "find_cells": "i4[::1], f8[:, ::1], i8",
    "forward_kernel": "f4[::1], f4[::1], f4[::1]",
    "kick": "f4[:, ::1], f4[:, ::1], f4",
    "layer": "f4[:, ::1], f2[:, ::1], f2[:, ::1], f2[::1], i8, i8, i8",
    "mark_starts": "b1[::1], u1[::1]",
    "median": "u1[:, ::1], u1[:, ::1]",
    "nearest": "i4[::1], f4[:, ::1], f4[:, ::1]",
    "record_runs": "u1[::1], i8[::1], i8[::1], u1[::1]",
    "recur": "f4[:, :, ::1], f4[:, ::1], f4[::1], f4[::1]",
    "render": "f4[:, :, ::1], struct(Scene, f4[:, ::1], f4[::1], f4[:, ::1], f4[::1])",
    "saxpy": "f8[::1], f8, f8[::1], f8[::1]",
    "silence": "c16[:, ::1], f8[::1]",
    "simulate": "f8[::1], state[::1], i8",
    "step": "f8[:, ::1], f8[:, ::1]",
    "swing": "f8[::1], f8[::1], f8[::1]",
    "transpose_tiles": "f4[:, ::1], f4[:, ::1], i8",
}
TYPES["f2"] = numba.types.float16
TYPES["struct"] = lambda cls, *fields: ("tuple", cls, tuple(map(from_numba, fields)))
# For sizes from a launch: a block of 32 threads, and one number for every integer and extent.
BLOCK = {(-1, 0): 32, (-1, 1): 1, (-1, 2): 1}
SIZES = {"count_neighbours": 3, "drift": 2, "find_cells": 3, "kick": 2, "render": 3}


def launch_of(name):
    size = SIZES.get(name, 16)
    return BLOCK | {(position, axis): size for position in range(8) for axis in range(-1, 3)}


def statements(script):
    text = script.read_text()
    if script.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        text = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return ast.parse(text).body


def is_needed_by_kernels(statement):
    """Constants have names in capitals."""
    text = ast.unparse(statement)
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return text.split()[1].split(".")[0] in ("dataclasses", "math", "numpy", "cuda_jit")
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return "torch." not in text and "cuda.autotune" not in text
    return isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]).isupper()


@functools.cache
def programs(script):
    scope, found = {"__name__": "__main__", "np": np}, []
    for statement in statements(script):
        decorators = "".join(map(ast.unparse, getattr(statement, "decorator_list", [])))
        if is_needed_by_kernels(statement) or "cuda.jit" in decorators:
            exec(compile(ast.Module([statement], []), script, "exec"), scope)
        if "cuda.jit" in decorators and "device=True" not in decorators:
            source = cuda_codegen.source_of(scope[statement.name])
            signature = eval(SIGNATURES[statement.name], scope | TYPES)
            found.append(source.lower_kernel(signature, launch_of(statement.name)))
    return found


def from_toolkit(script, target, folder):
    """These compile for an architecture that they are given."""
    names = runpy.run_path(str(script))
    if "build" in names:
        return names["build"](target)
    names["save"](folder / "kernel", target)
    return (folder / "kernel").read_bytes()


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_an_example_assembles(script, target, tmp_path):
    if script.parent.name == "toolkit":
        images = [from_toolkit(script, target, tmp_path)]
    else:
        images = [cuda_codegen.build(p, target, cuda_codegen.usual_facts(p)).image for p in programs(script)]
    assert images
    assert all(b"\x7fELF" in image for image in images)
