"""A kernel goes to Numba's front end if an extension changes what it uses, and only then."""

import json

import pytest

START = """
import collections, json, math, operator, re
from numba import extending, njit, types
from cuda_codegen.extending import lowering_registry, register_rewrite

def report(function, threads=1):
    kernel, out = cuda.jit(function), np.zeros(3)
    kernel[1, threads](out)
    print(json.dumps([out[0], re.search("front end: (.*)", kernel.explain())[1]]))
"""


@pytest.fixture
def reports(run_script):
    return lambda text: [json.loads(line) for line in run_script(START + text).splitlines()]


def test_an_extension_for_its_own_types_changes_nothing(reports):
    assert reports("""
class Interval(types.Type):
    pass

extending.register_model(Interval)(extending.models.OpaqueModel)
extending.lower_cast(Interval, types.Float)(lambda *args: None)
extending.lower_builtin(operator.getitem, Interval, types.Integer)(lambda *args: None)
extending.overload_attribute(Interval, "size")(lambda interval: None)
extending.overload_method(types.Array, "width")(lambda array: None)

@extending.overload(operator.add)
def add(a, b):
    if isinstance(a, Interval):
        return lambda a, b: a

@extending.overload(len, target="cpu")
def length(a):
    return lambda a: 0

def kernel(out):
    out[0] = out[1] + out.size + len(out)

report(kernel)
""") == [[6, "own"]]


def test_an_extension_leaves_alone_what_numba_has_no_type_for(reports):
    assert reports("""
import dataclasses

def for_dates(*operands):
    if isinstance(operands[0], types.NPDatetime):
        return lambda *operands: 0

for function in operator.sub, operator.getitem, operator.matmul, len, sum, any, np.sum, np.array:
    extending.overload(function, target="generic")(for_dates)
for name in "T", "sum", "x", "append":
    extending.overload_attribute(types.NPDatetime, name, target="generic")(lambda date: None)

@dataclasses.dataclass
class Point:
    x: float

    def __sub__(self, other):
        return Point(self.x - other.x)

def tiles(out):
    ones = cuda.tile.load(out, (0,), (4,)) - -1
    out[0] = np.sum(ones) + ones.sum()

def small_arrays(out):
    square = np.array([[1, 1], [1, 1]]) - out[:2]
    out[0] = np.sum(square.T @ (square - 0))

def containers(out):
    points = [Point(3.0), Point(1.0)]
    out[0] = (points[0] - points[1]).x + len(points) + sum(p.x for p in points) + any(v < 1 for v in out)

report(tiles, threads=32)
report(small_arrays)
report(containers)
""") == [[8, "own"], [8, "own"], [9, "own"]]


def test_a_redefinition_takes_only_the_kernels_that_use_it(reports):
    found = reports("""
@extending.overload(len, target="cuda")
def length(items):
    if isinstance(items, types.BaseTuple):
        return lambda items: 42

@lowering_registry.lower_getattr(types.Array, "ndim")
def ndim(context, builder, kind, value):
    return context.get_constant(types.intp, 7)

Point = collections.namedtuple("Point", "x y")
ORIGIN = Point(1, 2)
extending.typeof_impl.register(Point)(lambda value, context: types.NamedUniTuple(types.float32, 2, Point))

def of_tuple(out):
    out[0] = len((out[1], out[2]))

def of_array(out):
    out[0] = len(out)

def attribute(out):
    out[0] = (out, out)[0].ndim

def captured(out):
    out[0] = ORIGIN.y

for kernel in of_tuple, of_array, attribute, captured:
    report(kernel)
""")
    assert [result for result, _ in found] == [42, 3, 7, 2]
    assert found[0][1].endswith("__main__ redefines len")
    assert found[1][1] == "own"
    assert found[2][1].endswith("__main__ redefines ndim")
    assert found[3][1].endswith("__main__ gives Point a type of its own")


def test_a_rewrite_takes_every_kernel_from_then_on(reports):
    before, after = reports("""
from numba.core import ir, rewrites

def kernel(out):
    out[0] = 1.5

report(kernel)

@register_rewrite("before-inference")
class Doubling(rewrites.Rewrite):
    def match(self, func_ir, block, typemap, calltypes):
        self.block = block
        self.found = [each for each in block.find_insts(ir.Assign) if getattr(each.value, "value", 0) == 1.5]
        return self.found

    def apply(self):
        self.found[0].value = ir.Const(3.0, self.block.loc)
        return self.block

report(kernel)
""")
    assert before == [1.5, "own"]
    assert after[0] == 3 and "__main__ extends Numba" in after[1]


def test_a_cast_takes_every_kernel(reports):
    ((result, front_end),) = reports("""
@lowering_registry.lower_cast(types.Boolean, types.Float)
def cast(context, builder, source, target, value):
    return context.get_constant(target, 9)

def kernel(out):
    out[0] = np.float64(out[1] == 0)

report(kernel)
""")
    assert result == 9 and front_end.startswith("Numba's")


def test_a_cast_applies_wherever_a_number_is_converted(run_script):
    text = """
def kernel(out, flags, records):
    flag = flags[0]
    out[0] = flag
    out[1:3] = flag
    out[3:5] = (flag, flag)
    out[5:6].fill(flag)
    out[6:7] = flags
    records[0].x = flag
    cuda.atomic.add(out, 7, flag)
    out[8], out[9], out[10] = records[0].x, flag + 0.5, flag / 2.0
    out[11] = 3

def launch():
    out = np.zeros(12)
    cuda.jit(kernel)[1, 1](out, np.ones(1, bool), np.zeros(1, [("x", "f4")]))
    print(out.tolist())

launch()

@lowering_registry.lower_cast(types.Boolean, types.Float)
def cast(context, builder, source, target, value):
    slot = builder.alloca(context.get_value_type(target))
    with builder.if_then(value):
        builder.store(context.get_constant(target, 9), slot)
    return builder.load(slot)

launch()
"""
    before, after = map(json.loads, run_script(START + text, CUDA_JIT_FRONTEND="numba").splitlines())
    assert before == [1] * 9 + [1.5, 0.5, 3]
    assert after == [9] * 9 + [9.5, 4.5, 3]


@pytest.mark.parametrize("front_end", ["own", "numba"])
def test_the_body_of_a_jitted_function_wins_over_an_overload(run_script, front_end):
    text = """
jitted, device = njit(lambda: 1), cuda.jit(lambda: 10, device=True)
for function in jitted, jitted.py_func, device, device.py_func:
    extending.overload(function)(lambda: lambda: 100)

def kernel(out):
    out[0] = jitted() + device()

report(kernel)
"""
    assert json.loads(run_script(START + text, CUDA_JIT_FRONTEND=front_end))[0] == 11
