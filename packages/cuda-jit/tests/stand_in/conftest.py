"""Runs each test of this folder in a process whose CUDA driver is the stand-in of cuda-dispatch's tests.

A process can load only one driver, so there is a worker for each machine, and all tests share it.
A test that takes `driver` runs on every machine, or on those that its module lists as `MACHINES`.
"""

import contextlib
import inspect
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
STAND_IN = HERE.parents[2] / "cuda-dispatch/tests/native/stand_in/driver.cpp"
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
    folder = tmp_path_factory.mktemp("driver")
    flags = ["-std=c++17", "-shared", "-fPIC", "-pthread", "-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic"]
    source, library = STAND_IN, folder / "libcuda.so.1"
    subprocess.run([os.environ.get("CXX", "g++"), *flags, source, "-ldl", "-o", library], check=True)
    return {"LD_LIBRARY_PATH": str(folder), "CUDA_JIT_DEVICE": "gpu", "CUDA_JIT_CHECK": "0"}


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
            command = [sys.executable, "-W", "ignore", HERE / "worker.py", str(theirs.fileno())]
            environment = os.environ | stand_in_environment | _WORKERS[request.param]
            process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])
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
