import gc
import pickle

import numpy as np
import pytest
from numba import extending, types

from cuda_jit import cuda

launchconfig = cuda.launchconfig


def test_a_sensitive_kernel_compiles_for_each_configuration():
    compiled_for = []

    @extending.intrinsic
    def block_width(typing_context):
        def emit(context, builder, signature, args):
            config = launchconfig.ensure_current_launch_config()
            config.dispatcher.mark_launch_config_sensitive()
            compiled_for.append((config.blockdim[0], config.args[0] is out))
            return context.get_constant(types.int64, config.blockdim[0])

        return types.int64(), emit

    @cuda.jit
    def kernel(out):
        out[0] = block_width()

    out = cuda.device_array(1)
    for width in (32, 64, 32, 64):
        kernel[128, width](out)
        assert out[0] == width
    assert compiled_for == [(32, True), (64, True)]
    assert launchconfig.current_launch_config() is None
    with pytest.raises(RuntimeError, match="no launch is compiling kernel"):
        kernel.mark_launch_config_sensitive()


def test_callbacks_run_before_each_launch_of_their_configuration():
    @cuda.jit
    def bump(out):
        cuda.atomic.add(out, 0, 1)

    out, seen = cuda.to_device(np.zeros(1)), []
    with launchconfig.capture_compile_config(bump) as captured:
        bump[128, 1](out)
        bump[129, 1](out)
    assert captured["config"].griddim == (128, 1, 1)
    bump[128, 1].pre_launch_callbacks.append(lambda kernel, config: seen.append((kernel, config.args[0][0])))
    for blocks in (128, 129, 128):
        bump[blocks, 1](out)
    (overload,) = bump.overloads.values()
    assert seen == [(overload, 257), (overload, 514)]
    with pytest.raises(pickle.PicklingError, match="callbacks"):
        pickle.dumps(bump[128, 1])


def test_a_rewrite_of_typed_code_sees_the_launch_and_spares_njit(run_script):
    program = """
        import cuda_jit.compat; cuda_jit.compat.install()
        import numba
        from numba.cuda import launchconfig
        from numba.cuda.core.rewrites import Rewrite, register_rewrite

        @register_rewrite("after-inference")
        class Watcher(Rewrite):
            def match(self, func_ir, block, typemap, calltypes):
                config = launchconfig.ensure_current_launch_config()
                config.dispatcher.mark_launch_config_sensitive()
                print(config.blockdim[0], typemap["out"].dtype)
                return False

        @cuda.jit
        def kernel(out):
            pass

        for width in (2, 3, 2):
            kernel[1, width](np.zeros(1))
        print(numba.njit(lambda: 5)())
    """
    assert run_script(program) == run_script(program) == "2 float64\n3 float64\n5"


def test_module_callbacks_run_once_for_each_signature():
    log = []
    source = cuda.PTXSource(
        ".version 7.0\n.target sm_75\n.address_size 64\n",
        setup_callback=lambda code: log.append(("up", int(code.handle))),
        teardown_callback=lambda code: log.append(("down", int(code.handle))),
    )

    @cuda.jit(link=[source])
    def kernel(out):
        out[0] += 1

    values = cuda.to_device(np.zeros(5))
    for view in (values, values[1:], values):  # whose alignments would need two variants
        kernel[1, 1](view)
    kernel[1, 1](cuda.device_array(1, np.int32))
    first, second = (handle for _, handle in log)
    cuda.current_context().reset()
    assert sorted(log[2:]) == sorted([("down", first), ("down", second)])
    kernel[1, 1](values)
    del kernel
    gc.collect()
    assert log[4:] == [("up", first), ("down", first)]
    assert values.copy_to_host().tolist() == [3, 1, 0, 0, 0]


def test_a_callback_must_be_callable():
    with pytest.raises(TypeError, match="teardown_callback must be callable"):
        cuda.CUSource("", teardown_callback="close")


@pytest.mark.gpu
def test_a_setup_callback_can_write_the_codes_variables():
    from cuda.bindings import driver

    def set_up(code):
        _, address, size = driver.cuLibraryGetGlobal(code.handle, b"seed")
        driver.cuMemcpyHtoD(address, np.array([42], np.int32), size)

    text = '__device__ int seed; extern "C" __device__ int next_seed() { return seed++; }'
    next_seed = cuda.declare_device("next_seed", "int32()", cuda.CUSource(text, None, set_up), abi="c")

    @cuda.jit(lto=False)
    def kernel(out):
        out[0] = next_seed()

    out = cuda.device_array(2)
    kernel[1, 1](out)
    kernel[1, 1](out[1:])
    assert out.copy_to_host().tolist() == [42, 43]
