"""Runs each test of this folder in a process whose CUDA driver is the stand-in of cuda-dispatch's tests.

A process can load only one driver, so there is a worker for each machine, and all tests share it.
A test that takes `driver` runs on every machine, or on those that its module lists as `MACHINES`.
"""

import contextlib
import inspect
import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LIBRARIES = HERE.parents[2] / "cuda-dispatch/tests/native/libraries.py"
MACHINES = {
    "one_gpu": {"STAND_IN_GPUS": "1", "STAND_IN_VERSION": "13000"},
    "two_old_gpus": {"STAND_IN_GPUS": "2", "STAND_IN_VERSION": "12000"},
}
# The stand-in's work grows with the square of its launches, so tests that make many have a worker apart.
_WORKERS = MACHINES | {"busy_gpu": MACHINES["one_gpu"]}
MOST_SECONDS = 300


def pytest_generate_tests(metafunc):
    if "driver" in metafunc.fixturenames:
        metafunc.parametrize("driver", getattr(metafunc.module, "MACHINES", MACHINES), indirect=True)


@pytest.fixture(scope="session")
def stand_in_environment(tmp_path_factory):
    library = runpy.run_path(str(LIBRARIES))["library"]("stand_in", tmp_path_factory)
    settings = {"CUDA_JIT_DEVICE": "gpu", "CUDA_JIT_CHECK": "0"}
    if sys.platform != "win32":
        library.rename(library.with_name("libcuda.so.1"))
        return settings | {"LD_LIBRARY_PATH": str(library.parent)}
    # Windows looks for the driver in its own folders only, but takes a library of that name if one is loaded.
    library = library.rename(library.with_name("nvcuda.dll"))
    library.with_name("sitecustomize.py").write_text(f"import ctypes\nctypes.CDLL({str(library)!a})")
    folders = filter(None, [str(library.parent), os.environ.get("PYTHONPATH")])
    return settings | {"PYTHONPATH": os.pathsep.join(folders)}


def start_worker(handle, settings):
    command = [sys.executable, "-W", "ignore", HERE / "worker.py", str(handle)]
    if sys.platform != "win32":
        return subprocess.Popen(command, env=os.environ | settings, pass_fds=[handle])
    os.set_handle_inheritable(handle, True)
    return subprocess.Popen(command, env=os.environ | settings, close_fds=False)


@pytest.fixture(scope="session")
def workers():
    """The connection to each machine's worker, and what ends them all."""
    with contextlib.ExitStack() as ending:
        yield {}, ending


@pytest.fixture
def driver(request, workers, stand_in_environment):
    """Here, the connection to a worker. In the test, a `worker.Driver`."""
    connections, ending = workers
    if request.param not in connections:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            process = start_worker(theirs.fileno(), stand_in_environment | _WORKERS[request.param])
        ending.enter_context(process)
        ending.callback(process.kill)
        connections[request.param] = ending.enter_context(ours)
    return connections[request.param]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "driver" not in pyfuncitem.funcargs:
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    connection = arguments.pop("driver")
    connection.send((pyfuncitem.path.stem, pyfuncitem.originalname, arguments))
    assert connection.poll(MOST_SECONDS), "the worker hangs"
    if failure := connection.recv():
        pytest.fail(failure, pytrace=False)
    return True
