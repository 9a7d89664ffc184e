"""Ctrl-C during a compile, and exit with work in flight."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

from cuda_jit import cuda


class Interrupter:
    """Presses Ctrl-C on entry to the nth Python function."""

    def __init__(self, at=None):
        self.at, self.calls = at, 0

    def __enter__(self):
        self.outer = sys.gettrace()
        self.handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.settrace(self.trace)
        return self

    def __exit__(self, *exception):
        sys.settrace(self.outer)
        assert signal.signal(signal.SIGINT, self.handler) is signal.default_int_handler

    def trace(self, frame, event, argument):
        if frame.f_code is not Interrupter.__exit__.__code__:
            self.calls += 1
        if self.calls == self.at:
            signal.raise_signal(signal.SIGINT)


def new_kernel(offset):
    @cuda.jit(device=True)
    def helper(x):
        return x * 2 + offset

    @cuda.jit
    def kernel(out):
        for i in range(out.size):
            out[i] = helper(i)

    return kernel


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_stage_of_a_compile_leaves_the_kernel_usable():
    out = cuda.device_array(3, np.int64)
    new_kernel(0)[1, 1](out)
    with Interrupter() as whole:
        new_kernel(1)[1, 1](out)
    interrupted = 0
    for step in range(1, 20):
        kernel = new_kernel(100 + step)
        try:
            with Interrupter(whole.calls * step // 20):
                kernel[1, 1](out)
        except KeyboardInterrupt:
            interrupted += 1
        kernel[1, 1](out)
        assert out.copy_to_host().tolist() == [100 + step, 102 + step, 104 + step]
        assert gc.isenabled()
    assert interrupted > 12  # Python drops an exception that arises in a finaliser
    other = threading.Thread(target=new_kernel(7)[1, 1], args=(out,), daemon=True)  # no lock is left held
    other.start()
    other.join(30)
    assert out.copy_to_host().tolist() == [7, 9, 11]


@pytest.mark.parametrize(
    ("front_end", "module"),
    [("own", "cuda_codegen.semantics.device.memory"), ("numba", "numba.core.typeinfer")],
)
def test_ctrl_c_while_the_compiler_is_imported(run_script, front_end, module):
    script = f"""
    import signal, sys

    class Keyboard:
        def find_spec(self, name, path, target=None):
            if name == {module!r}:
                sys.meta_path.remove(self)
                signal.raise_signal(signal.SIGINT)

    @cuda.jit(cache=False)
    def kernel(out):
        tile = cuda.shared.array(2, np.float64)
        tile[0] = 7
        out[0] = tile[0]

    out = np.zeros(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.meta_path.insert(0, Keyboard())
    try:
        kernel[1, 1](out)
    except KeyboardInterrupt:
        print("interrupted")
    kernel[1, 1](out)
    print(out[0])
    """
    assert run_script(script, CUDA_JIT_FRONTEND=front_end).split() == ["interrupted", "7.0"]


@pytest.mark.parametrize("ending", ["sys.exit(3)", "raise LookupError('the end')"])
def test_exit_with_work_in_flight(tmp_path, ending):
    script = f"""
    import itertools, sys, threading
    import numpy as np
    from cuda_jit import cuda

    def new_kernel(step):
        @cuda.jit(cache=False)
        def churn(out, rounds):
            state = 1
            for _ in range(rounds):
                state = (state * 75 + step) % 65537
            out[cuda.grid(1)] = state
        return churn

    kernel, launched = new_kernel(74), threading.Event()

    def launch_for_ever():
        stream = cuda.stream()
        while True:
            kernel[4, 32, stream](cuda.device_array(128, stream=stream), 20_000)
            stream.synchronize()
            launched.set()

    def compile_for_ever():
        for step in itertools.count():
            new_kernel(step)[1, 1](np.zeros(1), 1)

    for work in (launch_for_ever, compile_for_ever):
        threading.Thread(target=work, daemon=True).start()
    launched.wait()
    stream, pinned = cuda.stream(), cuda.pinned_array(128)
    out = cuda.device_array(128, stream=stream)
    kernel[4, 32, stream](out, 500_000)
    out.copy_to_host(pinned, stream=stream)
    stream.add_callback(lambda *args: None, None)
    {ending}
    """
    path = tmp_path / "script.py"
    path.write_text(textwrap.dedent(script))
    command = [sys.executable, "-W", "ignore", path]
    done = subprocess.run(command, env=os.environ, capture_output=True, text=True, timeout=200)
    if ending.startswith("raise"):
        assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "LookupError: the end"), done.stderr
    else:
        assert (done.returncode, done.stderr) == (3, "")
