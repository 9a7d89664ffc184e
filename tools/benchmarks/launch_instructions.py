"""Counts the host instructions of one launch, with callgrind. Needs valgrind and g++, but no GPU.

The driver is the stand-in of the tests, whose own instructions are left out. So a ratio here is the worst
case: on a GPU, the driver's larger share is the same for every launch.
"""

import ctypes
import dataclasses
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cuda_jit import cuda

LAUNCHES = 200
STAND_IN = Path(__file__).parents[2] / "packages/cuda-dispatch/tests/native/stand_in/driver.cpp"
SWITCHES = """#include <valgrind/callgrind.h>
extern "C" void begin() { CALLGRIND_START_INSTRUMENTATION; CALLGRIND_ZERO_STATS; }
extern "C" void end(const char* name) { CALLGRIND_DUMP_STATS_AT(name); CALLGRIND_STOP_INSTRUMENTATION; }
"""


@dataclasses.dataclass
class Arrays:
    out: np.ndarray
    x: np.ndarray
    y: np.ndarray


def plain(out, x, y, n):
    out[0] = n * x[0] + y[0]


def sized(out, x, y, n):
    out[0] = cuda.local.array(n, np.float32).size * x[0] + y[0]


def of_struct(arrays, n):
    arrays.out[0] = n * arrays.x[0] + arrays.y[0]


def cases() -> dict[str, tuple[Callable[..., None], tuple[object, ...]]]:
    def static(out, x, y, n: "cuda.Static[int]"):
        out[0] = n * x[0] + y[0]

    arrays = [cuda.device_array(8, np.float32) for _ in range(3)]
    return {
        "plain": (plain, (*arrays, 4)),
        "size from the launch": (sized, (*arrays, 4)),
        "Static argument": (static, (*arrays, 4)),
        "struct of three arrays": (of_struct, (Arrays(*arrays), 4)),
    }


def launch_each(folder: str, names: list[str]) -> None:
    warnings.simplefilter("ignore")
    switches = ctypes.CDLL(f"{folder}/switches.so")
    for name in names:
        function, args = cases()[name]
        kernel = cuda.jit(function)
        for counted in False, True:
            if counted:
                switches.begin()
            for _ in range(LAUNCHES):
                kernel[1, 1](*args)
        switches.end(name.encode())


def _build(folder: str) -> None:
    Path(folder, "switches.cpp").write_text(SWITCHES)
    compiler = ["g++", "-std=c++17", "-O1", "-static-libstdc++", "-shared", "-fPIC", "-pthread"]
    subprocess.run([*compiler, f"{folder}/switches.cpp", "-o", f"{folder}/switches.so"], check=True)
    flags = ["-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic", "-ldl", "-o", f"{folder}/libcuda.so.1"]
    subprocess.run([*compiler, str(STAND_IN), *flags], check=True)


def _own_instructions(profile: Path) -> float:
    """Of one launch: all but those of calls into the driver."""
    total = in_driver = 0
    caller = callee = ""
    lines = iter(profile.read_text().splitlines())
    for line in lines:
        name, _, value = line.partition("=")
        if name == "ob":
            caller = value
        elif name == "cob":
            callee = value
        elif name == "calls":
            cost = int(next(lines).split()[1])
            if "libcuda" in callee and "libcuda" not in caller:
                in_driver += cost
            callee = ""
        elif line.startswith("totals:"):
            total = int(line.split()[1])
    return (total - in_driver) / LAUNCHES


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _build(folder)
        settings = {"CUDA_JIT_DEVICE": "gpu", "CUDA_JIT_CACHE_DIR": folder, "LD_LIBRARY_PATH": folder}
        settings |= {"STAND_IN_GPUS": "1", "STAND_IN_VERSION": "13000"}
        program = [
            sys.executable,
            __file__,
            "--launch",
            folder,
            names[0],
            *names,
        ]  # the first warms Python up
        callgrind = ["valgrind", "-q", "--tool=callgrind", "--instr-atstart=no", "--compress-strings=no"]
        # The first run fills the cache, since the compiler is slow under valgrind.
        for command in program, [*callgrind, f"--callgrind-out-file={folder}/counts", *program]:
            subprocess.run(command, env=os.environ | settings, check=True)
        counts = [_own_instructions(Path(folder, f"counts.{part}")) for part in range(2, len(names) + 2)]
    for name, count in zip(names, counts, strict=True):
        print(f"{name:24}{count:8.0f} instructions{count / counts[0]:8.2f} x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--launch"]:
        launch_each(sys.argv[2], sys.argv[3:])
    else:
        main(sys.argv[1:] or ["plain", "size from the launch", "Static argument", "struct of three arrays"])
