"""Makes `os.fork` wait until no other thread is compiling.

A child has only the thread that forked. Whatever another thread held would stay held there for ever:
our locks, Numba's, llvmlite's, and Python's own on a module that is half imported.
"""

from __future__ import annotations

import contextlib
import operator
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator

# An `@njit` compile holds these too. A thread takes them in this order.
_OTHERS_LOCKS = {
    "numba.core.compiler_lock": "global_compiler_lock._lock",
    "llvmlite.binding.ffi": "lib._lock._lock",
}


def _others_locks() -> list[threading.RLock]:
    locks = []
    for module, path in _OTHERS_LOCKS.items():
        with contextlib.suppress(KeyError, AttributeError):  # not imported yet
            locks.append(operator.attrgetter(path)(sys.modules[module]))
    return locks


@contextlib.contextmanager
def _logging_unlocked() -> Iterator[None]:
    """Numba logs as it compiles, and `logging` may have taken its lock for this fork already.

    It releases that lock after the fork, even if it was imported too late to take it.
    """
    lock = getattr(sys.modules.get("logging"), "_lock", None)
    is_ours_to_take = lock is None or lock._is_owned()
    if lock and is_ours_to_take:
        lock.release()
    try:
        yield
    finally:
        if is_ours_to_take and (lock := getattr(sys.modules.get("logging"), "_lock", None)):
            lock.acquire()


@contextlib.contextmanager
def _thread_pools_locked() -> Iterator[None]:
    """Their module releases its lock after the fork, even if it was imported too late to take it."""
    name = "concurrent.futures.thread"
    was_imported = name in sys.modules
    yield
    if not was_imported and (lock := getattr(sys.modules.get(name), "_global_shutdown_lock", None)):
        lock.acquire()


class _Gate:
    """Any number of threads may compile at once, but none starts while a fork waits."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._depths: Counter[int] = Counter()  # by thread
        self._forks: dict[int, contextlib.ExitStack] = {}  # what each forking thread holds

    def _is_compiling(self) -> bool:
        """Such a thread must not wait here, as others may be waiting for it."""
        return threading.get_ident() in self._depths or any(
            lock._is_owned()  # type: ignore[attr-defined]
            for lock in _others_locks()
        )

    def enter(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._forks or thread in self._forks or self._is_compiling())
            self._depths[thread] += 1

    def leave(self) -> None:
        with self._changed:
            self._depths -= Counter([threading.get_ident()])
            self._changed.notify_all()

    @_logging_unlocked()
    @_thread_pools_locked()
    def before_fork(self) -> None:
        held = contextlib.ExitStack()
        with self._changed:
            self._forks[threading.get_ident()] = held
            if self._is_compiling():
                return
            self._changed.wait_for(lambda: not self._depths)
        for lock in _others_locks():
            held.enter_context(lock)

    def after_fork_in_parent(self) -> None:
        with self._changed:
            self._forks.pop(threading.get_ident()).close()
            self._changed.notify_all()

    def after_fork_in_child(self) -> None:
        thread = threading.get_ident()
        self._forks[thread].close()
        self._changed, self._forks = threading.Condition(), {}
        self._depths = +Counter({thread: self._depths[thread]})


_gate = _Gate()
if sys.platform != "win32":
    os.register_at_fork(
        before=_gate.before_fork,
        after_in_parent=_gate.after_fork_in_parent,
        after_in_child=_gate.after_fork_in_child,
    )


@contextlib.contextmanager
def forks_held() -> Iterator[None]:
    """Keeps other threads from forking. It can be nested, and used as a decorator."""
    _gate.enter()
    try:
        yield
    finally:
        _gate.leave()


class CompileLock:
    """A reentrant lock that no forked child finds held."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        _gate.enter()
        try:
            self._lock.acquire()
        except BaseException:  # Ctrl-C
            _gate.leave()
            raise

    def __exit__(self, *error: object) -> None:
        self._lock.release()
        _gate.leave()
