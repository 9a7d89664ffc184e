"""The small and tracked integers of semantics/integers/integer_types.py, as Numba types.

They exist only inside and between our own compiled functions. Everything else gets `shown` types.
"""

import dataclasses
from collections.abc import Callable, Sequence

from numba.core import types
from numba.core.typing import BaseContext

from cuda_codegen.semantics.integers import integer_types
from cuda_codegen.semantics.integers.integer_types import IntegerType

# An extension's subclasses of these get the types that users see.
INDEXED = (types.Array, types.NestedArray, types.NumpyFlatType)


class Refined(types.Integer):
    """It has the name of the type that users see, which is what messages should say."""

    def __init__(self, description: IntegerType) -> None:
        self.description = description
        super().__init__(f"{'int' if description.signed else 'uint'}{description.bits}")

    @property
    def key(self) -> IntegerType:
        return self.description


class ExactRange(types.SimpleIterableType):
    """A range whose items may be negative or past 2**63."""

    def __init__(self, dtype: Refined) -> None:
        self.dtype = dtype
        super().__init__("range_state_exact", ExactRangeIterator(dtype))


class ExactRangeIterator(types.SimpleIteratorType):
    def __init__(self, dtype: Refined) -> None:
        super().__init__("range_iter_exact", dtype)


def is_integer(kind: types.Type) -> bool:
    return isinstance(kind, types.Integer | types.Boolean)


def describe(kind: types.Type) -> IntegerType:
    if isinstance(kind, Refined):
        return kind.description
    if isinstance(kind, types.Boolean):
        return IntegerType(8, signed=True)
    return IntegerType(kind.bitwidth, kind.signed, constant=getattr(kind, "literal_value", None))


def numba_type(description: IntegerType) -> types.Integer:
    if description.is_plain:
        return types.Integer.from_bitwidth(description.bits, description.signed)
    return Refined(dataclasses.replace(description, constant=None))


def with_items(model: types.BaseTuple, items: Sequence[types.Type]) -> types.BaseTuple:
    if isinstance(model, types.BaseNamedTuple):
        return types.BaseTuple.from_types(list(items), model.instance_class)
    if isinstance(model, types.StarArgTuple | types.StarArgUniTuple):
        return types.StarArgTuple(items)
    return types.Tuple(items)


def leaves(kind: types.Type) -> list[types.Type]:
    """The types within tuples and optional values."""
    if isinstance(kind, types.BaseTuple):
        items = [kind.dtype] if isinstance(kind, types.UniTuple) else kind.types
        return [leaf for item in items for leaf in leaves(item)]
    return leaves(kind.type) if isinstance(kind, types.Optional) else [kind]


def holds_refined(*kinds: types.Type) -> bool:
    return any(isinstance(leaf, Refined | ExactRange) for kind in kinds for leaf in leaves(kind))


def replaced(kind: types.Type, change: Callable[[Refined], types.Type]) -> types.Type:
    """The type with each refined integer in it changed."""
    if not holds_refined(kind):
        return kind
    if isinstance(kind, types.BaseTuple):
        return with_items(kind, [replaced(item, change) for item in kind])
    if isinstance(kind, types.Optional):
        return types.Optional(replaced(kind.type, change))
    return types.range_state64_type if isinstance(kind, ExactRange) else change(kind)


def shown(kind: types.Type) -> types.Type:
    """The type that users and extensions see."""
    return replaced(kind, lambda leaf: types.Integer(leaf.name))


def passed(kind: types.Type) -> types.Type:
    """The type of an argument or a result of one of our own functions."""
    return replaced(kind, lambda leaf: numba_type(integer_types.passed(leaf.description)))


def as_index(kind: types.Type) -> types.Type:
    return replaced(kind, lambda leaf: types.int64 if leaf.description.shows_sign else shown(leaf))


class Joiner:
    """Stands in for the typing context where type inference gives a variable one type for two."""

    def __init__(self, context: BaseContext) -> None:
        self._context = context
        self.can_convert = context.can_convert

    def unify_pairs(self, first: types.Type, second: types.Type) -> types.Type | None:
        if first == second:
            return first
        joined = self._refined_join(first, second)
        return self._context.unify_pairs(shown(first), shown(second)) if joined is None else joined

    def _refined_join(self, first: types.Type, second: types.Type) -> types.Type | None:
        """None where Numba's join will do."""
        match first, second:
            case types.Integer() | types.Boolean(), types.Integer() | types.Boolean():
                joined = numba_type(integer_types.join(describe(first), describe(second)))
                return joined if holds_refined(first, second, joined) else None
            case types.BaseTuple(), types.BaseTuple():
                return self._join_tuples(first, second)
            case types.Optional() | types.NoneType() | types.BoundFunction(), _:
                return first.unify(self, second)
            case _, types.Optional() | types.NoneType():
                return second.unify(self, first)
            case (ExactRange(), types.RangeType()) | (ExactRangeIterator(), types.RangeIteratorType()):
                return first
            case (types.RangeType(), ExactRange()) | (types.RangeIteratorType(), ExactRangeIterator()):
                return second
            # The last two cases are one value, of which a later round of inference knows more.
            case types.Pair(), types.Pair():
                return second
            case types.IteratorType(), types.IteratorType() if type(first) is type(second):
                items = self.unify_pairs(first.yield_type, second.yield_type)
                if items is not None and holds_refined(first.yield_type, second.yield_type):
                    return first if items == first.yield_type else second
        return None

    def _join_tuples(self, first: types.BaseTuple, second: types.BaseTuple) -> types.Type | None:
        classes = {getattr(kind, "instance_class", None) for kind in (first, second)}
        if len(first) != len(second) or len(classes) > 1:
            return None
        items = [self.unify_pairs(*pair) for pair in zip(first, second, strict=True)]
        return (
            with_items(first, items) if None not in items and holds_refined(first, second, *items) else None
        )

    def unify_types(self, *kinds: types.Type) -> types.Type | None:
        joined, *others = sorted(kinds, key=lambda kind: (getattr(kind, "bitwidth", 0), str(kind)))
        for kind in others:
            joined = None if joined is None else self.unify_pairs(joined, kind)
        return joined

    def uniform(self, kind: types.Type) -> types.Type:
        """A tuple that users see as one of a single type needs such a type for a loop or a variable index."""
        if isinstance(kind, types.BaseTuple) and isinstance(
            shown(kind), types.UniTuple | types.NamedUniTuple
        ):
            return with_items(kind, [self.unify_types(*kind)] * len(kind))
        return kind
