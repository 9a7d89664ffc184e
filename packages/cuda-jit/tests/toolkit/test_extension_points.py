"""What libraries that extend numba.cuda rely on. Each test names one that does."""

import io
import types as python_types

import numpy as np
import pytest
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, errors
from numba.extending import models

from cuda_jit import cuda, runtime


def result_of(kernel, *args):
    out = cuda.to_device(np.zeros(1, np.int64))
    kernel.forall(1, 1)(out, *args)
    return out[0]


def address_of(array):
    return array.__cuda_array_interface__["data"][0]


def new_type(name, model):
    """A Python class, and its Numba type."""
    kind, python_class = type(name, (types.Type,), {})(name), type(name, (), {})
    extending.register_model(type(kind))(model)
    extending.typeof_impl.register(python_class)(lambda value, context: kind)
    return python_class, kind


def struct_of(**members):
    return lambda manager, kind: models.StructModel(manager, kind, list(members.items()))


def hook(kind, packed):
    def prepare_args(ty, val, **_):
        return packed(val) if ty == kind else (ty, val)

    return python_types.SimpleNamespace(prepare_args=prepare_args)


@extending.intrinsic
def word_at(typing_context, pointer):
    def emit(context, builder, signature, args):
        return builder.load(builder.bitcast(args[0], ir.IntType(64).as_pointer()))

    return types.int64(pointer), emit


def test_a_struct_has_a_slot_for_an_object_and_its_type_wins_over_protocols():  # Awkward Array
    view_class, kind = new_type("View", struct_of(start=types.int32, owner=types.pyobject, stop=types.int64))
    view_class.__dlpack__ = view_class.__cuda_array_interface__ = property(lambda self: 1 / 0)
    extending.make_attribute_wrapper(type(kind), "stop", "stop")

    @cuda.jit(extensions=[hook(kind, lambda view: (types.UniTuple(types.uint64, 3), (2, 0, 9)))])
    def kernel(out, view, pair):
        out[0] = view.stop + pair[0].stop * pair[1]

    out = np.zeros(1)
    kernel.forall(1)(out, view_class(), (view_class(), 10))
    assert out[0] == 99


@pytest.mark.parametrize("model", [models.PointerModel, models.OpaqueModel])
def test_a_handle_travels_as_an_address(model):  # nvmath
    handle_class, kind = new_type(f"Handle{model.__name__}", model)
    kind.dtype = types.int64
    cells = cuda.to_device(np.array([41]))

    @cuda.jit(extensions=[hook(kind, lambda handle: (types.uint64, address_of(cells)))])
    def kernel(out, handle):
        out[0] = word_at(handle)

    assert result_of(kernel, handle_class()) == 41


def test_a_signature_gives_buffers_their_types():  # cuDF
    pointer = types.CPointer(types.int64)
    signature = types.void(types.int64[::1], types.Tuple((pointer, types.int16[::1])))

    @cuda.jit(signature, extensions=[hook(pointer, lambda buffer: (types.uint64, address_of(buffer)))])
    def kernel(out, column):
        data, mask = column
        out[0] = data[1] + mask[2] + 1000 * len(mask)

    data, mask = np.array([0, 500]), np.array([1, 2, -300], np.int16)
    assert result_of(kernel, tuple(cuda.to_device(a.view(np.uint8)) for a in (data, mask))) == 3200
    with pytest.raises(TypeError, match="No matching definition"):
        result_of(kernel, (cuda.to_device(data), cuda.device_array(3, np.float32)))


def test_a_hooks_error_keeps_its_class():  # Awkward Array
    def refuse(value):
        raise errors.NumbaTypeError("move it to the device")

    with pytest.raises(errors.NumbaTypeError, match="move it"):
        result_of(cuda.jit(lambda out, x: None, extensions=[hook(types.float64, refuse)]), 1.0)


def test_a_records_fields_may_be_packed_extension_types():  # cuDF
    _, nullable = new_type("Nullable", struct_of(value=types.int64, valid=types.boolean))
    extending.make_attribute_wrapper(type(nullable), "value", "value")
    row_class = type("Row", (types.Record,), {"dtype": np.dtype(object)})
    extending.register_model(row_class)(models.RecordModel)
    fields = [("price", {"type": nullable, "offset": 0}), ("count", {"type": types.int8, "offset": 9})]
    row_type = row_class(fields, 16, True)

    @extending.intrinsic
    def present(typing_context, value):
        def emit(context, builder, signature, args):
            return cgutils.make_anonymous_struct(builder, [args[0], cgutils.true_bit])

        return nullable(types.int64), emit

    @cuda.jit
    def kernel(out, price):
        row = cuda.local.array(1, row_type)[0]
        row["count"] = 3
        row["price"] = present(price)
        out[0] = row["price"].value * row["count"]

    assert result_of(kernel, 14) == 42


def test_a_lowering_calls_a_device_function_and_makes_strings_and_arrays():  # cuda.compute, cuDF, MC/DC
    triple = cuda.jit(lambda x: 3 * x, device=True)
    seen = []
    local, shared = cuda.nvvm.ADDRSPACE_LOCAL, cuda.nvvm.ADDRSPACE_SHARED

    @extending.intrinsic
    def tripled_byte(typing_context, index):
        def emit(context, builder, signature, args):
            seen.extend([typing_context, context])
            byte = builder.load(builder.gep(context.insert_string_const_addrspace(builder, "aé"), args))
            inner = types.int64(types.uint8)
            compiled = context.compile_subroutine(builder, triple, inner)
            return context.call_internal(builder, compiled.fndesc, inner, [byte])

        return types.int64(types.int64), emit

    @extending.intrinsic(prefer_literal=True)
    def new_cells(typing_context, space):
        def emit(context, builder, signature, args):
            return cuda.cudaimpl._generic_array(
                context, builder, (2, 2), types.int64, "", space.literal_value
            )

        return (types.int64[:, ::1](space), emit) if isinstance(space, types.IntegerLiteral) else None

    @cuda.jit
    def kernel(out):
        i = cuda.threadIdx.x
        own, common = new_cells(local), new_cells(shared)
        own[1, 1] = common[i // 2, i % 2] = tripled_byte(i)
        cuda.syncthreads()
        out[i] = own[1, 1] + common[0, 0]

    kernel[1, 4](out := np.zeros(4))
    assert out.tolist() == [3 * (byte + ord("a")) for byte in "aé\0".encode()]
    assert isinstance(seen[0], cuda.target.CUDATypingContext)
    assert isinstance(seen[1], cuda.target.CUDATargetContext)


def test_a_lowering_links_source_that_it_is_still_writing(linker, tmp_path, monkeypatch):  # Numbast, nvmath
    text = io.StringIO()
    shims = cuda.CUSource(text)
    (tmp_path / "step.h").write_text("#define STEP 7.5f")
    monkeypatch.setattr(cuda.config, "CUDA_NVRTC_EXTRA_SEARCH_PATHS", str(tmp_path))

    @extending.intrinsic
    def scaled(typing_context, x):
        def emit(context, builder, signature, args):
            context.active_code_library.add_linking_file(shims)
            context.active_code_library.use_cooperative = True
            text.write('#include <step.h>\nextern "C" __device__ int scaled(int x) { return x * STEP; }')
            shape = ir.FunctionType(ir.IntType(32), [ir.IntType(32)])
            return builder.call(cgutils.get_or_insert_function(builder.module, shape, "scaled"), args)

        return types.int32(types.int32), emit

    @cuda.jit
    def kernel(out, x):
        out[0] = scaled(x)

    (overload,) = kernel.specialize(cuda.device_array(1, np.int64), 1).overloads.values()
    assert overload.cooperative
    assert "0f40F00000" in kernel.inspect_lto_ptx(kernel.signatures[0])  # 7.5
    assert runtime.devices()[0].is_cpu or result_of(kernel, 4) == 30


def test_a_declaration_can_ask_for_a_cooperative_launch():
    for wanted in (False, True):
        meet = cuda.declare_device("meet", "int32()", use_cooperative=wanted)
        (overload,) = cuda.jit(lambda: (meet(), None)[1]).specialize().overloads.values()  # noqa: B023
        assert overload.cooperative is wanted


def test_source_text_reads_back_as_text():  # nvmath
    assert cuda.CUSource("// größe").data == "// größe"


def test_tables_hold_numbas_types():  # nvmath, Numbast
    quad = cuda.vector_types.vector_types["uint32x4"]
    assert (quad.base_type, quad.num_elements, quad.user_facing_object) == (types.uint32, 4, cuda.uint32x4)
    assert cuda.compile_ptx(lambda v: v.w, (quad,), device=True)[1] == types.uint32
    half = cuda.types.bfloat16
    assert cuda.compile_ptx(lambda p: half(p[0] * 2), (types.CPointer(half),), device=True)[1] == half


def test_llvm_modules_parse_one_by_one():  # cuda.compute
    from llvmlite import binding

    library, result = cuda.compiler._compile_pyfunc_with_fixup(
        lambda x: x + cuda.laneid,
        "int32(int32)",
        device=True,
        abi="c",
        abi_info={"abi_name": "op"},
        lto=False,
    )
    first, *others = (binding.parse_assembly(text) for text in library.llvm_strs)
    for other in others:
        first.link_in(other)
    assert result == types.int32
    assert not first.get_function("op").is_declaration
    assert library.get_llvm_str().startswith("; ModuleID = ")


def test_what_libraries_look_for_under_the_drop_in(run_script):  # RMM, nvmath, cuDF, CuBIE
    printed = run_script("""
        import ctypes, cuda_jit.compat
        cuda_jit.compat.install()
        import numba_cuda
        from numba import cuda
        from numba.cuda import config
        from numba.cuda.cudadrv.driver import NumbaCUDAMemoryManager

        class Manager(NumbaCUDAMemoryManager):
            def memalloc(self, size):
                block = self.allocations[size] = super().memalloc(size)
                return cuda.MemoryPointer(self.context, ctypes.c_void_p(block.pointer), size)

        for manager in (NumbaCUDAMemoryManager, Manager):
            cuda.set_memory_manager(manager)
            print(cuda.to_device(np.arange(3))[2])
        print(list(cuda.current_context().memory_manager.allocations))
        print(cuda.implementation, cuda.HAS_NUMBA, config.CUDA_ENABLE_NRT, numba_cuda.__version__[0])
    """)
    assert printed.split() == ["2", "2", "[24]", "cuda-jit", "True", "False", "0"]
