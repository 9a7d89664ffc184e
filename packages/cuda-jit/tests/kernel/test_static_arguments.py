"""Arguments that are compiled in, and dataclasses, as a launch reads them."""

import dataclasses
import enum
import gc
import math
import os
import pickle
import weakref

import numba
import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.kernel.dispatcher import CUDADispatcher

Count = cuda.Static[int]
# These settings send every launch through Python.
NATIVE = not {"CUDA_JIT_CHECK", "CUDA_JIT_RESPECIALIZE", "CUDA_JIT_SCHEDULE"} & os.environ.keys()


class Mode(enum.IntEnum):
    ROW = 1
    ITEM = 2


def results(kernel, launches, monkeypatch=None):
    """With `monkeypatch`, a second round must give the same, and run no Python."""
    out = cuda.to_device(np.zeros(1))

    def launch(args):
        kernel[1, 1](out, *args)
        return out.copy_to_host()[0]

    found = list(map(launch, launches))
    if monkeypatch and NATIVE:
        monkeypatch.setattr(CUDADispatcher, "_miss", None)
        assert list(map(launch, launches)) == found
    return found


def test_a_branch_that_is_not_taken_is_not_compiled(monkeypatch):
    @cuda.jit
    def kernel(out, x, how: cuda.Static[str], axes: Count = 1, mode: cuda.Static = Mode.ITEM):
        if how in ("row", "Zeile") or axes % 3 == 2 or mode == Mode.ROW:
            out[0] = x[0, 1]
        else:
            out[0] = x[1] if not axes > 4 else x[0, 0]

    row, item = cuda.to_device(np.array([[1.0, 2.0]])), cuda.to_device(np.array([3.0, 4.0]))
    launches = [(row, "row"), (item, "item"), (row, "".join("Zeile")), (row, "", 2), (row, "", 6)]
    assert results(kernel, [*launches, (row, "", 1, Mode.ROW)], monkeypatch) == [2, 4, 2, 2, 1, 2]


def test_one_enum_may_be_static_and_passed():
    @cuda.jit
    def kernel(out, fixed: cuda.Static, passed):
        out[0] = 10 * fixed + passed

    launches = [(Mode.ROW, Mode.ITEM), (Mode.ROW, Mode.ROW), (Mode.ITEM, Mode.ROW)]
    assert results(kernel, launches * 2) == [12, 11, 21] * 2
    assert len(kernel.signatures) == 2


def test_numbers_are_told_apart_by_type_and_bits(monkeypatch):
    @cuda.jit
    def kernel(out, value: cuda.Static):
        out[0] = math.copysign(1, value) if value == 0 or value != value else value / 3

    values = [1, 1.0, True, np.float32(1), np.int8(1), 0.0, -0.0, float("nan"), float("nan"), 2**63]
    expected = [1 / 3] * 5 + [1, -1, 1, 1, 2**63 / 3]
    assert results(kernel, [(value,) for value in values], monkeypatch) == expected
    assert len(kernel.signatures) == len(values) - 1


def test_dtypes_tuples_and_functions(monkeypatch):
    @cuda.jit
    def kernel(out, dtype: cuda.Static[type], shape: cuda.Static[tuple], function: cuda.Static = None):
        scratch = cuda.local.array(shape, dtype)
        if len(shape) == 2 and shape[0] > 1:
            scratch[1, 0] = out[0] = scratch.size * scratch.itemsize
        elif dtype == np.float32 and out.dtype == "float64":
            out[0] = -1
        else:
            out[0] = scratch.size
        if function is not None and function != math.cos:
            out[0] = function(out[0])

    launches = [(np.int16, (2, 3)), (np.dtype("f4"), (5,)), (numba.float32, (5,)), ("i1", (4,), math.sqrt)]
    assert results(kernel, launches, monkeypatch) == [12, -1, -1, 2]


def test_a_device_function_gets_its_static_argument_from_the_launch():
    @cuda.jit(device=True)
    def item(x, axes: Count):
        return x[0, 1] if axes == 2 else x[1]

    @cuda.jit
    def kernel(out, x, axes, unused):
        out[0] = item(x, axes) + item(x, x.ndim)

    launches = [(np.array([[1.0, 2.0]]), 2, 5), (np.array([3.0, 4.0]), 1, 6), (np.array([3.0, 5.0]), 1, 7)]
    assert results(kernel, launches) == [4, 8, 10]
    assert len(kernel.signatures) == 2

    @cuda.jit
    def on_data(out):
        out[0] = item(out, int(out[0]))

    with pytest.raises(Exception, match=r"Static argument `axes` must be a constant, but it depends on data"):
        results(on_data, [()])


@pytest.mark.parametrize("annotation", ["cuda.Static[int]", "Count", "Static[int] | None", Count | None])
def test_spellings_of_the_annotation(annotation):
    def function(out, *rest, n=2):
        out[0] = out[0, 0] if n == 5 else n + rest[0]

    function.__annotations__ = {"n": annotation, "out": "StaticArray"}
    kernel, out = pickle.loads(pickle.dumps(cuda.jit(function))), cuda.to_device(np.zeros(1))
    for n in 2, 3, 2:
        kernel[1, 1](out, 10 * n, n=n)
        assert out[0] == 11 * n
    assert len(kernel.signatures) == 2


def test_what_cannot_be_static_is_refused():
    @cuda.jit
    def kernel(out, how, shape: cuda.Static = ()):
        pass

    with pytest.raises(TypeError, match=r"argument 'how'.*annotate the parameter with cuda.Static"):
        results(kernel, [("row",)])
    with pytest.raises(TypeError, match=r"argument 'shape': a Static parameter.*not list; pass a tuple"):
        results(kernel, [(1, [2, 3])])
    with pytest.raises(Exception, match=r"`shape` must be a constant.*explicit signature"):
        kernel.compile("void(float64[::1], int64, int64)")


@cuda.jit
def apply(out, function):
    out[0] = function(9.0)


def test_builtins_and_casts_are_functions_too(monkeypatch):
    launches = [(math.sqrt,), (np.square,), (cuda.libdevice.cbrt,), (np.int8,), (abs,)]
    found = results(cuda.jit(apply.py_func), launches, monkeypatch)
    assert found == [3, 81, pytest.approx(9 ** (1 / 3)), 9, 9]


def test_a_new_lambda_compiles_again_only_if_it_differs():
    kernel = cuda.jit(apply.py_func)
    found = [results(kernel, [(lambda t: t * gain,)])[0] for gain in (2, 2, 3, 2)]  # noqa: B023
    assert found == [18, 18, 27, 18]
    assert len(kernel.signatures) == 2


def test_a_device_function_as_an_argument_follows_its_recompile():
    gain = 2

    @cuda.jit(device=True)
    def scale(t):
        return t * gain

    assert results(apply, [(scale,), (scale,)]) == [18, 18]
    gain = 3
    scale.recompile()
    assert results(apply, [(scale,)]) == [27]


@dataclasses.dataclass
class Field:
    values: np.ndarray
    gain: float = 2.0
    mode: str = "sum"


@dataclasses.dataclass(frozen=True, slots=True)
class World:
    field: Field
    shift: int


@cuda.jit
def on_world(out, world):
    values = world.field.values
    copy = cuda.local.array(len(values), np.float64)
    out[0] = (copy.size if world.field.mode == "size" else values.sum() * world.field.gain) + world.shift
    values[0] += 1


def test_a_dataclass_is_read_anew_at_each_launch(monkeypatch):
    field = Field(cuda.to_device(np.ones(3)))
    world, kernel = World(field, 100), cuda.jit(on_world.py_func)
    assert results(kernel, [(world,), (World(Field(field.values, mode="size"), 0),)]) == [106, 3]
    if NATIVE:
        monkeypatch.setattr(CUDADispatcher, "_miss", None)
    field.values, field.gain = cuda.to_device(np.zeros(3)), 0.5
    assert results(kernel, [(world,), (world,)]) == [100, 100.5]
    assert len(kernel.signatures) == 2
    values = weakref.ref(field.values)
    del field, world
    gc.collect()
    assert values() is None


def test_fields_are_read_as_python_reads_them(monkeypatch):
    class Doubled:
        def __get__(self, instance, owner):
            return 1.0 if instance is None else 2 * vars(instance)["gain"]

        def __set__(self, instance, value):
            vars(instance)["gain"] = value

    @dataclasses.dataclass
    class Described:
        shift: float
        gain: float = Doubled()

    @dataclasses.dataclass(init=False)
    class Reordered:
        shift: float
        gain: float

        def __init__(self, shift, gain):
            self.gain, self.note, self.shift = gain, "no field", shift

    kernel = cuda.jit(lambda out, line: out.fill(10 * line.gain + line.shift))
    assert results(kernel, [(Described(1.0, 2.0),), (Reordered(1.0, 2.0),)], monkeypatch) == [41, 21]


def test_a_dataclass_may_hold_host_arrays():
    values = np.ones(2)
    assert results(on_world, [(World(Field(values), 0),)]) == [4]
    assert values.tolist() == [2, 1]


def test_a_bad_field_is_named():
    with pytest.raises(TypeError, match=r"argument 'world'.*list"):
        results(on_world, [(World(Field([1.0]), 0),)])
    field = Field(np.ones(1))
    del field.values
    with pytest.raises(ValueError, match=r"the field values of Field has no value"):
        results(on_world, [(World(field, 0),)])


def test_the_cache_tells_what_an_annotation_stands_for(run_script):
    text = """
    import os

    Flag = cuda.Static[bool] if os.environ["STATIC"] else bool

    @cuda.jit(device=True)
    def third(x, single: "Flag"):
        return (x if single else 1.0) / np.float32(3)

    @cuda.jit
    def kernel(out):
        out[0] = third(np.float32(1), True)

    out = np.zeros(1)
    kernel[1, 1](out)
    print(out[0])
    """
    assert float(run_script(text, STATIC="")) == 1 / 3
    assert float(run_script(text, STATIC="1")) == float(np.float32(1 / 3))
