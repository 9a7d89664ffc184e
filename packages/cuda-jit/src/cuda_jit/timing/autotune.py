"""`cuda.autotune`."""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from types import MethodType
from typing import Generic, NamedTuple, TypeVar

from cuda_codegen import source_of
from cuda_driver import Context
from cuda_jit import runtime, settings
from cuda_jit.cache import environment
from cuda_jit.cache.describe import Uncertain, digest
from cuda_jit.cache.findings import times_are_distorted
from cuda_jit.cache.store import Store
from cuda_jit.timing.choices import Choice, Outcome, time_choices
from cuda_jit.timing.identity import captured_by, code_of, kind_of, steady_text
from cuda_jit.timing.settling import context_for
from cuda_jit.variants.explain import duration

_R = TypeVar("_R")
_Parameter = inspect.Parameter


class _Tuned(NamedTuple):
    title: str
    choices: list[Choice]
    best: int
    outcomes: list[Outcome]  # empty where there was only one choice


def _listed(name: str, values: Iterable[object]) -> list[object]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"autotune takes a list of choices for {name}, such as {name}=[{values!r}]")
    # A set has another order in each process, and the cache holds a position.
    listed = sorted(values, key=steady_text) if isinstance(values, set | frozenset) else list(values)
    if not listed:
        raise ValueError(f"autotune has no choices for {name}")
    return listed


def _show(value: object) -> str:
    shape, dtype = getattr(value, "shape", ()), getattr(value, "dtype", None)
    return f"{dtype}{list(shape)}" if isinstance(shape, tuple) and shape else type(value).__name__


def _show_choice(choice: Choice) -> str:
    return ", ".join(f"{name}={steady_text(value)}" for name, value in choice.items())


class Autotuned(Generic[_R]):
    """A function that `cuda.autotune` wraps. A call that gives a tuned parameter itself keeps that value."""

    def __init__(self, function: Callable[..., _R], choices: Mapping[str, list[object]]) -> None:
        self._name = getattr(function, "__qualname__", type(function).__name__)
        if source_of(function):
            raise TypeError(f"autotune wraps a host function that launches {self._name}, not a kernel itself")
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters.values()
        by_name = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        takes_any = any(p.kind is _Parameter.VAR_KEYWORD for p in parameters)
        if not takes_any and (unknown := [name for name in choices if name not in by_name]):
            raise TypeError(
                f"autotune has choices for {unknown[0]}, which {self._name}() does not take by name"
            )
        functools.update_wrapper(self, function, updated=())
        self._function, self._choices = function, choices
        self._positional = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
        self._tuned: dict[tuple[Context, object], _Tuned] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., _R]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return self._name

    def __call__(self, /, *args: object, **kwargs: object) -> _R:
        return self._function(*args, **kwargs, **self.best(*args, **kwargs))

    def best(self, /, *args: object, **kwargs: object) -> dict[str, object]:
        """The values that a call with these arguments adds to them. It times the choices if it must."""
        given = dict(zip(self._positional, args, strict=False), **kwargs)
        kinds = [
            (name, steady_text(given[name]) if name in self._choices else kind_of(given[name]))
            for name in sorted(given)
        ]
        key = runtime.launch_context(), (*kinds, kind_of(args[len(self._positional) :]))
        if key not in self._tuned:
            self._tuned[key] = self._tune(key[1], given, args, kwargs)
        tuned = self._tuned[key]
        return dict(tuned.choices[tuned.best])

    def explain(self) -> str:
        """For each kind of call so far: the winner, the time of each choice, and why any was passed over."""
        lines = []
        for tuned in list(self._tuned.values()):
            lines.append(f"{tuned.title}: {_show_choice(tuned.choices[tuned.best]) or 'nothing to choose'}")
            for choice, outcome in zip(tuned.choices, tuned.outcomes, strict=False):
                result = f"passed over: {outcome}" if isinstance(outcome, str) else duration(outcome)
                lines.append(f"  {_show_choice(choice)}: {result}")
        return "\n".join(lines) or f"{self._name} has not been called"

    def _tune(
        self,
        kinds: object,
        given: Mapping[str, object],
        args: tuple[object, ...],
        kwargs: dict[str, object],
    ) -> _Tuned:
        open_choices = {name: values for name, values in self._choices.items() if name not in given}
        choices: list[Choice] = [
            dict(zip(open_choices, values, strict=True))
            for values in itertools.product(*open_choices.values())
        ]
        self._signature.bind(*args, **kwargs, **choices[0])  # a wrong call is no fault of a choice
        shown = (
            _show_choice({name: value}) if name in self._choices else _show(value)
            for name, value in given.items()
        )
        title = f"{self._name}({', '.join(shown)})"
        if len(choices) == 1:
            return _Tuned(title, choices, 0, [])
        entry = self._entry(kinds)
        if entry and (found := entry[0].read(entry[1])):
            return _Tuned(title, choices, *found[0])
        context = context_for(f"The first call of {self._name}, which autotune times,")
        function = functools.partial(self._function, *args, **kwargs)
        reached = [*args, *kwargs.values(), *captured_by(self._function)]
        reached += captured_by(inspect.unwrap(self._function))
        best, outcomes = time_choices(function, choices, reached, context)
        if entry and not times_are_distorted():
            with contextlib.suppress(OSError):  # which costs only the trials of the next process
                entry[0].write(entry[1], [best, outcomes])
        return _Tuned(title, choices, best, outcomes)

    def _entry(self, kinds: object) -> tuple[Store, str] | None:
        """Where the disk cache holds the winner. Times under the checker say nothing of those without it."""
        if not settings.switch("CUDA_JIT_CACHE", True) or settings.switch("CUDA_JIT_CHECK", False):
            return None
        device = runtime.launch_context().device
        with contextlib.suppress(Uncertain, OSError):
            model = device.name, device.MULTIPROCESSOR_COUNT
            about = self._name, code_of(self._function), steady_text(self._choices), steady_text(kinds)
            return Store.configured(), f"{digest([environment.installation(), model, about])}.choice"
        return None


def autotune(**choices: Iterable[object]) -> Callable[[Callable[..., _R]], Autotuned[_R]]:
    """Has a host function that launches kernels called with the fastest values of some of its parameters.

    The first call with each set of argument types and shapes times every combination, passes over those
    that raise, and restores the arrays that the trials wrote. The disk cache keeps the winner.
    """
    if not choices:
        raise TypeError("autotune needs choices, such as @cuda.autotune(threads=[128, 256])")
    listed = {name: _listed(name, values) for name, values in choices.items()}
    return functools.partial(Autotuned, choices=listed)
