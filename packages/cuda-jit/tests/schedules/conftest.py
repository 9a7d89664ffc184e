import sys
from pathlib import Path

import numpy as np
import pytest

import cuda_codegen
from cuda_dispatch import Array
from cuda_jit import cuda

sys.path.insert(0, str(Path(__file__).parents[4]))
from tools.fuzz import case, faults, running
from tools.fuzz.schedules import watching


class Launch:
    """A kernel and its arguments, of which NumPy arrays are copied anew for each run."""

    def __init__(self, function, grid, block, *arguments):
        self._initial = arguments
        copies = {id(each): cuda.to_device(each) for each in arguments if isinstance(each, np.ndarray)}
        self.arguments = tuple(copies.get(id(each), each) for each in arguments)
        kernel = cuda.jit(function, cache=False)
        self._launcher = kernel[grid, block]
        self.program = running.program_of(kernel, self.arguments, "own")
        self.facts = cuda_codegen.hot_facts(
            self.program, running.measures_of(self.program, self._launcher, self.arguments)
        )

    def proposal(self):
        return cuda_codegen.propose(self.program, self.facts, cuda_codegen.Machine(0), forced=True)

    def run(self, schedule, watched=True):
        """Gives the arguments afterwards. On the CPU device, it fails on what only a GPU would show."""
        watched &= running.target() == cuda_codegen.HOST
        if watched:
            artifact = watching.build_watched(self.program, self.facts, schedule)
        else:
            artifact = cuda_codegen.build(self.program, running.target(), self.facts, schedule)
        overload = running.loaded(self.program, artifact, self.facts)
        for device, host in zip(self.arguments, self._initial, strict=True):
            if isinstance(host, np.ndarray):
                device.copy_to_device(host)

        def launch():
            assert overload.try_launch(self._launcher, self.arguments)
            cuda.synchronize()

        if watched:
            assert watching.fault_in(launch, watching.written_by(self.program, self.arguments)) is None
        else:
            launch()
        return Results(self.arguments)


class Results:
    def __init__(self, arguments):
        self._arguments = arguments

    def __getitem__(self, position):
        assert isinstance(self._arguments[position], Array)
        return self._arguments[position].copy_to_host()


@pytest.fixture(scope="session")
def launch():
    return Launch


@pytest.fixture(scope="session")
def define():
    """The function `kernel` of some source text."""
    return lambda source: running.define(case.Case(source, {}, [case.Launch((1, 1, 1), (1, 1, 1), {}, {})]))


@pytest.fixture
def plant(request):
    """Plants a fault in the compiler, until the test ends."""
    if running.target() != cuda_codegen.HOST:
        pytest.skip("a miscompiled kernel may write anywhere, so it stays off the GPU")
    return lambda name: request.addfinalizer(faults.plant(name))


@pytest.fixture(scope="session")
def planted_faults():
    return {name for name, fault in faults.FAULTS.items() if fault.module.startswith("transforms.schedules")}
