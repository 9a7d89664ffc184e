"""`cuda-jit cache` and `cuda-jit cache clear`."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from cuda_jit import settings
from cuda_jit.cache.store import Entry, Store


def _summary(entries: list[Entry]) -> str:
    kinds = Counter(entry.name.rpartition(".")[2] for entry in entries)
    megabytes = sum(entry.bytes for entry in entries) / 2**20
    return f"kernels: {kinds['program']}, variants: {kinds['image']}, size: {megabytes:.1f} MB"


def describe() -> Iterator[str]:
    """Lines that say where the cache is, what it holds and how much it may."""
    store = Store.configured()
    state = "" if settings.switch("CUDA_JIT_CACHE", True) else " (turned off by CUDA_JIT_CACHE)"
    yield f"Folder: {store.folder}{state}"
    yield f"Stored: {_summary(store.entries())}"
    yield f"Limit:  {store.limit // 2**20} MB"


def _show() -> None:
    print(*describe(), sep="\n")


def _clear() -> None:
    store = Store.configured()
    print(f"Removed from {store.folder}: {_summary(store.clear())}")


_ACTIONS = {"show": _show, "clear": _clear}


def _run(arguments: argparse.Namespace) -> int:
    try:
        _ACTIONS[arguments.action]()
    except (OSError, ValueError) as error:
        print(f"cuda-jit cache: {error}", file=sys.stderr)
        return 1
    return 0


def register(subparsers: Any) -> None:
    """Adds the command. Its `run` takes the parsed arguments and returns the exit status."""
    parser = subparsers.add_parser("cache", help="show or clear the disk cache of compiled kernels")
    parser.add_argument("action", nargs="?", type=str.lower, choices=_ACTIONS, default="show")
    parser.set_defaults(run=_run)
