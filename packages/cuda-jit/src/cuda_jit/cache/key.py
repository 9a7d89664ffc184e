"""The key of one signature of a kernel: a digest of everything that its Program depends on."""

import os
import re
import types
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from cuda_codegen import Source
from cuda_codegen.embedding import Snapshot, steady_numba_settings
from cuda_dispatch import Signature
from cuda_jit.cache import environment, extensions
from cuda_jit.cache.describe import Describer, Uncertain, digest


class Key(NamedTuple):
    digest: str
    exception_classes: dict[str, type[BaseException]]  # the user's, which a debug kernel may raise


_described: "weakref.WeakKeyDictionary[Snapshot, Key]" = weakref.WeakKeyDictionary()


def _describe(what: str, value: Any, describer: Describer) -> Any:
    try:
        return describer(value)
    except Uncertain as error:
        raise Uncertain(f"{what} holds {error}, which cannot be fingerprinted") from None


def _annotation(value: object) -> object:
    """One that is only for a type checker must not keep a kernel out of the cache."""
    try:
        return Describer()(value)
    except Uncertain:
        return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _of_snapshot(snapshot: Snapshot) -> Key:
    if snapshot not in _described:
        function, describer = snapshot.function, Describer()
        if snapshot.doubts:
            raise Uncertain(f"in {function.__name__}, {snapshot.doubts[0]}")
        values = [
            (name, _describe(f"in {function.__name__}, {name}", value, describer))
            for name, value in snapshot.values.items()
        ]
        if describer.callees != snapshot.callees:
            raise Uncertain(f"{function.__name__} reaches a function through an enum or a class")
        names = function.__module__, function.__name__, function.__qualname__
        annotations = [(name, _annotation(value)) for name, value in function.__annotations__.items()]
        description = names, describer(function.__code__), values, annotations
        _described[snapshot] = Key(digest(description), describer.exception_classes)
    return _described[snapshot]


def _lines(code: types.CodeType) -> Iterator[int | None]:
    yield code.co_firstlineno
    yield from (position[0] for position in code.co_positions())
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _lines(constant)


def places(source: Source) -> list[str]:
    """The file and line of every instruction that a kernel reaches. Equal keys give lists of one length."""
    codes = (each.py_func.__code__ for each in source.reachable())
    return [f"{code.co_filename}:{line}" for code in codes for line in _lines(code)]


def key_of(source: Source, signature: Signature) -> Key:
    """Raises Uncertain, or OSError if our own files cannot be read."""
    sources, describer = source.reachable(), Describer()
    position = {each: index for index, each in enumerate(sources)}
    functions = []
    exception_classes: dict[str, type[BaseException]] = {}
    for each in sources:
        own = _of_snapshot(each.snapshot)
        exception_classes |= own.exception_classes
        tables = (tuple(table.items()) for table in (each.locals, each.declared_returns))
        declared = (each.options, each.fixed_signatures, tuple(each.static_parameters), *tables)
        callees = [position[callee] for callee in each.snapshot.callees]
        what = f"an option or a signature of {each.function.__name__}"
        functions.append((own.digest, _describe(what, declared, describer), callees))
    arguments = _describe("an argument's type", signature, describer)
    if describer.callees:
        raise Uncertain("an option or an argument's type holds a function")
    extensions.require_none()
    if not (settings := steady_numba_settings()):
        raise Uncertain("Numba's settings have changed since this process first compiled")
    positions = None
    if any(each.options.debug or each.options.lineinfo or each.options.check for each in sources):
        positions = places(source), [os.path.abspath(each.py_func.__code__.co_filename) for each in sources]
    parts = environment.installation(), settings, functions, arguments, positions
    return Key(digest(parts), exception_classes)
