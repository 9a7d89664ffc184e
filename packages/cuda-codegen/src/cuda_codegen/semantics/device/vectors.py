"""Vector types, such as `float32x4`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.ir.ops import Member
from cuda_codegen.ir.types import Struct, Type
from cuda_codegen.ir.values import Value, undefined
from cuda_codegen.language.vectors import VECTORS
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.data import Datum, KindError, convert
from cuda_codegen.semantics.device.words import is_real
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.registry import Attribute, builtin

COMPONENTS = "xyzw"


@dataclass(frozen=True)
class VectorKind(Element):
    component: Element
    count: int

    def __str__(self) -> str:
        return f"{self.component}x{self.count}"

    @property
    def stored(self) -> Type:  # type: ignore[override]
        return Struct(self.part_types())

    def part_types(self) -> Sequence[Type]:
        return (self.component.stored,) * self.count

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Vector":
        return Vector(self, [self.component.assemble(code, parts) for _ in range(self.count)])

    def from_stored(self, code: Code, value: Value) -> "Vector":
        return self.assemble(code, (code.member(value, index) for index in range(self.count)))

    def to_stored(self, code: Code, datum: Datum) -> Value:
        whole: Value = undefined(self.stored)
        for index, part in enumerate(datum.parts()):
            whole = code.append(Member("insertvalue", self.stored, [whole, part], [index]))
        return whole


class Vector(Datum):
    def __init__(self, kind: VectorKind, components: Sequence[Datum]) -> None:
        self._kind, self.components = kind, components

    @property
    def kind(self) -> VectorKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return [part for component in self.components for part in component.parts()]


def _define_constructor(stub: object, kind: VectorKind) -> None:
    @builtin(stub)
    def construct(code: Code, *given: Datum) -> Vector:
        items = [item for each in given for item in (each.components if isinstance(each, Vector) else [each])]
        if len(items) != kind.count or not all(map(is_real, items)):
            kinds = ", ".join(str(each.kind) for each in given)
            raise KindError(f"{kind}() needs {kind.count} real components, not ({kinds})")
        # Put together from parts, so that no component remains a constant as written.
        return kind.assemble(code, (convert(code, item, kind.component).parts()[0] for item in items))


def _define_component(position: int) -> None:
    @builtin(Attribute(Vector, COMPONENTS[position]))
    def component(code: Code, vector: Vector) -> Datum | None:
        return vector.components[position] if position < vector.kind.count else None


for _name, _stub in VECTORS.items():
    ELEMENTS[_name] = _kind = VectorKind(ELEMENTS[_stub.element], _stub.count)
    _define_constructor(_stub, _kind)
for _position in range(len(COMPONENTS)):
    _define_component(_position)
