"""`cuda-jit run`: a whole program under the drop-in."""

import argparse
import importlib.util
import os
import runpy
import sys
from typing import Any

from cuda_jit.compat import install

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a numba.cuda program on cuda-jit",
        usage="%(prog)s [-h] (script | -m module) [argument ...]",
        description="Runs a program, and the Python processes that it starts, with numba.cuda as cuda-jit.",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, like python -m")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    parser.set_defaults(run=lambda arguments: _run(parser, arguments.program, arguments.is_module))


def _run(parser: argparse.ArgumentParser, program: list[str], is_module: bool) -> int:
    sys.argv[:] = program[1:] if program[:1] == ["--"] else program
    if not sys.argv:
        parser.error("name a script or a module")
    target = sys.argv[0]
    install()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")]))
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(target))
    if is_module:
        if target.startswith(".") or not importlib.util.find_spec(target.partition(".")[0]):
            parser.error(f"there is no module named {target!r}")
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        if not os.path.exists(target):
            parser.error(f"there is no file {target!r}")
        runpy.run_path(os.path.abspath(target), run_name="__main__")
    return 0
