import ctypes
import shutil
import struct
import subprocess
import sys
import textwrap
import threading
from array import array
from concurrent.futures import ThreadPoolExecutor

import pytest

import cuda_driver
from cuda_driver import Axis, Context, CudaAPIError, CudaDriverError

pytestmark = pytest.mark.gpu

PTX = b"""
.version 6.0
.target sm_50
.address_size 64

.visible .global .align 4 .u32 answer = 42;

// out[i] = i * factor
.visible .entry scale(.param .u64 p_out, .param .u32 p_factor)
{
    .reg .u32 %i, %block, %threads, %value;
    .reg .u64 %out;
    ld.param.u64 %out, [p_out];
    ld.param.u32 %value, [p_factor];
    mov.u32 %i, %tid.x;
    mov.u32 %block, %ctaid.x;
    mov.u32 %threads, %ntid.x;
    mad.lo.u32 %i, %block, %threads, %i;
    mul.lo.u32 %value, %value, %i;
    mad.wide.u32 %out, %i, 4, %out;
    st.u32 [%out], %value;
    ret;
}

// out[0] = 7, after 400 million clock cycles
.visible .entry slowly(.param .u64 p_out)
{
    .reg .pred %early;
    .reg .u64 %out, %start, %now;
    mov.u64 %start, %clock64;
WAIT:
    mov.u64 %now, %clock64;
    sub.u64 %now, %now, %start;
    setp.lt.u64 %early, %now, 400000000;
    @%early bra WAIT;
    ld.param.u64 %out, [p_out];
    st.u32 [%out], 7;
    ret;
}
"""


@pytest.fixture(scope="module")
def context():
    return Context(cuda_driver.gpus()[0])


@pytest.fixture(scope="module")
def module(context):
    return context.load_module(PTX)


def words(memory):
    return array("I", memory.read()).tolist()


def run_child(body):
    header = "import ctypes, os, cuda_driver\ncontext = cuda_driver.Context(cuda_driver.gpus()[0])"
    script = f"{header}\nPTX = {PTX!r}\n{textwrap.dedent(body)}"
    return subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)


def test_device_describes_itself(context):
    gpu = context.device
    assert (gpu.WARP_SIZE, gpu.MAX_THREADS_PER_BLOCK, gpu.is_cpu) == (32, 1024, False)
    assert gpu.compute_capability >= (5, 0)
    assert gpu.name.isprintable()
    assert len(gpu.uuid) == 40
    assert not hasattr(gpu, "NO_SUCH_THING")
    assert cuda_driver.driver_version() >= (12, 0)


def test_entry_points_can_be_called(context):
    get_current = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(cuda_driver.entry_point("cuCtxGetCurrent"))
    current = ctypes.c_void_p()
    with context.activated():
        assert get_current(ctypes.byref(current)) == 0
        assert cuda_driver.current_gpu() is context.device
    assert current.value == context.handle
    with pytest.raises(CudaDriverError):
        cuda_driver.entry_point("cuNoSuchFunction")


@pytest.mark.parametrize("cooperative", [False, True])
@pytest.mark.parametrize("factor", [ctypes.c_uint32(3), struct.pack("I", 3), array("I", [3])])
def test_launch(context, module, factor, cooperative):
    out = context.allocate(4 * 64)
    module.get_function("scale").launch(2, (32, 1), out, factor, cooperative=cooperative)
    assert words(out) == [3 * i for i in range(64)]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_cubin_from_nvcc(context, tmp_path):
    source, cubin = tmp_path / "twice.cu", tmp_path / "twice.cubin"
    source.write_text('extern "C" __global__ void twice(unsigned* x) { x[threadIdx.x] *= 2; }')
    architecture = "-arch=sm_{}{}".format(*context.device.compute_capability)
    subprocess.run(["nvcc", "-cubin", architecture, source, "-o", cubin], check=True)
    data = context.allocate(12)
    data.write(array("I", [1, 2, 3]))
    context.load_module(cubin.read_bytes()).get_function("twice").launch(1, 3, data)
    assert words(data) == [2, 4, 6]


def test_bad_launches_are_refused(context, module):
    scale, out = module.get_function("scale"), context.allocate(4)
    with pytest.raises(TypeError, match="Argument 1"):
        scale.launch(1, 1, out, 3)
    with pytest.raises(ValueError, match="grid"):
        scale.launch(0, 1, out, ctypes.c_uint32(3))
    with pytest.raises(CudaAPIError, match="cuLaunchKernel"):
        scale.launch(1, 2048, out, ctypes.c_uint32(3))
    if cuda_driver.driver_version() >= (12, 4):
        with pytest.raises(TypeError, match=r"\[8, 4\]"):
            scale.launch(1, 1, out)


def test_bad_modules_and_names_are_explained(context, module):
    with pytest.raises(CudaAPIError, match=r"(?s)cuModuleLoadDataEx.*INVALID_PTX.*line"):
        context.load_module(PTX.replace(b"mul.lo", b"nonsense"))
    with pytest.raises(CudaAPIError, match=r"missing.*NOT_FOUND"):
        module.get_function("missing")


def test_globals_attributes_and_occupancy(context, module):
    assert words(module.get_global("answer")) == [42]
    scale = module.get_function("scale")
    assert scale.attributes.registers > 0
    assert (scale.attributes.shared_bytes, scale.attributes.max_threads) == (0, 1024)
    assert scale.suggested_block_size() in range(32, 1025, 32)
    most = context.device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    scale.allow_dynamic_shared(most)
    scale.allow_dynamic_shared(1)
    assert scale.max_active_blocks(32, 0) > scale.max_active_blocks(32, most) >= 1


@pytest.mark.parametrize("kind", ["pinned", "write_combined", "managed"])
def test_kernels_write_memory_that_the_host_reads(context, module, kind):
    memory = context.allocate(16, kind)
    module.get_function("scale").launch(1, 4, memory, ctypes.c_uint32(5))
    context.synchronize()
    assert memory.host_view().cast("I").tolist() == [0, 5, 10, 15]


def test_strided_copy_reverses_and_spreads(context):
    source, target = context.allocate(16), context.allocate(32)
    source.write(array("I", [1, 2, 3, 4]))
    context.default_stream.fill(target.pointer, 0, 32)
    context.default_stream.copy_strided(target.pointer, source.pointer + 12, [Axis(4, 8, -4)], 4)
    assert words(target) == [4, 0, 3, 0, 2, 0, 1, 0]


def test_wait_for_orders_streams_without_blocking_the_host(context, module):
    first, second = context.create_stream(non_blocking=True), context.create_stream(non_blocking=True)
    slowly, made, seen = module.get_function("slowly"), context.allocate(4), context.allocate(4)
    made.write(bytes(4))
    start, end, called = context.create_event(), context.create_event(), threading.Event()
    start.record(first)
    slowly.launch(1, 1, made, stream=first)
    second.wait_for(first)
    second.copy(seen.pointer, made.pointer, 4)
    second.add_callback(lambda stream, status, event: status or event.set(), called)
    end.record(second)
    assert not (second.query() or end.query() or called.is_set())
    second.synchronize()
    assert called.is_set()
    assert words(seen) == [7]
    assert start.elapsed_time(end) > 50


def test_resources_work_on_a_thread_with_no_context(context):
    def work():
        memory = context.allocate(4)
        memory.write(array("I", [9]))
        return words(memory), cuda_driver.current_gpu()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == ([9], None)


def test_out_of_memory_leaves_the_context_usable(context):
    with pytest.raises(CudaAPIError, match=r"cuMemAlloc.*OUT_OF_MEMORY.*requested"):
        context.allocate(2 * context.get_memory_info().total)
    assert context.allocate(4).pointer


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_forked_child_is_refused_and_frees_nothing():
    output = run_child("""
        memory = context.allocate(4)
        memory.write(b"kept")
        if os.fork() == 0:
            del memory
            try:
                context.deallocations.clear()
            except cuda_driver.CudaDriverError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(memory.read().decode())
    """)
    assert "fork" in output
    assert output.endswith("kept\n")


def test_a_fault_says_that_the_context_is_lost():
    output = run_child("""
        context.load_module(PTX).get_function("scale").launch(1, 1, ctypes.c_void_p(8), ctypes.c_uint32(1))
        try:
            context.synchronize()
        except cuda_driver.CudaAPIError as error:
            print(error)
    """)
    assert "cuCtxSynchronize" in output
    assert "context is lost" in output


def test_a_pending_callback_runs_before_exit():
    output = run_child("""
        out = context.allocate(4)
        context.load_module(PTX).get_function("slowly").launch(1, 1, out)
        context.default_stream.add_callback(lambda *_: print("called"))
    """)
    assert output == "called\n"
