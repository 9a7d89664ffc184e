"""Compile time and memory of generated kernels of growing size. Needs no GPU.

Each kernel is compiled in a process of its own, after a small one that takes the cost of starting.
"""

import argparse
import functools
import linecache
import multiprocessing
import resource
from collections.abc import Callable
from typing import Any

import numpy as np

from cuda_codegen import Source, build, usual_facts
from cuda_codegen.support import timing

_ARRAY = ("array", np.dtype(np.float32), 1, "C", False, True)
_START = "def kernel(out, x):\n    i = cuda.grid(1)\n    a = x[i]\n    b = x[i + 1]\n"


def straight(lines: int) -> str:
    body = "".join(f"    a = a * b + x[i + {n}]\n    b = b - a * a\n" for n in range(lines // 2))
    return f"{_START}{body}    out[i] = a + b\n"


def branching(lines: int) -> str:
    def piece(n: int) -> str:
        return (
            f"    t{n} = x[i + {n}]\n    if t{n} > a:\n        a = a * b + t{n}\n"
            f"    else:\n        b = b - t{n}\n"
        )

    return f"{_START}{''.join(map(piece, range(lines // 5)))}    out[i] = a + b\n"


def hashing(lines: int) -> str:
    def piece(n: int) -> str:
        return f"    h = (h * 31 + {n}) % 1000003\n    h ^= (h >> 7) + (i << {n % 13})\n"

    return f"{_START}    h = i\n{''.join(map(piece, range(lines // 2)))}    out[i] = h\n"


def loops(lines: int) -> str:
    def piece(n: int) -> str:
        return f"    for j in range(i, x.size, {n + 2}):\n        a = a * b + x[j]\n"

    return f"{_START}{''.join(map(piece, range(lines // 2)))}    out[i] = a\n"


def tree(functions: int, fan: int = 2) -> str:
    def function(n: int) -> str:
        children = range(fan * n + 1, min(fan * (n + 1) + 1, functions))
        calls = "".join(f" + f{child}(b, a)" for child in children)
        return f"@Source\ndef f{n}(a, b):\n    a = a * b - a\n    return a * a{calls}\n"

    return f"{''.join(map(function, range(functions)))}{_START}    out[i] = f0(a, b)\n"


SHAPES: dict[str, tuple[Callable[[int], str], tuple[int, ...]]] = {
    **{shape.__name__: (shape, (500, 5000)) for shape in (straight, branching, hashing, loops)},
    "tree": (tree, (10, 100)),
    "chain": (functools.partial(tree, fan=1), (10, 100)),
}


def _compile(text: str, target: str) -> None:
    from cuda_codegen import language

    file = f"<generated {len(text)}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    scope: dict[str, Any] = {"__name__": "generated", "cuda": language, "Source": Source}
    exec(compile(text, file, "exec"), scope)
    program = Source(scope["kernel"]).lower_kernel((_ARRAY, _ARRAY))
    with timing.stage("optimiser"):
        build(program, target, usual_facts(program))


def _usage() -> tuple[float, float]:
    """Processor seconds, ptxas's included, and the most megabytes that this process has held."""
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in (own, children)), own.ru_maxrss / 1024


def measure(text: str, target: str) -> tuple[float, float, dict[str, float]]:
    _compile(branching(5), target)
    before = _usage()
    with timing.record("analysis") as stages:
        _compile(text, target)
    after = _usage()
    return after[0] - before[0], after[1] - before[1], stages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", action="append", choices=SHAPES, help="all by default")
    parser.add_argument("--target", default="sm_90", help="an architecture, or host")
    arguments = parser.parse_args()
    print(f"{'shape':10}{'size':>6}{'CPU s':>8}{'+ MB':>7}  slowest stages, in seconds of wall time")
    for name in arguments.shape or SHAPES:
        generate, sizes = SHAPES[name]
        for size in sizes:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, megabytes, stages = pool.apply(measure, (generate(size), arguments.target))
            slowest = sorted(stages.items(), key=lambda item: -item[1])[:7]
            shown = ", ".join(f"{stage} {time:.2f}" for stage, time in slowest)
            print(f"{name:10}{size:6}{seconds:8.2f}{megabytes:7.0f}  {shown}", flush=True)


if __name__ == "__main__":
    main()
