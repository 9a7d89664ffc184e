"""Who answers when a function needs a parameter's value: its call, or for a kernel its launch."""

import functools
from collections.abc import Iterable, Mapping, Sequence

from cuda_codegen.frontend.entry_points.entry import Entry, unpack
from cuda_codegen.frontend.entry_points.lowered import Lowered
from cuda_codegen.frontend.translation import Translation
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import NOWHERE, Block
from cuda_codegen.ir.types import Int
from cuda_codegen.ir.values import FALSE, Parameter, Value, integer
from cuda_codegen.semantics.code import Answer, Code, Question
from cuda_codegen.semantics.compile_time.known import BLOCK_AXES, Unsettled
from cuda_codegen.semantics.compile_time.sizes import HAS_STATICS, Asked, NoLaunch, Sizes
from cuda_codegen.semantics.data import Datum, Kind, convert
from cuda_codegen.semantics.numbers import Integer
from cuda_codegen.variants.sizes import BLOCK, NO_AXIS, LaunchSizes, Size, in_words


def _gives(asked: Asked, answers: Mapping[Question, Answer], is_used: bool) -> bool:
    try:
        return all(asked.answer(question, is_used) == answer for question, answer in answers.items())
    except Unsettled:
        return False


def serving(translations: Iterable[Translation], asked: Asked | None) -> Translation | None:
    """The first whose constants are those of this call, which is then bound to give them."""
    for translation in translations:
        answers = translation.answers
        if not answers or (asked and _gives(asked, answers, False) and _gives(asked, answers, True)):
            return translation
    return None


def functions_of(callees: Iterable[Translation]) -> dict[str, Function]:
    return {each.function.name: each.function for callee in callees for each in callee.closure()}


def _is_literal(kind: Kind) -> bool:
    return isinstance(kind, Integer) and kind.constant is not None


class CallSite:
    """A call from `code`, whose arguments are converted to `kinds`."""

    def __init__(self, code: Code, arguments: Sequence[Datum], kinds: Sequence[Kind]) -> None:
        self._code, self._arguments, self._kinds = code, arguments, kinds

    @functools.cached_property
    def _parts(self) -> list[Value | None]:
        """None for a literal. A callee that needs one is compiled for all its literals, as by Numba."""
        parts: list[Value | None] = []
        with self._code.inside(Block()):
            for datum, kind in zip(self._arguments, self._kinds, strict=True):
                is_withheld = _is_literal(datum.kind) and not _is_literal(kind)
                parts += [None] if is_withheld else convert(self._code, datum, kind).parts()
        return parts

    def answer(self, question: Question, is_used: bool = False) -> Answer:
        value = self._parts[question] if isinstance(question, int) else question
        if value is None or self._code.sizes is None:
            raise Unsettled("is an argument")
        return self._code.sizes.of(value, is_used)


class KernelLaunch:
    """`sizes` collects what joins the signature."""

    def __init__(self, launch: LaunchSizes | None, kinds: Sequence[Kind], names: Sequence[str]) -> None:
        self._launch, self._kinds, self._names = launch or {}, kinds, names
        self._used: dict[str, Size] = {}

    @property
    def sizes(self) -> list[Size]:
        return sorted(self._used.values(), key=lambda size: (size.parameter, size.axis))

    @functools.cached_property
    def _entry(self) -> tuple[Entry, CallSite]:
        """An entry point that nothing runs, in which to see what each part of an argument comes from."""
        entry = Entry(NOWHERE)
        arguments = [unpack(kind, entry, name) for name, kind in zip(self._names, self._kinds, strict=True)]
        entry.code.sizes = Sizes(entry.code, (), _Measures(self))
        return entry, CallSite(entry.code, arguments, self._kinds)

    @functools.cached_property
    def _places(self) -> dict[str, tuple[int, int]]:
        places = {each.name: (BLOCK, axis) for axis, each in enumerate(BLOCK_AXES.values())}
        for position, argument in enumerate(self._entry[0].parameters.arguments):
            name = argument["name"]
            places[name] = position, NO_AXIS
            places |= {f"{name}.shape.{axis}": (position, axis) for axis in range(argument.get("ndim", 0))}
        return places

    def measure(self, parameter: Parameter, is_used: bool) -> Answer:
        name = parameter.name
        if not isinstance(parameter.type, Int) or name not in self._places:
            argument = name.removesuffix(".real").removesuffix(".imag")
            if argument not in self._places:
                raise Unsettled(f"depends on {name}")
            fix = f"pass an integer, or annotate `{argument}` with cuda.Static"
            raise Unsettled(f"depends on the argument `{argument}`, which is no integer", fix)
        if (value := self._launch.get(self._places[name])) is None:
            raise NoLaunch
        if is_used:
            self._used[name] = Size(name, *self._places[name], value)
        return Answer(integer(parameter.type, value), from_launch=True)

    def answer(self, question: Question, is_used: bool = False) -> Answer:
        if question is HAS_STATICS:  # a kernel knows of its own
            return Answer(FALSE, from_launch=False)
        entry, call = self._entry
        found = call.answer(question, is_used)
        assert entry.code.sizes
        for parameter in entry.code.sizes.answers:
            assert isinstance(parameter, Parameter)
            self.measure(parameter, is_used=True)
        return found


class _Measures:
    """Answers the entry point, whose parameters are the launch's measures."""

    def __init__(self, launch: KernelLaunch) -> None:
        self._launch = launch

    def answer(self, question: Question, is_used: bool = False) -> Answer:
        assert isinstance(question, Parameter)
        return self._launch.measure(question, is_used)


def with_sizes(lowered: Lowered, sizes: Sequence[Size]) -> Lowered:
    """Makes the sizes constants wherever the kernel uses them. The block's come as facts, in each variant."""
    if not sizes:
        return lowered
    entry, values = lowered.module.entry, {size.name: size.value for size in sizes}
    entry.substitute(
        {each: integer(each.type, values[each.name]) for each in entry.parameters if each.name in values}
    )
    return lowered._replace(signature=f"{lowered.signature} with {in_words(sizes)}", sizes=sizes)
