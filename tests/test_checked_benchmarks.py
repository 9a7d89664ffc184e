"""The checker finds nothing in the benchmarks' kernels, and leaves their results as they are."""

import importlib
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy import float32, int32

from cuda_jit import cuda

rng = np.random.default_rng(0)


def floats(*shapes):
    return [rng.random(shape, float32) for shape in shapes]


def integers(below, shape, dtype=int32):
    return rng.integers(0, below, shape).astype(dtype)


LINE, PLANE, TILES = (3, 256), ((2, 3), (32, 8)), ((2, 2), (16, 16))
N, IMAGE = 700, (20, 50)
EVERYDAY = {
    "saxpy": (LINE, *floats(N, N, N), float32(2)),
    "strided_add": ((2, 64), *floats(N, N, N)),
    "stencil": (PLANE, *floats(IMAGE, IMAGE)),
    "matmul_naive": (TILES, *floats((30, 30), (30, 7), (7, 30))),
    "matmul_tiled": (TILES, *floats((32, 32), (32, 48), (48, 32))),
    "transpose": (((2, 2), (32, 8)), *floats((64, 64), (64, 64))),
    "block_sum": (LINE, *floats(3, 2000)),
    "histogram": (LINE, integers(1, 256), integers(256, 2000, np.uint8)),
    "black_scholes": (LINE, *floats(N, N, N, N), float32(0.02), float32(0.3)),
    "nbody": (LINE, *floats((300, 3), (300, 4))),
    "spmv": (LINE, *floats(N), np.arange(N + 1, dtype=int32) * 3, integers(N, 3 * N), *floats(3 * N, N)),
    "life": ((4, 256), integers(1, IMAGE, np.uint8), integers(2, IMAGE, np.uint8)),
}
FIELDS = {
    "convolve": (PLANE, *floats(IMAGE, IMAGE, (5, 5))),
    "nearest_centre": (LINE, integers(1, N), *floats((N, 8), (5, 8))),
    "heat3d": (LINE, *floats((7, 9, 11), (7, 9, 11))),
    "lattice_boltzmann": (PLANE, *floats((9, *IMAGE), (9, *IMAGE)), float32(1.2)),
    "batched_matmul": (LINE, *floats(*[(N, 4, 4)] * 3)),
    "max_pool": ((2, 64), *floats((2, 3, 5, 5), (2, 3, 11, 11)), int32(3), int32(2)),
    "resize": (PLANE, *floats((*IMAGE, 3), (16, 16, 3)), float32(15 / 50)),
    "search_sorted": (LINE, integers(1, N), np.sort(*floats(50)), *floats(N)),
    "neighbour_forces": (LINE, *floats((N, 3), (N, 3)), integers(N, (N, 12))),
    "fir_filter": (LINE, *floats(N, N + 31, 31)),
    "softmax": (LINE, *floats((N, 10), (N, 10))),
    "mandelbrot": (PLANE, integers(1, IMAGE), int32(40)),
    "edit_distance": (LINE, integers(1, N), integers(4, (N, 20), np.uint8), integers(4, 16, np.uint8)),
    "deposit": (LINE, *floats(IMAGE, (N, 2))),
    "conv_layer": (LINE, *floats((4, 12, 12), (3, 12, 12), (4, 3, 3, 3))),
}
UNTUNED = {
    "median_filter": (PLANE, *floats(IMAGE, IMAGE)),
    "pixel_shuffle": ((2, 64), *floats((2, 3, 6, 8), (2, 12, 3, 4)), int32(2)),
    "image_to_columns": (LINE, *floats((27, 144), (3, 12, 12)), int32(3), int32(1)),
    "ray_depth": (PLANE, *floats(IMAGE, (5, 4))),
    "element_gradients": (LINE, *floats((N, 2, 3)), integers(N, (N, 8)), *floats((N, 2), (8, 3))),
    "spin_energy": (((1, 2, 3), (32, 4, 2)), integers(1, (5, 7, 9)), integers(2, (5, 7, 9))),
    "chebyshev": (LINE, *floats(N, N, (6, 9))),
    "tridiagonal": (LINE, *floats((8, N)), rng.random((8, N), float32) + 3, *floats((8, N))),
    "back_project": (PLANE, *floats(IMAGE, (9, 40), (9, 2))),
    "rotary_embedding": (LINE, *floats((2, 7, 3, 16), (2, 7, 3, 16), (7, 8), (7, 8))),
    "seismic_wave": (PLANE, *floats(IMAGE, IMAGE, IMAGE, 5)),
    "gaussian_mixture": (LINE, *floats(N, (N, 5), (6, 5), (6, 5, 5))),
    "box_overlap": (
        LINE,
        *floats((20, 30)),
        *(box + float32([0, 0, 1, 1]) for box in floats((20, 4), (30, 4))),
    ),
    "count_motifs": (LINE, integers(1, N), integers(4, (N, 36), np.uint8), integers(4, (4, 3), np.uint8)),
}
SUITES = {"everyday": EVERYDAY, "fields": FIELDS, "untuned": UNTUNED}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("module", "name"), [(module, name) for module in SUITES for name in SUITES[module]])
def test_no_false_alarm(module, name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools" / "benchmarks")
    with mock.patch.dict(os.environ, CUDA_JIT_CHECK="1"):  # this also undoes what the harness sets
        checked = getattr(importlib.import_module(module), name)
    launch, out, *args = SUITES[module][name]
    expected = out.copy()
    cuda.jit(checked.py_func)[launch](expected, *args)
    checked[launch](out, *args)
    assert "CUDA_JIT_CHECK" in checked.explain()
    np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-4)
