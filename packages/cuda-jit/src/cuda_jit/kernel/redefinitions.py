"""Finds compiled code that calls an earlier definition of a function, as after a notebook's cell is rerun.

Launches never look. Defining a function, or dropping one, sends its callers' next launch through Python.
"""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

from cuda_codegen import Source, source_of
from cuda_codegen.embedding import Accessor, Helper, is_users_class, struct_fields
from cuda_jit.cache.describe import Uncertain
from cuda_jit.cache.key import key_of
from cuda_jit.kernel.advice import warn

Name = tuple[str, str]


class Caller(Protocol):
    def _check_callees_soon(self) -> None: ...


class Call(NamedTuple):
    caller: Source
    name: str
    captured: Source
    present: object  # what the name stands for now


_ANY_CLASS = "", ""  # nothing tells of a new class, so its users look whenever a function is decorated
_callers: dict[Name, weakref.WeakSet[Caller]] = {}
_watched: weakref.WeakSet[object] = weakref.WeakSet()


def _name_of(function: Callable[..., object]) -> Name:
    return function.__module__, function.__qualname__


def _alert(name: Name) -> None:
    for caller in list(_callers.pop(name, ())):
        caller._check_callees_soon()


def note_definition(function: Callable[..., object]) -> None:
    _alert(_name_of(function))
    _alert(_ANY_CLASS)


def _present_value(source: Source, path: str) -> object:
    """What a name of the snapshot, such as "physics.force", gives now."""
    root, *attributes = path.removesuffix(" (closure)").split(".")
    function = source.function
    value = function.__globals__.get(root)
    if root in function.__code__.co_freevars:
        with contextlib.suppress(ValueError):  # the variable has been deleted
            value = function.__closure__[function.__code__.co_freevars.index(root)].cell_contents  # type: ignore[index]
    for attribute in attributes:
        value = getattr(value, attribute, None)
    return value


def _calls_in(caller: Source, name: str, captured: object, present: object) -> Iterator[Call]:
    if isinstance(captured, Source) and callable(present):
        yield Call(caller, name, captured, present)
    elif isinstance(captured, Accessor):
        function = getattr(present, "fget", None) or getattr(present, "__func__", present)
        yield from _calls_in(caller, name, captured.function, function)
    elif isinstance(captured, dict) and isinstance(present, Mapping):
        for key, item in captured.items():
            yield from _calls_in(caller, f"{name}[{key!r}]", item, present.get(key))
    elif fields := struct_fields(captured):
        for field in fields:
            yield from _calls_in(
                caller, f"{name}.{field}", getattr(captured, field), getattr(present, field, None)
            )
    elif isinstance(captured, tuple | list) and isinstance(present, tuple | list):
        for index, pair in enumerate(zip(captured, present, strict=False)):
            yield from _calls_in(caller, f"{name}[{index}]", *pair)


def calls_of(caller: Source) -> Iterator[Call]:
    """The functions that it names itself."""
    snapshot = caller.snapshot
    if snapshot.callees:
        for name, captured in snapshot.values.items():
            yield from _calls_in(caller, name, captured, _present_value(caller, name))
    for owner, name, captured in snapshot.members_read():
        title = getattr(owner, "__name__", type(owner).__name__)
        yield from _calls_in(caller, f"{title}.{name}", captured, getattr(owner, "__dict__", {}).get(name))


def _classes_of(caller: Source) -> dict[str, type]:
    captured = caller.snapshot.values.items()
    return {name: value for name, value in captured if isinstance(value, type) and is_users_class(value)}


def _is_another_class(present: object, cls: type) -> bool:
    return isinstance(present, type) and present is not cls


def _outdated_classes(caller: Source) -> list[str]:
    replaced = [
        name
        for name, cls in _classes_of(caller).items()
        if _is_another_class(_present_value(caller, name), cls)
    ]
    with contextlib.suppress(Uncertain, OSError):
        if replaced and key_of(caller.renewed(), ()).digest == key_of(caller, ()).digest:
            return []
    return replaced


def _is_current(call: Call) -> bool:
    if isinstance(call.captured, Helper):
        return call.captured.original() is call.present
    return source_of(call.present) is call.captured


def _is_outdated(call: Call) -> bool:
    if _is_current(call):
        return False
    present = call.caller.snapshot.source_of(call.present)
    if present is None:
        return True
    # A cell that is run again unchanged gives the same code.
    with contextlib.suppress(Uncertain, OSError), present.attempt():
        return key_of(present, ()).digest != key_of(call.captured, ()).digest
    return True


def outdated_calls(source: Source) -> list[Call]:
    """In this function, and in all that it reaches."""
    return [call for each in source.with_methods() for call in calls_of(each) if _is_outdated(call)]


def check(kernel: Caller, source: Source) -> None:
    """Warns of each outdated call, and has `kernel` told of later definitions."""
    for call in (call for each in source.with_methods() for call in calls_of(each)):
        name = _name_of(call.captured.function)
        _callers.setdefault(name, weakref.WeakSet()).add(kernel)
        # Nothing tells of a new plain or `@njit` function, but the old one ends when its name is taken.
        if _is_current(call) and call.present not in _watched:
            _watched.add(call.present)
            weakref.finalize(call.present, _alert, name).atexit = False
    outdated = [(call.caller, call.name, "calls") for call in outdated_calls(source)]
    for each in filter(_classes_of, source.with_methods()):
        _callers.setdefault(_ANY_CLASS, weakref.WeakSet()).add(kernel)
        outdated += [(each, name, "uses") for name in _outdated_classes(each)]
    for user, title, verb in outdated:
        caller, root = user.function.__name__, source.function.__name__
        warn(
            f"{title} has been redefined, but {caller} was compiled with the earlier one and still {verb} "
            f"that. Call {root}.recompile(), or define {caller} and its callers again.",
            RuntimeWarning,
        )
