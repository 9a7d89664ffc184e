"""Code that was made from values which have changed since."""

import gc
import importlib
import pickle
import sys
import warnings

import numba
import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda, runtime

DEVICE = "@cuda.jit(device=True)\n"
STEP = "@cuda.jit\ndef step(out):\n    out[0] = {}"


def result_of(kernel, *args):
    out = cuda.device_array(1)
    kernel[128, 1](out, *args)
    return out[0]


def quietly(kernel):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        return result_of(kernel)


def notebook(*cells, **names):
    scope = {"cuda": cuda, "numba": numba, "np": np, "__name__": "notebook", **names}
    for cell in cells:
        exec(cell, scope)
    return scope


@pytest.mark.parametrize(
    ("definition", "others", "call"),
    [
        (DEVICE + "def force(x): return x + {}", "", "force(1)"),
        ("@numba.njit\ndef force(x): return x + {}", "", "force(1)"),
        ("force = cuda.jit('i8(i8)', device=True)(lambda x: x + {})", "", "force(1)"),
        ("def make(n): return cuda.jit(lambda x: x + n)\nforce = make({})", "", "force(1)"),
        (DEVICE + "def force(x): return x + {}", DEVICE + "def middle(x): return force(x)", "middle(1)"),
        (DEVICE + "def force(x): return x + {}\nforces = (force,)", "", "forces[0](1)"),
    ],
    ids=["device", "njit", "signature", "factory", "indirect", "tuple"],
)
def test_a_redefined_callee_is_named_once_and_recompile_takes_it(definition, others, call):
    scope = notebook(definition.format(1), others, STEP.format(call))
    step = scope["step"]
    assert quietly(step) == quietly(step) == 2
    exec(definition.format(100), scope)
    with pytest.warns(RuntimeWarning, match=r"force.* redefined.* step\.recompile\(\)"):
        assert result_of(step) == 2
    assert quietly(step) == 2
    step.recompile()
    assert quietly(step) == 101


def test_running_cells_again_is_quiet_if_nothing_is_stale():
    force = DEVICE + "def force(x): return x + {}"
    scope = notebook(force.format(1), STEP.format("force(1)"))
    assert quietly(scope["step"]) == 2
    exec(force.format(1), scope)
    assert quietly(scope["step"]) == 2
    exec(force.format(5) + "\n" + STEP.format("force(1)"), scope)
    assert quietly(scope["step"]) == 6


def test_a_new_kernel_is_warned_of_a_stale_function_between():
    force = DEVICE + "def force(x): return x + {}"
    middle = "@cuda.jit('i8(i8)', device=True)\ndef middle(x): return force(x)"
    scope = notebook(force.format(1), middle, force.format(2), STEP.format("middle(1)"))
    with pytest.warns(RuntimeWarning, match="force has been redefined, but middle"):
        result_of(scope["step"])


def test_a_reloaded_module_is_noticed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    text = "from cuda_jit import cuda\n" + DEVICE + "def force(x): return x + {}"
    (tmp_path / "kräfte.py").write_text(text.format(1))
    module = importlib.import_module("kräfte")
    step = notebook(STEP.format("physics.force(1)"), physics=module)["step"]
    assert quietly(step) == 2
    (tmp_path / "kräfte.py").write_text(text.format(100))
    importlib.reload(module)
    del sys.modules["kräfte"]
    with pytest.warns(RuntimeWarning, match=r"physics\.force"):
        result_of(step)


def test_recompile_keeps_signatures_and_survives_a_failure():
    gain = 2

    @cuda.jit("void(float64[:])")
    def kernel(out):
        out[0] = gain

    gain = 5
    kernel.recompile()
    assert (result_of(kernel), kernel.specialized) == (5, True)
    gain = "loud"
    with pytest.raises(numba.TypingError):
        kernel.recompile()
    assert result_of(kernel) == 5


@pytest.mark.parametrize("launch", [lambda k, out: k[1, 1](out), lambda k, out: k.forall(1, 1)(out)])
def test_too_much_shared_memory_in_a_callee_can_be_corrected(launch):
    size = 100_000

    @cuda.jit(device=True)
    def tile_size(i):
        tile = cuda.shared.array(size, np.float32)
        tile[i] = tile.size
        cuda.syncthreads()
        return tile[0]

    @cuda.jit
    def kernel(out):
        out[0] = tile_size(cuda.threadIdx.x)

    with pytest.raises(cuda_codegen.LinkerError, match="shared"):
        launch(kernel, out := np.zeros(1))
    size = 8
    launch(kernel, out)
    assert out[0] == 8


def test_a_callee_that_made_its_caller_fail_reads_its_globals_again():
    pair = (1, 2, 3)
    get = cuda.jit(lambda: pair, device=True)

    @cuda.jit
    def kernel(out):
        first, second = get()
        out[0] = first + second

    with pytest.raises(numba.TypingError):
        result_of(kernel)
    pair = (4, 5)
    assert result_of(kernel) == 9


def test_a_function_that_is_an_argument_reads_its_globals_again():
    index = 0.5
    get = cuda.jit(lambda: index, device=True)

    @cuda.jit
    def kernel(out, position):
        out[position()] = 4

    with pytest.raises(numba.TypingError):
        result_of(kernel, get)
    index = 0
    assert result_of(kernel, get) == 4


def test_a_failure_in_the_back_end_can_be_corrected():
    operation = cuda.inline_ptx("no.such.instruction %0, %1;", "int32(int32)")

    @cuda.jit
    def kernel(out):
        out[0] = operation(np.int32(-3))

    with pytest.raises((cuda_codegen.LinkerError, cuda_codegen.HostCodeError)):
        result_of(kernel)
    operation = abs
    assert result_of(kernel) == 3


def test_a_failure_leaves_other_kernels_callees_as_they_are():
    gain = 2
    scaled = cuda.jit(lambda x: gain * x, device=True)

    def store(out, x):
        out[0] = scaled(x)

    assert result_of(cuda.jit(store), 1) == 2
    gain = 7
    with pytest.raises(numba.TypingError):
        result_of(cuda.jit(store), None)
    assert result_of(cuda.jit(store), 1.0) == 2


def test_a_pickle_holds_the_globals_of_its_time():
    scope = notebook(DEVICE + "def scale(): return SCALE", STEP.format("scale()"), SCALE=2)
    early = pickle.dumps(scope["step"])
    assert pickle.loads(early) is scope["step"]
    scope["SCALE"] = 3
    late = pickle.dumps(scope["step"])
    assert result_of(pickle.loads(early)) == 2
    del scope
    gc.collect()
    assert [result_of(pickle.loads(data)) for data in (late, early)] == [3, 2]
    assert pickle.loads(late) is pickle.loads(late)


@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=pytest.mark.posix)])
def test_a_worker_follows_the_parents_globals(run_script, method):
    if method == "fork" and not runtime.devices()[0].is_cpu:
        pytest.skip("CUDA does not survive a fork")
    printed = run_script(f"""
        import multiprocessing, pickle
        TABLE = np.array([2.0])

        @cuda.jit
        def kernel(out):
            out[0] = TABLE[0]

        def task(given):
            given[1, 1](out := np.zeros(1))
            return float(out[0])

        if __name__ == "__main__":
            pickle.dumps(kernel)
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                first = pool.apply(task, (kernel,))
                TABLE[0] = 3
                print(first, pool.apply(task, (kernel,)))
    """)
    assert printed == "2.0 3.0"
