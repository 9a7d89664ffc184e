"""The kernels that compute the gradients of one signature of a kernel: made when needed, and kept."""

import functools
import weakref
from typing import ClassVar, NamedTuple

from cuda_codegen import Program, Source
from cuda_codegen.embedding import CompileLock
from cuda_codegen.gradients import (
    Derived,
    Gradient,
    Request,
    Survey,
    differentiate,
    survey,
    writes_unknown_memory,
)
from cuda_dispatch import Array, Signature
from cuda_jit.arrays import as_cuda_array
from cuda_jit.cache.describe import digest
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.loaded import Variants

_MOST_REMEMBERED_SIZES = 64


class _Derivative(Compilation):
    """Its Program is given, and its variants are cached as any kernel's are."""

    def __init__(self, source: Source, program: Program, cache: bool) -> None:
        self._given = program
        identity: Signature = (("gradient", digest((program.ssa, program.parameters, program.options))),)
        super().__init__(source, identity, cache)

    def _compile(self, source: Source, signature: Signature) -> Program:
        return self._given


class Loaded(NamedTuple):
    variants: Variants
    touched: frozenset[str]
    written: frozenset[str]


class Adjoint:
    def __init__(self, original: Variants, gradient: Gradient) -> None:
        def load(derived: Derived) -> Loaded:
            program = derived.program
            compilation = _Derivative(original.source, program, original.compilation.is_cached)
            written = frozenset(each["name"] for each in program.parameters if each.get("written"))
            return Loaded(
                type(original)(original.source, compilation, original.context), derived.touched, written
            )

        self.gradient, self.kernel = gradient, load(gradient.adjoint)
        self.sizing = gradient.sizing and load(gradient.sizing)
        self._sizes: dict[object, int] = {}

    def known_size(self, launch: object) -> int | None:
        return self._sizes.get(launch)

    def note_size(self, launch: object, words: int) -> None:
        if len(self._sizes) >= _MOST_REMEMBERED_SIZES:
            self._sizes.clear()
        self._sizes[launch] = words


def _device_arrays(value: object) -> list[Array]:
    is_array = not isinstance(value, type) and hasattr(value, "__cuda_array_interface__")
    return [value if isinstance(value, Array) else as_cuda_array(value, sync=False)] if is_array else []


class Adjoints:
    _of: ClassVar["weakref.WeakKeyDictionary[Variants, Adjoints]"] = weakref.WeakKeyDictionary()

    def __init__(self, original: Variants) -> None:
        self._reference = weakref.ref(original)
        self._surveys: dict[Request, Survey] = {}
        self._adjoints: dict[Request, Adjoint] = {}
        self._lock = CompileLock()

    @classmethod
    def of(cls, original: Variants) -> "Adjoints":
        return cls._of.get(original) or cls._of.setdefault(original, cls(original))

    @property
    def _original(self) -> Variants:
        original = self._reference()
        assert original
        return original

    @functools.cached_property
    def captured(self) -> dict[str, Array]:
        """The device arrays whose addresses are compiled in. Of those at one address, the largest."""
        values = (item for each in self._original.source.with_methods() for item in each.snapshot.captured())
        found = [(name, array) for name, value in values for array in _device_arrays(value) if array.size]
        found.sort(key=lambda pair: pair[1]._extent[1] - pair[1]._extent[0])
        by_address = {array._extent[2]: (name, array) for name, array in found}
        return {f"<{name} {number}>": array for number, (name, array) in enumerate(by_address.values())}

    def captured_and_written(self) -> list[Array]:
        """It errs towards too many."""
        is_writer = self.captured and writes_unknown_memory(self._original.program)
        return list(self.captured.values()) if is_writer else []

    def survey(self, request: Request) -> Survey:
        if request not in self._surveys:
            self._surveys[request] = survey(self._original.program, request)
        return self._surveys[request]

    def adjoint(self, request: Request) -> Adjoint:
        """Raises GradientError."""
        with self._lock:
            if request not in self._adjoints:
                original = self._original
                gradient = differentiate(original.program, request, original.source.function.__code__)
                self._adjoints[request] = Adjoint(original, gradient)
            return self._adjoints[request]
