"""A child that is forked while another thread compiles can compile too, and so can the parent."""

import pytest

pytestmark = pytest.mark.posix
PROGRAM = """
    import os, signal, sys, threading, time

    def function(out):
        out[0] += 1

    def launch(kernel):
        out = np.zeros(1)
        kernel[1, 1](out)
        return out[0]

    def import_late():
        import concurrent.futures.thread

    def busy():
        {work}

    arrived = threading.Event()

    def linger(frame, *_):
        if "{place}" in f"{{frame.f_globals.get('__name__')}}:{{frame.f_code.co_name}}":
            sys.setprofile(None)
            arrived.set()
            time.sleep(0.1)

    signal.alarm(60)
    sys.unraisablehook = print
    kernel = cuda.jit(function, cache=False)
    threading.setprofile(linger)
    thread = threading.Thread(target=busy)
    thread.start()
    assert arrived.wait(50)
    threading.setprofile(None)
    if not (child := os.fork()):
        signal.alarm(100)
        os._exit(int(launch(kernel) + launch(cuda.jit(function, cache=False))))
    thread.join()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), launch(cuda.jit(function, cache=False)))
"""


@pytest.mark.parametrize(
    ("work", "place"),
    [
        ("launch(kernel)", "cuda_jit.variants.compiling:_compile"),  # about to import the compiler
        ("launch(kernel)", "cuda_codegen.backends.cpu.render"),
        (
            "cuda.compile_ptx(function, 'void(float64[:])', cc=(8, 0))",
            "cuda_codegen.frontend.calls",
        ),
        ("import numba; numba.njit(function)(np.zeros(1))", "numba.core.lowering:lower"),
        ("from cuda_codegen.embedding import forks_held; forks_held()(import_late)()", ":import_late"),
    ],
    ids=["imports", "back end", "compile_ptx", "njit", "thread pools"],
)
def test_fork_during(run_script, work, place):
    assert run_script(PROGRAM.format(work=work, place=place), CUDA_JIT_DEVICE="cpu") == "2 1.0"
