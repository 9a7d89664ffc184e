"""The drop-in changes a whole process, so each case has its own."""

import os
import subprocess
import sys
import textwrap

import pytest

import cuda_jit

INSTALL = "import cuda_jit.compat; cuda_jit.compat.install()\n"
IS_OURS = """
import cuda_jit.cuda, numba.cuda
from numba import cuda
from numba.cuda.cudadrv.devicearray import DeviceNDArray
assert cuda is numba.cuda and cuda.jit is cuda_jit.cuda.jit and DeviceNDArray is cuda_jit.cuda.DeviceNDArray
"""
# Like numba-cuda's, which a .pth file puts first.
RIVAL_HOOK = """
import sys
class Rival:
    def find_spec(name, path, target=None):
        assert not name.startswith("numba.cuda"), name
sys.meta_path.insert(0, Rival)
"""


def python(*arguments, status=0, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
        timeout=120,
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def run(*code, **environment):
    return python("-c", "\n".join(map(textwrap.dedent, code)), **environment)


def test_a_jitted_function_can_be_decorated_again():
    run(
        INSTALL,
        """
        import numba, numpy as np
        from numba import cuda
        half = cuda.jit(device=True)(numba.njit(lambda x: x / 2))
        half = cuda.jit(device=True)(half)
        @cuda.jit("void(f8[:])")
        @cuda.jit
        def kernel(out):
            out[0] = half(out[0])
        kernel[1, 1](out := np.ones(1))
        assert out[0] == 0.5
        """,
    )


@pytest.mark.parametrize("before", ["", "import numba", "from numba import cuda", RIVAL_HOOK])
def test_install_wins_whatever_came_first(before):
    run(before, INSTALL, IS_OURS, INSTALL, IS_OURS)


def test_importing_redirects_nothing_and_stays_light():
    code = """
        import sys, cuda_jit.compat
        hooks = list(sys.meta_path)
        from cuda_jit import cuda
        cuda.random.create_xoroshiro128p_states, cuda.reduce(lambda a, b: a + b), cuda.cudadrv.driver
        # The first two only wait for Numba and for Dynamo, and the last serves old paths to pickles.
        assert sys.meta_path[2:-1] == hooks
        cuda_jit.compat.install()
        print(sorted({"numba", "llvmlite"} & sys.modules.keys()))
    """
    assert run(code) == "[]\n"


def test_every_old_path_and_name_resolves():
    code = """
        import importlib, pytest
        from cuda_jit.compat import _paths
        for path in [*_paths._ALIASES, *_paths._VIEWS]:
            name = f"numba.cuda.{path}".rstrip(".")
            exec(f"from {name} import *", {})
            assert eval(name, {"numba": importlib.import_module("numba")}) is importlib.import_module(name)
        from numba import cuda, float32
        assert all(getattr(cuda, name) for name in _paths._ATTRIBUTES)
        from numba.cuda.core.imputils import Registry
        from numba.cuda.np.unsafe.ndarray import to_fixed_tuple
        from numba.cuda.typing.typeof import typeof_impl
        homes = [each.__module__ for each in (Registry, to_fixed_tuple, typeof_impl)]
        assert homes == ["numba.core.imputils", "numba.np.unsafe.ndarray", "numba.core.typing.typeof"]
        for absent in ("core.absent", "core.errors.absent"):
            with pytest.raises(ModuleNotFoundError):
                importlib.import_module(f"numba.cuda.{absent}")
        assert cuda.float32 is cuda.types.float32 is float32
        assert cuda.cudadrv.error.LinkerError is importlib.import_module("cuda_codegen").LinkerError
        with pytest.raises(ModuleNotFoundError, match="no counterpart"):
            import numba.cuda.cudadrv.missing
        assert not hasattr(cuda, "missing")
    """
    run(INSTALL, code)


def test_numbas_decorators_target_the_device():
    code = """
        import numpy as np
        from numba import cuda, guvectorize, vectorize
        square = vectorize(["f8(f8)"], target="cuda")(lambda x: x * x)
        @guvectorize(["(f8[:], f8[:])"], "(n)->()", target="cuda")
        def last(row, out):
            out[0] = row[-1]
        print(last(square(cuda.to_device(np.arange(6.0).reshape(2, 3)))).copy_to_host().tolist())
    """
    used_before = "import numba; numba.np.ufunc.Vectorize.target_registry['cuda']"
    assert run(used_before, INSTALL, code) == "[4.0, 25.0]\n"


def test_simulator_setting_selects_the_cpu_device_quietly():
    code = """
        import warnings, numpy as np
        from numba import cuda
        warnings.simplefilter("error", cuda.CpuDeviceWarning)
        @cuda.jit
        def fill(out):
            out[cuda.grid(1)] = cuda.grid(1)
        fill[1, 3](out := np.zeros(3, int))
        print(cuda.get_current_device().is_cpu, out.tolist())
    """
    assert run(INSTALL, code, NUMBA_ENABLE_CUDASIM="1", CUDA_JIT_DEVICE="auto") == "True [0, 1, 2]\n"


def test_pending_frees_follow_numbas_setting():
    code = """
        from cuda_jit import cuda
        for _ in range(5):
            cuda.pinned_array(1)
        print(len(cuda.current_context().deallocations))
    """
    assert (run(code), run(code, NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT=" 1 ")) == ("5\n", "1\n")


WORKERS = """
import multiprocessing, sys
from numba import cuda

def implementation(_=None):
    return cuda.jit.__module__.partition(".")[0]

if __name__ == "__main__":
    found = {implementation()}
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            found.update(pool.map(implementation, [0]))
    print(found, sys.argv[1:])
"""


@pytest.mark.parametrize("program", [["größe 1/main.py"], ["-m", "größe 1.main"]])
def test_run_reaches_workers_and_passes_arguments_on(tmp_path, program):
    (tmp_path / "größe 1").mkdir()
    (tmp_path / "größe 1" / "main.py").write_text(WORKERS, newline="\r\n")
    arguments = ["-m", "--help", "a b", "--", "--version"]
    assert (
        python("-m", "cuda_jit", "run", *program, *arguments, cwd=tmp_path) == f"{{'cuda_jit'}} {arguments}\n"
    )


def test_run_keeps_siblings_sitecustomize_and_exit_status(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import sys; sys.customized = 7")
    (tmp_path / "sibling.py").write_text("CHILD = 'import sys; sys.exit(sys.customized)'")
    (tmp_path / "main.py").write_text(
        "import sibling, subprocess, sys; sys.exit(subprocess.call([sys.executable, '-c', sibling.CHILD]))"
    )
    path = os.pathsep.join([str(tmp_path / "site"), *sys.path[1:]])
    python("-m", "cuda_jit", "run", tmp_path / "main.py", status=7, PYTHONPATH=path)


def test_command_line_errors_and_version():
    assert python("-m", "cuda_jit", "--version") == f"cuda-jit {cuda_jit.__version__}\n"
    assert "no file 'absent.py'" in python("-m", "cuda_jit", "run", "absent.py", status=2)
    assert "no module named 'absent'" in python("-m", "cuda_jit", "run", "-m", "absent", status=2)
    assert "name a script" in python("-m", "cuda_jit", "run", status=2)
