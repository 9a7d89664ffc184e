"""Records whose fields are in aligned places, inside records that are packed."""

import re

import numpy as np
import pytest

from cuda_jit import cuda

POINT = np.dtype([("x", "f8"), ("y", "f8")])


def move_item(points):
    points[1].x += points[1].y


def move_record(point):
    point.x += point.y


@pytest.mark.parametrize(
    ("function", "part"),
    [(move_item, lambda packed: packed["point"]), (move_record, lambda packed: packed["point"][1])],
)
def test_fields_are_not_read_as_aligned(function, part):
    packed = cuda.to_device(np.array([(0, (1, 2)), (0, (3, 4))], [("tag", "u1"), ("point", POINT)]))
    kernel = cuda.jit(function)
    kernel[1, 1](part(packed))
    assert packed.copy_to_host()["point"].tolist() == [(1, 2), (7, 4)]
    (ptx,) = kernel.inspect_asm().values()
    assert set(re.findall(r"\b(?:ld|st)(?!\.param)[\w.]*?(\d+)\s", ptx)) == {"8"}


def test_alignment_counts_the_fields():
    raw = cuda.device_array(64, np.uint8)
    assert [raw[start : start + 32].view(POINT).aligned for start in (0, 1, 4, 8)] == [
        True,
        False,
        False,
        True,
    ]
    assert raw[1:19].view([("tag", "u1"), ("x", "f8")]).aligned
