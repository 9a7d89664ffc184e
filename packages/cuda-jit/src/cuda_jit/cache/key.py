"""The key of one signature of a kernel: a digest of everything that its Program depends on."""

import os
import re
import types
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cuda_codegen import Source
from cuda_codegen.embedding import SPECIAL_NAMES, Mark, Snapshot, names_in, steady_numba_settings
from cuda_dispatch import Signature
from cuda_jit.cache import environment, extensions
from cuda_jit.cache.describe import Describer, Uncertain, digest


class Key(NamedTuple):
    digest: str
    exception_classes: dict[str, type[BaseException]]  # the user's, which a debug kernel may raise
    sources: list[Source]  # all that it describes: the callees, and the methods that the code may call


class _Described(NamedTuple):
    digest: str
    exception_classes: dict[str, type[BaseException]]
    owners: list[object]


_described: "weakref.WeakKeyDictionary[Snapshot, _Described]" = weakref.WeakKeyDictionary()


def _describe(what: str, value: object, describer: Describer) -> Any:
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


def _of_snapshot(snapshot: Snapshot) -> _Described:
    if snapshot not in _described:
        function, describer = snapshot.function, Describer(takes_owners=True)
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
        _described[snapshot] = _Described(digest(description), describer.exception_classes, describer.owners)
    return _described[snapshot]


def _lines(code: types.CodeType) -> Iterator[int | None]:
    yield code.co_firstlineno
    yield from (position[0] for position in code.co_positions())
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _lines(constant)


def places(sources: Sequence[Source]) -> list[str]:
    """The file and line of every instruction that a kernel reaches. Equal keys give lists of one length."""
    codes = (each.py_func.__code__ for each in sources)
    return [f"{code.co_filename}:{line}" for code in codes for line in _lines(code)]


class _Survey:
    """Finds all that a kernel may compile: its callees, and each member of a class that any of them names."""

    def __init__(self, source: Source, signature: Signature) -> None:
        self._members = source.snapshot.members
        self.describer = Describer(takes_owners=True, members=self._members)
        self.arguments = _describe("an argument's type", signature, self.describer)
        self.members: dict[tuple[int, str], object] = {}  # by the owner's position, and the name
        self.sources: list[Source] = []
        self.owners: dict[int, object] = {}  # by identity
        while self._add_sources(source):
            self._add_members()

    def _add_sources(self, source: Source) -> bool:
        """Returns whether there is anything new."""
        sizes = len(self.sources), len(self.owners)
        roots = source, *self.describer.callees
        self.sources = list(dict.fromkeys(each for root in roots for each in root.reachable()))
        captured = (owner for each in self.sources for owner in _of_snapshot(each.snapshot).owners)
        self.owners |= {id(owner): owner for owner in (*captured, *self.describer.owners)}
        return sizes != (len(self.sources), len(self.owners)) and bool(self.owners)

    def _add_members(self) -> None:
        names = sorted(SPECIAL_NAMES.union(*(names_in(each.function.__code__) for each in self.sources)))
        for position, owner in enumerate(self.owners.values()):
            title = getattr(owner, "__name__", type(owner).__name__)
            for name in names:
                is_new = (position, name) not in self.members
                if is_new and (value := self._members.defined_by(owner, name)) is not Mark.ABSENT:
                    self.members[position, name] = _describe(f"{title}.{name}", value, self.describer)

    def links(self) -> object:
        """Which source and which owner each mention of one means."""
        sources = {each: index for index, each in enumerate(self.sources)}
        owners = {identity: index for index, identity in enumerate(self.owners)}
        mentions = [(each.snapshot.callees, _of_snapshot(each.snapshot).owners) for each in self.sources]
        mentions.append((self.describer.callees, self.describer.owners))
        return [
            ([sources[each] for each in called], [owners[id(each)] for each in read])
            for called, read in mentions
        ]


def key_of(source: Source, signature: Signature) -> Key:
    """Raises Uncertain, or OSError if our own files cannot be read."""
    survey = _Survey(source, signature)
    sources, describer = survey.sources, Describer(takes_owners=True)
    functions = []
    exception_classes: dict[str, type[BaseException]] = dict(survey.describer.exception_classes)
    for each in sources:
        own = _of_snapshot(each.snapshot)
        exception_classes |= own.exception_classes
        tables = (tuple(table.items()) for table in (each.locals, each.declared_returns))
        declared = (each.options, each.fixed_signatures, tuple(each.static_parameters), *tables)
        what = f"an option or a signature of {each.function.__name__}"
        functions.append((own.digest, _describe(what, declared, describer)))
    if describer.callees or not all(
        isinstance(each, type) and issubclass(each, tuple) for each in describer.owners
    ):
        raise Uncertain("an option or a signature holds a function or a class")
    extensions.require_none()
    extensions.require_unextended(survey.owners.values())
    if not (settings := steady_numba_settings()):
        raise Uncertain("Numba's settings have changed since this process first compiled")
    positions = None
    if any(each.options.debug or each.options.lineinfo or each.options.check for each in sources):
        positions = places(sources), [os.path.abspath(each.py_func.__code__.co_filename) for each in sources]
    parts = (
        environment.installation(),
        settings,
        functions,
        survey.arguments,
        survey.members,
        survey.links(),
        positions,
    )
    return Key(digest(parts), exception_classes, sources)
