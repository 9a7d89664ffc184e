"""The kinds that an array can hold."""

from collections.abc import Sequence

from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import VOID, Type, alignment_of, size_of
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind


class Element(Kind):
    """By default, its one part is what memory holds."""

    stored: Type
    is_packed = False  # then no array of it counts as aligned

    @property
    def misplaced(self) -> "Element":
        """The same, in an array that may lie at any address."""
        return self

    @property
    def size(self) -> int:
        return size_of(self.stored)

    @property
    def alignment(self) -> int:
        return alignment_of(self.stored)

    def from_stored(self, code: Code, value: Value) -> Datum:
        return self.assemble(code, iter([value]))

    def to_stored(self, code: Code, datum: Datum) -> Value:
        (part,) = datum.parts()
        return part

    def read(self, code: Code, view: Value, positions: Sequence[Value]) -> Datum:
        return self.from_stored(code, code.append(Op("load_item", self.stored, [view, *positions])))

    def write(self, code: Code, view: Value, positions: Sequence[Value], datum: Datum) -> None:
        """The datum has this kind."""
        code.append(Op("store_item", VOID, [view, *positions, self.to_stored(code, datum)]))
