"""The `cuda-jit` command."""

import argparse
from collections.abc import Sequence

from cuda_jit import __version__
from cuda_jit.commands import cache, info, run

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line `argv`, or else that of the process, and returns the exit status."""
    parser = argparse.ArgumentParser(prog="cuda-jit", description="CUDA kernels in Python.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", required=True)
    info.register(subparsers)
    run.register(subparsers)
    cache.register(subparsers)
    arguments = parser.parse_args(argv)
    return int(arguments.run(arguments))
