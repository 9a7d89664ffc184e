"""Argument types that change, or are made again, between launches."""

import collections
import gc
import weakref

import numpy as np
import pytest

from cuda_dispatch import type_of, with_known_classes
from cuda_jit import cuda


@pytest.mark.parametrize("place", [cuda.to_device, np.asarray], ids=["device", "host"])
def test_kernel_follows_renamed_fields(place):
    @cuda.jit
    def kernel(records, out):
        out[0] = records[0].point.x

    point = np.dtype([("x", "f8"), ("y", "f8")])
    records = place(np.array([((1, 2), (3, 4))], [("point", point), ("other", [("x", "f8"), ("y", "f8")])]))
    out, seen = cuda.device_array(1), []
    for dtype, names in [
        (point, ("x", "y")),
        (point, ("y", "x")),
        (records.dtype, ("other", "point")),
        (records.dtype, ("point", "other")),
        (point, ("x", "y")),
    ]:
        dtype.names = names
        for _ in range(2):
            kernel[1, 1](records, out)
            seen.append(out[0])
    assert seen == [1, 1, 2, 2, 3, 3, 2, 2, 1, 1]
    assert len(kernel.signatures) == 3


def point(fields="x y", name="Point", defaults=None, **members):
    cls = collections.namedtuple(name, fields, defaults=defaults)
    for key, member in members.items():
        setattr(cls, key, member)
    return cls(1.0, 2.0)


def is_one_type(first, second):
    given, known = (type_of((0, first)),), (type_of((0, second)),)
    return with_known_classes(given, [known]) == known


def test_only_classes_that_are_defined_alike_are_one_type():
    def norm(self):
        return self.x

    assert is_one_type(point(defaults=[0.5], norm=norm), point(defaults=[0.5], norm=norm))
    for one, other in [
        (point(), point("y x")),
        (point(), point(name="Size")),
        (point(defaults=[1]), point(defaults=[1.0])),
        (point(defaults=[0.0]), point(defaults=[-0.0])),
        (point(), point(__lt__=norm)),
        (point(), point(_replace=norm)),
        (point(norm=norm), point(norm=lambda self: self.y)),
        (point(), type("Point", (type(point()),), {})(1.0, 2.0)),
    ]:
        assert not is_one_type(one, other)


def test_class_made_for_each_launch_is_one_signature_and_is_not_kept():
    @cuda.jit
    def kernel(points, out):
        out[0] += points[1].y

    out, classes = cuda.to_device(np.zeros(1)), weakref.WeakSet()
    for _ in range(50):
        given = point()
        classes.add(type(given))
        kernel[1, 1]((0, given), out)
    gc.collect()
    assert (out[0], len(kernel.signatures)) == (100, 1)
    assert len(classes) < 20


def test_only_signature_takes_the_other_signedness():
    def copy(target, source):
        target[0] = source[0]

    only = cuda.jit("void(int64[:], int32[:])")(copy)
    out = np.zeros(1, np.uint64)
    only[1, 1](out, cuda.to_device(np.array([7], np.uint32)))
    assert out[0] == 7
    for wrong in (np.uint16, np.float32):
        with pytest.raises(TypeError, match="No matching definition"):
            only[1, 1](out, np.zeros(1, wrong))
