"""cuda-jit as a target of Numba's extension API."""

import cProfile
import pstats
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba import extending, types
from numba.core import cgutils, target_extension, typed_passes
from numba.core.compiler import Flags
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typing import templates

from cuda_codegen import extending as target
from cuda_jit import cuda


def result_of(function, **options):
    callee = cuda.jit(function, device=True, **options)

    @cuda.jit
    def kernel(out):
        out[0] = callee(out[0])

    kernel[1, 1](out := np.ones(1))
    return out[0]


def overloaded(**results):
    def stub(x):
        raise NotImplementedError

    for name, result in results.items():
        extending.overload(stub, target=name)(returning(result))
    return stub


def returning(result):
    return lambda x: lambda x: x * result


def test_the_most_specific_overload_wins_in_nested_calls_too():
    own = overloaded(cuda_jit=2, generic=3, cuda=5, cpu=7)
    for_cuda, generic = overloaded(generic=3, cuda=5), overloaded(generic=3)
    outer = extending.register_jitable(lambda x: own(x) * for_cuda(x))
    on_cpu = numba.njit(lambda x: own(x) * generic(x))
    assert on_cpu(1.0) == 21
    assert result_of(lambda x: outer(x) * on_cpu(x)) == 2 * 5 * 2 * 3
    assert numba.njit(lambda x: own(x))(1.0) == 7
    only_cpu = overloaded(cpu=7)
    with pytest.raises(numba.core.errors.NumbaError):
        result_of(lambda x: only_cpu(x))


class Span:
    def __init__(self, low, high):
        self.low, self.high = low, high


class SpanType(types.Type):
    def __init__(self):
        super().__init__("Span")

    def prepare_args(self, kind, value, **_):
        if isinstance(kind, SpanType):
            return types.UniTuple(types.float64, 2), (value.low, value.high)
        return kind, value


def test_a_type_of_the_users_own():
    span = SpanType()
    extending.typeof_impl.register(Span)(lambda value, context: span)

    @target.register_model(SpanType)
    class Model(extending.models.StructModel):
        def __init__(self, manager, kind):
            super().__init__(manager, kind, [("low", types.float64), ("high", types.float64)])

    class Constructor(templates.ConcreteTemplate):
        key, cases = Span, (span(types.float64, types.float64),)

    target.typing_registry.register_global(Span, types.Function(Constructor))

    @target.lowering_registry.lower(Span, types.float64, types.float64)
    def construct(context, builder, signature, args):
        return cgutils.make_anonymous_struct(builder, args)

    @extending.intrinsic(target="cuda_jit")
    def ends(context, value):
        def emit(context, builder, signature, args):
            return cgutils.pack_array(builder, [builder.extract_value(args[0], i) for i in range(2)])

        return types.UniTuple(types.float64, 2)(value), emit

    @extending.overload_attribute(SpanType, "width", target="cuda_jit")
    def width(self):
        return lambda self: ends(self)[1] - ends(self)[0]

    @extending.overload_method(SpanType, "widened", target="cuda")
    def widened(self, by):
        return lambda self, by: Span(ends(self)[0] - by, ends(self)[1] + by)

    @cuda.jit(extensions=[span])
    def kernel(out, given):
        out[0], out[1] = given.width, given.widened(10).width

    for high in (4.0, 6.0):
        kernel[1, 1](out := np.zeros(2), Span(1.5, high))
        assert out.tolist() == [high - 1.5, high + 18.5]


def test_a_pass_redirects_calls_to_another_targets_overloads():
    class Approximate(target.CUDAJit):
        pass

    target_extension.target_registry["approximate"] = Approximate
    for registry in (target_extension.jit_registry, target_extension.dispatcher_registry):
        registry[Approximate] = registry[target.CUDAJit]
    scale = overloaded(cuda_jit=2, approximate=3)

    @register_pass(mutates_CFG=False, analysis_only=False)
    class Redirect(FunctionPass):
        _name = "redirect_to_approximate"

        def __init__(self):
            super().__init__()

        def run_pass(self, state):
            for call in (
                call for block in state.func_ir.blocks.values() for call in block.find_exprs("call")
            ):
                function = state.typemap[call.func.name]
                with target_extension.target_override("approximate"):
                    signature = function.get_call_type(state.typingctx, state.calltypes.pop(call).args, {})
                state.calltypes[call], call.target = signature, "approximate"
            return True

    class Redirecting(target.CUDACompiler):
        def define_pipelines(self):
            (passes,) = super().define_pipelines()
            passes.add_pass_after(Redirect, typed_passes.InlineOverloads)
            passes.finalize()
            return [passes]

    def function(x):
        return scale(x)

    assert [result_of(function, pipeline_class=kind) for kind in (None, Redirecting, None)] == [2, 3, 2]
    with pytest.raises(TypeError, match="subclass of CUDACompiler"):
        result_of(function, pipeline_class=int)


def test_a_fresh_descriptor_compiles_callees():
    fresh, callee = target.Descriptor("cuda_jit"), cuda.jit(lambda x: x + 1, device=True)
    with target_extension.target_override("cuda_jit"):
        contexts = fresh.typing_context, fresh.target_context
        pipeline = target.CUDACompiler(*contexts, None, (types.int32,), None, Flags(), {})
        compiled = pipeline.compile_extra(lambda x: callee(x) * 7)
    assert compiled.signature.return_type == types.int64
    assert "mul.wide.s32" in (ptx := compiled.inspect_asm((8, 0))) or "mad." in ptx


@pytest.mark.parametrize("numba_first", ["", "import numba\n"])
def test_lookups_work_before_anything_is_compiled(tmp_path, numba_first):

    script = f"""{numba_first}from cuda_jit import cuda
import numpy as np
from numba.core import target_extension as targets
kind = targets.resolve_target_str("cuda_jit")
assert issubclass(kind, targets.CUDA)
assert not [hook for hook in __import__("sys").meta_path if getattr(hook, "name", "").startswith("numba")]
assert targets.resolve_dispatcher_from_str("cuda_jit").targetdescr.target_context.target is kind
@targets.jit_registry[kind]
def kernel(out):
    out[0] = 5
with targets.target_override("cuda_jit"):
    kernel[1, 1](out := np.zeros(1))
print(out[0])"""
    assert subprocess.check_output([sys.executable, "-W", "ignore", "-c", script], text=True) == "5.0\n"


def test_disable_jit_runs_device_functions_as_python(run_script):
    script = """
        @cuda.jit(device=True)
        def inner(x):
            return x + x
        @cuda.jit("float64(float64)", device=True)
        def outer(x):
            return inner(x) * 2
        @cuda.jit
        def kernel(out):
            out[0] = outer(out[0])
        kernel[1, 1](out := np.ones(1))
        print(outer("ab"), out[0])
    """
    assert run_script(script, NUMBA_DISABLE_JIT="1") == "abababab 4.0"


def test_launches_have_the_kernels_name_in_a_profile():
    @cuda.jit
    def named_kernel(out):
        out[0] += 1

    named_kernel[1, 1](out := cuda.to_device(np.zeros(1)))
    with cProfile.Profile() as profile:
        for _ in range(3):
            named_kernel[1, 1](out)
    assert pstats.Stats(profile).get_stats_profile().func_profiles["named_kernel"].ncalls == "3"
