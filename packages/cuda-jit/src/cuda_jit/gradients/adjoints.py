"""The kernels that compute the gradients of one signature of a kernel: made when needed, and kept."""

import functools
import weakref
from typing import ClassVar, NamedTuple

import numpy as np

from cuda_codegen import Program, Source
from cuda_codegen.embedding import CompileLock
from cuda_codegen.gradients import (
    Derived,
    Request,
    Survey,
    differentiate,
    survey,
)
from cuda_dispatch import Array, Signature
from cuda_jit.cache.describe import digest
from cuda_jit.variants.captured import captured_arrays
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.loaded import Variants

WORD = np.dtype(np.int32)  # of a stack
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
    touched: frozenset[str]  # of the launch's own arrays
    written: frozenset[str]
    shadowed: list[tuple[str, bool]]  # the arrays whose gradients it uses, and whether it changes each


class Adjoint:
    def __init__(self, original: Variants, request: Request) -> None:
        gradient = differentiate(original.program, request, original.source.function.__code__)
        arrays = frozenset(each.name for each in request.arrays)

        def load(derived: Derived) -> Loaded:
            program = derived.program
            compilation = _Derivative(original.source, program, original.compilation.is_cached)
            written = frozenset(each["name"] for each in program.parameters if each.get("written"))
            shadowed = [
                (name, f"gradient of {name}" in written)
                for name in gradient.shadowed
                if f"gradient of {name}" in derived.touched
            ]
            # Those that change come first, since that may move a shadow which another array shares.
            shadowed.sort(key=lambda pair: not pair[1])
            variants = type(original)(original.source, compilation, original.context)
            return Loaded(variants, derived.touched & arrays, written & arrays, shadowed)

        self.gradient, self.kernel = gradient, load(gradient.adjoint)
        self.sizing = gradient.sizing and load(gradient.sizing)
        self.no_stack = Array(0, (0, 0), (4, 4), WORD, original.context.device.id)
        self._sizes: dict[object, int] = {}

    def known_size(self, launch: object) -> int | None:
        return self._sizes.get(launch)

    def note_size(self, launch: object, words: int) -> None:
        if len(self._sizes) >= _MOST_REMEMBERED_SIZES:
            self._sizes.clear()
        self._sizes[launch] = words


class Adjoints:
    _of: ClassVar["weakref.WeakKeyDictionary[Variants, Adjoints]"] = weakref.WeakKeyDictionary()

    def __init__(self, original: Variants) -> None:
        self._reference = weakref.ref(original)
        self.names = [each["name"] for each in original.program.parameters]
        self._surveys: dict[Request, Survey] = {}
        self._adjoints: dict[tuple[Request, frozenset[str], frozenset[str]], Adjoint] = {}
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
        return captured_arrays(self._original.source)

    def survey(self, request: Request) -> Survey:
        if (found := self._surveys.get(request)) is None:
            found = self._surveys[request] = survey(self._original.program, request)
        return found

    def adjoint(self, request: Request, varied: frozenset[str], useful: frozenset[str]) -> Adjoint:
        """Raises GradientError."""
        key = request, varied, useful
        if adjoint := self._adjoints.get(key):
            return adjoint
        with self._lock:
            if key not in self._adjoints:
                self._adjoints[key] = Adjoint(self._original, request._replace(varied=varied, useful=useful))
            return self._adjoints[key]
